//! Sign-ins, their cookies, and the guards before every page.

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::reports::clock::Clock;

on_every_store![a_sign_in_holds_on_every_node_until_it_is_ended, a_name_keeps_only_its_newest_sign_ins];

const PAGES: [&str; 13] = [
    "/links",
    "/new",
    "/links/menu",
    "/links/menu/edit",
    "/links/menu/history",
    "/links/menu/test",
    "/links/menu/qr",
    "/links/menu/qr/image",
    "/import",
    "/export",
    "/keys",
    "/abuse",
    "/status",
];

fn a_sign_in_holds_on_every_node_until_it_is_ended(store: &Store) {
    let (node, other) = (Node::on(store), Node::on(store));
    let marketing = node.api.as_new("editor", "marketing");
    let (leaving, staying) = (Browser::sign_in(&marketing), Browser::sign_in(&marketing));
    assert!(leaving.is_signed_in(&other));

    leaving.post(&other, "/sign-out", &[]).is(303);
    let late = leaving.send(&node, form("/links", &[("action", "delete"), ("code", "menu")])).is(303);
    node.api.visit(late.header("location").unwrap()).mentions("nothing was saved");
    assert!(!leaving.is_signed_in(&node) && staying.is_signed_in(&node));

    // A new key of the same name does not take the old one's sign-ins over.
    node.api.send(node.api.request("DELETE", "/api/keys/marketing")).is(204);
    node.api.as_new("admin", "marketing");
    assert!(!staying.is_signed_in(&node));
    eventually("the revocation to reach the other node", || !staying.is_signed_in(&other));
}

fn a_name_keeps_only_its_newest_sign_ins(store: &Store) {
    let node = Node::on(store);
    let browsers: Vec<_> = (0..201).map(|_| Browser::sign_in(&node.api)).collect();
    assert!(!browsers[0].is_signed_in(&node) && browsers[1].is_signed_in(&node));
}

#[test]
fn a_sign_in_ends_when_idle_or_old_or_when_its_key_is_replaced() {
    let (store, start) = (Store::sqlite(), Timestamp::now());
    let (clock, at) = (Clock::at(start), |minutes| start + SignedDuration::from_mins(minutes));
    let settings = "{admin: {sign_in_lifetime: 4h}, retention: {sweep_every: 100ms}}";
    let node = clock.rules(Setup::on(&store)).yaml(settings).start();
    let (idle, busy) = (Browser::sign_in(&node.api), Browser::sign_in(&node.api));
    for minutes in [100, 200] {
        clock.set(at(minutes));
        assert!(busy.is_signed_in(&node));
        let prolonged =
            format!("SELECT count(*) FROM waypost_sign_ins WHERE lapses_at > {}", at(minutes + 30).as_microsecond());
        eventually("its use to be noted", || store.number(&prolonged) == 1);
    }
    assert!(!idle.is_signed_in(&node));
    clock.set(at(241));
    assert!(!busy.is_signed_in(&node));
    eventually("both to be removed", || store.number("SELECT count(*) FROM waypost_sign_ins") == 0);

    let browser = Browser::sign_in(&node.api);
    assert!(!browser.is_signed_in(&node.stop().env("WAYPOST_ADMIN_KEY", "another-key-from-the-environment").start()));
}

#[test]
fn no_page_is_open_and_the_api_takes_no_cookie() {
    let node = Node::start();
    node.api.link("menu", TARGET);
    let browser = Browser::sign_in(&node.api);
    for path in PAGES {
        node.api.visit(path).is(303).has("location", &format!("/sign-in?next={}", encoded(path)));
        let page = browser.get(&node, path).is(200).has("cache-control", "no-store");
        let policy = page.header("content-security-policy").unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    }
    browser.get(&node, "/api/urls").is_problem(401, "unauthorized");
}

#[test]
fn the_cookie_is_kept_from_scripts_and_over_https_from_other_hosts() {
    let node = Node::start();
    let sign_in = |next| form("/sign-in", &[("key", &node.api.key), ("next", next)]);
    let plain = node.api.send(sign_in("/links?q=a")).has("location", "/links?q=a");
    assert!(plain.header("set-cookie").unwrap().ends_with("; HttpOnly; SameSite=Lax; Path=/"), "{plain}");
    let proxied = node.api.send(sign_in("").header("Origin", format!("https://{HOST}")));
    let cookie = proxied.header("set-cookie").unwrap();
    assert!(cookie.starts_with("__Host-") && cookie.contains("; Secure"), "{cookie}");
    for elsewhere in ["//example.org", "/\\example.org", "/\t/example.org", "https://example.org"] {
        node.api.send(sign_in(elsewhere)).has("location", "/");
    }
}

#[test]
fn wrong_keys_are_limited() {
    let node = Setup::new().yaml("rate_limits: {failed_sign_ins: 2/h}").start();
    let statuses = [(); 3].map(|()| node.api.send(form("/sign-in", &[("key", "wrong")])).status);
    assert_eq!(statuses, [401, 401, 429]);
}

#[test]
fn a_post_needs_our_origin_and_the_token_of_its_own_sign_in() {
    let node = Node::start();
    let (browser, other) = (Browser::sign_in(&node.api), Browser::sign_in(&node.api));
    let post = |token: &str| form("/new", &[("token", token), ("long_url", TARGET)]);
    let own = post(&browser.token(&node));
    for request in [
        post(""),
        post(&other.token(&node)),
        Request::new("POST", "/import").header("Content-Type", "multipart/form-data; boundary=b").body(format!(
            "--b\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\ncode,url\nmenu,{TARGET}\r\n--b--\r\n"
        )),
        own.clone().header("Sec-Fetch-Site", "same-site"),
        own.clone().header("Origin", format!("http://{HOST}:8080")),
        own.clone().header("Origin", "null"),
        form("/sign-in", &[("key", &node.api.key)]).header("Sec-Fetch-Site", "cross-site"),
    ] {
        browser.send(&node, request).is(403);
    }
    assert!(node.api.list("").is_empty());
    browser.send(&node, own.header("Origin", format!("http://{HOST}"))).is(303);
    assert_eq!(node.api.list("").len(), 1);
}

#[test]
fn roles_hold_for_forms_that_the_pages_do_not_offer() {
    let node = Node::start();
    node.api.link("menu", TARGET);
    for role in ["viewer", "editor"] {
        let browser = Browser::sign_in(&node.api.as_new(role, role));
        let fields =
            [("long_url", OTHER_TARGET), ("etag", "*"), ("name", "editor"), ("role", "admin"), ("code", "menu")];
        for path in ["/links/menu/edit", "/links/menu/history", "/keys", "/keys/revoke", "/abuse"] {
            browser.post(&node, path, &[&fields[..], &[("action", "disable")]].concat()).is(403);
        }
        browser.post(&node, "/links", &[("action", "delete"), ("code", "menu")]);
        browser.get(&node, "/status").is(403);
    }
    node.visit("/menu").leads_to(TARGET);
}

#[test]
fn the_site_never_gets_the_dashboards_cookies() {
    let site = MockSite::with_pages(&["/"]);
    let node = Node::in_front_of(&site);
    let ours = Browser::sign_in(&node.api).cookie;
    for (lines, passed) in [
        (vec![ours.clone()], None),
        (vec![format!("a=1; {ours};b=2"), format!("__Host-{ours}; waypost_admin_zone=UTC")], Some("a=1; b=2")),
        (
            vec!["waypost_administrator=1;;x=waypost_admin=".to_owned()],
            Some("waypost_administrator=1;;x=waypost_admin="),
        ),
    ] {
        for method in ["GET", "POST"] {
            node.send(lines.iter().fold(Request::new(method, "/"), |request, line| request.also("Cookie", line)))
                .is(200);
            assert_eq!(site.last_request().header("cookie"), passed);
        }
    }
}

#[test]
fn faulty_settings_for_sign_on_are_named() {
    let oidc = "admin: {oidc: {issuer: 'http://id.example', roles: [{role: admin}, {role: viewer, addresses: ['*']}]}}";
    let run =
        Setup::new().yaml(oidc).run(&["check"]).exits(2).mentions("admin.public_url").mentions("admin.oidc.issuer");
    run.mentions("admin.oidc.client_id").mentions("needs `groups` or `addresses`").mentions("@example.com");
}
