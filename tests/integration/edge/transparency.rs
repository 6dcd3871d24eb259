//! The site and its visitors see the same with the edge between them as without.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Version};
use hyper::body::Frame;
use parking_lot::Mutex;
use rand::prelude::*;

use super::client::{Body, Client, Content, Trust, get, streamed, whole};
use super::sites::{BareSite, Listening, Site};
use super::*;

const SEEDS: std::ops::Range<u64> = 0..150;

/// What each hop sets for itself.
const OF_THE_HOP: [&str; 4] = ["connection", "date", "host", "transfer-encoding"];
const ADDED: [&str; 4] = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto"];

#[rustfmt::skip]
const TARGET_PIECES: [&str; 22] = [
    "/", "//", "a", "Menu", "..", ".", "%2F", "%2f", "%zz", "%00", "%C3%A9", "%20", "+", ";v=1", "?", "&", "=", "[0]",
    "{x}", "|^", "~'!*", "https://example.org/",
];

const REQUEST_HEADERS: [(&str, &[u8]); 12] = [
    ("accept", b"text/html, */*;q=0.8"),
    ("accept-encoding", b"gzip, br"),
    ("authorization", b"Basic YTpi"),
    ("cache-control", b"no-cache"),
    ("content-type", b"multipart/form-data; boundary=\"a b\""),
    ("if-none-match", b"W/\"1\""),
    ("range", b"bytes=10-19,30-"),
    ("x-empty", b""),
    ("x-latin", b"caf\xe9"),
    ("x-twice", b"1"),
    ("x-twice", b"2"),
    ("x_underscore", b"kept"),
];

const RESPONSE_HEADERS: [(&str, &[u8]); 11] = [
    ("cache-control", b"private, max-age=5"),
    ("content-disposition", b"attachment; filename=\"caf\xe9\""),
    ("content-encoding", b"gzip"),
    ("content-range", b"bytes 10-19/100"),
    ("etag", b"\"1\""),
    ("location", b"http://127.0.0.1:3000/a%2fb"),
    ("server", b"site"),
    ("set-cookie", b"a=1; Expires=Wed, 21 Oct 2043 07:28:00 GMT"),
    ("set-cookie", b"b=2; HttpOnly"),
    ("set-cookie", b"c="),
    ("x-empty", b""),
];

fn some_headers(all: &[(&'static str, &[u8])], random: &mut StdRng) -> HeaderMap {
    let chosen = all.iter().filter(|_| random.random_bool(0.4));
    chosen.map(|(name, value)| (name.parse().unwrap(), HeaderValue::from_bytes(value).unwrap())).collect()
}

fn any_body(random: &mut StdRng) -> Body {
    let mut bytes = vec![0; *[1, 100, 8191, 8192, 20_000, 70_000].choose(random).unwrap()];
    random.fill_bytes(&mut bytes);
    match random.random_range(0..5) {
        0 => whole(""),
        1 | 2 => whole(bytes),
        _ => {
            let pieces = bytes.chunks(random.random_range(500..20_000)).map(Bytes::copy_from_slice).map(Frame::data);
            streamed(futures::stream::iter(pieces.collect::<Vec<_>>()))
        }
    }
}

fn any_request(seed: u64) -> http::Request<Body> {
    let random = &mut StdRng::seed_from_u64(seed);
    let methods = ["GET", "GET", "GET", "HEAD", "POST", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"];
    let method = *methods.choose(random).unwrap();
    let target: String = (0..random.random_range(0..8)).map(|_| *TARGET_PIECES.choose(random).unwrap()).collect();
    let body = if method.starts_with('P') { any_body(random) } else { whole("") };
    let mut request = http::Request::builder().method(method).uri(format!("/{target}")).body(body).unwrap();
    *request.headers_mut() = some_headers(&REQUEST_HEADERS, random);
    request.headers_mut().insert("cookie", format!("seed={seed}").parse().unwrap());
    request
}

fn any_response(seed: u64, method: &Method) -> http::Response<Body> {
    let random = &mut StdRng::seed_from_u64(!seed);
    let status = *[200, 200, 200, 201, 204, 206, 301, 304, 401, 404, 418, 500, 502, 503].choose(random).unwrap();
    let body = if matches!(status, 204 | 304) || method == Method::HEAD { whole("") } else { any_body(random) };
    let mut response = http::Response::builder().status(status).body(body).unwrap();
    *response.headers_mut() = some_headers(&RESPONSE_HEADERS, random);
    response
}

/// The method, host and target, and the rest of a request.
type Seen = (String, Content);

/// A site that answers by the seed in the cookie, and keeps the last request.
fn seeded_site(http2: bool) -> (Site, Arc<Mutex<Option<Seen>>>) {
    let last = Arc::new(Mutex::new(None));
    let kept = last.clone();
    let site = Listening { http2, ..Listening::default() }.serve(move |request| {
        let (kept, (head, body)) = (kept.clone(), request.into_parts());
        async move {
            let seed = head.headers["cookie"].to_str().unwrap().strip_prefix("seed=").unwrap().parse().unwrap();
            let host = head.uri.host().unwrap_or_else(|| head.headers["host"].to_str().unwrap());
            let line = format!("{} {host} {}", head.method, head.uri.path_and_query().unwrap());
            let content = Content::read(head.headers, body).await.unwrap();
            *kept.lock() = Some((line, content));
            any_response(seed, &head.method)
        }
    });
    (site, last)
}

fn sees_the_same_through_the_edge(site_version: Version) {
    let http2 = site_version == Version::HTTP_2;
    let (authority, (site, last)) = (Authority::new(), seeded_site(http2));
    let node =
        with_tls(Setup::new().in_front_of(&site), &authority).yaml(&format!("proxy: {{http2: {http2}}}")).start();
    let exchange = |client: &mut Client, seed| {
        let (status, mut answer) =
            client.try_send(any_request(seed)).unwrap_or_else(|error| panic!("{seed}: {error:?}"));
        let (line, mut request) =
            last.lock().take().unwrap_or_else(|| panic!("{seed}: not passed on; got {status} {answer:?}"));
        OF_THE_HOP.iter().chain(&ADDED).for_each(|name| drop(request.headers.remove(*name)));
        OF_THE_HOP.iter().for_each(|name| drop(answer.headers.remove(*name)));
        // The client states an empty body's length in one version of HTTP and not in the other.
        if request.body.is_empty() {
            request.headers.remove("content-length");
        }
        (line, request, status, answer)
    };

    let mut direct = Client::plain(&site, site_version);
    let mut ways = [Version::HTTP_11, Version::HTTP_2]
        .map(|version| [Client::plain(&node, version), Trust::of(&authority).client(node.tls_address(), version)]);
    for seed in SEEDS {
        let expected = exchange(&mut direct, seed);
        for (way, client) in ways.iter_mut().flatten().enumerate() {
            let got = exchange(client, seed);
            let heads = |(line, request, status, answer): &(String, Content, u16, Content)| {
                (line.clone(), request.headers.clone(), *status, answer.headers.clone())
            };
            assert_eq!(heads(&got), heads(&expected), "seed {seed}, way {way}");
            assert!(got == expected, "seed {seed}, way {way}: a body differs");
        }
    }
}

#[test]
fn varied_requests_to_an_http1_site_are_the_same_through_the_edge() {
    sees_the_same_through_the_edge(Version::HTTP_11);
}

#[test]
fn varied_requests_to_an_http2_site_are_the_same_through_the_edge() {
    sees_the_same_through_the_edge(Version::HTTP_2);
}

#[test]
fn an_http2_visitors_target_is_kept_and_its_cookies_are_joined() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    let target = "//img/a%2Fb/../https://example.org/?x=%zz";
    Client::plain(&node, Version::HTTP_2).send(get(target, &[("cookie", "a=1"), ("cookie", "b=2")]));

    let seen = site.last_request();
    let cookies: Vec<_> = seen.headers.iter().filter(|(name, _)| name == "cookie").map(|(_, value)| value).collect();
    assert_eq!(cookies, ["a=1; b=2"]);
    assert_eq!((seen.word(1), seen.header("host")), (target, Some(HOST)));
}

#[test]
fn bytes_that_a_url_may_not_hold_arrive_percent_encoded() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    for (sent, seen) in [
        (&b"/<a>`?q=\"<b>\"`"[..], "/%3Ca%3E%60?q=%22%3Cb%3E%22`"),
        (b"/a b", "/a%20b"),
        (b"/caf\xe9", "/caf%E9"),
        ("/café".as_bytes(), "/café"),
    ] {
        let mut visitor = node.connect();
        visitor.write(&[b"POST ", sent, b" HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi"].concat()).unwrap();
        visitor.answer_to(&Request::get("/")).unwrap().is(200).mentions(&format!("POST {seen}\nhi"));
        visitor.send(&Request::get("/next")).mentions("GET /next");
    }
}

#[test]
fn a_responses_trailers_pass_between_http2_peers_and_are_not_promised_to_others() {
    let site = Listening { http2: true, ..Listening::default() }.serve(|request| async {
        let (head, body) = request.into_parts();
        let request = Content::read(head.headers, body).await.unwrap();
        let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
        let frames = [Frame::data(request.body), Frame::trailers(trailers)];
        let response = http::Response::builder().header("trailer", "grpc-status");
        let te = request.headers.get("te").cloned().unwrap_or(HeaderValue::from_static("none"));
        response.header("x-te", te).body(streamed(futures::stream::iter(frames))).unwrap()
    });
    let node = Setup::new().in_front_of(&site).yaml("proxy: {http2: true}").start();
    let call = || http::Request::post("/call").header("te", "trailers").body(whole("ping")).unwrap();

    let (_, answer) = Client::plain(&node, Version::HTTP_2).send(call());
    assert_eq!((&answer.body[..], answer.headers["x-te"].as_bytes()), (&b"ping"[..], &b"trailers"[..]));
    assert_eq!(answer.trailers.unwrap()["grpc-status"], "0");

    let (_, answer) = Client::plain(&node, Version::HTTP_11).send(call());
    assert_eq!((&answer.body[..], answer.headers.get("trailer")), (&b"ping"[..], None));
}

#[test]
fn an_http10_visitor_gets_no_chunks_and_the_site_gets_a_host() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let mut visitor = node.connect();
    visitor.write(b"GET /old HTTP/1.0\r\n\r\n").unwrap();

    let mut upstream = site.accept();
    assert_eq!(upstream.head().unwrap().header("host"), Some(HOST));
    upstream.write(b"HTTP/1.1 103 Early Hints\r\n\r\n").unwrap();
    upstream.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n").unwrap();
    let head = visitor.head().unwrap();
    assert_eq!((head.word(1), head.header("transfer-encoding")), ("200", None));
    assert_eq!(visitor.rest(), "abc");
}

#[test]
fn an_http10_visitor_gets_no_upgrade_and_no_false_promise_of_keep_alive() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let mut visitor = node.connect();
    visitor.write(b"GET /old HTTP/1.0\r\nConnection: keep-alive\r\nUpgrade: other\r\n\r\n").unwrap();

    let mut upstream = site.accept();
    assert_eq!(upstream.head().unwrap().header("upgrade"), None);
    upstream.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n").unwrap();
    assert_eq!(visitor.head().unwrap().header("connection"), Some("close"));
    assert_eq!(visitor.rest(), "ab");
}

#[test]
fn an_http10_sites_answer_ends_with_its_connection_and_the_visitors_stays() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let (link, request) = (new_link(&node), Request::get("/old"));
    let (mut visitor, upstream) = site.is_asked(&node, &request);
    upstream.write(b"HTTP/1.0 200 Fine\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: 5\r\n\r\nall").unwrap();
    drop(upstream);

    let answer = visitor.answer_to(&request).unwrap();
    assert_eq!((answer.message.line.as_str(), answer.text().as_str()), ("HTTP/1.1 200 Fine", "all"));
    assert_eq!((answer.header("x-hop"), answer.header("keep-alive")), (None, None));
    visitor.send(&Request::get(&link)).leads_to(TARGET);
}

#[test]
fn an_offer_to_switch_to_http2_or_tls_is_ignored_and_any_other_is_the_sites() {
    let site = MockSite::answering(200);
    let node = Node::in_front_of(&site);
    let link = new_link(&node);
    let offer = |path, protocol| Request::get(path).header("Connection", "Upgrade").header("Upgrade", protocol);
    for protocol in ["h2c", "TLS/1.2", "websocket, h2c"] {
        node.send(offer(&link, protocol)).leads_to(TARGET);
        node.send(offer("/page", protocol)).is(200);
        assert_eq!(site.last_request().header("upgrade"), None);
    }

    let mut visitor = node.connect();
    let upgrade = Request::get(&link).header("Connection", "Upgrade, x-hop").header("Upgrade", "SPDY/3.1");
    visitor.send(&upgrade.header("X-Hop", "1").header("Proxy-Authorization", "Basic c2VjcmV0")).is_from_the_site();
    let seen = site.last_request();
    assert_eq!(seen.header("x-hop"), None);
    assert_eq!((seen.header("upgrade"), seen.header("proxy-authorization")), (Some("SPDY/3.1"), None));
    visitor.send(&Request::get(&link)).leads_to(TARGET);
}
