//! What operators and client generators read: health, metrics and the OpenAPI document.

use crate::harness::*;

#[test]
fn health_needs_no_key() {
    let node = Node::start();
    node.api.visit("/healthz").is(200);
    node.api.visit("/readyz").is(200);
}

#[test]
fn the_admin_listener_serves_no_links_and_the_edge_no_api() {
    let node = Node::start();
    node.api.link("menu", TARGET);
    node.api.get("/menu").is(404);
    node.send(node.api.about("GET", "menu")).is_our_page(404);
}

#[test]
fn the_openapi_document_describes_every_call_and_field() {
    let node = Node::start();
    let answer = node.api.visit("/api/openapi.json").is(200);
    let document = answer.json();
    assert!(document["openapi"].as_str().unwrap().starts_with("3."));
    for (method, path) in [
        ("post", "/api/shorten"),
        ("post", "/api/shorten/bulk"),
        ("get", "/api/urls"),
        ("get", "/api/urls/{code}"),
        ("patch", "/api/urls/{code}"),
        ("delete", "/api/urls/{code}"),
        ("get", "/api/expand"),
        ("get", "/api/stats"),
        ("get", "/api/keys"),
        ("post", "/api/keys"),
        ("delete", "/api/keys/{name}"),
    ] {
        assert!(document["paths"][path][method]["responses"].is_object(), "{method} {path}");
    }

    let text = answer.text();
    for reference in text.split("\"#/").skip(1) {
        let pointer = format!("/{}", reference.split('"').next().unwrap());
        assert!(document.pointer(&pointer).is_some(), "{pointer} leads nowhere");
    }
    for field in node.api.link("menu", TARGET).as_object().unwrap().keys() {
        assert!(text.contains(&format!("\"{field}\":")), "{field} is not described");
    }
    for (name, field) in document["components"]["schemas"]["LinkFields"]["properties"].as_object().unwrap() {
        assert!(field.get("default").is_none(), "a client that sent the default of {name} would reset it");
    }
}

#[test]
fn metrics_count_each_outcome_and_name_no_visitor_input() {
    let site = MockSite::with_pages(&[]);
    let node = Setup::new().in_front_of(&site).yaml("sites: {bare: {public_url: 'https://bare.test'}}").start();
    node.api.link("secret-live", TARGET);
    node.api.link_with("secret-off", TARGET, json!({"disabled": true}));

    let outcomes = [
        ("redirect", 4, Request::get("/secret-live").header("Host", "secret.test")),
        ("gone", 3, Request::get("/secret-off")),
        ("proxied", 2, Request::get("/secret-page")),
        ("not_found", 1, Request::get("/secret-page").header("Host", "bare.test")),
    ];
    for (outcome, times, request) in outcomes {
        for _ in 0..times {
            node.send(request.clone());
        }
        counts_up_to(times, || node.api.metric(&format!("waypost_requests_total{{outcome=\"{outcome}\"}}")));
    }
    assert_eq!(node.api.metric("waypost_requests_total"), 10);
    assert!(node.api.metric(r#"waypost_lookups_total{tier="memory",result="hit"}"#) >= 3);
    assert_eq!(node.api.metric("waypost_clicks_dropped_total"), 0);

    let metrics = node.api.visit("/metrics").mentions("waypost_redirect_duration_seconds_bucket");
    assert!(!metrics.mentions("waypost_feed_lag_seconds").text().contains("secret"));
}
