//! Each retention key removes its own kind of data, and nothing else goes.

use crate::harness::*;

on_every_store![
    by_default_nothing_that_a_user_made_is_removed,
    an_expired_link_is_removed_and_its_code_stays_taken,
    old_history_is_removed_and_the_feed_goes_on,
    a_node_that_slept_past_the_history_starts_afresh,
    old_statistics_are_removed_and_totals_stay,
    an_idempotency_key_is_forgotten_after_its_time,
    nodes_take_turns_to_sweep,
    a_claim_a_little_ahead_stands_and_one_far_ahead_does_not,
];

const DAY: i64 = 86_400;
const SWEEP_EVERY_MS: i64 = 200;

fn sweeping(store: &Store, retention: &str) -> Node {
    let retention = format!("retention: {{sweep_every: {SWEEP_EVERY_MS}ms, {retention}}}");
    Setup::on(store).yaml(&retention).yaml("clicks: {fold_every: 20ms}").start()
}

fn rows(store: &Store, table: &str) -> i64 {
    store.number(&format!("SELECT count(*) FROM waypost_{table}"))
}

/// Moves every time in a column, which counts microseconds, into the past.
fn age(store: &Store, table: &str, column: &str, days: i64) {
    store.execute(&format!("UPDATE waypost_{table} SET {column} = {column} - {}", days * DAY * 1_000_000));
}

fn claim(store: &Store) -> i64 {
    store.number("SELECT value FROM waypost_meta WHERE name = 'next_sweep'")
}

/// Waits for a sweep to be claimed, and gives the time at which that claim ends.
fn next_claim(store: &Store) -> i64 {
    let earlier = claim(store);
    wait_for("a sweep", || Some(claim(store)).filter(|&now| now != earlier))
}

fn wait_for_a_whole_sweep(store: &Store) {
    next_claim(store);
    next_claim(store);
}

/// Clicks a link, and moves every day of statistics into the past once the click is in one.
fn click_days_ago(store: &Store, node: &Node, code: &str, days: i64) {
    let before = node.api.clicks(code);
    node.visit(&format!("/{code}")).is(302);
    counts_up_to(before + 1, || node.api.clicks(code));
    eventually("the click to be in its day", || rows(store, "click_log") + rows(store, "recent_tallies") == 0);
    // Days' periods count downwards. They go by way of positive ones, so that no two meet.
    let turn = "UPDATE waypost_tallies SET period =";
    store.execute(&format!("BEGIN; {turn} -period + 1000000; {turn} 1000000 - period + {days}; COMMIT"));
}

fn by_default_nothing_that_a_user_made_is_removed(store: &Store) {
    let node = sweeping(store, "");
    node.api.link_with("over", TARGET, json!({"expires_at": from_now(-4000 * DAY)}));
    node.api.link("menu", TARGET);
    node.api.edit("menu", json!({"title": "Menu"})).is(200);
    click_days_ago(store, &node, "menu", 4000);
    age(store, "history", "changed_at", 4000);

    wait_for_a_whole_sweep(store);
    assert_eq!(["links", "history", "tallies"].map(|table| rows(store, table)), [2, 4, 2]);
    node.visit("/over").is(410);
}

fn an_expired_link_is_removed_and_its_code_stays_taken(store: &Store) {
    let node = sweeping(store, "expired_links: 30d");
    let (ann, bob) = (node.api.as_new("editor", "ann"), node.api.as_new("editor", "bob"));
    ann.link("live", TARGET);
    ann.link_with("recent", TARGET, json!({"expires_at": from_now(-29 * DAY)}));
    ann.link_with("old", OTHER_TARGET, json!({"expires_at": from_now(-31 * DAY), "tags": ["sale"]}));

    eventually("the old link to go", || node.visit("/old").status == 404);
    wait_for_a_whole_sweep(store);
    node.api.read("old").is(404);
    assert_eq!(rows(store, &format!("links WHERE long_url = '{OTHER_TARGET}'")) + rows(store, "tags"), 0);
    bob.try_link("old", TARGET, json!({})).is_problem(409, "code_taken");
    node.visit("/recent").is(410);
    node.visit("/live").leads_to(TARGET);
}

fn old_history_is_removed_and_the_feed_goes_on(store: &Store) {
    let (node, other) = (sweeping(store, "history: 30d"), Node::on(store));
    let batch = Batch::make(&node, "link");
    batch.comes_right_on(&other);
    age(store, "history", "changed_at", 29);
    wait_for_a_whole_sweep(store);
    assert_eq!(rows(store, "history"), 1 + Batch::SIZE as i64);

    age(store, "history", "changed_at", 2);
    eventually("all but the newest change to go", || rows(store, "history") == 1);
    batch.edited(&node).comes_right_on(&other);
    assert_eq!(other.api.metric("waypost_feed_resets_total"), 0);
}

fn a_node_that_slept_past_the_history_starts_afresh(store: &Store) {
    let (node, sleeper) = (sweeping(store, "history: 30d"), Node::on(store).once_filtered());
    let batch = Batch::make(&node, "link");
    batch.comes_right_on(&sleeper);
    // Asleep in the middle of a save, it would keep the store locked.
    counts_up_to(Batch::SIZE as u64, || sleeper.api.metric("waypost_clicks_saved_total"));
    store.while_locked(|| sleeper.process.signal(Signal::STOP));

    let batch = batch.edited(&node);
    age(store, "history", "changed_at", 31);
    eventually("the history to go", || rows(store, "history") == 1);
    sleeper.process.signal(Signal::CONT);
    batch.comes_right_on(&sleeper);
    assert_eq!(sleeper.api.metric("waypost_feed_resets_total"), 1);
}

fn old_statistics_are_removed_and_totals_stay(store: &Store) {
    let node = sweeping(store, "statistics: 30d");
    node.api.link("menu", TARGET);
    for _ in 0..2 {
        click_days_ago(store, &node, "menu", 20);
    }
    eventually("the link's and the site's older day to go", || rows(store, "tallies") == 2);
    wait_for_a_whole_sweep(store);
    assert_eq!((rows(store, "tallies"), node.api.clicks("menu"), node.api.totals("default")), (2, 2, (1, 0)));
}

fn an_idempotency_key_is_forgotten_after_its_time(store: &Store) {
    let node = sweeping(store, "idempotency_keys: 3d");
    let request = node.api.request("POST", "/api/shorten").header("Idempotency-Key", "order-1");
    let code = || node.api.send(request.clone().json(&json!({"long_url": TARGET}))).json()["code"].clone();
    let first = code();
    age(store, "receipts", "created_at", 2);
    wait_for_a_whole_sweep(store);
    assert_eq!(code(), first);

    age(store, "receipts", "created_at", 2);
    eventually("the key to be forgotten", || code() != first);
    assert_eq!(node.api.list("").len(), 2);
}

fn nodes_take_turns_to_sweep(store: &Store) {
    let nodes = [(); 3].map(|()| sweeping(store, "expired_links: 1d"));
    let claims = [(); 8].map(|()| next_claim(store));
    assert!(claims.windows(2).all(|pair| pair[1] - pair[0] >= SWEEP_EVERY_MS * 1000), "{claims:?}");

    // More than one batch.
    nodes[0].api.bulk((0..1200).map(|_| json!({"long_url": TARGET, "expires_at": from_now(-2 * DAY)})));
    eventually("every link to go", || nodes[0].api.list("").is_empty());
    assert_eq!(rows(store, "history WHERE actor = 'housekeeping'"), 1200);
}

fn a_claim_a_little_ahead_stands_and_one_far_ahead_does_not(store: &Store) {
    let _node = sweeping(store, "");
    let claim_until =
        |end: i64| store.execute(&format!("UPDATE waypost_meta SET value = {end} WHERE name = 'next_sweep'"));
    let soon = next_claim(store) + 10 * SWEEP_EVERY_MS * 1000;
    claim_until(soon);
    assert!(next_claim(store) > soon);

    let tomorrow = soon + DAY * 1_000_000;
    claim_until(tomorrow);
    eventually("a sweep", || claim(store) < tomorrow);
}
