//! Who counts as a person, as one visitor, and as from where; and who may ask.

use super::*;

/// The report of a new link, after these visits to it.
fn report_after(node: &Node, visits: impl IntoIterator<Item = Vec<(&'static str, String)>>) -> Value {
    let (code, mut browser) = (node.api.generate(TARGET), node.connect());
    let mut saved = node.api.metric("waypost_clicks_saved_total") as usize;
    for headers in visits {
        let request = Request::get(&format!("/{code}"));
        browser.send(&headers.iter().fold(request, |request, (name, value)| request.header(name, value))).is(302);
        saved += 1;
    }
    saves(node, saved);
    link_report(node, &code)
}

fn report_by_header(node: &Node, name: &'static str, values: &[&str]) -> Value {
    report_after(node, values.iter().map(|&value| vec![(name, value.to_owned())]))
}

#[test]
fn a_hundred_crawlers_previews_and_scripts_and_one_browser_are_one_click() {
    let bots = [
        GOOGLEBOT,
        "facebookexternalhit/1.1",
        "Slackbot-LinkExpanding 1.0",
        "WhatsApp/2.24.1 A",
        "Mozilla/5.0 (Windows NT 6.1; WOW64) SkypeUriPreview Preview/0.5",
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/126.0.0.0 Safari/537.36",
        "curl/8.5.0",
        "python-requests/2.32.0",
        "a-script-that-no-list-knows/1.0",
        "",
    ];
    let report = report_by_header(&Node::start(), "User-Agent", &[bots.repeat(10), vec![IPHONE]].concat());
    assert_eq!(["clicks", "bots", "visitors"].map(|total| &report[total]), [1, 100, 1]);
    assert_eq!(rows(&report, "systems"), [("iOS", 1)]);
}

#[test]
fn a_visitor_is_the_nearest_untrusted_address_or_its_ipv6_network() {
    let node = Setup::new().yaml(BEHIND_A_CDN).start();
    let visitors = |chains: &[&str]| report_by_header(&node, "X-Forwarded-For", chains)["visitors"].clone();
    let same =
        ["198.51.100.7, 10.0.0.5", "198.51.100.7", "192.0.2.1, 198.51.100.7:4711, 10.0.0.6", "::ffff:198.51.100.7"];
    assert_eq!(visitors(&same), 1);
    assert_eq!(visitors(&["198.51.100.7, 10.0.0.5", "198.51.100.8, 10.0.0.5"]), 2);
    assert_eq!(visitors(&["2001:db8:0:1::1", "2001:db8:0:1::2"]), 1);
    assert_eq!(visitors(&["2001:db8:0:1::1", "2001:db8:0:2::1"]), 2);
}

#[test]
fn only_a_trusted_peer_is_believed_about_address_and_country() {
    let claims = || {
        let claim = |number| vec![("X-Forwarded-For", format!("198.51.100.{number}")), ("cf-ipcountry", "DE".into())];
        [1, 2].map(claim)
    };
    let node = Setup::new().yaml(BEHIND_A_CDN).start();
    let report = report_after(&node, claims());
    assert_eq!((&report["visitors"], rows(&report, "countries")), (&json!(2), vec![("DE", 2)]));

    let report = report_after(&node.stop().yaml("trusted_proxies: [10.0.0.0/8]").start(), claims());
    assert_eq!((&report["visitors"], rows(&report, "countries")), (&json!(1), vec![("unknown", 2)]));
}

#[test]
fn a_referrer_is_a_host_name_or_else_other() {
    let long = format!("https://example.org/{:a<5000}", "");
    let named = [&long, "https://ann:secret@Example.org:8443?a", "https://example.org#top"];
    let unnamed =
        ["\"><b id=probe>", "https://\"><b id=probe>/", "https://[2001:db8::1]/", "https://other/", "https://"];
    let report = report_by_header(&Node::start(), "Referer", &[&named[..], &unnamed].concat());
    assert_eq!(rows(&report, "referrers"), [("example.org", 3), ("other", 5)]);
}

#[test]
fn many_deleted_links_do_not_crowd_the_others_out_of_the_top_links() {
    let node = Node::start();
    let (busy, quiet) = (0..40, 40..65);
    node.api.bulk((0..65).map(|code| json!({"custom_alias": format!("c{code}"), "long_url": TARGET, "tags": ["all"]})));
    for code in busy.clone().chain(busy.clone()).chain(quiet) {
        node.visit(&format!("/c{code}")).is(302);
    }
    saves(&node, 105);
    busy.for_each(|code| drop(node.api.delete(&format!("c{code}")).is(204)));
    for report in [site_report(&node), node.api.get("/api/stats?tag=all").is(200).json()] {
        assert_eq!(Vec::from_iter(rows(&report, "top_links").into_iter().map(|(_, clicks)| clicks)), [1; 20]);
    }
}

#[test]
fn a_deleted_link_leaves_the_top_links_and_its_clicks_stay_with_the_site() {
    let node = Node::start();
    for code in ["kept", "gone"] {
        node.api.link(code, TARGET);
        node.visit(&format!("/{code}")).is(302);
    }
    saves(&node, 2);
    node.api.delete("gone").is(204);
    let report = site_report(&node);
    assert_eq!((&report["clicks"], rows(&report, "top_links")), (&json!(2), vec![("kept", 1)]));
    node.api.get("/api/urls/gone/stats").is(404);
}

#[test]
fn a_report_needs_sight_of_its_link_and_a_sound_question() {
    let node = Node::start();
    node.api.link("menu", TARGET);
    let path = "/api/urls/menu/stats";
    node.api.visit(path).is(401);
    node.api.as_new("editor", "ann").get(path).is(403);
    let report = node.api.as_new("viewer", "bob").get(path).is(200).json();
    assert_eq!((&report["clicks"], rows(&report, "series").len(), &report["referrers"]), (&json!(0), 1, &json!([])));

    for (query, field) in [
        ("tz=Mars/Olympus", "tz"),
        ("from=yesterday", "from"),
        ("to=2030-02-30", "to"),
        ("from=2030-06-02&to=2030-06-01", "from"),
        ("from=2020-01-01&to=2030-01-01&interval=hour", "interval"),
        ("from=9999-12-30&interval=month", "to"),
        ("tag=sale", "tag"),
    ] {
        node.api.get(&format!("{path}?{query}")).faults(field);
    }
    node.api.get(&format!("{path}?interval=fortnight")).is(400).mentions("month");
    node.setup.run(&["stats", "missing"]).exits(1).mentions("missing");
}
