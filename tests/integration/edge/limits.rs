//! Each bound of the edge, and how it refuses. `front_door` has those of a plain request head.

use std::thread::sleep;
use std::time::Duration;

use http::Version;

use super::client::Trust;
use super::sites::{BareSite, EMPTY_ANSWER};
use super::*;

fn limited(site: &impl Server, limits: &str) -> Setup {
    Setup::new().in_front_of(site).yaml(&format!("limits: {{{limits}}}"))
}

#[test]
fn a_connection_past_the_limit_is_turned_away_until_there_is_room() {
    let (site, authority) = (MockSite::answering(200), Authority::new());
    let node = with_tls(limited(&site, "connections: 3"), &authority).start();
    let mut held = [(); 3].map(|()| {
        let mut visitor = node.connect();
        visitor.send(&Request::get("/")).is(200);
        visitor
    });

    node.visit("/").is_our_page(503).has("retry-after", "5");
    assert!(Trust::of(&authority).handshake(node.tls_address(), b"", HOST, Version::HTTP_2).is_err());
    held[0].send(&Request::get("/")).is(200);
    assert_eq!(node.api.metric(r#"waypost_requests_total{outcome="limited"}"#), 2);

    drop(held);
    eventually("the connections to be gone", || node.api.metric("waypost_connections") == 0);
    node.visit("/").is(200);
}

#[test]
fn the_head_deadline_covers_silence_the_proxy_header_and_the_handshake() {
    let (site, authority) = (MockSite::answering(200), Authority::new());
    let setup = || limited(&site, "head_timeout: 3s, idle_timeout: 1h");
    let node = with_tls(setup(), &authority).start();
    let balanced = setup().yaml("{proxy_protocol: true, trusted_proxies: [127.0.0.1]}").start();
    let begun = |server: std::net::SocketAddr, bytes: &[u8]| {
        let connection = server.connect();
        connection.write(bytes).unwrap();
        connection
    };

    let mut slow = begun(node.address(), b"GET / HTTP/1.1\r\nHost: ");
    let silent = [
        begun(node.address(), b""),
        begun(node.address(), b"\r\n\r\n"),
        begun(node.tls_address(), b"\x16\x03\x01"),
        begun(balanced.address(), b"PROXY TCP4 "),
    ];
    slow.answer_to(&Request::get("/")).unwrap().is_our_page(408);
    for mut connection in silent {
        assert_eq!(connection.rest(), "");
    }
}

#[test]
fn by_default_a_head_may_have_64_kb_and_256_lines() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    let with_lines = |count| (0..count).fold(Request::get("/"), |request, _| request.also("X-Line", "1"));
    node.send(with_lines(254)).is(200);
    node.send(with_lines(255)).is_our_page(431);
    node.visit(&format!("/{}", "a".repeat(60_000))).is(200);
    node.visit(&format!("/{}", "a".repeat(66_000))).is_our_page(414);
}

#[test]
fn a_visitor_who_stops_sending_or_reading_is_cut_off() {
    let site = BareSite::new();
    let node = limited(&site, "idle_timeout: 500ms").start();
    let upload = Request::new("POST", "/upload").header("Content-Length", "10");
    let (mut visitor, mut upstream) = site.is_asked(&node, &upload);
    visitor.answer_to(&upload).unwrap().is_our_page(408);
    assert_eq!(upstream.rest(), "");

    let (_visitor, upstream) = site.is_asked(&node, &Request::get("/endless"));
    upstream.write(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    let error = (0..1000).find_map(|_| upstream.write(&[0; 1 << 18]).err()).expect("the edge took it all");
    assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "the edge kept the connection");
}

#[test]
fn a_visitor_who_waits_for_the_site_is_not_idle() {
    let site = BareSite::new();
    let node = limited(&site, "idle_timeout: 200ms").start();
    let request = Request::get("/report");
    let (mut visitor, upstream) = site.is_asked(&node, &request);
    sleep(Duration::from_secs(1));
    upstream.write(EMPTY_ANSWER).unwrap();
    visitor.answer_to(&request).unwrap().is(200);
    assert_eq!(visitor.rest(), "", "but afterwards it is");
}

#[test]
fn a_site_that_completes_no_handshake_is_a_504() {
    let site = BareSite::new();
    let upstreams = format!("upstreams: ['https://{}']", site.address());
    limited(&site, "upstream_connect_timeout: 300ms").yaml(&upstreams).start().visit("/").is_our_page(504);
}

#[test]
fn the_sites_timeout_counts_silence_and_not_a_slow_upload() {
    let site = BareSite::new();
    let node = limited(&site, "upstream_timeout: 3s").start();
    let upload = Request::new("POST", "/upload").header("Content-Length", "40");
    let (mut visitor, mut upstream) = site.is_asked(&node, &upload);
    for _ in 0..40 {
        visitor.write(b"x").unwrap();
        sleep(Duration::from_millis(100));
    }
    upstream.append(40, &mut Vec::new()).unwrap();

    upstream.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nthe start").unwrap();
    assert_eq!(visitor.head().unwrap().word(1), "200");
    assert_eq!(visitor.rest(), "the start");
}

#[test]
fn a_websocket_has_its_own_idle_limit() {
    let site = MockSite::answering(101);
    let open = |node: &Node| {
        let mut socket = node.connect();
        socket.send(&websocket_request()).is(101);
        socket
    };
    let patient = limited(&site, "idle_timeout: 200ms, upstream_timeout: 200ms").start();
    let strict = limited(&site, "websocket_idle_timeout: 2s").start();
    let mut kept = open(&patient);
    assert_eq!(open(&strict).rest(), "");
    assert_echoes(&mut kept, "still there");
}

#[test]
fn our_own_pages_keep_the_connection() {
    let node = Node::start();
    node.api.link_with("off", TARGET, json!({"disabled": true}));
    let mut visitor = node.connect();
    for (path, status) in [("/missing", 404), ("/off", 410), ("/missing", 404)] {
        visitor.send(&Request::get(path)).is_our_page(status);
        // A body sends it the ordinary way.
        visitor.send(&Request::get(path).body("a=1")).is_our_page(status);
    }
}

#[test]
fn visitors_get_as_many_threads_as_are_asked_for() {
    let node = Setup::new().yaml("threads: 3").start();
    let tasks = || std::fs::read_dir(format!("/proc/{}/task", node.process.id().as_raw_nonzero())).unwrap().flatten();
    let name = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm")).ok();
    counts_up_to(3, || tasks().filter_map(name).filter(|name| name == "edge\n").count() as u64);
}
