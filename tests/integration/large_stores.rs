//! Stores too large to scan at each start, or for the set of all codes to hold.

use crate::harness::*;

on_every_store![a_restarted_node_reads_from_redis_without_a_scan];

/// Makes the links `bulk1`, `bulk2` and so on in SQL, since a debug build would take minutes.
fn fill(store: &Store, count: usize) {
    Setup::on(store).run(&["shorten", TARGET, "--alias", "bulk"]).exits(0);
    store.execute(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         INSERT INTO waypost_links
         SELECT n, stamp, created_at, updated_at, 0, 0, 0, flags, key || n, site, code || n, owner, long_url, options,
             ''
         FROM numbers, (SELECT * FROM waypost_links LIMIT 1) AS model;
         UPDATE waypost_head SET links = links + {count}"
    ));
}

fn a_restarted_node_reads_from_redis_without_a_scan(store: &Store) {
    fill(store, 205_000);
    let redis = Redis::start();
    let node = Setup::on(store).caching_in(&redis.url()).start();
    eventually("a survey to be saved", || store.number("SELECT count(*) FROM waypost_survey") > 0);
    let newer = Batch::make(&node, "newer");
    newer.is_right_on(&node);
    node.visit("/bulk4711").leads_to(TARGET);
    eventually("Redis to fill", || redis.keys().len() == Batch::SIZE + 1);
    let setup = node.stop();

    store.execute("ALTER TABLE waypost_links RENAME TO away");
    let node = setup.start().once_filtered();
    newer.is_right_on(&node);
    node.visit("/bulk4711").leads_to(TARGET);
    node.visit("/unknown").is(404);
}

#[test]
fn a_damaged_survey_is_replaced() {
    let store = Store::postgres();
    fill(&store, 205_000);
    let saved_bytes = || store.number("SELECT coalesce(sum(length(data)), 0) FROM waypost_survey");
    let node = Setup::on(&store).start();
    eventually("a survey to be saved", || saved_bytes() > 0);
    let (setup, whole) = (node.stop(), saved_bytes());

    store.execute("UPDATE waypost_survey SET data = substr(data, 9) WHERE piece = 1");
    let node = setup.start().once_filtered();
    node.visit("/bulk4711").leads_to(TARGET);
    eventually("the survey to be whole again", || saved_bytes() == whole);
}

#[test]
fn past_its_budget_the_filter_says_so_and_every_answer_is_right() {
    const LINKS: usize = 850_000;
    let store = Store::postgres();
    fill(&store, LINKS);
    let node = Setup::on(&store).yaml("cache: {filter_mb: 1}").start();
    // Nothing waits for the scan.
    node.visit("/bulk1").leads_to(TARGET);
    node.visit("/unknown").is(404);

    node.wait_for_its_filter();
    assert_eq!(node.api.metric("waypost_filter_over_budget"), 1);
    assert_eq!(node.api.metric("waypost_filter_bytes"), 1 << 20);
    Batch::make(&node, "newer").is_right_on(&node);
    let misses = || node.api.metric(r#"waypost_lookups_total{tier="store",result="miss"}"#);
    let (before, mut browser) = (misses(), node.connect());
    for number in (1..=LINKS).step_by(LINKS / 1000) {
        browser.send(&Request::get(&format!("/bulk{number}"))).leads_to(TARGET);
        browser.send(&Request::get(&format!("/page{number}"))).is(404);
    }
    assert!((1..100).contains(&(misses() - before)), "{} of 1,000 misses reached the store", misses() - before);
}
