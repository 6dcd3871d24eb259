//! The paths that most often get a 404.

use super::*;

on_every_store![our_own_misses_are_listed_until_they_get_a_link];

fn our_own_misses_are_listed_until_they_get_a_link(store: &Store) {
    let node = Node::on(store);
    node.api.link_with("off", TARGET, json!({"disabled": true}));
    let missed = [("/Menu.", 5), ("/docs/setup", 4), ("/caf%C3%A9", 3), ("/%00", 2), ("/%C0", 1)];
    for (path, times) in missed {
        (0..times).for_each(|number| drop(node.visit(&format!("{path}?token={number}")).is(404)));
    }
    node.visit("/off").is(410);
    node.send(Request::new("POST", "/form").body("a=1")).is(404);

    let node = node.stop().start();
    assert_eq!(rows(&site_report(&node), "missed_paths"), missed);
    assert!(node.api.as_new("editor", "ann").get("/api/stats").is(200).json()["missed_paths"].is_null());

    node.api.link("menu", TARGET);
    node.api.link("café", TARGET);
    node.api.link_with("docs", TARGET, json!({"prefix": true}));
    assert_eq!(rows(&site_report(&node), "missed_paths"), missed[3..]);
}

#[test]
fn the_sites_misses_are_listed_for_that_site() {
    let site = MockSite::with_pages(&["/about"]);
    site.answer("/broken", 500);
    let node = Setup::new().in_front_of(&site).yaml("sites: {bare: {public_url: 'https://bare.test'}}").start();
    for path in ["/about", "/broken", "/old-page", "/old-page", "/older-page"] {
        node.visit(path).is_from_the_site();
    }
    node.send(Request::get("/elsewhere").header("Host", "bare.test")).is_our_page(404);

    let node = node.stop().start();
    assert_eq!(rows(&site_report(&node), "missed_paths"), [("/old-page", 2), ("/older-page", 1)]);
    assert_eq!(rows(&node.api.get("/api/stats?site=bare").json(), "missed_paths"), [("/elsewhere", 1)]);
    node.setup.run(&["stats"]).exits(0).mentions("missed paths").mentions("/old-page");
}
