//! Starting up: the file, the environment, and each fault by its name.

use std::net::TcpListener;

use crate::harness::*;

on_every_store![a_newer_store_is_refused_by_name_and_left_alone];

#[test]
fn a_fault_is_named_by_its_key() {
    for (yaml, key) in [
        ("colour: red", "colour"),
        ("cache: {memory: 1}", "cache.memory"),
        ("listen: nowhere", "listen"),
        ("threads: 0", "threads"),
        ("public_url: example.com", "public_url"),
        ("upstreams: ['ftp://127.0.0.1']", "upstreams"),
        ("link_prefix: /a/../", "link_prefix"),
        ("trusted_proxies: [10.0.0.0/33]", "trusted_proxies"),
        ("store: {url: 'mysql://127.0.0.1/links'}", "store.url"),
        ("limits: {head_timeout: soon}", "limits.head_timeout"),
        ("sites: {twin: {public_url: 'https://short.test'}}", "sites.twin"),
    ] {
        let setup = Setup::new().yaml(yaml);
        for command in ["check", "serve", "list"] {
            setup.run(&[command]).exits(2).mentions(key);
        }
    }
}

#[test]
fn every_fault_comes_at_once() {
    let setup = Setup::new().yaml("{colour: red, threads: none, cache: {memory_mb: lots}}");
    setup.run(&["check"]).exits(2).mentions("colour").mentions("threads").mentions("cache.memory_mb");
}

#[test]
fn a_missing_or_malformed_file_is_named() {
    let setup = Setup::new();
    setup.run_bare(&["check", "--config", "missing.yaml"]).exits(2).mentions("missing.yaml");
    setup.file("broken.yaml", "threads: 2\nadmin: {listen\n");
    setup.run_bare(&["check", "--config", "broken.yaml"]).exits(2).mentions("line");
}

#[test]
fn the_annotated_configuration_is_valid() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/conf/waypost.yaml");
    Setup::new().run_bare(&["check", "--config", file]).exits(0);
}

#[test]
fn check_names_a_store_or_site_that_it_cannot_reach() {
    let nobody = ReservedPort::new();
    Setup::new().in_front_of(&nobody).run(&["check"]).exits(1).mentions("upstreams");

    let setup = Setup::new().yaml("store: {url: 'sqlite://letter.txt'}");
    setup.file("letter.txt", "This is not a database. ".repeat(100));
    setup.run(&["check"]).exits(1).mentions("store.url");
}

#[test]
fn the_environment_overrides_the_file() {
    let setup = Setup::new()
        .env("WAYPOST_PUBLIC_URL", "https://from-env.test")
        .env("WAYPOST_STORE__URL", "sqlite://elsewhere/links.db")
        .env("WAYPOST_PORT", "tcp://10.0.0.1:8080");
    setup.run(&["shorten", TARGET, "--alias", "a"]).exits(0).mentions("https://from-env.test/a");
    assert!(setup.path("elsewhere/links.db").exists());

    setup.env("WAYPOST_CACHE__MEMORY", "1").run(&["check"]).exits(2).mentions("cache.memory");
}

#[test]
fn a_short_admin_key_works_with_a_warning() {
    let node = Setup::new().env("WAYPOST_ADMIN_KEY", "short").start();
    node.api.with_key("short").generate(TARGET);
    assert!(node.process.stderr().contains("WAYPOST_ADMIN_KEY"));
}

#[test]
fn with_no_command_and_no_file_it_serves_from_a_data_folder() {
    let any_port = "127.0.0.1:0";
    let node = Setup::new().env("WAYPOST_LISTEN", any_port).env("WAYPOST_ADMIN__LISTEN", any_port).start_bare(&[]);
    assert_eq!(node.api.link("first", TARGET)["short_url"], format!("{}/first", node.url()));
    node.visit("/first").leads_to(TARGET);
    assert!(node.setup.path("data/waypost.db").exists());
}

#[test]
fn a_busy_port_ends_the_start_and_is_named() {
    let occupant = TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = occupant.local_addr().unwrap().to_string();
    for variable in ["WAYPOST_LISTEN", "WAYPOST_ADMIN__LISTEN"] {
        Setup::new().env(variable, &busy).run(&["serve"]).exits(1).mentions(&busy);
    }
}

fn a_newer_store_is_refused_by_name_and_left_alone(store: &Store) {
    let setup = Setup::on(store);
    setup.run(&["shorten", TARGET]).exits(0);
    store.execute("UPDATE waypost_meta SET value = 4711 WHERE name = 'format'");

    for command in ["serve", "list", "check"] {
        setup.run(&[command]).exits(1).mentions("4711").mentions("format version");
    }
    assert_eq!(store.number("SELECT value FROM waypost_meta WHERE name = 'format'"), 4711);
}
