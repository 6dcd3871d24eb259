//! The job that fetches targets. Every target here is a mock on loopback.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use super::mock::{Mock, reply};
use super::*;

const FETCHING: &str = "previews: {fetch: true, allowed_networks: [127.0.0.1/32]}";
const HTML: &str = "Content-Type: text/html";
/// 日本語 in Shift_JIS.
const JAPANESE: &[u8] = b"<title>\x93\xfa\x96\x7b\x8c\xea</title>";

on_every_store!(titles_and_images_reach_every_node, dead_targets_are_found_and_come_back);

fn pages(target: &str, _: &[u8], connection: &mut Connection) -> io::Result<()> {
    match target {
        "/shared" => reply(
            connection,
            200,
            HTML,
            r#"<title>Plain</title><meta property="og:title" content="Fish &amp;
            chips"><meta property="og:image" content="/fish.png">"#,
        ),
        "/hostile" => reply(
            connection,
            200,
            HTML,
            format!("<title>{HOSTILE}</title><meta property=og:image content='javascript:alert(1)'>"),
        ),
        "/jis" => reply(connection, 200, "Content-Type: text/html; charset=Shift_JIS", JAPANESE),
        "/jis-within" => reply(connection, 200, HTML, [b"<meta charset=shift_jis>", JAPANESE].concat()),
        "/file" => reply(connection, 200, "Content-Type: application/pdf", "<title>Not a page</title>"),
        "/circle" => reply(connection, 302, "Location: /circle", ""),
        "/endless" => {
            reply(connection, 200, HTML, "<title>Endless</title>")?;
            // Far past the limit, and then silent.
            (0..1000).try_for_each(|_| connection.write(&[b' '; 64 * 1024]))?;
            connection.line().map(drop)
        }
        "/stalled" => reply(connection, 200, HTML, "<title>Stalled</title>").and_then(|()| connection.line().map(drop)),
        "/silent" => connection.line().map(drop),
        _ => match target.strip_prefix("/to?") {
            Some(next) => reply(connection, 302, &format!("Location: {next}"), ""),
            None => reply(connection, 200, HTML, format!("<title>Page {target}</title>")),
        },
    }
}

#[track_caller]
fn preview_once(node: &Node, code: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let read = || node.api.read(code).is(200).json()["preview"].take();
    wait_for(&format!("a check of {code}"), || Some(read()).filter(|preview| !preview.is_null() && holds(preview)))
}

#[track_caller]
fn fetched(node: &Node, code: &str) -> Value {
    preview_once(node, code, |_| true)
}

#[track_caller]
fn is_refused(node: &Node, code: &str, cause: &str) {
    let preview = fetched(node, code);
    assert!(preview["fault"].as_str().is_some_and(|fault| fault.contains(cause)), "{code}: {preview}");
    assert_eq!((&preview["title"], &preview["dead"]), (&Value::Null, &json!(false)), "{code}");
}

fn titles_and_images_reach_every_node(store: &Store) {
    let mock = Mock::start(pages);
    let before = Node::on(store);
    before.api.link("older", &mock.page("/shared"));
    before.visit("/older+").is(200);
    assert_eq!(before.api.read("older").json()["preview"], Value::Null);
    let setup = before.stop();
    assert_eq!(mock.requests(), [], "fetching is off by default");

    let (first, second) = (setup.yaml(FETCHING).start(), Setup::on(store).yaml(FETCHING).start());
    let preview = fetched(&second, "older");
    assert_eq!((&preview["title"], &preview["image"]), (&json!("Fish & chips"), &json!(mock.page("/fish.png"))));
    second.visit("/older+").mentions("Fish &#38; chips").mentions(&format!("<img src=\"{}\"", mock.page("/fish.png")));

    let edited = second.api.edit("older", json!({"long_url": mock.page("/hostile")})).is(200).json();
    assert_ne!(edited["preview"]["title"], "Fish & chips");
    let preview = fetched(&first, "older");
    assert_eq!((&preview["title"], &preview["image"]), (&json!(HOSTILE), &Value::Null));
    conceals(second.visit("/older+").mentions("b id=probe"), "<b ");

    second.api.edit("older", json!({"password": "sesame"})).is(200);
    conceals(second.visit("/older+").is(200), "probe");
}

#[test]
fn a_private_address_is_refused_however_it_is_named() {
    let mock = Mock::start(pages);
    let node = Setup::new().yaml("previews: {fetch: true}").start();
    let hosts = ["localhost", "127.0.0.1", "0x7f.1", "[::ffff:127.0.0.1]"];
    let codes = hosts.map(|host| node.api.generate(&format!("http://{host}:{}/", mock.address().port())));
    for code in codes {
        is_refused(&node, &code, "previews.allowed_networks");
    }
    assert_eq!(mock.requests(), []);
}

#[test]
fn every_redirect_is_checked_again() {
    let (allowed, other) = (Mock::start(pages), Mock::at("127.0.0.2", pages));
    let (blocked, yaml) = (Mock::at("127.0.0.3", pages), "previews: {allowed_networks: [127.0.0.1, 127.0.0.3]}");
    let node = Setup::new().yaml(FETCHING).yaml(yaml).yaml("targets: {blocked_hosts: [127.0.0.3]}").start();
    let by_name = format!("http://localhost:{}/listed", allowed.address().port());
    for (code, next) in [("listed", by_name), ("unlisted", other.page("/")), ("blocked", blocked.page("/"))] {
        node.api.link(code, &allowed.page(&format!("/to?{next}")));
    }
    node.api.link("mail", &allowed.page("/to?mailto:ann@example.com"));
    node.api.link("circle", &allowed.page("/circle"));

    assert_eq!(fetched(&node, "listed")["title"], "Page /listed");
    is_refused(&node, "unlisted", "previews.allowed_networks");
    is_refused(&node, "blocked", "not allowed here");
    is_refused(&node, "mail", "off the web");
    is_refused(&node, "circle", "redirects");
    assert_eq!((other.requests(), blocked.requests()), (vec![], vec![]));
}

#[test]
fn no_page_holds_up_a_link_or_goes_on_for_ever() {
    let mock = Mock::start(pages);
    let node = Setup::new().yaml(FETCHING).start();
    for code in ["silent", "stalled", "endless", "jis", "jis-within", "file"] {
        assert_eq!(node.api.link(code, &mock.page(&format!("/{code}")))["preview"], Value::Null);
    }
    node.visit("/silent").leads_to(&mock.page("/silent"));
    for (code, title) in [("jis", "日本語"), ("jis-within", "日本語"), ("endless", "Endless"), ("stalled", "Stalled")]
    {
        assert_eq!(fetched(&node, code)["title"], title);
    }
    assert_eq!(fetched(&node, "file")["title"], Value::Null);
    is_refused(&node, "silent", "no answer");
}

#[test]
fn guarded_targets_and_those_of_strangers_are_never_fetched() {
    let mock = Mock::start(pages);
    let store = Store::sqlite();
    let node = Setup::on(&store).yaml(FETCHING).yaml(PUBLIC).start();
    strangers_link(&node, &mock.page("/strangers"));
    node.api.link_with("locked", &mock.page("/locked"), json!({"password": "sesame"}));
    node.api.link_with("once", &mock.page("/once"), json!({"max_clicks": 1}));
    node.api.link_with("off", &mock.page("/off"), json!({"disabled": true}));
    node.api.link("plain", &mock.page("/plain"));
    fetched(&node, "plain");
    eventually("the others to leave the queue", || store.number("SELECT count(*) FROM waypost_previews") == 1);
    assert_eq!(mock.requests(), [("/plain".to_owned(), vec![])]);
}

fn dead_targets_are_found_and_come_back(store: &Store) {
    let status = Arc::new(AtomicU16::new(404));
    let moved = Mock::start({
        let status = status.clone();
        move |_, _, connection| reply(connection, status.load(Ordering::SeqCst), HTML, "<title>Back</title>")
    });
    let (sound, shy, closed) = (Mock::start(pages), MockSite::answering(403), ReservedPort::new());
    let node = Setup::on(store).yaml(FETCHING).yaml("previews: {check_every: 100ms}").start();
    for (code, target) in [("moved", moved.url()), ("sound", sound.url()), ("shy", shy.url()), ("closed", closed.url())]
    {
        node.api.link(code, &target);
    }
    let preview = fetched(&node, "moved");
    assert_eq!((&preview["dead"], &preview["fault"]), (&json!(true), &json!("status 404")));
    preview_once(&node, "closed", |preview| preview["dead"] == true);
    is_refused(&node, "shy", "status 403");
    assert!(sound.was_asked_for("/"));
    assert_eq!(node.api.list("state=dead"), ["closed", "moved"]);
    let listed = node.setup.run(&["list", "--state", "dead", "--json"]).exits(0);
    assert!(listed.stdout.contains("\"moved\"") && !listed.stdout.contains("\"sound\""), "{listed:?}");
    node.visit("/moved+").is(200);

    status.store(500, Ordering::SeqCst);
    assert_eq!(preview_once(&node, "moved", |preview| preview["fault"] == "status 500")["dead"], true);
    status.store(200, Ordering::SeqCst);
    assert_eq!(preview_once(&node, "moved", |preview| preview["dead"] == false)["title"], "Back");
    assert_eq!(node.api.list("state=dead"), ["closed"]);
}
