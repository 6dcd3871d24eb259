//! Connections that share one thread do not hold each other up, or get each other's answers.

use std::mem::replace;

use http::Version;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use super::client::{RUNTIME, Trust, patiently};
use super::*;

const REDIRECTS: &str = r#"waypost_requests_total{outcome="redirect"}"#;

/// With a long target, their answers are more than the kernel's buffers hold.
const MANY: u64 = 8000;

fn on_one_thread(settings: &str) -> Setup {
    Setup::new().yaml("threads: 1").yaml(settings)
}

fn long_target() -> String {
    format!("{TARGET}/{}", "a".repeat(4000))
}

fn numbered_requests() -> Vec<u8> {
    (0..MANY).flat_map(|number| Request::get(&format!("/long?n={number}")).bytes()).collect()
}

fn reads_late(node: &Node, stream: impl AsyncRead + AsyncWrite + Send + 'static) {
    let (before, (answers, mut requests)) = (node.api.metric(REDIRECTS), tokio::io::split(stream));
    let writing = RUNTIME.spawn(async move {
        requests.write_all(&numbered_requests()).await.unwrap();
        requests.flush().await.unwrap();
    });
    let mut answered = before;
    eventually("the answers to stall", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        replace(&mut answered, node.api.metric(REDIRECTS)) == answered && answered > before
    });
    assert!(answered - before < MANY, "answers that nobody read were kept without bound");
    node.visit("/long").leads_to(&long_target());

    patiently(async {
        let mut lines = BufReader::new(answers).lines();
        for number in 0..MANY {
            let location = loop {
                if let Some(location) = lines.next_line().await.unwrap().unwrap().strip_prefix("Location: ") {
                    break location.to_owned();
                }
            };
            assert_eq!(location, format!("{}?n={number}", long_target()));
        }
        writing.await.unwrap();
    });
}

#[test]
fn a_client_that_reads_late_holds_nobody_up_and_gets_every_answer_in_order() {
    let authority = Authority::new();
    let node = with_tls(on_one_thread("{}"), &authority).start();
    node.api.link("long", &long_target());
    reads_late(&node, patiently(tokio::net::TcpStream::connect(node.address())).unwrap());
    reads_late(&node, Trust::of(&authority).handshake(node.tls_address(), b"", HOST, Version::HTTP_11).unwrap());
}

#[test]
fn a_client_that_never_reads_is_cut_off() {
    let node = on_one_thread("limits: {idle_timeout: 500ms}").start();
    node.api.link("long", &long_target());
    let (client, requests) = (node.connect(), numbered_requests());
    eventually("the connection to be closed", || client.write(&requests).is_err());
    eventually("it to be forgotten", || node.api.metric("waypost_connections") == 0);
}

#[test]
fn a_later_head_has_its_own_deadline() {
    let node = on_one_thread("limits: {head_timeout: 1s, idle_timeout: 1h}").start();
    node.api.link("menu", TARGET);
    let (mut slow, mut silent) = (node.connect(), node.connect());
    slow.send(&Request::get("/menu")).leads_to(TARGET);
    // By now the first head's deadline has passed for both.
    assert_eq!(silent.rest(), "");
    slow.write(b"GET /menu HTTP/1.1\r\nHost: ").unwrap();
    slow.answer_to(&Request::get("/menu")).unwrap().is(408);
}

#[test]
fn a_request_that_came_in_time_is_answered_by_a_node_that_stalled() {
    let node = on_one_thread("limits: {idle_timeout: 3s}").start();
    node.api.link("menu", TARGET);
    let (mut browser, request) = (node.connect(), Request::get("/menu"));
    browser.send(&request).leads_to(TARGET);
    node.process.signal(Signal::STOP);
    browser.write(&request.bytes()).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(3500));
    node.process.signal(Signal::CONT);
    browser.answer_to(&request).unwrap().leads_to(TARGET);
}

#[test]
fn many_clients_get_their_own_answers_from_memory_the_store_and_the_site() {
    for memory_mb in [0, 16] {
        let site = MockSite::answering(404);
        let node = on_one_thread(&format!("cache: {{memory_mb: {memory_mb}}}")).in_front_of(&site).start();
        let target = |client| format!("{TARGET}/{client}");
        node.api.bulk((0..80).map(|client| json!({"custom_alias": format!("c{client}"), "long_url": target(client)})));
        at_once(80, |client| {
            let requests = [&format!("/c{client}"), "/page", &format!("/c{client}?again")].map(Request::get);
            let mut connection = node.connect();
            connection.write(&requests.iter().flat_map(Request::bytes).collect::<Vec<_>>()).unwrap();
            let [first, page, again] = requests.map(|request| connection.answer_to(&request).unwrap());
            first.leads_to(&target(client));
            page.is_from_the_site();
            again.leads_to(&format!("{}?again", target(client)));
        });
        assert_eq!(node.api.metric(REDIRECTS), 160);
    }
}

#[test]
fn a_lookup_that_has_to_wait_is_counted_once() {
    let redis = Redis::start();
    let setup = on_one_thread("{cache: {memory_mb: 0}, rate_limits: {misses: 9/h}}").caching_in(&redis.url());
    let node = setup.start().once_filtered();
    node.api.link_with("docs", TARGET, json!({"prefix": true}));
    let filter = |result| node.api.metric(&format!(r#"waypost_lookups_total{{tier="filter",result="{result}"}}"#));
    let before = ["hit", "miss"].map(filter);
    node.visit("/docs/page").leads_to(&format!("{TARGET}/page"));
    node.visit("/missing").is(404);
    assert_eq!(["hit", "miss"].map(filter), [before[0] + 2, before[1] + 1]);
}
