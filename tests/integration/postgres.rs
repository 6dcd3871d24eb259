//! Reaching Postgres: the URLs that hosts hand out, poolers, and a server that is not there.

use crate::harness::*;

on_every_store![nodes_that_start_together_migrate_once];

fn nodes_that_start_together_migrate_once(store: &Store) {
    let nodes = at_once(5, |_| Node::on(store));
    assert_eq!(store.number("SELECT count(*) FROM waypost_head"), 1);
    assert_eq!(store.number("SELECT count(*) FROM waypost_history"), 1);
    let batch = Batch::make(&nodes[0], "link");
    nodes.iter().for_each(|node| batch.comes_right_on(node));
}

#[test]
fn tls_verifies_the_server_and_shows_our_certificate() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let server = Postgres::certified_by(&authority);
    let port = server.address().port();
    let url = |name: &str, mode: &str, roots: &Authority| {
        let host = format!("postgres://waypost@{name}:{port}/links?hostaddr=127.0.0.1");
        format!("{host}&sslmode={mode}&sslrootcert={}", roots.path("ca.crt"))
    };
    let identity = |of: &Authority| format!("&sslcert={}&sslkey={}", of.path("client.crt"), of.path("client.key"));
    let ours = identity(&authority);

    let node = Setup::at(&(url("127.0.0.1", "verify-full", &authority) + &ours)).start();
    Batch::make(&node, "link").is_right_on(&node);
    assert!(!server.daemon.log().contains("ERROR"), "the first use of an empty database is no fault");
    Setup::at(&(url("other.test", "verify-ca", &authority) + &ours)).run(&["check"]).exits(0);

    for (url, cause) in [
        (url("other.test", "verify-full", &authority) + &ours, "not valid for name"),
        (url("127.0.0.1", "verify-full", &stranger) + &ours, "invalid peer certificate"),
        (url("127.0.0.1", "verify-full", &authority), "client certificate"),
        (url("127.0.0.1", "disable", &authority), "no encryption"),
    ] {
        Setup::at(&url).run(&["serve"]).exits(1).mentions(cause);
    }
    let from_variables = Setup::at(&format!("postgres://waypost@other.test:{port}/links?hostaddr=127.0.0.1{ours}"));
    let from_variables = from_variables.env("PGSSLMODE", "verify-full").env("PGSSLROOTCERT", &authority.path("ca.crt"));
    from_variables.run(&["check"]).exits(1).mentions("not valid for name");
    Setup::at(&(url("127.0.0.1", "verify-full", &authority) + &identity(&stranger))).run(&["check"]).exits(1);
}

#[test]
fn of_several_hosts_the_one_that_takes_writes_is_used() {
    let primary = Postgres::start();
    let (standby, closed, silent) = (Postgres::standby_of(&primary), ReservedPort::new(), Relay::to(&primary));
    silent.set(Flow::Stalled);
    let node = Setup::at(&postgres_url(&[&closed, &silent, &standby, &primary])).start();
    Batch::make(&node, "link").is_right_on(&node);
}

#[test]
fn everything_works_behind_pgbouncer_in_transaction_mode() {
    let server = Postgres::start();
    let pooler = PgBouncer::in_front_of(&server);
    let setup = || Setup::at(&postgres_url(&[&pooler])).yaml("clicks: {fold_every: 1s}");
    let nodes = at_once(2, |_| setup().start());

    let batches = at_once(4, |index| {
        let node = &nodes[index % 2];
        Batch::make(node, &format!("batch{index}-")).edited(node)
    });
    let late = setup().start();
    batches.iter().for_each(|batch| batch.is_right_on(&late));
    counts_up_to(4 * Batch::SIZE as u64, || nodes[0].api.totals("default").0);
    eventually("the log to be folded", || server.sql("SELECT count(*) FROM waypost_click_log") == ["0"]);
    assert_eq!(nodes[1].api.clicks("batch0-0"), 1);
    nodes.iter().for_each(|node| batches[0].comes_right_on(node));

    let copied = setup().run(&["copy", "--to", "sqlite://copy.db", "--json"]).exits(0).json();
    assert_eq!(copied["links"], 4 * Batch::SIZE);
    assert_eq!(server.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), ["0"]);
}

#[test]
fn a_wrong_password_or_database_is_reported_as_one_at_once() {
    let server = Postgres::start();
    let pooler = PgBouncer::in_front_of(&server);
    for url in [server.store_url(), postgres_url(&[&pooler])] {
        for (url, cause) in
            [(url.replace(PASSWORD, "mistyped"), "authentication failed"), (url.replace("/links", "/lynx"), "lynx")]
        {
            // Waiting this timeout out would fail the test.
            let setup = Setup::at(&url).yaml("store: {timeout: 1h}");
            for command in ["serve", "check", "list"] {
                let run = setup.run(&[command]).exits(1).mentions(cause);
                assert!(![PASSWORD, "mistyped"].iter().any(|secret| format!("{run:?}").contains(secret)), "{run:?}");
            }
        }
    }
}

#[test]
fn a_database_that_cannot_hold_every_character_is_refused() {
    let server = Postgres::start();
    server.sql("CREATE DATABASE latin OWNER waypost ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    let setup = Setup::at(&server.store_url().replace("/links", "/latin"));
    for command in ["serve", "check"] {
        setup.run(&[command]).exits(1).mentions("encoding is LATIN1");
    }
}

#[test]
fn a_node_that_starts_without_its_store_serves_the_site_and_recovers() {
    let (mut server, site) = (Postgres::start(), MockSite::with_pages(&["/page"]));
    let setup = Setup::at(&server.store_url()).in_front_of(&site);
    setup.run(&["shorten", TARGET, "--alias", "menu"]).exits(0);
    server.kill();

    let mut node = setup.start();
    node.process.tolerate("store");
    node.visit("/page").is_from_the_site().is(200);
    node.visit("/menu").is(503);
    node.api.visit("/readyz").is(200);
    node.api.shorten(json!({"long_url": TARGET})).is_problem(503, "store_unavailable");

    server.restart();
    node.comes_to_answer("/menu", Some(TARGET));
    eventually("a miss to be certain", || node.visit("/unknown").status == 404);
    node.api.generate(TARGET);
}

#[test]
fn a_node_that_starts_before_a_new_store_creates_its_tables_later() {
    let mut server = Postgres::start();
    server.kill();
    let node = Setup::at(&server.store_url()).start();
    server.restart();
    node.wait_for_its_filter();
    Batch::make(&node, "link").is_right_on(&node);
}

#[test]
fn an_outage_leaves_cached_links_working_and_no_link_missing() {
    let (server, site) = (Postgres::start(), MockSite::with_pages(&["/page"]));
    let network = Relay::to(&server);
    let direct = Setup::at(&server.store_url()).start();
    let mut node = Setup::at(&postgres_url(&[&network])).in_front_of(&site).yaml("store: {timeout: 2s}").start();
    node.process.tolerate("store");
    let warm = Batch::make(&direct, "warm");
    warm.comes_right_on(&node);

    for flow in [Flow::Stalled, Flow::Cut] {
        let cold = node.api.generate(TARGET);
        network.set(flow);
        let unheard_of = direct.api.generate(TARGET);
        node.visit(&format!("/{cold}")).is(503);
        node.api.shorten(json!({"long_url": TARGET})).is_problem(503, "store_unavailable");
        eventually("a miss to become doubtful", || node.visit(&format!("/{unheard_of}")).status == 503);
        warm.is_right_on(&node);
        node.visit("/page").is_from_the_site().is(200);
        node.api.visit("/readyz").is(200);

        network.set(Flow::Open);
        for code in [cold, unheard_of] {
            node.comes_to_answer(&format!("/{code}"), Some(TARGET));
        }
        node.catch_up();
    }
    counts_up_to(3, || direct.api.clicks(&warm.codes[0]));
}
