//! A target is sent as it was given, or refused with its cause.

use crate::harness::*;

#[test]
fn location_has_the_bytes_that_were_given() {
    let node = Node::start();
    for target in [
        "https://example.com/?red+blue",
        "https://example.com/in?sig=a%2fb%2Bc&u=ann%2Bx%40example.com",
        "https://example.com/c?to=https%3A%2F%2Fexample.org%2F%3Fq%3Da%2520b",
        "https://example.com/new?body=one%0D%0Atwo",
        "https://example.com/?f[0]=a,b&c=%7B%22k%22%7D#[x]",
        "https://example.com/?print#p2",
        "https://example.com/?4711",
        "https://example.com/?a=1&copy=2",
        "https://Example.com?id=AbC9",
        "http://example.com:80/a/../b",
        "/a/page?on=the#site",
        "mailto:hi@example.com?subject=A%20B",
        "tel:+15555550100",
        "sms:+15555550100?body=hi",
    ] {
        let code = node.api.generate(target);
        node.visit(&format!("/{code}")).leads_to(target);
        assert_eq!(node.api.read(&code).json()["long_url"], target);
    }
}

#[test]
fn only_what_a_header_cannot_carry_is_rewritten() {
    let node = Node::start();
    for (typed, sent) in [
        ("https://example.com/q1 plan.pdf", "https://example.com/q1%20plan.pdf"),
        ("https://bücher.example/straße", "https://xn--bcher-kva.example/stra%C3%9Fe"),
        ("https://example.com/?q=é#ü x", "https://example.com/?q=%C3%A9#%C3%BC%20x"),
        ("  https://example.com/a \n", "https://example.com/a"),
    ] {
        node.visit(&format!("/{}", node.api.generate(typed))).leads_to(sent);
    }
}

#[test]
fn saving_a_target_again_does_not_encode_it_again() {
    let node = Node::start();
    let target = "https://example.com/q1%20plan.pdf";
    let mut link = node.api.link("plan", target);
    for _ in 0..2 {
        link = node.api.edit("plan", json!({"long_url": link["long_url"]})).is(200).json();
        node.visit("/plan").leads_to(target);
    }
}

#[test]
fn a_refusal_names_the_field_and_the_cause() {
    let node = Node::start();
    node.api.link("kept", TARGET);
    for (target, cause) in [
        ("javascript:alert(1)", "scheme"),
        ("data:text/html,x", "scheme"),
        ("ftp://example.com/a", "scheme"),
        ("example.com/a", "scheme"),
        ("//example.com/a", "scheme"),
        ("/\\example.com/a", "scheme"),
        ("https://", "host"),
        ("https://a.example@b.example/", "credentials"),
        ("https://example.com/one\rtwo", "control"),
        ("https://example.com/one\ntwo", "control"),
        ("https://example.com/one\0two", "control"),
        ("", "empty"),
    ] {
        node.api.shorten(json!({"long_url": target})).faults("long_url").mentions(cause);
        node.api.edit("kept", json!({"long_url": target})).faults("long_url").mentions(cause);
        node.api.try_link("new", TARGET, json!({"expired_url": target})).faults("expired_url").mentions(cause);
    }
    assert_eq!(node.api.list(""), ["kept"]);
    node.visit("/kept").leads_to(TARGET);
}

#[test]
fn a_target_may_have_8192_bytes() {
    let node = Node::start();
    let of_length = |length: usize| format!("{TARGET:a<length$}");
    for target in [of_length(8000), of_length(8192)] {
        node.visit(&format!("/{}", node.api.generate(&target))).leads_to(&target);
    }
    let refusal = node.api.shorten(json!({"long_url": of_length(8193)})).faults("long_url");
    assert!(refusal.text().replace(',', "").contains("8192"), "{refusal}");
}

#[test]
fn the_operator_can_allow_more_schemes() {
    let node = Setup::new().yaml("links: {schemes: [slack]}").start();
    node.api.link("chat", "slack://open?team=T1");
    node.visit("/chat").leads_to("slack://open?team=T1");
    node.api.shorten(json!({"long_url": "zoommtg://join"})).faults("long_url");
}

#[test]
fn the_visitors_query_is_appended_but_never_overrides() {
    let node = Node::start();
    for (target, query, location) in [
        ("https://example.com/?ref=a#top", "?ref=b&t=1&t=2&a.b%20c", "https://example.com/?ref=a&t=1&t=2&a.b%20c#top"),
        ("https://example.com/a", "?x=%2f+%zz&y", "https://example.com/a?x=%2f+%zz&y"),
        ("https://example.com/a#b?c", "?x=1", "https://example.com/a?x=1#b?c"),
        ("https://example.com/a?ref=a", "?ref=b", "https://example.com/a?ref=a"),
        ("https://example.com/a?ref=a", "?referrer=b", "https://example.com/a?ref=a&referrer=b"),
        ("https://example.com/a", "?", "https://example.com/a"),
        ("https://example.com", "?@example.org/", "https://example.com?@example.org/"),
    ] {
        node.visit(&format!("/{}{query}", node.api.generate(target))).leads_to(location);
    }
}

#[test]
fn a_link_can_drop_the_visitors_query() {
    let node = Node::start();
    node.api.link_with("plain", TARGET, json!({"forward_query": false}));
    node.visit("/plain?utm_source=mail").leads_to(TARGET);
}
