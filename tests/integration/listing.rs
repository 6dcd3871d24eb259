//! Lists: sorting, searching and cursors.

use crate::harness::*;

on_every_store![
    a_link_is_scheduled_until_it_starts,
    each_sort_has_its_order_and_its_cursor,
    a_cursor_holds_its_place_while_links_come_and_go,
    search_finds_text_in_code_title_tags_and_target,
    search_takes_wildcards_literally,
    a_tag_picks_its_links,
];

/// The codes of every page. `between` runs after each page but the last.
fn walk(api: &Api, query: &str, mut between: impl FnMut()) -> Vec<String> {
    let (mut codes, mut cursor) = (Vec::new(), String::new());
    for _ in 0..100 {
        let page = api.get(&format!("/api/urls?{query}{cursor}")).is(200).json();
        codes.extend(codes_of(&page["items"]));
        let Some(next) = page["next_cursor"].as_str() else { return codes };
        cursor = format!("&cursor={}", encoded(next));
        between();
    }
    panic!("the pages do not end: {codes:?}");
}

fn each_sort_has_its_order_and_its_cursor(store: &Store) {
    let node = Node::on(store);
    for (code, visits) in [("b", 2), ("d", 0), ("a", 1), ("e", 4), ("c", 3)] {
        node.api.link(code, TARGET);
        for _ in 0..visits {
            node.visit(&format!("/{code}")).is(302);
        }
    }
    counts_up_to(10, || node.api.totals("default").0);

    assert_eq!(node.api.list("").concat(), "ceadb");
    for (sort, order) in [("newest", "ceadb"), ("oldest", "bdaec"), ("code", "abcde"), ("clicks", "ecbad")] {
        assert_eq!(walk(&node.api, &format!("sort={sort}&limit=2"), || ()).concat(), order, "{sort}");
    }
}

fn a_cursor_holds_its_place_while_links_come_and_go(store: &Store) {
    let node = Node::on(store);
    let mut codes = codes_of(&node.api.bulk((0..60).map(|_| json!({"long_url": TARGET}))).into());
    codes.reverse();
    assert_eq!(node.api.list(""), codes[..50]);
    assert_eq!(node.api.list("limit=1000"), codes);

    let mut already_listed = codes.iter();
    let listed = walk(&node.api, "limit=7", || {
        node.api.generate(TARGET);
        node.api.generate(TARGET);
        node.api.delete(already_listed.next().unwrap()).is(204);
    });
    assert_eq!(listed, codes);
}

fn search_finds_text_in_code_title_tags_and_target(store: &Store) {
    let node = Node::on(store);
    node.api.link("offspring", TARGET);
    node.api.link_with("titled", TARGET, json!({"title": "The Spring sale in Österreich"}));
    node.api.link_with("tagged", TARGET, json!({"tags": ["springtime"]}));
    node.api.link("aimed", "https://example.com/SPRING");
    node.api.link("unrelated", TARGET);

    assert_eq!(walk(&node.api, "q=sPring&sort=code&limit=3", || ()), ["aimed", "offspring", "tagged", "titled"]);
    assert_eq!(node.api.list(&format!("q={}", encoded("österreich"))), ["titled"]);
    assert_eq!(node.api.list("q=ff"), ["offspring"]);

    node.api.edit("titled", json!({"title": "Autumn"})).is(200);
    node.api.delete("aimed").is(204);
    assert_eq!(node.api.list("q=spring&sort=code"), ["offspring", "tagged"]);
    assert_eq!(node.api.list("q=autumn"), ["titled"]);
}

fn search_takes_wildcards_literally(store: &Store) {
    let node = Node::on(store);
    node.api.link_with("odd", TARGET, json!({"title": r#"100% a_b "it's" c\d*"#}));
    node.api.link_with("plain", TARGET, json!({"title": "1000 axb its cd"}));
    for text in ["%", "100%", "a_b", "\"it's", "\\", "d*"] {
        assert_eq!(node.api.list(&format!("q={}", encoded(text))), ["odd"], "{text}");
    }
    let letters = |count| format!("q={}", encoded(&"é".repeat(count)));
    assert!(node.api.list(&letters(4096)).is_empty());
    node.api.get(&format!("/api/urls?{}", letters(7000))).faults("q");
}

fn a_tag_picks_its_links(store: &Store) {
    let node = Node::on(store);
    node.api.link_with("both", TARGET, json!({"tags": ["ads", "mail"]}));
    node.api.link_with("one", OTHER_TARGET, json!({"tags": ["mail"]}));
    node.api.link_with("near", TARGET, json!({"tags": ["mailing"]}));

    assert_eq!(node.api.list("tag=mail"), ["one", "both"]);
    assert_eq!(node.api.list("tag=mail&q=second"), ["one"]);
    node.api.edit("both", json!({"tags": ["ads"]})).is(200);
    assert_eq!(node.api.list("tag=mail"), ["one"]);
}

#[test]
fn a_faulty_parameter_is_named() {
    let node = Node::start();
    for (name, value) in [("limit", "0"), ("limit", "1001"), ("limit", "many"), ("sort", "size"), ("cursor", "junk")] {
        node.api.get(&format!("/api/urls?{name}={value}")).faults(name);
    }
}

fn a_link_is_scheduled_until_it_starts(store: &Store) {
    let node = Node::on(store);
    node.api.link("plain", TARGET);
    node.api.link_with("begun", TARGET, json!({"starts_at": from_now(-60)}));
    node.api.link_with("soon", TARGET, json!({"starts_at": from_now(3600), "aliases": ["shortly"], "tags": ["a"]}));
    for query in ["state=scheduled", "state=scheduled&tag=a", "state=scheduled&q=soon&sort=clicks"] {
        assert_eq!(node.api.list(query), ["soon"], "{query}");
    }
    assert_eq!(node.api.list("state=active"), ["begun", "plain"]);
}
