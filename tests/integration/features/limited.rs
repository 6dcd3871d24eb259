//! Links with `max_clicks`.

use super::*;

on_every_store![
    only_a_person_gets_and_uses_up_the_target,
    parallel_visits_over_two_nodes_get_no_more_redirects_than_the_limit,
    without_the_store_nobody_is_let_through,
    uses_outlast_edits_deletion_and_restarts,
];

fn only_a_person_gets_and_uses_up_the_target(store: &Store) {
    let node = Node::on(store);
    node.api.link_with("once", SECRET, json!({"max_clicks": 1, "aliases": ["twin"]}));
    for path in ["/once", "/twin"] {
        for request in automatic_visits(path).into_iter().chain([Request::get(&format!("{path}+"))]) {
            keeps_the_secret(node.send(request)).is(200);
        }
    }
    keeps_the_secret(node.api.get("/api/urls/once/qr")).is(200);
    node.api.get("/api/expand?url=https://short.test/once").is(200);

    node.visit("/once").leads_to(SECRET).has("cache-control", "no-store");
    for request in automatic_visits("/once").into_iter().chain([Request::get("/twin"), form("/once", "")]) {
        keeps_the_secret(node.send(request)).is(410);
    }
    keeps_the_secret(node.visit("/once+"));
    assert_eq!(node.stop().show("once")["click_count"], 1);
}

#[test]
fn a_person_who_is_taken_for_a_bot_is_one_press_away() {
    let node = Node::start();
    node.api.link_with("once", SECRET, json!({"max_clicks": 1, "expired_url": TARGET}));
    node.send(Request::get("/once").without("User-Agent")).is_our_page(200).mentions("<form method=\"post\">");
    node.send(form("/once?a=1", "").without("User-Agent")).is(303).has("location", &format!("{SECRET}?a=1"));
    node.visit("/once").leads_to(TARGET);
}

fn parallel_visits_over_two_nodes_get_no_more_redirects_than_the_limit(store: &Store) {
    let nodes = two_nodes(store, "store: {timeout: 30s}");
    for most in [1, 7] {
        let paths = [format!("/first{most}"), format!("/second{most}")];
        nodes[0].api.link_with(&paths[0], SECRET, json!({"max_clicks": most, "aliases": [paths[1]]}));
        nodes[1].catch_up();
        let statuses = at_once(50, |visitor| nodes[visitor % 2].visit(&paths[visitor / 2 % 2]).status);
        let count = |status| statuses.iter().filter(|&&other| other == status).count();
        assert_eq!((count(302), count(410)), (most, 50 - most), "{statuses:?}");
    }
}

fn without_the_store_nobody_is_let_through(store: &Store) {
    let mut node = Node::on(store);
    node.process.tolerate("");
    node.api.link_with("once", SECRET, json!({"max_clicks": 1}));
    node.api.link("plain", TARGET);
    node.visit("/plain").leads_to(TARGET);
    node.send(Request::new("HEAD", "/once")).is(200);

    store.while_unreadable(|| {
        for request in [Request::get("/once"), form("/once", "")] {
            assert!(keeps_the_secret(node.send(request)).is_our_page(503).header("retry-after").is_some());
        }
        node.visit("/plain").leads_to(TARGET);
    });
    node.comes_to_answer("/once", Some(SECRET));
    node.visit("/once").is_our_page(410);
}

fn uses_outlast_edits_deletion_and_restarts(store: &Store) {
    let node = Node::on(store);
    run(&node, &format!("shorten {SECRET} --alias few --max-clicks 1")).exits(0);
    node.comes_to_answer("/few", Some(SECRET));
    node.api.delete("few").is(204);
    restore(&node.api, "few", json!({})).is(200);
    let node = node.crash().start();
    node.visit("/few").is_our_page(410);

    node.api.edit("few", json!({"max_clicks": 2})).is(200);
    node.visit("/few").leads_to(SECRET);
    node.visit("/few").is_our_page(410);
    node.api.edit("few", json!({"max_clicks": 0})).faults("max_clicks");
    run(&node, "edit few --clear max-clicks").exits(0);
    node.comes_to_answer("/few", Some(SECRET));

    // A new link on the code starts afresh, and is never found by `reuse`.
    node.api.delete("few").is(204);
    node.api.link_with("few", SECRET, json!({"max_clicks": 1}));
    node.visit("/few").leads_to(SECRET);
    for _ in 0..2 {
        node.api.shorten(json!({"long_url": SECRET, "max_clicks": 1, "reuse": true})).is(201);
    }
}
