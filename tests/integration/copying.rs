//! `waypost copy` and `waypost backup`.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::harness::*;

on_every_store![a_copy_refuses_a_store_that_is_in_use];

const KEPT_ROWS: [&str; 5] = [
    "SELECT count(*) FROM waypost_history",
    "SELECT sum(length(previous) + length(actor)) FROM waypost_history",
    "SELECT count(*) FROM waypost_tallies",
    "SELECT count(*) FROM waypost_recent_tallies",
    "SELECT count(*) FROM waypost_totals",
];

#[test]
fn a_copy_to_postgres_and_back_keeps_keys_history_and_statistics() {
    let stores = [Store::sqlite(), Store::postgres(), Store::sqlite()];
    let node = Setup::on(&stores[0]).yaml("clicks: {fold_every: 1s}").start();
    let key = node.api.post("/api/keys", json!({"name": "ann", "role": "editor"})).is(201).json()["key"].clone();
    let ann = |node: &Node| node.api.with_key(key.as_str().unwrap());
    // More than one page, with keys that the two engines might sort differently.
    node.api.bulk((0..2100).map(|number| json!({"long_url": TARGET, "tags": [(["a-b", "ab", "é"][number % 3])]})));
    ann(&node).link_with("café", TARGET, json!({"title": "Carte d'été", "tags": ["menu"]}));
    ann(&node).edit("café", json!({"long_url": OTHER_TARGET})).is(200);
    node.api.link("gone", TARGET);
    node.api.delete("gone").is(204);
    let retry = |node: &Node| {
        let request = node.api.request("POST", "/api/shorten").header("Idempotency-Key", "order-1");
        node.api.send(request.json(&json!({"long_url": TARGET}))).json()
    };
    retry(&node);

    // One click is folded, and two are still in the log.
    node.visit("/caf%C3%A9").is(302);
    eventually("a fold", || stores[0].number("SELECT count(*) FROM waypost_totals") == 1);
    let node = node.stop().yaml("clicks: {fold_every: 1h}").start();
    node.visit("/caf%C3%A9").is(302);
    node.send(Request::new("HEAD", "/caf%C3%A9")).is(302);
    node.stop();

    let contents = |store: &Store| {
        let node = Setup::on(store).yaml("clicks: {fold_every: 1h}").start();
        assert_eq!((node.api.clicks("café"), node.api.totals("default")), (2, (2, 1)));
        ann(&node).try_link("gone", TARGET, json!({})).is_problem(409, "code_taken");
        let paths = ["/api/keys", "/api/urls?limit=100", "/api/urls?tag=a-b", "/api/urls/caf%C3%A9/stats"];
        let link = ann(&node).read("café").is(200).substance();
        let tables = ["links", "tags"].map(|table| store.number(&format!("SELECT count(*) FROM waypost_{table}")));
        let answers = paths.map(|path| node.api.get(path).is(200).json());
        (link, retry(&node), answers, tables, KEPT_ROWS.map(|query| store.number(query)))
    };
    let original = contents(&stores[0]);
    for pair in stores.windows(2) {
        let copied = Setup::on(&pair[0]).run(&["copy", "--to", &pair[1].url(), "--json"]).exits(0).json();
        assert_eq!(copied["links"], 2103);
        assert_eq!(contents(&pair[1]), original);
    }
    for store in &stores[1..] {
        let node = Node::on(store);
        node.visit("/caf%C3%A9").leads_to(OTHER_TARGET);
        Batch::make(&node, "newer").is_right_on(&node);
    }
}

fn a_copy_refuses_a_store_that_is_in_use(store: &Store) {
    let (source, destination) = (Setup::new(), Node::on(store));
    source.run(&["shorten", TARGET, "--alias", "ours"]).exits(0);
    destination.api.link("theirs", TARGET);
    source.run(&["copy", "--to", &store.url()]).exits(1).mentions("not empty");
    assert_eq!(destination.api.list(""), ["theirs"]);
}

#[test]
fn a_backup_of_a_live_store_is_one_moment_of_it() {
    let node = Node::start();
    let (written, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let at_least = at_once(2, |thread| {
        if thread == 0 {
            for number in (0..5000).take_while(|_| !is_done.load(SeqCst)) {
                node.api.link(&format!("link{number}"), TARGET);
                written.fetch_add(1, SeqCst);
            }
            return 0;
        }
        eventually("writes to flow", || written.load(SeqCst) >= 20);
        let before = written.load(SeqCst);
        let run = node.setup.run(&["backup", "backup.db"]);
        is_done.store(true, SeqCst);
        run.exits(0);
        before
    })[1];
    node.setup.run(&["backup", "backup.db"]).exits(1).mentions("exists already");

    let restored = node.stop().yaml("store: {url: 'sqlite://backup.db'}").start();
    let statuses = (0..=written.into_inner()).map(|number| restored.visit(&format!("/link{number}")).status);
    let statuses: Vec<_> = statuses.collect();
    assert!(statuses.is_sorted() && statuses[at_least - 1] == 302, "{statuses:?}");
    Batch::make(&restored, "newer").is_right_on(&restored);
}

#[test]
fn a_backup_names_what_to_use_for_postgres() {
    Setup::on(&Store::postgres()).run(&["backup", "backup.db"]).exits(2).mentions("pg_dump");
}
