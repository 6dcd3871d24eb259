//! From a path to a link: exact, then forgiving, then by prefix, and never in a loop.

use crate::harness::*;

fn prefix() -> Value {
    json!({"prefix": true})
}

#[test]
fn case_slashes_and_sentence_punctuation_are_forgiven() {
    let node = Node::start();
    for (code, paths) in [
        ("menu", &["/menu", "/Menu", "/menu/", "/menu.", "/menu)", "/MENU/).", "/%6Denu", "/menu,;:!]"][..]),
        ("SALE", &["/sale"]),
        ("why!", &["/why!", "/why!.", "/why%21"]),
        ("café", &["/caf%C3%A9", "/cafe%CC%81", "/CAF%C3%89"]),
        ("folder/", &["/folder/", "/folder", "/Folder"]),
    ] {
        let target = format!("{TARGET}/{}", encoded(code));
        node.api.link(code, &target);
        for path in paths {
            node.visit(path).leads_to(&target);
        }
    }
    for path in ["/men", "/menus", "/menu-", "/menu/a", "/a/menu", "/why", "/cafe"] {
        node.visit(path).is_our_page(404);
    }
}

#[test]
fn the_nearest_spelling_wins() {
    let node = Node::start();
    let target_of = |code: &str| format!("{TARGET}/{code}");
    for code in ["faq", "faq/", "faq!"] {
        node.api.link(code, &target_of(code));
    }
    for (path, code) in [("/faq", "faq"), ("/faq/", "faq/"), ("/faq!", "faq!"), ("/faq!.", "faq!"), ("/faq.", "faq")] {
        node.visit(path).leads_to(&target_of(code));
    }
}

#[test]
fn codes_that_differ_in_case_stay_distinct_whichever_is_cached() {
    let mut node = Setup::new().yaml("cache: {preload: false}").start();
    node.api.link("aB1", TARGET);
    node.api.link("Ab1", OTHER_TARGET);

    let mut visits = [("/aB1", Some(TARGET)), ("/Ab1", Some(OTHER_TARGET)), ("/ab1", None)];
    for _ in 0..visits.len() {
        node = node.stop().start();
        for (path, location) in visits {
            let answer = node.visit(path).is(if location.is_some() { 302 } else { 404 });
            assert_eq!(answer.header("location"), location);
        }
        visits.rotate_left(1);
    }
}

#[test]
fn a_generated_code_keeps_its_case() {
    let node = Node::start();
    let code = node.api.generate(TARGET);
    let other_case = if code.contains(char::is_uppercase) { code.to_lowercase() } else { code.to_uppercase() };
    node.visit(&format!("/{code}).")).leads_to(TARGET);
    node.visit(&format!("/{other_case}")).is_our_page(404);
}

#[test]
fn a_path_that_is_no_text_is_a_miss_that_reaches_no_store() {
    let node = Setup::new().yaml("cache: {preload: false}").start();
    node.api.link("menu", TARGET);
    let reads = node.api.metric("waypost_store_reads_total");
    for path in ["/menu%E2%80", "/%C0", "/%00", "/menu%00", &"/long".repeat(400)] {
        node.visit(path).is_our_page(404);
    }
    assert_eq!(node.api.metric("waypost_store_reads_total"), reads);
}

#[test]
fn a_deleted_or_unstarted_code_is_not_forgiven_into_another_link() {
    let node = Node::start();
    node.api.link("menu", TARGET);
    node.api.link("Menu", OTHER_TARGET);
    node.api.delete("Menu").is(204);
    node.api.link_with("menu/", OTHER_TARGET, json!({"starts_at": from_now(3600)}));
    node.api.link_with("docs", TARGET, prefix());
    node.api.link("docs/old", OTHER_TARGET);
    node.api.delete("docs/old").is(204);

    for path in ["/Menu", "/menu/", "/docs/old"] {
        node.visit(path).is_our_page(404);
    }
    node.visit("/menu").leads_to(TARGET);
}

#[test]
fn a_prefix_link_copies_the_rest_as_it_was_sent() {
    let node = Node::start();
    node.api.link_with("docs", "https://d.example/v2", prefix());
    node.api.link_with("tagged", "https://d.example/v2?from=short#top", prefix());
    node.api.link_with("bare", "https://d.example", prefix());
    for (path, location) in [
        ("/docs", "https://d.example/v2"),
        ("/docs/a/b", "https://d.example/v2/a/b"),
        ("/docs/a/", "https://d.example/v2/a/"),
        ("/DOCS/Read%2fMe%20x.", "https://d.example/v2/Read%2fMe%20x."),
        ("/tagged/a?x=1", "https://d.example/v2/a?from=short&x=1#top"),
        ("/bare/@example.org", "https://d.example/@example.org"),
    ] {
        node.visit(path).leads_to(location);
    }
    node.visit("/docsearch").is_our_page(404);
}

#[test]
fn an_exact_code_wins_and_then_the_longest_prefix() {
    let node = Node::start();
    node.api.link_with("/", "https://root.example", prefix());
    node.api.link_with("docs", "https://short.example", prefix());
    node.api.link_with("docs/api", "https://long.example", prefix());
    node.api.link("docs/api/faq", TARGET);

    node.visit("/docs/api/faq").leads_to(TARGET);
    node.visit("/docs/api/FAQ.").leads_to(TARGET);
    node.visit("/docs/api/faq/more").leads_to("https://long.example/faq/more");
    node.visit("/docs/apis").leads_to("https://short.example/apis");
    node.visit("/blog/a").leads_to("https://root.example/blog/a");
}

#[test]
fn a_placeholder_takes_the_rest() {
    let node = Node::start();
    node.api.link_with("bug", "https://d.example/{path}/view", prefix());
    node.api.link_with("find", "https://d.example/search?q={path}&lang=en", prefix());
    node.visit("/bug/a/12").leads_to("https://d.example/a/12/view");
    node.visit("/find/a&b=c").leads_to("https://d.example/search?q=a%26b%3Dc&lang=en");
}

#[test]
fn a_visitor_cannot_turn_a_path_into_another_host() {
    let node = Node::start();
    node.api.link_with("old", "/", prefix());
    node.visit("/old/page").leads_to("/page");
    node.visit("/old//example.org").is_our_page(404);
    node.visit("/old/\\example.org").is_our_page(404);
}

#[test]
fn a_links_own_target_belongs_to_the_site() {
    let site = MockSite::with_pages(&[]);
    let node = Setup::new().in_front_of(&site).yaml("hosts: [www.short.test]").start();
    for (code, target, page) in [
        ("guide", "/guide/", "/guide/"),
        ("help", "http://short.test/Help", "/Help"),
        ("about", "https://www.short.test/about/?from=link", "/about/"),
    ] {
        node.api.link(code, target);
        node.visit(&format!("/{code}")).leads_to(target);
        node.visit(page).is_from_the_site();
    }
}

#[test]
fn all_under_a_prefix_links_own_target_belongs_to_the_site() {
    let site = MockSite::with_pages(&["/docs/v2", "/docs/v2/a/"]);
    let node = Node::in_front_of(&site);
    node.api.link_with("docs", "/docs/v2", prefix());

    node.visit("/docs/a/").leads_to("/docs/v2/a/");
    node.visit("/docs/v2/a/").is_from_the_site().is(200);
    node.visit("/docs/v2").is_from_the_site().is(200);
    node.visit("/docs/v20").leads_to("/docs/v2/v20");
}

#[test]
fn a_write_that_would_close_a_loop_is_refused() {
    let node = Node::start();
    for own in ["/a", "/a?again", "https://short.test/a", "http://SHORT.test/a#top", "https://%73hort.test/a"] {
        node.api.try_link("a", own, json!({})).is_problem(400, "redirect_loop");
    }

    node.api.link("a", "/b");
    node.api.try_link("b", "/a", json!({})).is_problem(400, "redirect_loop").mentions("loop");

    node.api.link("b", "/c");
    node.api.link("c", TARGET);
    node.api.edit("c", json!({"long_url": "/A."})).is_problem(400, "redirect_loop");
    node.visit("/c").leads_to(TARGET);
}

#[test]
fn a_loop_within_one_bulk_call_is_refused() {
    let node = Node::start();
    let answers =
        node.api.bulk([json!({"custom_alias": "a", "long_url": "/b"}), json!({"custom_alias": "b", "long_url": "/a"})]);
    assert_eq!(codes_of(&answers.into()), ["a", "redirect_loop"]);
}
