//! What one node changes or ends, every node and every tier shows.

use crate::harness::*;

on_every_store![
    one_browser_sees_an_edit_made_on_another_node,
    a_code_that_was_missed_on_two_nodes_redirects_on_both_once_made,
    an_expiry_with_an_offset_ends_a_link_in_every_tier,
    a_burst_costs_one_read_for_a_fleet_with_redis_and_pages_cost_none,
    a_code_contested_across_nodes_has_one_winner,
];

fn fleet<const N: usize>(setup: impl Fn() -> Setup, redis: &Redis) -> [Node; N] {
    [(); N].map(|()| setup().caching_in(&redis.url()).start()).map(Node::once_filtered)
}

fn one_browser_sees_an_edit_made_on_another_node(store: &Store) {
    let redis = Redis::start();
    let [node, other] = fleet(|| Setup::on(store), &redis);
    node.api.link("menu", TARGET);
    let mut browser = node.connect();
    browser.send(&Request::get("/menu")).leads_to(TARGET).has("cache-control", "no-store");
    other.api.edit("menu", json!({"long_url": OTHER_TARGET})).is(200);
    node.catch_up();
    browser.send(&Request::get("/menu")).leads_to(OTHER_TARGET);
    counts_up_to(2, || other.api.clicks("menu"));
}

fn a_code_that_was_missed_on_two_nodes_redirects_on_both_once_made(store: &Store) {
    let redis = Redis::start();
    let nodes: [_; 2] = fleet(|| Setup::on(store), &redis);
    // The filter turns away a code that never was. One that was deleted is looked up, and remembered.
    nodes[0].api.link("again", TARGET);
    nodes[0].api.delete("again").is(204);
    nodes[1].catch_up();
    for (code, path) in [("new", "/new"), ("again", "/again")] {
        nodes.iter().for_each(|node| drop(node.visit(path).is(404)));
        nodes[0].api.link(code, OTHER_TARGET);
        nodes[0].visit(path).leads_to(OTHER_TARGET);
        nodes[1].comes_to_answer(path, Some(OTHER_TARGET));
    }
}

fn an_expiry_with_an_offset_ends_a_link_in_every_tier(store: &Store) {
    let redis = Redis::start();
    let [in_memory, in_redis] = fleet(|| Setup::on(store), &redis);
    let in_store = Setup::on(store).yaml("cache: {preload: false}").start().once_filtered();
    let end = time_of(&from_now(5).into());
    let with_offset = end.display_with_offset(jiff::tz::offset(3)).to_string();
    let link = in_memory.api.link_with("sale", TARGET, json!({"expires_at": with_offset}));
    assert_eq!(link["expires_at"], end.to_string());

    eventually("the link to end", || {
        let (asked, answer) = (jiff::Timestamp::now(), in_memory.visit("/sale"));
        match answer.status {
            302 => assert!(asked < end, "it still redirected at {asked}"),
            _ => assert!(answer.status == 410 && jiff::Timestamp::now() >= end, "too early: {answer}"),
        }
        answer.status == 410
    });
    eventually("Redis to hold the link", || redis.keys().len() == 1);
    for (node, tier) in [(in_memory, "memory"), (in_redis, "redis"), (in_store, "store")] {
        node.catch_up();
        let hits = || node.api.metric(&format!(r#"waypost_lookups_total{{tier="{tier}",result="hit"}}"#));
        let before = hits();
        node.visit("/sale").is(410);
        assert_eq!(hits() - before, 1, "{tier}");
    }
}

fn a_burst_costs_one_read_for_a_fleet_with_redis_and_pages_cost_none(store: &Store) {
    let (redis, site) = (Redis::start(), MockSite::answering(200));
    Setup::on(store).run(&["shorten", TARGET, "--alias", "launch"]).exits(0);
    let nodes: [_; 2] = fleet(|| Setup::on(store).in_front_of(&site), &redis);
    for (node, reads) in nodes.iter().zip([1, 0]) {
        at_once(30, |visitor| {
            node.visit("/launch").leads_to(TARGET);
            node.visit(&format!("/page{visitor}")).is_from_the_site();
        });
        assert_eq!(node.api.metric(STORE_READS), reads);
        assert_eq!(node.api.metric(r#"waypost_lookups_total{tier="redis"}"#), 1);
        eventually("Redis to hold the link", || redis.keys().len() == 1);
    }
}

fn a_code_contested_across_nodes_has_one_winner(store: &Store) {
    let nodes = [(); 3].map(|()| Node::on(store));
    for code in ["sale", "menu", "jobs"] {
        let answers = at_once(21, |racer| nodes[racer % 3].api.try_link(code, &format!("{TARGET}/{racer}"), json!({})));
        let winner = only_winner(answers);
        nodes.iter().for_each(|node| node.comes_to_answer(&format!("/{code}"), winner["long_url"].as_str()));
    }
}
