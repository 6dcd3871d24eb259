//! Whose address a request has, and addresses that are blocked.

use super::*;

const ONE_READ: &str = "{public: {site: default}, rate_limits: {anonymous_reads: 1/h}}";

fn is_new_bucket(node: &Node, forwarded_for: &str) -> bool {
    let answer = node.send(from(forwarded_for, Request::get("/api/expand?code=nothing")));
    assert!(matches!(answer.status, 404 | 429), "{answer}");
    answer.status == 404
}

#[test]
fn an_untrusted_peer_has_one_bucket_whatever_it_claims() {
    let node = Setup::new().yaml(ONE_READ).start();
    let claims = ["198.51.100.1", "198.51.100.2", "2001:db8::1"];
    assert_eq!(claims.map(|claim| is_new_bucket(&node, claim)), [true, false, false]);
}

#[test]
fn behind_a_trusted_peer_a_bucket_is_an_address_or_a_64() {
    let node = Setup::new().yaml(ONE_READ).yaml(BEHIND_A_BALANCER).start();
    for (forwarded_for, is_new) in [
        ("198.51.100.7, 10.0.0.5", true),
        ("198.51.100.7", false),
        ("203.0.113.1, 198.51.100.7, 10.0.0.6", false),
        ("::ffff:198.51.100.7", false),
        ("198.51.100.8, 10.0.0.5", true),
        ("2001:db8:0:1::1", true),
        ("2001:db8:0:1::2", false),
        ("2001:db8:0:2::1", true),
    ] {
        assert_eq!(is_new_bucket(&node, forwarded_for), is_new, "{forwarded_for}");
    }
}

#[test]
fn a_blocked_address_gets_nothing() {
    let site = MockSite::with_pages(&["/page"]);
    let mut node = Setup::new().in_front_of(&site).yaml(BEHIND_A_BALANCER).start();
    node.api.link("menu", TARGET);
    reload(&mut node, "blocked_addresses: [198.51.100.7, '2001:db8::/48']");
    for address in ["198.51.100.7", "203.0.113.1, 198.51.100.7", "2001:db8:0:1::1"] {
        for request in [Request::get("/menu"), Request::get("/menu+"), Request::get("/page"), form("/page", "a", "b")] {
            node.send(from(address, request)).is_our_page(403);
        }
        node.api.send(from(address, node.api.request("GET", "/api/urls"))).is_problem(403, "forbidden");
    }
    assert!(!site.was_asked_for("/page"));
    node.send(from("198.51.100.8", Request::get("/page"))).is(200);

    reload(&mut node, "{trusted_proxies: [], blocked_addresses: [127.0.0.1]}");
    node.send(from("198.51.100.8", Request::get("/page"))).is_our_page(403);
}
