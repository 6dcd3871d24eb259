//! What the site is told about its visitor.

use http::Version;

use super::client::{Client, Trust, get};
use super::*;

const CLAIMS: [(&str, &str); 7] = [
    ("x-forwarded-for", "198.51.100.7"),
    ("x-forwarded-proto", "https"),
    ("x-forwarded-host", "claimed.test"),
    ("x-forwarded-port", "4711"),
    ("forwarded", "for=198.51.100.7"),
    ("x-real-ip", "198.51.100.7"),
    ("x_forwarded_for", "203.0.113.9"),
];

const V1_HEADER: &[u8] = b"PROXY TCP4 198.51.100.7 192.0.2.1 50000 443\r\n";

/// The headers about forwarding in the site's last request, sorted.
fn told(site: &MockSite) -> Vec<String> {
    let headers = site.last_request().headers.into_iter();
    let headers = headers.filter(|(name, _)| name.contains("forwarded") || name.contains("real"));
    let mut lines: Vec<_> = headers.map(|(name, value)| format!("{name}: {value}")).collect();
    lines.sort();
    lines
}

fn first_hop(client: &str, scheme: &str) -> [String; 4] {
    let node = if client.contains(':') { format!("\"[{client}]\"") } else { client.to_owned() };
    [
        format!("forwarded: for={node};proto={scheme};host=\"{HOST}\""),
        format!("x-forwarded-for: {client}"),
        format!("x-forwarded-host: {HOST}"),
        format!("x-forwarded-proto: {scheme}"),
    ]
}

fn v2_header(command: u8, family: u8, rest: &[u8]) -> Vec<u8> {
    [b"\r\n\r\n\0\r\nQUIT\n", &[0x20 | command, family, 0, rest.len() as u8][..], rest].concat()
}

#[test]
fn a_strangers_claims_are_replaced_on_every_way_in() {
    let (site, authority) = (MockSite::answering(200), Authority::new());
    let node = with_tls(Setup::new().in_front_of(&site), &authority).yaml("trusted_proxies: [10.0.0.0/8]").start();
    for version in [Version::HTTP_11, Version::HTTP_2] {
        Client::plain(&node, version).send(get("/", &[CLAIMS, CLAIMS].concat()));
        assert_eq!(told(&site), first_hop("127.0.0.1", "http"));
        Trust::of(&authority).client(node.tls_address(), version).send(get("/", &CLAIMS));
        assert_eq!(told(&site), first_hop("127.0.0.1", "https"));
    }
}

#[test]
fn a_visitor_cannot_have_the_next_hop_drop_them() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    node.send(Request::get("/").header("Connection", "X-Forwarded-For")).is(400);
    for request in [Request::get("/"), Request::get("/").header("Upgrade", "other")] {
        node.send(request.header("Connection", "Upgrade, Forwarded")).is(200);
        assert_eq!(told(&site), first_hop("127.0.0.1", "http"));
        assert!(!site.last_request().header("connection").unwrap_or_default().contains("Forwarded"));
    }
}

#[test]
fn a_trusted_proxys_claims_are_kept_and_added_to() {
    let site = MockSite::answering(200);
    let node = Setup::new().in_front_of(&site).yaml("trusted_proxies: [127.0.0.1]").start();
    Client::plain(&node, Version::HTTP_11).send(get("/", &CLAIMS));
    let expected = [
        "forwarded: for=198.51.100.7, for=127.0.0.1;proto=http;host=\"short.test\"",
        "x-forwarded-for: 198.51.100.7, 127.0.0.1",
        "x-forwarded-host: claimed.test",
        "x-forwarded-port: 4711",
        "x-forwarded-proto: https",
        "x-real-ip: 198.51.100.7",
    ];
    assert_eq!(told(&site), expected);
}

#[test]
fn the_host_can_be_set_and_the_visitors_is_still_told() {
    let site = MockSite::answering(200);
    let node = Setup::new().in_front_of(&site).yaml("proxy: {host: 'app.internal:3000'}").start();
    for version in [Version::HTTP_11, Version::HTTP_2] {
        Client::plain(&node, version).visit("/a?b");
        let seen = site.last_request();
        assert_eq!((seen.word(1), seen.header("host")), ("/a?b", Some("app.internal:3000")));
        assert_eq!(told(&site), first_hop("127.0.0.1", "http"));
    }
}

#[test]
fn the_proxy_protocol_names_the_visitor() {
    let (site, authority) = (MockSite::answering(200), Authority::new());
    let setup = with_tls(Setup::new().in_front_of(&site), &authority);
    let node = setup.yaml("{proxy_protocol: true, trusted_proxies: [127.0.0.1]}").start();
    let v4_and_an_extension = [198, 51, 100, 7, 192, 0, 2, 1, 1, 1, 1, 187, 4, 0, 2, 0, 0];
    let v6 = "2001:db8::7".parse::<std::net::Ipv6Addr>().unwrap().octets();
    for (header, client) in [
        (V1_HEADER.to_vec(), "198.51.100.7"),
        (b"PROXY TCP6 2001:db8::7 2001:db8::1 50000 443\r\n".to_vec(), "2001:db8::7"),
        (b"PROXY UNKNOWN\r\n".to_vec(), "127.0.0.1"),
        (v2_header(1, 0x11, &v4_and_an_extension), "198.51.100.7"),
        (v2_header(1, 0x21, &[&v6[..], &v6, &[1, 1, 1, 187]].concat()), "2001:db8::7"),
        (v2_header(0, 0, &[]), "127.0.0.1"),
    ] {
        let request = Request::get("/");
        let bytes = [header.clone(), request.bytes()].concat();
        for piece_length in [bytes.len(), 1] {
            let mut balancer = node.connect();
            bytes.chunks(piece_length).for_each(|piece| balancer.write(piece).unwrap());
            balancer.answer_to(&request).unwrap().is(200);
            assert_eq!(told(&site), first_hop(client, "http"));
        }

        let stream = Trust::of(&authority).handshake(node.tls_address(), &header, HOST, Version::HTTP_2).unwrap();
        Client::over(stream, Version::HTTP_2).visit("/");
        assert_eq!(told(&site), first_hop(client, "https"));
    }

    // The balancer passes bytes on, so the headers are the visitor's own.
    let mut balancer = node.connect();
    balancer.write(V1_HEADER).unwrap();
    balancer.send(&Request::get("/").header("X-Forwarded-For", "203.0.113.9")).is(200);
    assert_eq!(told(&site), first_hop("198.51.100.7", "http"));
    assert!(node.connect().try_send(&Request::get("/")).is_err(), "a balancer must send the header");
}

#[test]
fn only_a_trusted_peer_may_speak_the_proxy_protocol() {
    let site = MockSite::answering(200);
    let node = Setup::new().in_front_of(&site).yaml("{proxy_protocol: true, trusted_proxies: [10.0.0.0/8]}").start();
    let mut stranger = node.connect();
    stranger.write(V1_HEADER).unwrap();
    stranger.send(&Request::get("/")).is(400);

    node.visit("/").is(200);
    assert_eq!((site.requests().len(), told(&site)), (1, first_hop("127.0.0.1", "http").to_vec()));
}
