//! The bounds on a visitor's connection.

use crate::harness::*;

const UNFINISHED_HEAD: &[u8] = b"GET /menu HTTP/1.1\r\nHost: short.test\r\nX-Slow: ";

fn node_with_limits(limits: &str) -> Node {
    let node = Setup::new().yaml(&format!("limits: {{{limits}}}")).start();
    node.api.link("menu", TARGET);
    node
}

#[test]
fn a_head_over_the_size_limit_is_refused() {
    let node = node_with_limits("head_kb: 8");
    let with_cookie = |size| Request::get("/menu").header("Cookie", "c".repeat(size));
    node.send(with_cookie(7000)).leads_to(TARGET);
    node.send(with_cookie(9000)).is(431);
    node.visit(&format!("/menu?{}", "q".repeat(9000))).is(414);

    // The limit also holds once the ordinary path has had the connection.
    let mut browser = node.connect();
    browser.send(&Request::new("POST", "/form").body("a=1")).is(404);
    browser.send(&with_cookie(9000)).is(431);
}

#[test]
fn a_head_has_a_deadline_however_it_trickles() {
    let node = node_with_limits("head_timeout: 500ms, idle_timeout: 1h");
    let slow = node.connect();
    slow.write(UNFINISHED_HEAD).unwrap();
    eventually("the connection to be closed", || slow.write(b"x").is_err());
}

#[test]
fn an_idle_connection_is_closed() {
    let node = node_with_limits("idle_timeout: 1s");
    let mut browser = node.connect();
    browser.send(&Request::get("/menu")).leads_to(TARGET);
    assert_eq!(browser.rest(), "");
}

#[test]
fn a_client_that_wants_no_keep_alive_gets_none() {
    let node = node_with_limits("idle_timeout: 1h");
    for path in ["/menu", "/menu", "/missing"] {
        for request in [Request::get(path).header("Connection", "close"), Request::get(path).version("HTTP/1.0")] {
            let mut client = node.connect();
            client.send(&request).is(if path == "/menu" { 302 } else { 404 });
            assert_eq!(client.rest(), "");
        }
    }
}

#[test]
fn what_is_no_request_is_refused_quietly() {
    let node = node_with_limits("");
    for bytes in [&b"\x16\x03\x01\x02\x00\x01\r\n\r\n"[..], b"GET\r\n\r\n", b"GET /menu HTTP/1.1\r\nNo colon\r\n\r\n"] {
        let mut client = node.connect();
        client.write(bytes).unwrap();
        let answer = client.rest();
        assert!(answer.starts_with("HTTP/1.1 400"), "{} got {answer:?}", bytes.escape_ascii());
    }
    node.connect().write(UNFINISHED_HEAD).unwrap();
    node.visit("/menu").leads_to(TARGET);
}

#[test]
fn a_request_names_its_host_unless_it_is_http10() {
    let node = node_with_limits("");
    for target in ["/menu", "/menu?a b"] {
        node.send(Request::get(target).without("Host")).is(400);
        node.send(Request::get(target).without("Host").version("HTTP/1.0")).is(302);
    }
}

#[test]
fn only_a_path_or_a_url_finds_a_link() {
    let node = Setup::new().yaml("sites: {brief: {public_url: 'https://brief.test'}}").start();
    node.api.link("/", TARGET);
    let without_host = |target: &str| node.send(Request::get(target).without("Host").version("HTTP/1.0"));
    without_host(&format!("http://{HOST}")).leads_to(TARGET);
    without_host("http://brief.test/").is(404);
    for neither in ["menu", "*", "?a"] {
        node.visit(neither).is(400);
    }
    node.send(Request::new("OPTIONS", "*")).is(404);
}
