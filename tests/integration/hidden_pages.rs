//! A code never hides a page of the site.

use crate::harness::*;

fn overriding() -> Value {
    json!({"override_site": true})
}

#[test]
fn a_code_that_would_hide_a_real_page_needs_an_override() {
    let nginx = Nginx::serving(&[("pricing/index.html", b"plans")]);
    let node = Node::in_front_of(&nginx);
    for code in ["pricing", "Pricing", "pricing/"] {
        node.api.try_link(code, TARGET, json!({})).is_problem(409, "hides_page").mentions("/pricing/");
    }
    node.visit("/pricing/").is_from_the_site().is(200);

    node.api.link_with("pricing", TARGET, overriding());
    node.visit("/pricing/").leads_to(TARGET);
}

#[test]
fn a_page_is_a_success_or_a_refusal_but_not_a_redirect() {
    let site = MockSite::with_pages(&["/"]);
    let node = Node::in_front_of(&site);
    for (status, created) in [(200, 409), (206, 409), (401, 409), (403, 409), (405, 409), (301, 201), (410, 201)] {
        site.answer(&format!("/page{status}"), status);
        node.api.try_link(&format!("page{status}"), TARGET, json!({})).is(created);
    }
    assert!(!site.was_asked_for("/"), "a redirect was followed");
    assert_eq!(site.last_request().header("host"), Some(HOST));
}

#[test]
fn a_site_that_answers_everything_alike_blocks_nothing() {
    for status in [200, 401] {
        let site = MockSite::answering(status);
        let node = Node::in_front_of(&site);
        node.api.link("promo", TARGET);
        node.visit("/promo").leads_to(TARGET);
    }
}

#[test]
fn reserved_codes_and_all_under_them_need_an_override() {
    let site = MockSite::with_pages(&[]);
    let node = Setup::new().in_front_of(&site).yaml("links: {reserved: [shop]}").start();
    for code in ["api", "API", "admin/", "login", "robots.txt", ".well-known/a", "api/v1", "shop", "shop/cart"] {
        node.api.try_link(code, TARGET, json!({})).is_problem(409, "code_reserved");
    }
    node.api.link("apiary", TARGET);
    node.api.link_with("login", TARGET, overriding());
    node.visit("/login").leads_to(TARGET);
}

#[test]
fn nothing_is_reserved_on_a_dedicated_domain() {
    let node = Node::start();
    node.api.link("api", TARGET);
    node.api.as_new("editor", "ann").link("v1.2/notes", TARGET);
    node.visit("/api").leads_to(TARGET);
}

#[test]
fn when_the_site_does_not_answer_the_refusal_names_the_override() {
    let nobody = ReservedPort::new();
    let node = Node::in_front_of(&nobody);
    node.api.try_link("promo", TARGET, json!({})).is_problem(503, "site_unavailable").mentions("override_site");
    node.api.link_with("promo", TARGET, overriding());
}

#[test]
fn only_an_admin_makes_links_that_could_capture_scripts_and_forms() {
    let site = MockSite::with_pages(&["/pricing"]);
    let node = Node::in_front_of(&site);
    let ann = node.api.as_new("editor", "ann");
    for code in ["/", "app.js", "a/b"] {
        ann.try_link(code, TARGET, json!({})).is_problem(403, "forbidden");
    }
    ann.try_link("pricing", TARGET, overriding()).is_problem(403, "forbidden");

    ann.link("hers", TARGET);
    for fields in [json!({"prefix": true}), json!({"status": 307}), json!({"status": 308})] {
        ann.try_link("new", TARGET, fields.clone()).is_problem(403, "forbidden");
        ann.edit("hers", fields).is_problem(403, "forbidden");
    }

    node.api.edit("hers", json!({"status": 307})).is(200);
    ann.edit("hers", json!({"long_url": OTHER_TARGET})).is_problem(403, "forbidden");
}

#[test]
fn an_import_asks_the_site_too() {
    let site = MockSite::with_pages(&["/pricing/"]);
    let setup = Setup::new().in_front_of(&site);
    let list = format!("promo,{TARGET}\npricing,{TARGET}\n");

    let report = setup.import(&list, &[]).exits(1).json();
    assert_eq!((&report["created"], &report["refused"][0]["line"]), (&json!(1), &json!(2)));
    assert_eq!(setup.import(&list, &["--override-site"]).exits(0).json()["created"], 1);
}

#[test]
fn check_lists_the_links_that_now_hide_a_page() {
    let site = MockSite::with_pages(&[]);
    let node = Node::in_front_of(&site);
    node.api.link("careers", TARGET);
    node.api.link("harmless", TARGET);
    node.setup.run(&["check", "--links"]).exits(0);

    site.answer("/careers/", 200);
    let run = node.setup.run(&["check", "--links"]).mentions("careers");
    assert!(!run.stdout.contains("harmless"), "{run:?}");
}
