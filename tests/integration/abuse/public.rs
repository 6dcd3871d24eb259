//! Shortening and expanding without a key.

use super::*;

const DAY: i64 = 24 * 3600;

on_every_store!(a_strangers_link_has_a_lifetime_and_a_warning_on_every_node);

fn expand(node: &Node, query: &str) -> Response {
    node.visit(&format!("/api/expand?{query}"))
}

fn lifetime(link: &Value) -> i64 {
    time_of(&link["expires_at"]).as_second() - time_of(&link["created_at"]).as_second()
}

#[test]
fn only_the_site_that_is_named_is_public() {
    let mut node = Setup::new().yaml("sites: {open: {public_url: 'https://open.test'}}").start();
    node.api.link("menu", TARGET);
    let asks =
        [Request::get("/"), form("/", "long_url", TARGET), shortening(TARGET), Request::get("/api/expand?code=menu")];
    let statuses = |node: &Node, host| asks.clone().map(|ask| node.send(ask.header("Host", host)).status);
    assert_eq!([statuses(&node, HOST), statuses(&node, "open.test")], [[404; 4]; 2]);

    reload(&mut node, "public: {site: open}");
    assert_eq!([statuses(&node, HOST), statuses(&node, "open.test")], [[404; 4], [200, 201, 201, 404]]);
    assert_eq!((node.api.list("").len(), node.api.list("site=open").len()), (1, 2));
    node.api.send(shortening(TARGET)).is_problem(401, "unauthorized");
    node.stop().yaml("public: {site: nowhere}").run(&["check"]).exits(2).mentions("public.site");
}

fn a_strangers_link_has_a_lifetime_and_a_warning_on_every_node(store: &Store) {
    let known = "public: {known_hosts: [example.org]}";
    let (first, second) = (Setup::on(store).yaml(PUBLIC).start(), Setup::on(store).yaml(known).start());
    let made = first.send(shortening(TARGET)).is(201).has("cache-control", "no-store").json();
    let code = made["code"].as_str().unwrap();
    let link = second.api.read(code).is(200).json();
    let told =
        json!({"code": code, "short_url": link["short_url"], "long_url": TARGET, "expires_at": link["expires_at"]});
    assert_eq!(made, told);
    assert_eq!(link["owner"], "anonymous");
    assert!((30 * DAY - 1..=30 * DAY + 1).contains(&lifetime(&link)), "{link}");
    assert_ne!(strangers_link(&first, TARGET), code);

    let trusted = strangers_link(&first, "https://www.example.org/a");
    second.catch_up();
    let path = format!("/{code}");
    second.visit(&path).is_our_page(200).mentions("<strong>example.com</strong>").mentions(TARGET);
    second.send(Request::new("POST", &path).body("")).is(303).has("location", TARGET);
    second.visit(&format!("/{trusted}")).leads_to("https://www.example.org/a");
    second.stop();
    assert_eq!(first.api.clicks(code), 1);
}

#[test]
fn a_stranger_chooses_only_a_web_target_and_a_shorter_life() {
    let node = Setup::new().yaml(PUBLIC).yaml("{public: {lifetime: 2days}, links: {max_lifetime: 1day}}").start();
    let ask = |body: Value| node.send(Request::new("POST", "/api/shorten").json(&body));
    let extras =
        json!({"custom_alias": "bank", "password": "a", "site": "default", "expired_url": TARGET, "status": 301});
    for (field, value) in extras.as_object().unwrap() {
        ask(json!({"long_url": TARGET, field: value})).faults(field);
    }
    node.api.link("menu", TARGET);
    let ours = ["https://short.test/menu", "http://SHORT%2Etest/a/../Menu"];
    for target in ["javascript:alert(1)", "mailto:a@example.com", "/menu", "example.com", ""].into_iter().chain(ours) {
        node.send(shortening(target)).faults("long_url");
    }
    for seconds in [0, DAY + 1] {
        ask(json!({"long_url": TARGET, "expires_in": seconds})).faults("expires_in");
    }
    node.send(Request::new("POST", "/api/shorten").body("{")).is_problem(400, "invalid");
    node.send(Request::new("POST", "/api/shorten").body(" ".repeat(40_000))).is(413);
    node.visit("/api/shorten").is_problem(405, "method_not_allowed").has("allow", "POST");
    assert_eq!(node.api.list(""), ["menu"]);

    assert!(lifetime(&node.api.read(&strangers_link(&node, TARGET)).json()) <= DAY);
    let brief = ask(json!({"long_url": TARGET, "expires_in": 1})).is(201).json();
    eventually("the link to expire", || node.visit(&format!("/{}", brief["code"].as_str().unwrap())).status == 410);
}

#[test]
fn the_form_keeps_to_the_link_prefix_of_a_site() {
    let site = MockSite::answering(200);
    let setup = Setup::new().in_front_of(&site).yaml(PUBLIC);
    setup.run(&["check"]).exits(2).mentions("link_prefix");
    let node = setup.yaml("link_prefix: /go/").start();
    node.visit("/").is_from_the_site();
    node.send(shortening(TARGET)).is_from_the_site();

    node.visit("/go/").is_our_page(200).mentions(r#"name="long_url""#);
    let own_page = "https://short.test/pricing";
    let page = node.send(form("/go/", "long_url", own_page)).is_our_page(201).mentions(own_page);
    let code = node.api.list("").remove(0);
    page.mentions(&format!("https://short.test/go/{code}"));
    assert_eq!(node.visit(&format!("/go/api/expand?code={code}")).is(200).json()["long_url"], own_page);

    let refused = node.send(form("/go/", "long_url", HOSTILE)).is_our_page(400).mentions("This URL has no scheme");
    conceals(refused.has("content-type", "text/html; charset=utf-8").mentions("id=probe"), "<b ");
}

#[test]
fn expanding_tells_no_more_than_a_visit() {
    let node = Setup::new().yaml(PUBLIC).start();
    node.api.link_with("menu", TARGET, json!({"aliases": ["carte"], "title": "Not for visitors"}));
    let told = |code| json!({"code": code, "short_url": format!("https://{HOST}/{code}"), "long_url": TARGET, "expires_at": null});
    assert_eq!(expand(&node, "code=menu").is(200).json(), told("menu"));
    assert_eq!(expand(&node, "url=https://short.test/Carte.").is(200).json(), told("carte"));
    node.api.link_with("docs", "https://example.com/v2", json!({"prefix": true}));
    assert_eq!(expand(&node, "url=https://short.test/docs/a").json()["long_url"], "https://example.com/v2/a");

    let teaser = json!({"rules": [{"if": {"until": from_now(3600)}, "long_url": OTHER_TARGET}]});
    for (code, fields, status) in [
        ("locked", json!({"password": "sesame"}), 403),
        ("once", json!({"max_clicks": 1}), 403),
        ("launch", teaser, 200),
        ("off", json!({"disabled": true}), 404),
        ("later", json!({"starts_at": from_now(3600), "password": "sesame"}), 404),
    ] {
        node.api.link_with(code, TARGET, fields);
        conceals(expand(&node, &format!("code={code}")).is(status), TARGET);
    }
    for query in ["code=nothing", "code=%00", "url=https://elsewhere.test/menu", "url=menu"] {
        expand(&node, query).is_problem(404, "not_found");
    }
    expand(&node, "").faults("code");
    assert_eq!(node.stop().show("menu")["click_count"], 0);
}
