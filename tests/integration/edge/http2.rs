//! The bounds and framing of an HTTP/2 connection, tried with frames that no client library would let a test choose.

use http::Version;

use super::client::{Client, get};
use super::sites::BareSite;
use super::*;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const GO_AWAY: u8 = 7;
const CONTINUATION: u8 = 9;

const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

const REFUSED_STREAM: u32 = 7;
const CANCEL: u32 = 8;
const ENHANCE_YOUR_CALM: u32 = 11;

/// `GET http://a/`, in HPACK.
const PAGE: &[u8] = b"\x82\x86\x84\x01\x01a";

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn request(stream: u32) -> Vec<u8> {
    frame(HEADERS, END_STREAM | END_HEADERS, stream, PAGE)
}

fn number(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u32::from(byte))
}

/// The stream and payload of the next frame of that kind.
fn next(connection: &mut Connection, kind: u8) -> (u32, Vec<u8>) {
    loop {
        let (mut head, mut payload) = (Vec::new(), Vec::new());
        connection.append(9, &mut head).unwrap();
        connection.append(number(&head[..3]) as usize, &mut payload).unwrap();
        if head[3] == kind {
            return (number(&head[5..]), payload);
        }
    }
}

/// A connection whose settings are agreed.
fn greeted(node: &Node) -> Connection {
    let mut connection = node.connect();
    connection.write(&[b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", &frame(SETTINGS, 0, 0, b"")[..]].concat()).unwrap();
    next(&mut connection, SETTINGS);
    connection.write(&frame(SETTINGS, 1, 0, b"")).unwrap();
    connection
}

fn node_with(site: &BareSite, limits: &str) -> Node {
    Setup::new().in_front_of(site).yaml(&format!("limits: {{{limits}}}")).start()
}

#[test]
fn a_body_that_ends_with_an_empty_frame_ends_once_at_the_site() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let connection = greeted(&node);
    connection.write(&[frame(HEADERS, END_HEADERS, 1, PAGE), frame(DATA, 0, 1, b"ab")].concat()).unwrap();
    let mut upstream = site.accept();
    upstream.head().unwrap();
    assert_eq!([upstream.line().unwrap(), upstream.line().unwrap()], ["2", "ab"]);

    connection.write(&frame(DATA, END_STREAM, 1, b"")).unwrap();
    assert_eq!(upstream.line().unwrap(), "0");
    upstream.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n").unwrap();
    assert_eq!(upstream.rest(), "\r\n");
}

#[test]
fn a_stream_past_the_limit_is_refused() {
    let site = BareSite::new();
    let node = node_with(&site, "http2_streams: 2");
    let mut connection = greeted(&node);
    connection.write(&[1, 3, 5].map(request).concat()).unwrap();
    let (stream, reason) = next(&mut connection, RESET);
    assert_eq!((stream, number(&reason)), (5, REFUSED_STREAM));
}

#[test]
fn streams_that_arrive_together_are_all_answered() {
    for memory_mb in [0, 16] {
        let node = Setup::new().yaml(&format!("cache: {{memory_mb: {memory_mb}}}")).start();
        node.api.link("/", TARGET);
        let (mut connection, streams) = (greeted(&node), Vec::from_iter((1..180).step_by(2)));
        connection.write(&streams.iter().copied().flat_map(request).collect::<Vec<_>>()).unwrap();
        let mut answered: Vec<_> = streams.iter().map(|_| next(&mut connection, HEADERS).0).collect();
        answered.sort_unstable();
        assert_eq!(answered, streams);
        assert_eq!(node.api.metric(r#"waypost_requests_total{outcome="redirect"}"#), 90);
    }
}

#[test]
fn many_malformed_streams_end_the_connection() {
    let node = Setup::new().yaml("limits: {idle_timeout: 1h}").start();
    let mut connection = greeted(&node);
    let without_a_host = |index: u32| frame(HEADERS, END_STREAM | END_HEADERS, 2 * index + 1, &PAGE[..3]);
    connection.write(&without_a_host(0)).unwrap();
    assert_eq!(next(&mut connection, HEADERS).0, 1);
    connection.write(&(1..32).flat_map(without_a_host).collect::<Vec<_>>()).unwrap();
    connection.rest();
}

#[test]
fn a_connection_is_not_idle_while_the_site_thinks() {
    let site = BareSite::new();
    let node = node_with(&site, "idle_timeout: 1s");
    let mut waiting = greeted(&node);
    waiting.write(&request(1)).unwrap();
    let upstream = site.accept();
    greeted(&node).rest();
    upstream.write(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    assert_eq!(next(&mut waiting, HEADERS).0, 1);
    waiting.rest();
}

#[test]
fn a_flood_of_resets_ends_the_connection() {
    let site = BareSite::new();
    let node = node_with(&site, "http2_resets: 8");
    let mut connection = greeted(&node);
    let cancelled = |index: u32| [request(2 * index + 1), frame(RESET, 0, 2 * index + 1, &CANCEL.to_be_bytes())];
    connection.write(&(0..15).flat_map(cancelled).flatten().collect::<Vec<_>>()).unwrap();
    assert_eq!(number(&next(&mut connection, GO_AWAY).1[4..8]), ENHANCE_YOUR_CALM);
    node.visit(&new_link(&node)).leads_to(TARGET);
}

#[test]
fn a_head_past_the_limit_is_refused() {
    let site = BareSite::new();
    let node = node_with(&site, "head_kb: 8");
    let (link, mut client) = (new_link(&node), Client::plain(&node, Version::HTTP_2));
    assert_eq!(client.send(get(&link, &[("cookie", &"c".repeat(7000))])).0, 302);
    assert_eq!(client.send(get(&link, &[("cookie", &"c".repeat(9000))])).0, 431);

    let mut endless = greeted(&node);
    let more = frame(CONTINUATION, 0, 1, b"").repeat(200);
    endless.write(&[frame(HEADERS, END_STREAM, 1, PAGE), more].concat()).unwrap();
    assert_eq!(number(&next(&mut endless, GO_AWAY).1[4..8]), ENHANCE_YOUR_CALM);
}

#[test]
fn an_idle_connection_or_one_with_an_unfinished_head_is_closed() {
    let site = BareSite::new();
    let node = node_with(&site, "idle_timeout: 2s");
    let (mut idle, mut unfinished) = (greeted(&node), greeted(&node));
    unfinished.write(&frame(HEADERS, END_STREAM, 1, PAGE)).unwrap();
    idle.rest();
    unfinished.rest();
    eventually("the connections to be gone", || node.api.metric("waypost_connections") == 0);
}

#[test]
fn a_body_that_never_comes_is_bounded_by_the_sites_timeout() {
    let site = BareSite::new();
    let node = node_with(&site, "upstream_timeout: 500ms");
    let body = super::client::streamed(futures::stream::pending());
    let answer = Client::plain(&node, Version::HTTP_2).begin(http::Request::post("/upload").body(body).unwrap());
    assert_eq!(answer.unwrap().status(), 504);
}
