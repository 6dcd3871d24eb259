//! Bodies flow as they come, in both directions, for as long as they last.

use std::thread::sleep;
use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use http::Version;
use http_body_util::BodyExt;
use hyper::body::{Frame, Incoming};

use super::client::{Body, Client, get, patiently, streamed, whole};
use super::sites::{BareSite, EMPTY_ANSWER, Listening};
use super::*;

const MEGABYTE: usize = 1 << 20;
const SWITCHING: &str = "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";

fn next_piece(body: &mut Incoming) -> bytes::Bytes {
    patiently(body.frame()).unwrap().unwrap().into_data().unwrap()
}

#[test]
fn websockets_and_event_streams_outlast_long_silences_with_the_default_limits() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let (mut socket, mut sites_end) = site.is_asked(&node, &websocket_request());
    sites_end.write(SWITCHING.as_bytes()).unwrap();
    socket.head().unwrap();

    let mut streams = [Version::HTTP_11, Version::HTTP_2].map(|version| {
        std::thread::scope(|scope| {
            let answer = scope.spawn(|| {
                let mut client = Client::plain(&node, version);
                (client.begin(get("/events", &[])).unwrap().into_body(), client)
            });
            let mut upstream = site.accept();
            upstream.head().unwrap();
            upstream.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n").unwrap();
            (upstream, answer.join().unwrap())
        })
    });
    // The site sends nothing more until an event has arrived, so none can have been held back.
    let mut announce = |event: &str| {
        for (upstream, (body, _)) in &mut streams {
            upstream.write(event.as_bytes()).unwrap();
            assert_eq!(next_piece(body), event);
        }
    };
    announce("data: now\n\n");
    sleep(Duration::from_secs(70));
    announce("data: later\n\n");
    sleep(Duration::from_secs(20));
    socket.write(b"ping\n").unwrap();
    sites_end.write(b"pong\n").unwrap();
    assert_eq!([sites_end.line().unwrap(), socket.line().unwrap()], ["ping", "pong"]);
}

#[test]
fn five_hundred_websockets_that_are_answered_at_once_all_echo() {
    let site = MockSite::answering(101);
    let node = Node::in_front_of(&site);
    at_once(10, |thread| {
        for number in 0..50 {
            let mut socket = node.connect();
            socket.send(&websocket_request()).is(101);
            assert_echoes(&mut socket, &format!("{thread} {number}"));
        }
    });
}

#[test]
fn a_websockets_first_message_may_come_with_the_sites_answer() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let (mut visitor, mut upstream) = site.is_asked(&node, &websocket_request());
    upstream.write(format!("{SWITCHING}hello\n").as_bytes()).unwrap();
    assert_eq!(visitor.head().unwrap().header("upgrade"), Some("websocket"));
    assert_eq!(visitor.line().unwrap(), "hello");

    visitor.write(b"goodbye").unwrap();
    drop(visitor);
    assert_eq!(upstream.rest(), "goodbye");
}

#[test]
fn the_start_of_an_answer_of_known_length_is_not_held_back() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let (mut visitor, upstream) = site.is_asked(&node, &Request::get("/progress"));
    upstream.write(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n").unwrap();
    assert_eq!(visitor.head().unwrap().word(1), "200");
    for line in ["one", "two"] {
        upstream.write(format!("{line}\n").as_bytes()).unwrap();
        assert_eq!(visitor.line().unwrap(), line);
    }
}

#[test]
fn the_site_decides_on_expect_100_continue() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let link = new_link(&node);
    let upload = Request::new("PUT", "/file").header("Expect", "100-continue").header("Content-Length", "5");

    let (mut visitor, upstream) = site.is_asked(&node, &upload);
    upstream.write(b"HTTP/1.1 413 Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
    visitor.answer_to(&upload).unwrap().is(413);

    let (mut visitor, mut upstream) = site.is_asked(&node, &upload);
    upstream.write(b"HTTP/1.1 100 Continue\r\n\r\n").unwrap();
    visitor.answer_to(&upload).unwrap().is(100);
    visitor.write(b"body\n").unwrap();
    assert_eq!(upstream.line().unwrap(), "body");
    upstream.write(EMPTY_ANSWER).unwrap();
    visitor.answer_to(&upload).unwrap().is(200);
    visitor.send(&Request::get(&link)).leads_to(TARGET);
}

#[test]
fn an_answer_that_the_site_cuts_short_does_not_pass_for_whole() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    for start in ["Content-Length: 9\r\n\r\nabc", "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n"] {
        for version in [Version::HTTP_11, Version::HTTP_2] {
            std::thread::scope(|scope| {
                let answer = scope.spawn(|| Client::plain(&node, version).try_send(get("/file", &[])));
                let mut upstream = site.accept();
                upstream.head().unwrap();
                upstream.write(format!("HTTP/1.1 200 OK\r\n{start}").as_bytes()).unwrap();
                drop(upstream);
                let answer = answer.join().unwrap();
                assert!(matches!(answer, Err(_) | Ok((502, _))), "{version:?}, {start:?}: {answer:?}");
            });
        }
    }
}

#[test]
fn a_visitor_who_leaves_frees_the_sites_connection() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let (visitor, mut upstream) = site.is_asked(&node, &Request::get("/poll"));
    drop(visitor);
    assert_eq!(upstream.rest(), "");
}

/// 200 different megabytes.
fn large_pieces() -> impl Iterator<Item = bytes::Bytes> + Send {
    (0..200).map(|number| vec![number; MEGABYTE].into())
}

fn large_body() -> Body {
    streamed(futures::stream::iter(large_pieces().map(Frame::data)))
}

/// Reads more slowly than the other side writes, so that the edge would have to hold the difference.
async fn slow_hash(mut body: Incoming) -> Vec<u8> {
    let (mut hash, mut unpaused) = (Context::new(&SHA256), 0);
    tokio::time::sleep(Duration::from_secs(1)).await;
    while let Some(frame) = body.frame().await {
        let piece = frame.unwrap().into_data().unwrap();
        hash.update(&piece);
        unpaused += piece.len();
        if unpaused > MEGABYTE {
            unpaused = 0;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
    hash.finish().as_ref().to_vec()
}

fn peak_megabytes(node: &Node) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.process.id().as_raw_nonzero())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
}

#[test]
fn two_hundred_megabytes_pass_each_way_in_flat_memory() {
    let site = Listening::default().serve(|request| async {
        http::Response::new(match request.uri().path() {
            "/upload" => whole(slow_hash(request.into_body()).await),
            "/download" => large_body(),
            _ => whole(""),
        })
    });
    let node = Node::in_front_of(&site);
    let mut expected = Context::new(&SHA256);
    large_pieces().for_each(|piece| expected.update(&piece));
    let expected = expected.finish();
    node.visit("/").is(200);
    let before = peak_megabytes(&node);

    for version in [Version::HTTP_11, Version::HTTP_2] {
        let mut client = Client::plain(&node, version);
        let (_, answer) = client.send(http::Request::post("/upload").body(large_body()).unwrap());
        assert_eq!(answer.body, expected.as_ref());
        let download = client.begin(get("/download", &[])).unwrap();
        assert_eq!(patiently(slow_hash(download.into_body())), expected.as_ref());
    }
    let grown = peak_megabytes(&node) - before;
    assert!(grown < 50, "grew by {grown} MB");
}

#[test]
fn a_visitor_can_finish_an_upload_and_then_read_why_it_failed() {
    let nobody = ReservedPort::new();
    let node = Node::in_front_of(&nobody);
    let body = vec![0; 10 * MEGABYTE];
    let upload = Request::new("POST", "/upload").header("Content-Length", body.len().to_string());
    let mut visitor = node.connect();
    visitor.write(&[&upload.bytes()[..], &body].concat()).unwrap();
    visitor.answer_to(&upload).unwrap().is_our_page(502);

    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let (mut visitor, upstream) = site.is_asked(&node, &upload);
    upstream.write(b"HTTP/1.1 413 Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
    drop(upstream);
    visitor.write(&body).unwrap();
    visitor.answer_to(&upload).unwrap().is(413);
}
