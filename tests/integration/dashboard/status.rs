//! The status page, as what a node depends on fails.

use super::*;

#[test]
fn each_part_is_seen_to_work_and_to_fail() {
    let (store, mut redis, site, authority) =
        (Store::postgres(), Redis::start(), MockSite::answering(200), Authority::new());
    authority.certify("edge", &format!("DNS:{HOST}"));
    let files = json!({"cert": authority.path("edge.crt"), "key": authority.path("edge.key")});
    let tls = json!({"tls": {"listen": "127.0.0.1:0", "certificates": [files]}, "store": {"timeout": "2s"}});
    let setup = Setup::on(&store).caching_in(&redis_url("redis", &[redis.address()])).in_front_of(&site);
    let node = setup.yaml(&tls.to_string()).start();
    let browser = Browser::sign_in(&node.api);
    let status = || browser.get(&node, "/status").is(200);
    let count = |badge: &str| status().text().matches(&format!(">{badge}<")).count();

    status().mentions("Everything is working").mentions("Postgres").mentions(&format!("Visitors: {HOST}"));
    assert_eq!(count("Working"), 4);
    redis.kill();
    site.answer("/", 502);
    assert_eq!(count("Failing"), 2);

    // A sign-in that the store cannot confirm opens this page, and no other.
    store.while_unreadable(|| {
        assert_eq!(count("Failing"), 3);
        browser.get(&node, "/links").is(503).mentions("The store is not answering");
    });
}
