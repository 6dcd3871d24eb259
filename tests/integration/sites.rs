//! Several sites on one edge, and links kept under a prefix.

use crate::harness::*;

on_every_store![the_same_code_on_two_sites_is_two_links];

const SHORT_SITE: &str = "sites: {short: {public_url: 'https://brief.test', hosts: [www.brief.test]}}";

fn visit_host(node: &Node, host: &str, path: &str) -> Response {
    node.send(Request::get(path).header("Host", host))
}

fn the_same_code_on_two_sites_is_two_links(store: &Store) {
    let node = Setup::on(store).yaml(SHORT_SITE).start();
    node.api.link("sale", TARGET);
    let link = node.api.link_with("sale", OTHER_TARGET, json!({"site": "short"}));
    assert_eq!((&link["site"], &link["short_url"]), (&json!("short"), &json!("https://brief.test/sale")));

    visit_host(&node, "brief.test", "/sale").leads_to(OTHER_TARGET);
    counts_up_to(1, || node.api.get("/api/urls/sale?site=short").json()["click_count"].as_u64().unwrap());
    assert_eq!(node.api.clicks("sale"), 0);
    assert_eq!((node.api.totals("short"), node.api.totals("default")), ((1, 0), (0, 0)));

    node.api.send(node.api.request("DELETE", "/api/urls/sale?site=short")).is(204);
    assert!(node.api.list("site=short").is_empty());
    visit_host(&node, "brief.test", "/sale").is_our_page(404);
    node.visit("/sale").leads_to(TARGET);
}

#[test]
fn the_host_picks_the_site_and_the_default_takes_unknown_hosts() {
    let node = Setup::new().yaml(SHORT_SITE).start();
    node.api.link("sale", TARGET);
    node.api.link_with("sale", OTHER_TARGET, json!({"site": "short"}));
    for host in ["brief.test", "www.brief.test", "BRIEF.Test", "brief.test:8443", "brief.test."] {
        visit_host(&node, host, "/sale").leads_to(OTHER_TARGET);
    }
    for host in [HOST, "unknown.test", "127.0.0.1:8080", "[::1]:8080"] {
        visit_host(&node, host, "/sale").leads_to(TARGET);
    }
}

#[test]
fn each_site_has_its_own_upstreams_or_none() {
    let (main, shop) = (MockSite::answering(200), MockSite::answering(200));
    let shop_site = format!("sites: {{shop: {{public_url: 'https://shop.test', upstreams: ['{}']}}}}", shop.url());
    let node = Setup::new().in_front_of(&main).yaml(SHORT_SITE).yaml(&shop_site).start();

    visit_host(&node, HOST, "/home").is_from_the_site();
    visit_host(&node, "shop.test", "/cart").is_from_the_site();
    visit_host(&node, "brief.test", "/nothing").is_our_page(404);
    assert_eq!((main.requests().len(), shop.requests().len()), (1, 1));
    assert!(main.was_asked_for("/home") && shop.was_asked_for("/cart"));
}

#[test]
fn an_unknown_site_is_refused_with_the_known_ones() {
    let node = Node::start();
    node.api.try_link("sale", TARGET, json!({"site": "nowhere"})).faults("site").mentions("default");
    node.api.get("/api/urls?site=nowhere").faults("site").mentions("default");
}

#[test]
fn a_loop_through_another_site_is_refused() {
    let node = Setup::new().yaml(SHORT_SITE).start();
    node.api.link("a", "https://www.brief.test/b");
    node.api.try_link("b", "https://short.test/a", json!({"site": "short"})).is_problem(400, "redirect_loop");
}

#[test]
fn an_import_goes_to_the_site_that_is_named() {
    let setup = Setup::new().yaml(SHORT_SITE);
    setup.import(format!("sale,{TARGET}\n"), &["--site", "short"]).exits(0);
    let node = setup.start();
    visit_host(&node, "brief.test", "/sale").leads_to(TARGET);
    node.visit("/sale").is(404);
}

#[test]
fn a_link_prefix_keeps_links_under_one_path() {
    let site = MockSite::with_pages(&["/pricing"]);
    let node = Setup::new().in_front_of(&site).yaml("link_prefix: /go/").start();
    assert_eq!(node.api.link("pricing", "/pricing")["short_url"], "https://short.test/go/pricing");

    node.visit("/go/pricing").leads_to("/pricing");
    node.visit("/go/Pricing.").leads_to("/pricing");
    for path in ["/pricing", "/gopricing", "/go/other", "/a/go/pricing"] {
        node.visit(path).is_from_the_site();
    }
    node.api.try_link("again", "/go/again", json!({})).is_problem(400, "redirect_loop");
}
