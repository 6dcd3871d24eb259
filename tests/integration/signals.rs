//! Reloading and draining.

use crate::harness::*;

#[test]
fn a_reload_applies_the_new_file_and_fails_no_request() {
    let (old, new) = (MockSite::answering(200), MockSite::answering(202));
    let mut node = Node::in_front_of(&old);
    node.api.link("menu", TARGET);
    let mut browser = node.connect();
    browser.send(&Request::get("/page")).is(200);

    node.setup
        .rewrite(&format!("{{upstreams: ['{}'], sites: {{added: {{public_url: 'https://added.test'}}}}}}", new.url()));
    node.process.signal(Signal::HUP);
    eventually("the new upstream", || {
        node.visit("/menu").leads_to(TARGET);
        browser.send(&Request::get("/page")).is_from_the_site().status == 202
    });

    eventually("the new site", || node.api.get("/api/urls?site=added").status == 200);
    node.api.link_with("menu", OTHER_TARGET, json!({"site": "added"}));
    browser.send(&Request::get("/menu").header("Host", "added.test")).leads_to(OTHER_TARGET);
}

#[test]
fn a_faulty_file_leaves_the_running_configuration_in_place() {
    let site = MockSite::answering(200);
    let mut node = Node::in_front_of(&site);
    node.process.tolerate("configuration");

    node.setup.rewrite("{upstreams: [], colour: red}");
    node.process.signal(Signal::HUP);
    eventually("the fault in the log", || node.process.stderr().contains("colour"));
    node.visit("/page").is_from_the_site();
}

#[test]
fn a_drain_ends_the_running_request_and_saves_the_clicks() {
    for signal in [Signal::TERM, Signal::INT] {
        let site = MockSite::answering(200);
        // Far beyond the tests' patience, so an exit shows that neither was waited out.
        let node = Setup::new().in_front_of(&site).yaml("limits: {drain_timeout: 1h, idle_timeout: 1h}").start();
        node.api.link("menu", TARGET);
        let (mut idle, mut busy, slow) = (node.connect(), node.connect(), Request::get("/slow"));

        site.while_stalled(|| {
            busy.write(&slow.bytes()).unwrap();
            eventually("the site to be asked", || site.was_asked_for("/slow"));
            idle.send(&Request::get("/menu")).leads_to(TARGET);
            node.process.signal(signal);
            eventually("the node to be unready", || node.api.visit("/readyz").status == 503);
        });

        busy.answer_to(&slow).unwrap().is(200).mentions("GET /slow");
        assert_eq!(node.exits_cleanly().show("menu")["click_count"], 1);
    }
}

#[test]
fn a_request_that_never_ends_cannot_hold_the_process() {
    let site = MockSite::answering(200);
    let node = Setup::new().in_front_of(&site).yaml("limits: {drain_timeout: 300ms}").start();
    node.api.link("menu", TARGET);
    let stuck = node.connect();

    site.while_stalled(|| {
        stuck.write(&Request::get("/slow").bytes()).unwrap();
        eventually("the site to be asked", || site.was_asked_for("/slow"));
        node.visit("/menu").leads_to(TARGET);
        assert_eq!(node.stop().show("menu")["click_count"], 1);
    });
}
