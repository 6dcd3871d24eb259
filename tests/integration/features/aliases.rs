//! Second codes.

use super::*;

on_every_store![
    second_codes_share_the_target_and_counts_on_every_node,
    a_second_code_is_deleted_and_restored_by_itself_or_with_its_link,
    a_second_code_is_claimed_like_any_code,
    a_loop_through_a_second_code_is_refused,
];

fn second_codes_share_the_target_and_counts_on_every_node(store: &Store) {
    let [node, other] = two_nodes(store, "{}");
    node.api.link_with("spring", TARGET, json!({"tags": ["ads"]}));
    run(&node, "edit spring --second-code frühling --second-code lente").exits(0);
    other.comes_to_answer("/fr%C3%BChling", Some(TARGET));

    let edited = node.api.edit("lente", json!({"long_url": OTHER_TARGET})).is(200).json();
    assert_eq!((&edited["code"], &edited["aliases"]), (&json!("spring"), &json!(["frühling", "lente"])));
    other.catch_up();
    for path in ["/spring", "/Lente.", "/fr%C3%BChling"] {
        other.visit(path).leads_to(OTHER_TARGET);
    }
    counts_up_to(4, || node.api.clicks("lente"));
    assert_eq!(node.api.get("/api/urls/lente/stats").is(200).json()["clicks"], 4);
    assert_eq!(node.api.get("/api/expand?url=https://short.test/LENTE").is(200).json()["code"], "spring");
    for query in ["q=lente", "tag=ads", "q=second&sort=code", "q=second&sort=clicks"] {
        assert_eq!(node.api.list(query), ["spring"], "{query}");
    }

    node.api.edit("spring", json!({"disabled": true})).is(200);
    node.visit("/lente").is_our_page(410);
}

fn a_second_code_is_deleted_and_restored_by_itself_or_with_its_link(store: &Store) {
    let node = Node::on(store);
    let ann = node.api.as_new("editor", "ann");
    let statuses = || ["/a", "/b", "/c"].map(|path| node.visit(path).status);
    ann.link_with("a", TARGET, json!({"aliases": ["b", "c"]}));

    ann.delete("b").is(204);
    assert_eq!(statuses(), [302, 404, 302]);
    ann.read("b").is_problem(404, "not_found");
    assert_eq!(restore(&ann, "b", json!({})).is(200).json()["aliases"], json!(["c", "b"]));
    assert_eq!(statuses(), [302; 3]);

    // What an admin has made beside a code does not cost its owner that code.
    node.api.link("B!", THIRD_TARGET);
    ann.delete("a").is(204);
    assert_eq!(statuses(), [404; 3]);
    assert_eq!(ann.list("state=deleted"), ["a"]);
    node.api.link("c", OTHER_TARGET);
    assert_eq!(restore(&ann, "a", json!({})).is(200).json()["aliases"], json!(["b"]));
    node.visit("/b").leads_to(TARGET);
    ann.edit("a", json!({"aliases": null})).is(200);
    assert_eq!(statuses(), [302, 404, 302]);
    node.visit("/c").leads_to(OTHER_TARGET);
}

fn a_second_code_is_claimed_like_any_code(store: &Store) {
    let node = Node::on(store);
    let (ann, bob) = (node.api.as_new("editor", "ann"), node.api.as_new("editor", "bob"));
    ann.link_with("hers", TARGET, json!({"aliases": ["sale", "old"]}));
    ann.delete("old").is(204);
    bob.link("his", OTHER_TARGET);
    for code in ["hers", "sale", "Sale!", "old"] {
        let refused = bob.edit("his", json!({"aliases": ["free", code]})).is_problem(409, "code_taken");
        assert_eq!(refused.json()["field"], "aliases");
        bob.try_link(code, OTHER_TARGET, json!({})).is_problem(409, "code_taken");
    }
    node.visit("/free").is_our_page(404);
    for answer in [bob.read("sale"), bob.delete("sale"), restore(&bob, "old", json!({}))] {
        answer.is_problem(403, "forbidden");
    }

    let contest = |_| node.api.shorten(json!({"long_url": TARGET, "aliases": ["prize"]}));
    assert_eq!(only_winner(at_once(8, contest))["code"], node.api.read("prize").json()["code"]);
    ann.edit("hers", json!({"aliases": ["a//b"]})).faults("aliases");
    ann.edit("hers", json!({"aliases": (0..21).map(|n| format!("n{n}")).collect::<Vec<_>>()})).faults("aliases");
}

fn a_loop_through_a_second_code_is_refused(store: &Store) {
    let node = Node::on(store);
    node.api.try_link("a", "/b", json!({"aliases": ["b"]})).is_problem(400, "redirect_loop");
    node.api.link("x", "/b");
    node.api.link("a", "/x");
    node.api.edit("a", json!({"aliases": ["b"]})).is_problem(400, "redirect_loop");
    node.api.edit("a", json!({"aliases": ["b"], "long_url": TARGET})).is(200);
    node.api.edit("a", json!({"long_url": "/x"})).is_problem(400, "redirect_loop");

    node.api.delete("b").is(204);
    node.api.edit("a", json!({"long_url": "/x"})).is(200);
    restore(&node.api, "b", json!({})).is_problem(400, "redirect_loop");
}
