-- Format 1. Times are Unix microseconds.

-- One row, locked by every write of links, which puts their stamps in commit order.
CREATE TABLE waypost_head (
    store_id BIGINT PRIMARY KEY,
    stamp BIGINT NOT NULL,
    last_link_id BIGINT NOT NULL,
    links BIGINT NOT NULL,
    code_counter BIGINT NOT NULL,
    code_secret BYTEA NOT NULL
);

CREATE TABLE waypost_links (
    id BIGINT PRIMARY KEY,
    stamp BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- Copies from the options, for finding scheduled and expired links. 0: none, or deleted.
    starts_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- Equal for links that may stand in for each other. 0: this one may not.
    fingerprint BIGINT NOT NULL,
    -- 1 deleted, 2 generated, 4 prefix, 8 the copy of a link under one of its second codes, 16 disabled.
    flags BIGINT NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    site TEXT COLLATE "C" NOT NULL,
    code TEXT COLLATE "C" NOT NULL,
    owner TEXT NOT NULL,
    long_url TEXT NOT NULL,
    options TEXT NOT NULL,
    -- The codes, title and tags in lower case, for search.
    words TEXT NOT NULL
);
CREATE UNIQUE INDEX waypost_links_by_key ON waypost_links (key, code);
CREATE INDEX waypost_links_by_age ON waypost_links (site, created_at, id) WHERE (flags & 9) = 0;
CREATE INDEX waypost_links_by_owner ON waypost_links (site, owner, created_at, id) WHERE (flags & 9) = 0;
CREATE INDEX waypost_links_by_fingerprint ON waypost_links (fingerprint) WHERE fingerprint <> 0;
CREATE INDEX waypost_links_by_expiry ON waypost_links (expires_at) WHERE expires_at <> 0;
CREATE INDEX waypost_links_deleted ON waypost_links (site, created_at, id) WHERE (flags & 9) = 1;
CREATE INDEX waypost_links_disabled ON waypost_links (site, created_at, id) WHERE (flags & 25) = 16;
CREATE INDEX waypost_links_starting ON waypost_links (site, created_at, id, starts_at) WHERE starts_at <> 0;
CREATE INDEX waypost_links_expiring ON waypost_links (site, created_at, id, expires_at) WHERE expires_at <> 0;

-- The search index, which can be made anew from the links: see search.rs.
CREATE TABLE waypost_search_segments (
    number BIGINT PRIMARY KEY,
    last_id BIGINT NOT NULL,
    version BIGINT NOT NULL,
    is_full BIGINT NOT NULL,
    blocks BYTEA NOT NULL
);

CREATE TABLE waypost_search_pages (
    id BIGINT PRIMARY KEY,
    bits BYTEA NOT NULL
);

-- Links that have changed since their segment was built.
CREATE TABLE waypost_search_edits (
    link_id BIGINT PRIMARY KEY,
    stamp BIGINT NOT NULL
);

CREATE TABLE waypost_tags (
    -- The site, a slash, and the tag in lower case.
    tag TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    link_id BIGINT NOT NULL,
    PRIMARY KEY (tag, created_at, link_id)
) /* clustered */;
CREATE INDEX waypost_tags_by_link ON waypost_tags (link_id);

-- The change feed. The newest row is never removed.
CREATE TABLE waypost_history (
    stamp BIGINT PRIMARY KEY,
    changed_at BIGINT NOT NULL,
    link_id BIGINT NOT NULL,
    flags BIGINT NOT NULL,
    key TEXT NOT NULL,
    actor TEXT NOT NULL,
    -- The link as it was before, with its stamp, in JSON. Empty for a new code.
    previous TEXT NOT NULL
);
CREATE INDEX waypost_history_by_link ON waypost_history (link_id, stamp) WHERE previous <> '';

-- What a scan of all links would find, in pieces, so that a node can start without one.
CREATE TABLE waypost_survey (
    piece BIGINT PRIMARY KEY,
    data BYTEA NOT NULL
);

CREATE TABLE waypost_keys (
    name TEXT COLLATE "C" PRIMARY KEY,
    hash BYTEA NOT NULL UNIQUE,
    role TEXT NOT NULL,
    -- A JSON list. Empty: all.
    sites TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- 0: never.
    expires_at BIGINT NOT NULL,
    last_used_at BIGINT NOT NULL
);

-- Browsers that are signed in to the dashboard, by the hash of their cookie.
CREATE TABLE waypost_sign_ins (
    hash BYTEA PRIMARY KEY,
    name TEXT NOT NULL,
    -- What they signed in with, in JSON.
    credential TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- Moved on with use.
    lapses_at BIGINT NOT NULL
);
CREATE INDEX waypost_sign_ins_by_name ON waypost_sign_ins (name, created_at);

-- Named texts that nodes share: certificates and their keys, pending challenges, and webhooks' progress.
CREATE TABLE waypost_secrets (
    name TEXT COLLATE "C" PRIMARY KEY,
    text TEXT NOT NULL,
    lapses_at BIGINT NOT NULL
);

-- The answers to requests that carried an idempotency key.
CREATE TABLE waypost_receipts (
    name TEXT COLLATE "C" PRIMARY KEY,
    created_at BIGINT NOT NULL,
    receipt TEXT NOT NULL
);
CREATE INDEX waypost_receipts_by_age ON waypost_receipts (created_at);

-- Redirects under max_clicks.
CREATE TABLE waypost_uses (
    link_id BIGINT PRIMARY KEY,
    uses BIGINT NOT NULL
);

-- What was fetched from targets, in JSON, and the queue of those to fetch.
CREATE TABLE waypost_previews (
    link_id BIGINT PRIMARY KEY,
    due_at BIGINT NOT NULL,
    dead BIGINT NOT NULL,
    preview TEXT NOT NULL
);
CREATE INDEX waypost_previews_by_turn ON waypost_previews (due_at);
CREATE INDEX waypost_previews_dead ON waypost_previews (link_id) WHERE dead = 1;

-- Visitors' reports of abuse.
CREATE TABLE waypost_complaints (
    link_id BIGINT NOT NULL,
    made_at BIGINT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (link_id, made_at)
);

-- The last batch of clicks that each process saved.
CREATE TABLE waypost_click_writers (
    writer BIGINT PRIMARY KEY,
    batch BIGINT NOT NULL,
    saved_at BIGINT NOT NULL
);

-- Clicks that are saved but not yet folded. A link's part is its id modulo 256. Compressing
-- rows that live for minutes would cost more than writing them.
CREATE TABLE waypost_click_log (
    part BIGINT NOT NULL,
    writer BIGINT NOT NULL,
    batch BIGINT NOT NULL,
    -- Enough for totals, and a fraction of the whole: see clicks/log.rs.
    counts BYTEA NOT NULL,
    details BYTEA NOT NULL,
    PRIMARY KEY (part, writer, batch)
) WITH (toast_tuple_target = 8160);

CREATE TABLE waypost_click_parts (
    part BIGINT PRIMARY KEY,
    folded_at BIGINT NOT NULL
);

-- A subject is a link or a site, and a period a UTC day or a quarter of an hour: see clicks/rows.rs. It is not
-- clustered, since SQLite would read a busy link's large rows whole on its way to any other.
CREATE TABLE waypost_tallies (
    subject BIGINT NOT NULL,
    period BIGINT NOT NULL,
    tally BYTEA NOT NULL,
    PRIMARY KEY (subject, period)
);

-- The same for links' last hours, which are not yet in their days: see clicks/recent.rs.
CREATE TABLE waypost_recent_tallies (
    subject BIGINT NOT NULL,
    period BIGINT NOT NULL,
    tally BYTEA NOT NULL,
    PRIMARY KEY (subject, period)
);

-- Of links. These outlive the tallies' retention.
CREATE TABLE waypost_totals (
    subject BIGINT PRIMARY KEY,
    people BIGINT NOT NULL,
    bots BIGINT NOT NULL
);
CREATE INDEX waypost_totals_by_people ON waypost_totals (people, subject) WHERE people > 0;
