//! Which codes can be made, and who gets a contested one.

use std::collections::HashSet;

use crate::harness::*;

on_every_store![
    odd_codes_are_visited_read_edited_and_deleted_as_typed,
    generated_codes_are_distinct_and_spell_no_page,
    a_contested_code_has_one_winner,
    two_spellings_of_one_letter_are_one_code,
];

fn odd_codes_are_visited_read_edited_and_deleted_as_typed(store: &Store) {
    let node = Node::on(store);
    let longest = "x".repeat(512);
    let codes = [
        ("v1.2", "/v1.2"),
        ("007", "/007"),
        ("c++", "/c++"),
        ("docs", "/docs"),
        ("docs/setup", "/docs/setup"),
        ("folder/", "/folder/"),
        ("50% off?", "/50%25%20off%3F"),
        ("地図", "/%E5%9C%B0%E5%9B%B3"),
        (&longest, &format!("/{longest}")),
        ("/", "/"),
    ];
    for (code, _) in codes {
        assert_eq!(node.api.link(code, TARGET)["code"], code);
    }
    for (code, path) in codes {
        node.visit(path).leads_to(TARGET);
        let link = node.api.read(code).is(200).json();
        assert_eq!(link["code"], code);
        let short_url = url::Url::parse(link["short_url"].as_str().unwrap()).unwrap();
        node.visit(short_url.path()).leads_to(TARGET);

        node.api.edit(code, json!({"long_url": OTHER_TARGET})).is(200);
        node.visit(path).leads_to(OTHER_TARGET);

        node.api.delete(code).is(204);
        node.visit(path).is_our_page(404);
    }
}

fn generated_codes_are_distinct_and_spell_no_page(store: &Store) {
    let node = Node::on(store);
    let links = node.api.bulk((0..300).map(|_| json!({"long_url": TARGET})));
    let codes: HashSet<_> = codes_of(&links.into()).into_iter().collect();
    assert_eq!(codes.len(), 300);
    for code in codes {
        assert!(code.len() == 7 && code.bytes().all(|byte| byte.is_ascii_alphanumeric()), "{code}");
        assert!(code.contains(char::is_numeric) && code.contains(char::is_alphabetic), "{code}");
    }
}

fn a_contested_code_has_one_winner(store: &Store) {
    let node = Node::on(store);
    let answers = at_once(20, |racer| node.api.try_link("sale", &format!("{TARGET}/{racer}"), json!({})));
    node.visit("/sale").leads_to(only_winner(answers)["long_url"].as_str().unwrap());
}

fn two_spellings_of_one_letter_are_one_code(store: &Store) {
    let node = Node::on(store);
    assert_eq!(node.api.link("cafe\u{301}", TARGET)["code"], "café");
    node.api.try_link("café", OTHER_TARGET, json!({})).is_problem(409, "code_taken");
    node.api.read("cafe\u{301}").is(200);
}

#[test]
fn a_code_that_no_browser_could_ask_for_is_refused() {
    let node = Node::start();
    for code in ["", "a//b", ".", "..", "a/./b", "a/../b", "a\tb", "a\0b", &"x".repeat(513), &"é".repeat(257)] {
        node.api.try_link(code, TARGET, json!({})).faults("custom_alias");
    }
    assert!(node.api.list("").is_empty());
}

#[test]
fn a_code_never_changes() {
    let node = Node::start();
    node.api.link("old", TARGET);
    for field in ["code", "custom_alias"] {
        node.api.edit("old", json!({field: "new"})).is_problem(400, "invalid").mentions(field);
    }
    node.visit("/old").leads_to(TARGET);
    node.visit("/new").is(404);
}
