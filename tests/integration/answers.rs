//! What the edge answers for a link in each state.

use crate::harness::*;

#[test]
fn a_live_link_gets_an_empty_uncached_302() {
    let node = Node::start();
    node.api.link("menu", TARGET);
    let mut browser = node.connect();
    for method in ["GET", "HEAD", "GET"] {
        let answer = browser.send(&Request::new(method, "/menu"));
        answer.leads_to(TARGET).has("content-length", "0").has("cache-control", "no-store");
    }
}

#[test]
fn status_and_cache_seconds_decide_the_caching() {
    let node = Node::start();
    for (status, cache_seconds, caching) in [
        (301, None, "public, max-age=300"),
        (302, None, "no-store"),
        (307, None, "no-store"),
        (308, None, "public, max-age=300"),
        (302, Some(60), "public, max-age=60"),
        (301, Some(86400), "public, max-age=86400"),
    ] {
        let code = format!("{status}-{}", cache_seconds.unwrap_or(0));
        node.api.link_with(&code, TARGET, json!({"status": status, "cache_seconds": cache_seconds}));
        node.visit(&format!("/{code}")).is(status).has("location", TARGET).has("cache-control", caching);
    }
}

#[test]
fn nothing_is_cached_beyond_its_expiry() {
    let node = Node::start();
    node.api.link_with("brief", TARGET, json!({"cache_seconds": 86400, "expires_in": 600}));
    let answer = node.visit("/brief").leads_to(TARGET);
    let age = answer.header("cache-control").unwrap().strip_prefix("public, max-age=").unwrap();
    assert!((1..=600).contains(&age.parse::<u32>().unwrap()), "{answer}");
}

#[test]
fn a_cached_link_starts_and_ends_by_the_clock() {
    let node = Node::start();
    let soon = from_now(2);
    node.api.link_with("ending", TARGET, json!({"expires_in": 2}));
    node.api.link_with("starting", TARGET, json!({"starts_at": soon}));

    node.comes_to_answer("/starting", Some(TARGET));
    assert!(jiff::Timestamp::now() >= soon.parse().unwrap());
    node.comes_to_answer("/ending", None);
    node.visit("/ending").is_our_page(410);
}

#[test]
fn an_expired_or_disabled_link_is_gone_or_leads_to_its_fallback() {
    let site = MockSite::with_pages(&[]);
    let node = Node::in_front_of(&site);
    for (code, ending) in [("expired", json!({"expires_at": from_now(-60)})), ("off", json!({"disabled": true}))] {
        let path = format!("/{code}");
        node.api.link_with(code, TARGET, json!({"status": 301}));
        node.api.edit(code, ending).is(200);
        node.visit(&path).is_our_page(410);

        node.api.edit(code, json!({"expired_url": OTHER_TARGET})).is(200);
        node.visit(&path).leads_to(OTHER_TARGET).has("cache-control", "no-store");

        node.api.edit(code, json!({"expires_at": null, "disabled": false})).is(200);
        node.visit(&path).is(301).has("location", TARGET);
    }
}

/// Makes links that a visitor must not be able to tell from none, and gives the paths.
fn absent_links(node: &Node) -> [&'static str; 4] {
    node.api.link("deleted", TARGET);
    node.visit("/deleted").leads_to(TARGET);
    node.api.delete("deleted").is(204);
    node.api.link_with("later", TARGET, json!({"starts_at": from_now(3600)}));
    ["/deleted", "/later", "/never", "/"]
}

#[test]
fn what_is_no_live_link_is_the_sites() {
    let site = MockSite::with_pages(&[]);
    let node = Node::in_front_of(&site);
    for path in absent_links(&node) {
        node.visit(path).is_from_the_site().is(404);
    }
}

#[test]
fn without_a_site_it_is_a_plain_404_that_keeps_the_connection() {
    let node = Node::start();
    let mut browser = node.connect();
    for path in absent_links(&node) {
        browser.send(&Request::new("HEAD", path)).is(404);
        browser.send(&Request::get(path)).is_our_page(404);
    }
    let page = browser.send(&Request::get("/%3Cb%3Eprobe%3C/b%3E")).is_our_page(404);
    assert!(!page.text().contains("<b>probe"), "{page}");
}

#[test]
fn other_methods_are_the_sites_unless_the_status_keeps_the_method() {
    let site = MockSite::with_pages(&[]);
    let node = Node::in_front_of(&site);
    for status in [301, 302, 307, 308] {
        node.api.link_with(&format!("form{status}"), TARGET, json!({"status": status}));
    }
    for method in ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"] {
        let send = |status: u16| node.send(Request::new(method, &format!("/form{status}")).body("a=1"));
        for status in [301, 302] {
            send(status).is_from_the_site().mentions(method).mentions("a=1");
        }
        for status in [307, 308] {
            send(status).is(status).has("location", TARGET);
        }
    }
}

#[test]
fn an_upgrade_is_the_sites_but_an_offer_of_h2c_is_none() {
    let site = MockSite::with_pages(&[]);
    let node = Node::in_front_of(&site);
    node.api.link("chat", TARGET);
    let upgrade = |protocol| Request::get("/chat").header("Connection", "Upgrade").header("Upgrade", protocol);
    node.send(upgrade("websocket")).is_from_the_site();
    node.send(upgrade("h2c")).leads_to(TARGET);
}
