//! Several servers behind a site: turns, health, retries, TLS and names.

use std::net::SocketAddr;

use http::Version;
use hyper_util::rt::TokioIo;

use super::client::{Client, whole};
use super::sites::{BareSite, EMPTY_ANSWER, Listening};
use super::*;

fn in_front_of_all(urls: &[String]) -> Setup {
    Setup::new().yaml(&json!({"upstreams": urls}).to_string())
}

fn is_up(node: &Node, upstream: &impl Server) -> bool {
    let series = format!("waypost_upstream_up{{site=\"default\",upstream=\"{}\"}} ", upstream.url());
    let value = || node.api.visit("/metrics").text().lines().find_map(|line| Some(line.strip_prefix(&series)? == "1"));
    wait_for("the upstream's metric", value)
}

/// The statuses of six visits, sorted.
fn statuses(node: &Node) -> [u16; 6] {
    let mut statuses = [(); 6].map(|()| node.visit("/page").status);
    statuses.sort();
    statuses
}

#[test]
fn upstreams_take_turns_and_an_unhealthy_one_is_left_out_until_it_recovers() {
    let (first, second) = (MockSite::answering(200), MockSite::answering(202));
    let setup = in_front_of_all(&[first.url(), second.url()]);
    let node = setup.yaml("proxy: {health_path: /health, health_every: 100ms}").start();
    assert_eq!(statuses(&node), [200, 200, 200, 202, 202, 202]);

    second.answer("/health", 500);
    eventually("the second to be down", || !is_up(&node, &second));
    assert_eq!(statuses(&node), [200; 6]);

    // A check can be wrong, so a site with no healthy address is still tried.
    first.answer("/health", 500);
    eventually("the first to be down", || !is_up(&node, &first));
    node.visit("/page").is_from_the_site();

    second.answer("/health", 200);
    eventually("the second to be back", || is_up(&node, &second));
    assert_eq!(statuses(&node), [202; 6]);
}

#[test]
fn any_request_moves_on_from_an_address_that_refuses_and_that_one_is_tried_again_later() {
    let (absent, site) = (ReservedPort::new(), MockSite::answering(202));
    let node = in_front_of_all(&[absent.url(), site.url()]).yaml("proxy: {health_every: 100ms}").start();
    for _ in 0..4 {
        node.send(Request::new("POST", "/order").body("one pizza")).is(202).mentions("one pizza");
    }
    assert_eq!(site.requests().len(), 4);
    eventually("the absent one to be down", || !is_up(&node, &absent));

    let _back = Listening { address: Some(absent.address()), ..Listening::default() }.saying("back");
    eventually("it to take requests", || node.visit("/page").text() == "back");
}

#[test]
fn a_request_that_reached_the_site_is_repeated_only_if_that_is_safe() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let (page, order) = (Request::get("/page"), Request::new("POST", "/order").body("one pizza"));
    let (mut visitor, upstream) = site.is_asked(&node, &page);
    upstream.write(EMPTY_ANSWER).unwrap();
    visitor.answer_to(&page).unwrap().is(200);

    // The site closes a kept connection just as a request arrives on it.
    let closes_on = |request: &Request, visitor: &Connection, mut upstream: Connection| {
        visitor.write(&request.bytes()).unwrap();
        upstream.request().unwrap();
    };
    closes_on(&page, &visitor, upstream);
    let mut upstream = site.accept();
    assert_eq!(upstream.request().unwrap().word(1), "/page");
    upstream.write(EMPTY_ANSWER).unwrap();
    visitor.answer_to(&page).unwrap().is(200);

    closes_on(&order, &visitor, upstream);
    visitor.answer_to(&order).unwrap().is_our_page(502);

    // On a new connection it may be the request that kills the server.
    let (mut visitor, upstream) = site.is_asked(&node, &page);
    drop(upstream);
    visitor.answer_to(&page).unwrap().is_our_page(502);
    assert!(site.try_accept().is_none());
}

#[test]
fn neither_an_error_nor_a_timeout_is_tried_elsewhere() {
    let sites = [MockSite::answering(503), MockSite::answering(503)];
    let requests = || sites.iter().map(|site| site.requests().len() as u64).sum();
    let urls = sites.each_ref().map(Server::url);
    in_front_of_all(&urls).start().visit("/page").is(503).is_from_the_site();
    assert_eq!(requests(), 1);

    let node = in_front_of_all(&urls).yaml("limits: {upstream_timeout: 300ms}").start();
    sites[0].while_stalled(|| sites[1].while_stalled(|| drop(node.visit("/page").is_our_page(504))));
    counts_up_to(2, requests);
}

#[test]
fn an_answer_that_is_no_http_or_is_ambiguous_is_a_502() {
    let site = BareSite::new();
    let node = Node::in_front_of(&site);
    let request = Request::get("/page");
    for answer in ["SSH-2.0\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"] {
        let (mut visitor, upstream) = site.is_asked(&node, &request);
        upstream.write(answer.as_bytes()).unwrap();
        visitor.answer_to(&request).unwrap().is_our_page(502);
    }
}

#[test]
fn an_https_upstream_must_prove_its_name() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    authority.certify("named", "DNS:app.internal");
    let [by_address, by_name] = ["server", "named"].map(|name| Listening::securely(&authority, name, false).saying(""));
    let [ours, theirs] = [&authority, &stranger].map(|authority| authority.path("ca.crt"));
    let cases = [
        (&by_address, json!({"ca_file": ours}), 200),
        (&by_address, json!({"ca_file": theirs}), 502),
        (&by_address, json!({}), 502),
        (&by_name, json!({"ca_file": ours}), 502),
        (&by_name, json!({"ca_file": ours, "server_name": "app.internal"}), 200),
        (&by_name, json!({"ca_file": ours, "server_name": "other.internal"}), 502),
    ];
    // In one node, so that a connection that one site verified could be lent to another.
    let mut settings = json!({});
    for (index, (site, proxy, _)) in cases.iter().enumerate() {
        let (url, upstream) = (format!("https://{index}.test"), format!("https://{}", site.address()));
        settings["sites"][format!("site{index}")] = json!({"public_url": url, "upstreams": [upstream], "proxy": proxy});
    }
    let node = Setup::new().yaml(&settings.to_string()).start();
    for (index, (_, proxy, status)) in cases.iter().enumerate() {
        assert_eq!(node.send(Request::get("/").header("Host", format!("{index}.test"))).status, *status, "{proxy}");
    }
}

#[test]
fn an_https_upstream_that_asks_for_a_certificate_gets_it() {
    let authority = Authority::new();
    for http2 in [false, true] {
        let site = Listening { http2, ..Listening::securely(&authority, "server", true) }.saying("welcome");
        let proxy = json!({"proxy": {"ca_file": authority.path("ca.crt"), "http2": http2}});
        let mut node = in_front_of_all(&[format!("https://{}", site.address())]).yaml(&proxy.to_string()).start();
        node.visit("/page").is_our_page(502);

        node.setup.rewrite(&json!({"proxy": {"client_certificate": files(&authority, "client")}}).to_string());
        node.process.signal(Signal::HUP);
        node.process.comes_to_log("reloaded");
        node.visit("/page").is(200).mentions("welcome");
        assert_eq!(Client::plain(&node, Version::HTTP_2).visit("/page").1.body, "welcome");
        node.setup.run(&["check"]).exits(0);
    }
}

#[test]
fn websockets_reach_an_https_upstream_and_pass_over_a_dead_one() {
    let (authority, absent) = (Authority::new(), ReservedPort::new());
    let site = Listening::securely(&authority, "server", false).serve(|request| async {
        tokio::spawn(async {
            let (mut from, mut to) = tokio::io::split(TokioIo::new(hyper::upgrade::on(request).await.unwrap()));
            tokio::io::copy(&mut from, &mut to).await
        });
        let response = http::Response::builder().status(101).header("connection", "Upgrade");
        response.header("upgrade", "websocket").body(whole("")).unwrap()
    });
    let setup = in_front_of_all(&[absent.url(), format!("https://{}", site.address())]);
    let node = setup.yaml(&json!({"proxy": {"ca_file": authority.path("ca.crt")}}).to_string()).start();
    at_once(10, |_| {
        for _ in 0..10 {
            let mut socket = node.connect();
            socket.send(&websocket_request()).is(101);
            assert_echoes(&mut socket, "hello");
        }
    });
}

#[test]
fn a_name_is_followed_as_it_moves_and_kept_when_it_stops_resolving() {
    let at = |address: SocketAddr, text| Listening { address: Some(address), ..Listening::default() }.saying(text);
    let old = at(([127, 0, 0, 2], 0).into(), "old");
    let port = old.address().port();
    let _new = at(([127, 0, 0, 3], port).into(), "new");

    // The node has its own view of these two files, so it asks no name server.
    let setup = in_front_of_all(&[format!("http://app.test:{port}")]);
    setup.file("hosts", "");
    setup.file("nsswitch.conf", "hosts: files\n");
    let script = "for file in hosts nsswitch.conf; do mount --bind $file /etc/$file || exit; done; exec \"$@\"";
    let node = setup.start_under("unshare", &["-Urm", "sh", "-c", script, "sh"]);
    let link = new_link(&node);
    node.visit("/page").is_our_page(502);
    node.visit(&link).leads_to(TARGET);

    for (address, text) in [("127.0.0.2", "old"), ("127.0.0.3", "new")] {
        node.setup.file("hosts", format!("{address} app.test\n"));
        eventually("the name to be followed", || node.visit("/page").text() == text);
    }

    let warnings = || node.process.stderr().matches("name does not resolve").count();
    let before = warnings();
    node.setup.file("hosts", "");
    eventually("a failed look-up", || warnings() > before);
    node.visit("/page").mentions("new");
    node.process.signal(Signal::HUP);
    node.process.comes_to_log("reloaded");
    node.visit("/page").mentions("new");
    node.visit(&link).leads_to(TARGET);
}
