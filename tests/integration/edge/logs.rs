//! The process's log and the access log.

use http::Version;

use super::client::{Client, Trust, get};
use super::*;

fn lines_of(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

#[track_caller]
fn access_log(node: &Node, name: &str, count: usize) -> Vec<Value> {
    let read = || Some(lines_of(&std::fs::read_to_string(node.setup.path(name)).ok()?));
    wait_for("the access log", || read().filter(|lines| lines.len() >= count))
}

#[test]
fn junk_leaves_no_line() {
    let (site, authority) = (MockSite::answering(200), Authority::new());
    let node =
        with_tls(Setup::new().in_front_of(&site), &authority).yaml("log: {format: json}").start().once_filtered();
    let before = node.process.stderr();
    let junk: [&[u8]; 7] = [
        b"",
        b"\x16\x03\x01\x00\x05hello",
        b"\xff\xfe\0\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nabc",
        b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nnonsense\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nnonsense, and more",
    ];
    for listener in [node.address(), node.tls_address(), node.api.address()] {
        junk.iter().for_each(|bytes| listener.connect().write(bytes).unwrap());
    }
    for host in ["a b", "a@b", "[", ""] {
        node.send(Request::get("/").header("Host", host));
    }
    node.visit("*");
    assert!(Trust::of(&Authority::new()).certificate(node.tls_address(), HOST).is_none());

    eventually("the connections to be gone", || node.api.metric("waypost_connections") == 0);
    assert_eq!(node.process.stderr(), before);
}

#[test]
fn a_failing_site_is_logged_in_json_seldom_and_without_secrets() {
    let nobody = ReservedPort::new();
    let setup = Setup::new().in_front_of(&nobody).env("WAYPOST_ADMIN_KEY", "secret-key-of-the-admin");
    let redis = format!("redis: {{url: 'redis://:secret@{}'}}", nobody.address());
    let node = setup.yaml(&redis).yaml("log: {format: json, level: debug, access: access.log}").start();
    node.api.with_key("secret-key-of-the-admin").generate("https://example.com/?token=secret");
    node.api.with_key("secret-but-wrong").get("/api/urls").is(401);
    let headers = ["Cookie", "Authorization", "Referer"];
    let request =
        headers.iter().fold(Request::get("/reset?token=secret"), |request, name| request.header(name, "secret"));
    for _ in 0..50 {
        node.send(request.clone()).is(502);
    }

    let (log, access) = (node.process.stderr(), access_log(&node, "access.log", 50));
    let about_the_site: Vec<_> = lines_of(&log).into_iter().filter(|line| line["upstream"].is_string()).collect();
    assert_eq!(about_the_site.len(), 1, "{log}");
    assert_eq!([&about_the_site[0]["level"], &about_the_site[0]["message"]], ["WARN", "an upstream is down"]);
    let everything = format!("{log} {} {access:?}", node.process.stdout());
    assert!(!everything.contains("secret"), "{everything}");
}

#[test]
fn the_access_log_has_a_line_for_each_request_and_follows_a_rotation() {
    let site = MockSite::answering(200);
    let node =
        Setup::new().in_front_of(&site).yaml("{log: {access: access.log}, trusted_proxies: [127.0.0.1]}").start();
    let link = new_link(&node);
    node.send(Request::get(&link).header("X-Forwarded-For", "198.51.100.7").header("User-Agent", b"\"\xff"));
    access_log(&node, "access.log", 1);
    node.send(Request::new("POST", "/form?a=1").body("b=2"));
    access_log(&node, "access.log", 2);
    Client::plain(&node, Version::HTTP_2).send(get(&link, &[]));

    let fields = ["client", "host", "method", "path", "status", "bytes"];
    let lines = access_log(&node, "access.log", 3);
    let expected = json!([
        ["198.51.100.7", HOST, "GET", link, 302, 0],
        ["127.0.0.1", HOST, "POST", "/form", 200, "POST /form?a=1\nb=2".len()],
        ["127.0.0.1", HOST, "GET", link, 302, 0],
    ]);
    assert_eq!(json!(lines.iter().map(|line| fields.map(|field| &line[field])).collect::<Vec<_>>()), expected);

    std::fs::rename(node.setup.path("access.log"), node.setup.path("access.log.1")).unwrap();
    node.process.signal(Signal::HUP);
    eventually("a new file", || node.visit(&link).status == 302 && node.setup.path("access.log").exists());
    node.visit("/last-words");
    assert!(std::fs::read_to_string(node.stop().path("access.log")).unwrap().contains("/last-words"));
}

#[test]
fn an_access_log_that_nobody_reads_stalls_neither_requests_nor_a_stop() {
    let setup = Setup::new().yaml("{log: {access: pipe}, threads: 1}");
    assert!(std::process::Command::new("mkfifo").arg(setup.path("pipe")).status().unwrap().success());
    let node = setup.start();
    let link = new_link(&node);
    // Each byte of it takes three in the log.
    let request = Request::get(&link).header("User-Agent", [0xff; 1024]);
    let mut visitor = node.connect();
    eventually("lines to be dropped", || {
        (0..500).for_each(|_| drop(visitor.send(&request).leads_to(TARGET)));
        node.api.metric("waypost_access_log_dropped_total") > 0
    });
    node.process.signal(Signal::HUP);
    node.process.comes_to_log("reloaded");
    visitor.send(&request).leads_to(TARGET);
    node.stop();
}
