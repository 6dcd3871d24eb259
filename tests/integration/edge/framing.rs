//! The edge and the site never disagree on where a request ends.

use super::*;

/// Follows each request under test. The site must see it only where that request was sound.
const NEXT: &str = "GET /next HTTP/1.1\r\nHost: short.test\r\nConnection: close\r\n\r\n";

fn answers_to(node: &Node, bytes: &str) -> String {
    let mut visitor = node.connect();
    visitor.write(format!("{bytes}{NEXT}").as_bytes()).unwrap();
    visitor.rest()
}

#[test]
fn ambiguous_framing_is_refused_and_never_forwarded() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    let heads = [
        "Content-Length: 5\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 5",
        "Content-Length: 5\r\nContent-Length: 0",
        "Content-Length: 5, 0",
        "Content-Length: +5",
        "Content-Length: -1",
        "Content-Length: 0x5",
        "Content-Length:",
        "Content-Length: 18446744073709551621",
        "Content-Length : 5",
        "Transfer-Encoding : chunked",
        "Transfer-Encoding: xchunked",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: chunked, identity",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding:\r\n chunked",
        "X-Note: a\rTransfer-Encoding: chunked",
        "X-Note: a\0\r\nContent-Length: 5",
        "Host: other.test\r\nContent-Length: 5",
    ];
    let bodies = [
        "g\r\n",
        "-1\r\n",
        "0x1\r\na\r\n",
        "1\na\r\n",
        "1;a\nb\r\n",
        "1\r\nabc",
        "1\r\na\n",
        "10000000000000001\r\na\r\n",
    ];
    let requests = heads.iter().map(|head| format!("HTTP/1.1\r\nHost: short.test\r\n{head}\r\n\r\n"));
    let requests = requests
        .chain(bodies.map(|body| format!("HTTP/1.1\r\nHost: short.test\r\nTransfer-Encoding: chunked\r\n\r\n{body}")))
        .chain(["HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n".to_owned()]);
    for request in requests {
        let answers = answers_to(&node, &format!("POST /form {request}0\r\n\r\n"));
        let is_refused = answers.starts_with("HTTP/1.1 400") && answers.matches("HTTP/1.1 ").count() == 1;
        assert!(is_refused, "{request:?} got {answers:?}");
        assert!(site.requests().is_empty(), "{request:?} reached the site: {:?}", site.requests());
    }
}

#[test]
fn a_body_that_breaks_later_is_refused_and_never_ends_at_the_site() {
    let site = super::sites::BareSite::new();
    let node = Node::in_front_of(&site);
    let upload = Request::new("POST", "/form").header("Transfer-Encoding", "chunked");
    let (mut visitor, mut upstream) = site.is_asked(&node, &upload);
    visitor.write(format!("1;a\nb\r\n0\r\n\r\n{NEXT}").as_bytes()).unwrap();
    visitor.answer_to(&upload).unwrap().is_our_page(400);
    assert_eq!(upstream.rest(), "");
}

#[test]
fn pipelined_requests_stay_apart_and_in_order() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    let (link, decoy) = (new_link(&node), Request::get("/decoy").bytes());
    let requests = [
        Request::new("POST", "/sized").body(&decoy),
        Request::get(&link),
        Request::new("POST", "/chunked").chunked(&decoy, 7),
        Request::get(&link).body(&decoy),
        Request::get("/nominated").header("Connection", "Content-Length").body(&decoy),
        Request::get("/last"),
    ];
    let mut visitor = node.connect();
    visitor.write(&requests.iter().flat_map(Request::bytes).collect::<Vec<_>>()).unwrap();
    let statuses = requests.map(|request| visitor.answer_to(&request).unwrap().status);
    assert_eq!(statuses, [200, 302, 200, 302, 200, 200]);

    let seen: Vec<_> =
        site.requests().iter().map(|request| format!("{} {}", request.word(1), request.body == decoy)).collect();
    assert_eq!(seen, ["/sized true", "/chunked true", "/nominated true", "/last false"]);
}

#[test]
fn chunk_extensions_and_trailers_end_with_their_request() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    let head = "POST /form HTTP/1.1\r\nHost: short.test\r\nTransfer-Encoding: Chunked\r\n\r\n";
    let answers = answers_to(&node, &format!("{head}2;a=\"b\"\r\nhi\r\n0\r\nX-Forwarded-For: 198.51.100.7\r\n\r\n"));
    assert!(answers.contains("POST /form\nhi") && answers.contains("GET /next"), "{answers}");
    assert!(!format!("{:?}", site.requests()).contains("198.51.100.7"));
}

#[test]
fn a_chunked_body_may_arrive_split_at_any_byte() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    let upload = Request::new("POST", "/form").header("Transfer-Encoding", "chunked");
    let mut visitor = node.connect();
    for body in
        ["2\r\nab\r\n10\r\ncdefghijklmnopqr\r\n0\r\n\r\n", "12;a=b\r\nabcdefghijklmnopqr\r\n0\r\nSum: 1\r\n\r\n"]
    {
        for split in 0..body.len() {
            let (start, rest) = body.as_bytes().split_at(split);
            visitor.write(&[&upload.bytes(), start].concat()).unwrap();
            // Not a wait for anything: it keeps the pieces from arriving as one read.
            std::thread::sleep(std::time::Duration::from_millis(10));
            visitor.write(rest).unwrap();
            visitor.answer_to(&upload).unwrap().is(200).mentions("\nabcdefghijklmnopqr");
        }
    }
}

#[test]
fn a_refused_upgrade_opens_no_tunnel() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    for protocol in ["websocket", "other"] {
        let upgrade = websocket_request().header("Upgrade", protocol).bytes();
        assert!(answers_to(&node, str::from_utf8(&upgrade).unwrap()).starts_with("HTTP/1.1 200"));
    }
    assert!(
        answers_to(&node, "CONNECT short.test:443 HTTP/1.1\r\nHost: short.test:443\r\n\r\n")
            .starts_with("HTTP/1.1 405")
    );
    assert!(site.requests().iter().all(|request| request.header("x-forwarded-for").is_some()));
}
