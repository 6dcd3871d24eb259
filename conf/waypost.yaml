# Waypost's configuration. Every key is optional, and the values shown are the defaults, except on
# lines that are commented out. Unknown keys are errors.
#
# Any key can be set from the environment: WAYPOST_STORE__URL is store.url. Durations have a unit
# (500ms, 30s, 5m, 24h, 90d). Relative paths start at the working directory.
#
# SIGHUP reloads the sites and their upstreams, trusted_proxies, certificates, tls.acme.hosts,
# geoip.database, codes, links, targets, public, rate_limits, blocked_addresses and admin's keys for
# signing in. For the other keys, start the new configuration with `waypost serve --upgrade`.

# Where visitors connect.
listen: 127.0.0.1:8080
# Threads that serve visitors. By default, as many as the cores that the process may use.
# threads: 4

# The site named "default", which also takes requests for unknown hosts.
#
# What short URLs begin with. By default, the address in `listen`.
# public_url: https://example.com
# Its other host names, so that a target on one of them is known to lead back to it.
hosts: []
# The existing web site, which gets every request that is not a link. Without one, the site is a
# dedicated short domain.
upstreams: []
# upstreams: [http://127.0.0.1:3000]
# /go/ keeps links under one path. Codes are relative to it.
link_prefix: /
# How the upstreams are reached.
proxy:
  # Sent in place of the visitor's Host.
  # host: app.internal
  # For https:// upstreams: the name that the certificate must have, if not the one in the URL; the
  # authorities to trust in place of the system's; and a certificate to show.
  # server_name: app.internal
  # ca_file: site-ca.pem
  # client_certificate: { cert: client.pem, key: client.key }
  # Speak HTTP/2 to them, with or without TLS, as gRPC needs.
  http2: false
  # Asked of every address; any status below 400 is healthy. Without it, an address is down when it
  # takes no connection, and is tried again as often.
  # health_path: /health
  health_every: 2s

# Further sites by name, each with its own links and the five keys above.
sites: {}
#   short: { public_url: "https://exa.mp", hosts: [www.exa.mp] }

# Load balancers and CDNs whose X-Forwarded-* and Forwarded headers are passed on. Anyone else's
# are replaced.
trusted_proxies: []
# Whether their connections begin with a PROXY protocol header, version 1 or 2.
proxy_protocol: false

# HTTPS and HTTP/2 for visitors. By default there is none.
# tls:
#   listen: 127.0.0.1:8443
#   # Chosen by the name that the visitor asks for, or else the first. Renewed files are taken up.
#   certificates: [{ cert: example.pem, key: example.key }]
#   # Send plain HTTP to HTTPS.
#   redirect_http: false
#   # Automatic certificates. Setting this agrees to the authority's terms. It must reach `listen` on port 80.
#   acme:
#     email: ops@example.com
#     directory: https://acme-v02.api.letsencrypt.org/directory
#     # Authorities to trust for the directory, in place of the system's.
#     ca_file: acme-ca.pem
#     # By default, the hosts of all sites.
#     hosts: [example.com]
#     # By default, after two thirds of a certificate's life.
#     renew_after: 30d

# A folder of HTML files that replace the pages which visitors see: docs/dashboard.md lists them.
# visitor_pages: pages

# The dashboard, the admin API, /healthz, /readyz and /metrics.
admin:
  listen: 127.0.0.1:8081
  # With any, in the form of tls.certificates, it speaks HTTPS.
  certificates: []
  # Where browsers reach it. OpenID Connect needs this, and so does a proxy in front that changes the Host.
  # public_url: https://links.example.com
  # A sign-in to the dashboard ends this long after it began, or after this long without use.
  sign_in_lifetime: 12h
  sign_in_idle_timeout: 2h
  # Sign-on with OpenID Connect. Register PUBLIC_URL/sign-on/callback with the provider.
  # oidc:
  #   issuer: https://id.example.com
  #   client_id: waypost
  #   client_secret: SECRET
  #   # Asked for besides openid. Some providers send groups only for a scope of that name.
  #   scopes: [email, profile]
  #   # The claim that lists a person's groups. Dots lead into an object: realm_access.roles.
  #   groups_claim: groups
  #   # Believe an address that comes without email_verified. Only if people cannot choose their own.
  #   trust_addresses: false
  #   # The first entry that fits counts. Whoever fits none is not let in.
  #   roles:
  #     - { role: admin, groups: [platform] }
  #     - { role: editor, groups: [marketing], sites: [short] }
  #     - { role: viewer, addresses: ["@example.com"] }

store:
  # sqlite://relative/path, sqlite:///absolute/path, or postgres://user:password@host/database
  # A SQLite file must be on a local disk: its locks and its log do not work over a network.
  url: sqlite://data/waypost.db
  # Postgres standbys, which take lookups off the primary.
  replicas: []
  # For writes and reports. Lookups use up to 4 more for each server, and the change feed 1.
  connections: 6
  # The longest wait for a connection, a lock or a statement.
  timeout: 5s

# A cache between memory and the store that nodes share. By default there is none.
# redis:
#   url: redis://127.0.0.1:6379
#   # Certificate authorities to trust in place of the system's.
#   ca_file: redis-ca.pem
#   # Every key begins with this, and has a TTL.
#   prefix: "waypost:"
#   ttl: 24h
#   # Past this, a lookup goes to the store.
#   timeout: 100ms
#   # Also add every click to the stream `clicks`, which keeps about this many. By default, none.
#   click_stream_length: 1000000

cache:
  # For links in memory. A link takes about 50 bytes more than its target.
  memory_mb: 256
  # The most that the set of all codes may take, at under 2 bytes a link.
  filter_mb: 256
  # Whether to read the newest links into memory at start, in the background. By default, only
  # where the store is SQLite and there is no Redis.
  # preload: true
  # How long a visitor waits for Redis and the store together.
  lookup_timeout: 500ms

clicks:
  # How often each part of the click log is folded into rows for each link. Longer is cheaper for a
  # busy node, and makes counts slower to read. Counts are exact either way.
  fold_every: 5m

# Where visitors' countries come from. By default they are unknown.
geoip: {}
#   # In MaxMind's format, by country or by city. SIGHUP reads it again.
#   database: GeoLite2-Country.mmdb
#   # A CDN's header. It is believed only from trusted_proxies, and then before the database.
#   header: CF-IPCountry

# Each gets every change of a link, signed. A secret is `whsec_` and `openssl rand -base64 32`.
webhooks: []
#   - { url: "https://example.com/hooks/waypost", secret: whsec_... }

# Generated codes.
codes:
  # random, or counter: the shortest codes that are left, in an order that cannot be guessed.
  scheme: random
  # From 4 to 32. By default 7 for random, and 4 to begin with for counter.
  # length: 7
  # base62, or print: lower case, without 0, o, 1 and l.
  alphabet: base62

links:
  # Schemes that targets may have besides http, https, mailto, tel and sms.
  schemes: []
  # Paths that no code may take without override_site, nor anything under them. In front of a site,
  # api, admin, login, robots.txt and .well-known are reserved as well.
  reserved: []
  # Whether shortening the same target again gives the same link, unless the request says otherwise.
  reuse: false
  # For links that are given no expiry, imported ones included. By default they never expire.
  # default_lifetime: 90d
  # No link may expire later than this after its creation.
  # max_lifetime: 1year

# Which hosts targets may have, each with its subdomains. The lists hold for existing links too,
# which then answer 410. Files have a host a line, or are hosts files, and are read again as they change.
targets:
  # With any of these two, all other hosts are refused.
  allowed_hosts: []
  allowed_files: []
  blocked_hosts: []
  blocked_files: []
  # Asks a Safe Browsing service about each target, which tells it that target. By default Google's.
  # safe_browsing:
  #   api_key: KEY
  #   url: https://safebrowsing.googleapis.com/v4/threatMatches:find
  #   # How often existing links are asked about again.
  #   recheck_every: 24h

previews:
  # Fetch targets in the background, for their titles and images and to find those that have died.
  fetch: false
  check_every: 7d
  # Private and loopback addresses that may be fetched all the same. Whoever can make a link can read their titles.
  allowed_networks: []

public:
  # The site on which anyone may shorten, without a key. By default there is none.
  # site: default
  lifetime: 30d
  # Strangers' links to other hosts show a warning first.
  known_hosts: []
  # Offer the form that reports a link on every site's previews, and not only the public one's.
  reports_everywhere: false

# A count and a time, or null for no limit. Nodes share them through Redis, where there is one.
rate_limits:
  # For each key: its calls, and the custom codes that it takes unless it is an admin's.
  key_calls: null
  custom_codes: 20000/h
  # For each address, or IPv6 /64.
  failed_sign_ins: 60/m
  anonymous_writes: 30/h
  anonymous_reads: 120/m
  # For each address and link.
  wrong_passwords: 10/m
  # Paths without a link on a short domain. Past it, the address gets 429 for links too.
  misses: null
# Addresses and CIDRs that get 403 for everything.
blocked_addresses: []

# By default nothing that a user made is ever removed.
retention:
  # How long after its expiry a link is removed. Its code stays taken.
  # expired_links: 1year
  # Who changed what. Nodes follow it too: one that is cut off for longer starts with empty memory.
  # history: 1year
  # The detail of reports. Each link's click_count stays.
  # statistics: 2years
  idempotency_keys: 24h
  sweep_every: 1m

limits:
  # Visitors' connections. By default 100,000, or two thirds of the limit on open files if that is less.
  # connections: 50000
  # A request's line and headers, and how long they may take to arrive.
  head_kb: 64
  head_timeout: 15s
  # How long a visitor's connection may be silent. Keep it above your load balancer's.
  idle_timeout: 75s
  # For each HTTP/2 connection: requests at a time, and requests cancelled before they were read.
  http2_streams: 128
  http2_resets: 256
  upstream_connect_timeout: 5s
  # How long the site may be silent, before an answer or within one.
  upstream_timeout: 5m
  websocket_idle_timeout: 1h
  # How long a stopping node goes on serving with /readyz at 503, so that a load balancer can notice.
  drain_delay: 0s
  # How long a stop then waits for running requests.
  drain_timeout: 20s

log:
  # error, warn, info or debug, on standard error, as text or json.
  level: info
  format: text
  # A JSON line for each request, to a file or to - for standard output. SIGHUP opens the file again.
  # access: access.log
