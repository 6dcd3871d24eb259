//! The site behind the edge gets its requests, and its visitors its answers, unchanged.

use crate::harness::*;

#[test]
fn the_edge_owns_no_path_and_passes_the_target_byte_for_byte() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    for target in [
        "/api/urls",
        "/metrics",
        "/healthz",
        "/.well-known/acme-challenge/token",
        "//img/a%2Fb/../https://example.org/?x=%zz",
        "/menu%E2%80",
        "/%00",
        "/a?",
        "/[a]|^;b=c?d={e}`|\\^[]",
    ] {
        node.visit(target).is_from_the_site().is(200);
        let seen = site.last_request();
        assert_eq!((seen.word(1), seen.header("host")), (target, Some(HOST)));
    }
}

#[test]
fn a_real_sites_answers_arrive_unchanged() {
    let download: Vec<u8> = (0..300_000_u32).map(|index| (index % 251) as u8).collect();
    let nginx = Nginx::serving(&[("index.html", b"home"), ("pricing/index.html", b"plans"), ("a.bin", &download)]);
    let node = Setup::new().start_with(&["--upstream", &nginx.url()]);
    node.api.link("menu", TARGET);

    node.visit("/menu").leads_to(TARGET);
    assert_eq!(node.visit("/a.bin").message.body, download);
    for path in ["/", "/pricing", "/pricing/", "/missing"] {
        nginx.answers_the_same_through(&node, Request::get(path));
    }
    nginx.answers_the_same_through(&node, Request::new("HEAD", "/a.bin"));
    nginx.answers_the_same_through(&node, Request::get("/a.bin").header("Range", "bytes=10-19"));
}

#[test]
fn a_large_body_reaches_the_site_whole() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    let body = "0123456789".repeat(50_000);
    let upload = Request::new("POST", "/upload");
    for request in [upload.clone().body(&body), upload.chunked(&body, 7001)] {
        node.send(request).is(200);
        assert!(site.last_request().body == body.as_bytes());
    }
}

#[test]
fn an_upgraded_connection_carries_bytes_both_ways() {
    let site = MockSite::answering(101);
    let node = Node::in_front_of(&site);
    let mut socket = node.connect();
    socket.send(&Request::get("/live").header("Connection", "Upgrade").header("Upgrade", "websocket")).is(101);
    for message in ["one", "GET /not-a-request HTTP/1.1"] {
        socket.write(format!("{message}\n").as_bytes()).unwrap();
        assert_eq!(socket.line().unwrap(), message);
    }
}

#[test]
fn forwarding_headers_count_only_from_a_trusted_proxy() {
    let site = MockSite::answering(200);
    let claim = Request::get("/").header("X-Forwarded-For", "198.51.100.7").header("X-Forwarded-Proto", "https");

    Node::in_front_of(&site).send(claim.clone().header("Forwarded", "for=198.51.100.7")).is(200);
    let seen = site.last_request();
    assert!(!format!("{seen:?}").contains("198.51.100.7"), "{seen:?}");
    assert_eq!(seen.header("x-forwarded-for"), Some("127.0.0.1"));
    assert_eq!(seen.header("x-forwarded-proto"), Some("http"));

    Setup::new().in_front_of(&site).yaml("trusted_proxies: [127.0.0.0/8]").start().send(claim).is(200);
    let seen = site.last_request();
    assert!(seen.header("x-forwarded-for").unwrap().starts_with("198.51.100.7"), "{seen:?}");
    assert_eq!(seen.header("x-forwarded-proto"), Some("https"));
}

#[test]
fn a_site_that_is_down_is_a_502_and_links_still_work() {
    let nobody = ReservedPort::new();
    let node = Node::in_front_of(&nobody);
    let code = node.api.generate(TARGET);
    node.visit("/page").is_our_page(502);
    node.visit(&format!("/{code}")).leads_to(TARGET);
}

#[test]
fn a_site_that_stalls_is_a_504() {
    let site = MockSite::answering(200);
    let node = Setup::new().in_front_of(&site).yaml("limits: {upstream_timeout: 200ms}").start();
    site.while_stalled(|| {
        node.visit("/page").is_our_page(504);
    });
}

#[test]
fn one_dead_upstream_of_two_fails_no_request() {
    let (nobody, site) = (ReservedPort::new(), MockSite::answering(200));
    let node = Setup::new().yaml(&format!("upstreams: ['{}', '{}']", nobody.url(), site.url())).start();
    for _ in 0..6 {
        node.visit("/page").is_from_the_site();
    }
}
