//! A wall clock that jumps under a running node.

use jiff::Timestamp;

use super::*;
use crate::reports::clock::Clock;
use crate::reports::with_webhooks;

const YEAR: i64 = 365 * 86_400;

on_every_store![after_a_jump_either_way_no_write_click_or_delivery_is_missing];

fn after_a_jump_either_way_no_write_click_or_delivery_is_missing(store: &Store) {
    let (receiver, clock) = (MockSite::answering(200), Clock::at(Timestamp::now()));
    let setup = Setup::on(store).yaml("{retention: {sweep_every: 200ms}, clicks: {fold_every: 1s}}");
    let node = clock.rules(with_webhooks(setup, &[receiver.url()])).start();
    node.api.link_with("brief", TARGET, json!({"expires_in": 3600}));

    for (turn, (ahead, status)) in [(YEAR, 410), (-YEAR, 302), (0, 302)].into_iter().enumerate() {
        clock.set_ahead(ahead);
        let code = format!("made-{turn}");
        node.api.link(&code, TARGET);
        node.visit(&format!("/{code}")).leads_to(TARGET);
        node.visit("/brief").is(status);
        let is_delivered = || receiver.requests().iter().any(|it| String::from_utf8_lossy(&it.body).contains(&code));
        eventually("the change to be delivered", is_delivered);
        counts_up_to(1, || node.api.clicks(&code));
    }
    counts_up_to(5, || node.api.totals("default").0);
    eventually("the log to be folded", || store.number("SELECT count(*) FROM waypost_click_log") == 0);
    assert_eq!(node.api.list("").len(), 4);
    assert_eq!(node.api.metric("waypost_feed_resets_total"), 0);
}

#[test]
fn clicks_from_a_wrong_clock_leave_the_default_report_short_and_whole() {
    let clock = Clock::at(Timestamp::now());
    let node = clock.rules(Setup::new()).start();
    node.api.link("menu", TARGET);
    for (clicks, ahead) in (1..).zip([-50 * YEAR, 70 * YEAR, -3 * 86_400]) {
        clock.set_ahead(ahead);
        node.visit("/menu").leads_to(TARGET);
        counts_up_to(clicks, || node.api.clicks("menu"));
    }
    clock.set_ahead(0);

    for path in ["/api/urls/menu/stats", "/api/stats"] {
        let report = node.api.get(path).is(200).json();
        let series = report["series"].as_array().unwrap();
        let clicks: Vec<_> = series.iter().map(|period| period["clicks"].as_u64().unwrap()).collect();
        // Midnight may pass meanwhile, and add a day.
        assert!(matches!(clicks[..], [1, 1, 0, 0, 0, 1] | [1, 1, 0, 0, 0, 0, 1]), "{report}");
    }
    node.api.get("/api/stats?from=1971-01-01").faults("interval");
}

/// No calendar holds such a time, so every job that reads the clock panics.
#[test]
fn jobs_that_panic_start_again_and_keep_their_clicks() {
    let clock = Clock::at(Timestamp::now());
    let store = Store::sqlite();
    let mut node = clock.rules(Setup::on(&store)).yaml("{store: {timeout: 1s}, clicks: {fold_every: 1s}}").start();
    node.process.may_panic = true;
    node.process.tolerate("panicked, and starts again");
    node.api.link("menu", TARGET);

    store.while_locked(|| {
        (0..3).for_each(|_| drop(node.visit("/menu").leads_to(TARGET)));
        counts_up_to(3, || node.api.metric("waypost_clicks_unsaved"));
        clock.set_ahead(9000 * YEAR);
        node.process.comes_to_log("saving clicks panicked, and starts again");
    });
    node.process.comes_to_log("folding clicks panicked, and starts again");

    clock.set_ahead(0);
    node.visit("/menu").leads_to(TARGET);
    node.catch_up();
    counts_up_to(4, || node.api.clicks("menu"));
    eventually("the log to be folded", || store.number("SELECT count(*) FROM waypost_click_log") == 0);
    node.stop();
}
