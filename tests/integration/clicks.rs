//! Each click counts once: across stops, crashes, outages and folding.

use crate::harness::*;

on_every_store![
    people_and_bots_are_counted_apart,
    only_a_redirect_to_the_target_counts,
    an_edit_keeps_the_count,
    a_strange_referrer_spoils_nothing,
    a_clean_stop_saves_every_click,
    a_crash_keeps_what_was_saved_and_doubles_nothing,
    clicks_wait_out_a_store_outage,
    folding_keeps_counts_exact,
    the_clicks_of_two_nodes_add_up,
];

fn click(node: &Node, code: &str, times: u64) {
    let mut browser = node.connect();
    for _ in 0..times {
        browser.send(&Request::get(&format!("/{code}"))).leads_to(TARGET);
    }
}

fn people_and_bots_are_counted_apart(store: &Store) {
    let node = Node::on(store);
    node.api.link("menu", TARGET);
    for request in [
        Request::new("HEAD", "/menu"),
        Request::get("/menu").header("Sec-Purpose", "prefetch;prerender"),
        Request::get("/menu").header("Purpose", "prefetch"),
        Request::get("/menu"),
        Request::get("/Menu.?from=mail"),
    ] {
        node.send(request).is(302);
    }
    let node = node.stop().start();
    assert_eq!((node.api.clicks("menu"), node.api.totals("default")), (2, (2, 3)));
}

fn only_a_redirect_to_the_target_counts(store: &Store) {
    let node = Node::on(store);
    node.api.link("menu", TARGET);
    node.api.link_with("off", TARGET, json!({"disabled": true}));
    node.visit("/off").is(410);
    node.visit("/missing").is(404);
    node.send(Request::new("POST", "/menu").body("a=1")).is(404);
    assert_eq!(node.stop().start().api.totals("default"), (0, 0));
}

fn an_edit_keeps_the_count(store: &Store) {
    let node = Node::on(store);
    node.api.link("menu", TARGET);
    let mut browser = node.connect();
    browser.send(&Request::get("/menu")).leads_to(TARGET);
    let edited = node.api.edit("menu", json!({"long_url": OTHER_TARGET})).is(200);
    browser.send(&Request::get("/menu")).leads_to(OTHER_TARGET);

    counts_up_to(2, || node.api.clicks("menu"));
    // A click is no change, or `If-Match` would fail on every busy link.
    node.api.read("menu").has("etag", edited.header("etag").unwrap());
}

fn a_strange_referrer_spoils_nothing(store: &Store) {
    let node = Node::on(store);
    node.api.link("menu", TARGET);
    for referrer in [format!("{TARGET:a<5000}").as_bytes(), b"https://\xff\xfe.example/", b"https://example.org/"] {
        node.send(Request::get("/menu").header("Referer", referrer)).leads_to(TARGET);
    }
    counts_up_to(3, || node.api.clicks("menu"));
}

fn a_clean_stop_saves_every_click(store: &Store) {
    let mut node = Node::on(store);
    node.api.link("menu", TARGET);
    for total in [2000, 4000] {
        at_once(8, |_| click(&node, "menu", 250));
        node = node.stop().start();
        assert_eq!((node.api.clicks("menu"), node.api.totals("default")), (total, (total, 0)));
    }
}

fn a_crash_keeps_what_was_saved_and_doubles_nothing(store: &Store) {
    let node = Node::on(store);
    node.api.link("menu", TARGET);
    click(&node, "menu", 100);
    counts_up_to(100, || node.api.clicks("menu"));
    click(&node, "menu", 10);

    let node = node.crash().start();
    let kept = node.api.clicks("menu");
    assert!((100..=110).contains(&kept), "{kept}");
    click(&node, "menu", 5);
    assert_eq!(node.stop().show("menu")["click_count"], kept + 5);
}

fn clicks_wait_out_a_store_outage(store: &Store) {
    let node = Setup::on(store).yaml("store: {timeout: 1s}").start();
    node.api.link("menu", TARGET);
    click(&node, "menu", 10);

    store.while_locked(|| {
        // Each refusal takes the store's timeout, so saves of clicks fail meanwhile too.
        for _ in 0..3 {
            click(&node, "menu", 100);
            node.api.shorten(json!({"long_url": TARGET})).is_problem(503, "store_unavailable");
        }
    });

    counts_up_to(310, || node.api.clicks("menu"));
    assert_eq!(node.api.metric("waypost_clicks_dropped_total"), 0);
    node.api.generate(TARGET);
    assert_eq!(node.stop().show("menu")["click_count"], 310);
}

fn folding_keeps_counts_exact(store: &Store) {
    let node = Setup::on(store).yaml("clicks: {fold_every: 1s}").start();
    let codes = codes_of(&node.api.bulk((0..20).map(|_| json!({"long_url": TARGET}))).into());
    let shares = || codes.iter().zip(1..);

    for round in 1..=3 {
        shares().for_each(|(code, share)| click(&node, code, share));
        counts_up_to(round * 210, || node.api.totals("default").0);
        eventually("the log to be folded", || {
            let folded = store.number("SELECT count(*) FROM waypost_click_log") == 0;
            shares().for_each(|(code, share)| assert_eq!(node.api.clicks(code), round * share));
            folded
        });
    }
    assert_eq!(node.api.totals("default"), (630, 0));
    assert_eq!(node.api.list("sort=clicks&limit=1"), codes[19..]);
}

fn the_clicks_of_two_nodes_add_up(store: &Store) {
    let nodes = [(); 2].map(|()| Setup::on(store).yaml("clicks: {fold_every: 1s}").start());
    nodes[0].api.link("menu", TARGET);
    nodes[1].comes_to_answer("/menu", Some(TARGET));
    for round in 1..=2 {
        at_once(2, |index| click(&nodes[index], "menu", 100));
        counts_up_to(1 + round * 200, || nodes[0].api.clicks("menu"));
    }
    let [_, last] = nodes.map(Node::stop);
    assert_eq!(last.show("menu")["click_count"], 401);
}
