//! `/code+`.

use super::*;

on_every_store!(a_plus_shows_where_a_link_leads_on_every_node);

fn a_plus_shows_where_a_link_leads_on_every_node(store: &Store) {
    let (writer, node) = (Node::on(store), Node::on(store));
    writer.api.link_with("menu", TARGET, json!({"aliases": ["carte"], "title": "Not for visitors"}));
    node.catch_up();
    for path in ["/menu+", "/Menu+", "/carte+", "/menu+?from=chat"] {
        conceals(node.visit(path).is_our_page(200).mentions(TARGET), "Not for visitors");
    }
    let page = node.visit("/menu+").mentions(r#"href="/menu""#);
    assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none'"));
    assert_eq!(node.send(Request::new("HEAD", "/menu+")).is(200).header("location"), None);
    node.visit("/nothing+").is_our_page(404);

    writer.api.edit("menu", json!({"long_url": OTHER_TARGET})).is(200);
    node.catch_up();
    node.visit("/menu+").mentions(OTHER_TARGET);
    node.stop();
    assert_eq!((writer.api.clicks("menu"), writer.api.totals("default")), (0, (0, 0)));
}

#[test]
fn a_code_that_ends_in_a_plus_and_the_rest_of_a_prefix_link_come_first() {
    let node = Node::start();
    node.api.link("c+", OTHER_TARGET);
    node.api.link("c++", TARGET);
    node.visit("/c+").leads_to(OTHER_TARGET);
    node.visit("/c++").leads_to(TARGET);
    node.visit("/c+++").is_our_page(200).mentions(TARGET);

    node.api.link_with("docs", "https://example.com/v2", json!({"prefix": true}));
    node.api.link("docs/setup", TARGET);
    node.visit("/docs+").is_our_page(200).mentions("https://example.com/v2");
    node.visit("/docs/g++").leads_to("https://example.com/v2/g++");
    node.visit("/docs/setup+").is_our_page(200).mentions(TARGET);
}

#[test]
fn a_preview_tells_no_more_than_a_visit() {
    let site = MockSite::with_pages(&["/search/c+"]);
    let node = Node::in_front_of(&site);
    let teaser = json!({"rules": [{"if": {"until": from_now(3600)}, "long_url": OTHER_TARGET}]});
    for (code, fields, status) in [
        ("locked", json!({"password": "sesame"}), 200),
        ("once", json!({"max_clicks": 1}), 200),
        ("launch", teaser, 200),
        ("off", json!({"disabled": true}), 410),
        ("later", json!({"starts_at": from_now(3600)}), 404),
    ] {
        node.api.link_with(code, TARGET, fields);
        conceals(node.visit(&format!("/{code}+")).is(status), TARGET);
    }
    node.visit("/launch+").mentions(OTHER_TARGET).mentions("may be sent elsewhere");
    node.visit("/once").leads_to(TARGET);

    node.visit("/later+").is_from_the_site();
    node.visit("/search/c+").is(200).is_from_the_site();
    // Only a site that takes reports loses the POST.
    node.send(form("/launch+", "reason", "spam")).is_from_the_site();
}

#[test]
fn a_hostile_code_or_target_is_shown_as_text() {
    let node = Node::start();
    node.api.link(HOSTILE, "https://example.com/?\"><b/id=probe>");
    conceals(node.visit(&format!("/{}+", encoded(HOSTILE))).is(200).mentions("id=probe"), "<b/");
    conceals(node.visit(&format!("/{}+", encoded(HOSTILE))), "<b ");
}
