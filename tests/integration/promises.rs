//! Writes last, changes reach every node, lookups are shared, and an outage hides no link.

use parking_lot::Mutex;

use crate::harness::*;

on_every_store![
    acknowledged_writes_survive_a_kill,
    the_node_that_took_a_write_shows_it_at_once,
    a_command_reaches_a_running_node,
    a_hot_link_never_goes_back_to_an_older_target,
    a_burst_on_a_cold_link_costs_one_read,
    the_sites_pages_cost_no_reads,
    links_that_do_not_fit_in_memory_still_redirect,
    an_outage_reports_no_link_missing,
];

const COLD: &str = "cache: {preload: false}";

fn acknowledged_writes_survive_a_kill(store: &Store) {
    let node = Setup::on(store).on_fixed_ports().start();
    node.api.link("edited", TARGET);
    node.api.link("deleted", TARGET);
    let acknowledged = Mutex::new(Vec::new());

    at_once(5, |thread| {
        if thread == 0 {
            eventually("writes to flow", || acknowledged.lock().len() >= 40);
            node.api.edit("edited", json!({"long_url": OTHER_TARGET})).is(200);
            node.api.delete("deleted").is(204);
            return node.process.signal(Signal::KILL);
        }
        let Ok(mut client) = node.api.try_connect() else { return };
        let request = node.api.request("POST", "/api/shorten").json(&json!({"long_url": TARGET}));
        for answer in (0..5000).map_while(|_| client.try_send(&request).ok()) {
            acknowledged.lock().push(answer.is(201).json());
        }
    });

    let address = node.address();
    let node = node.crash().start();
    assert_eq!(node.address(), address);
    for code in codes_of(&acknowledged.into_inner().into()) {
        node.visit(&format!("/{code}")).leads_to(TARGET);
    }
    node.visit("/edited").leads_to(OTHER_TARGET);
    node.visit("/deleted").is(404);
}

fn the_node_that_took_a_write_shows_it_at_once(store: &Store) {
    let node = Node::on(store);
    for round in 0..20 {
        let (code, path) = (format!("sale{round}"), format!("/sale{round}"));
        node.visit(&path).is(404);
        node.api.link(&code, TARGET);
        node.visit(&path).leads_to(TARGET);
        node.api.edit(&code, json!({"long_url": OTHER_TARGET})).is(200);
        node.visit(&path).leads_to(OTHER_TARGET);
        node.api.delete(&code).is(204);
        node.visit(&path).is(404);
    }
}

fn a_command_reaches_a_running_node(store: &Store) {
    let nodes = [Node::on(store), Node::on(store)];
    let commands = Setup::on(store);
    for node in &nodes {
        node.visit("/sale").is(404);
    }
    for (command, location) in [
        (&["shorten", TARGET, "--alias", "sale"][..], Some(TARGET)),
        (&["edit", "sale", "--url", OTHER_TARGET], Some(OTHER_TARGET)),
        (&["delete", "sale"], None),
    ] {
        commands.run(command).exits(0);
        for node in &nodes {
            node.comes_to_answer("/sale", location);
        }
    }
}

fn a_hot_link_never_goes_back_to_an_older_target(store: &Store) {
    const LAST: u32 = 30;
    let (writer, reader) = (Node::on(store), Node::on(store));
    writer.api.link("hot", "/v/0");
    reader.comes_to_answer("/hot", Some("/v/0"));

    at_once(4, |thread| {
        if thread == 0 {
            for version in 1..=LAST {
                writer.api.edit("hot", json!({"long_url": format!("/v/{version}")})).is(200);
            }
            return;
        }
        let (mut browser, mut newest) = ([&writer, &reader][thread % 2].connect(), 0);
        eventually("the last edit", || {
            for _ in 0..20 {
                let answer = browser.send(&Request::get("/hot")).is(302);
                let version = answer.header("location").unwrap().strip_prefix("/v/").unwrap().parse().unwrap();
                assert!(version >= newest, "{version} came after {newest}");
                newest = version;
            }
            newest == LAST
        });
    });
}

fn a_burst_on_a_cold_link_costs_one_read(store: &Store) {
    let setup = Setup::on(store).yaml(COLD);
    setup.run(&["shorten", TARGET, "--alias", "launch"]).exits(0);
    let node = setup.start();
    node.wait_for_its_filter();
    let before = node.api.metric(STORE_READS);

    at_once(50, |visitor| node.visit(["/launch", "/Launch."][visitor % 2]).leads_to(TARGET));
    assert_eq!(node.api.metric(STORE_READS) - before, 1);
}

fn the_sites_pages_cost_no_reads(store: &Store) {
    let site = MockSite::answering(200);
    let node = Setup::on(store).in_front_of(&site).yaml(COLD).start();
    node.api.link("menu", TARGET);
    node.api.link_with("docs", TARGET, json!({"prefix": true}));
    node.wait_for_its_filter();
    let before = node.api.metric(STORE_READS);

    let mut browser = node.connect();
    for page in 0..100 {
        for path in [format!("/page{page}"), format!("/blog/{page}/a.png"), format!("/menu/{page}")] {
            browser.send(&Request::get(&path)).is_from_the_site();
        }
    }
    assert_eq!(node.api.metric(STORE_READS), before);
}

fn links_that_do_not_fit_in_memory_still_redirect(store: &Store) {
    let node = Setup::on(store).yaml("cache: {memory_mb: 1}").start();
    let target_of = |index: usize| format!("{TARGET}/{index:0>4000}");
    let codes = codes_of(&node.api.bulk((0..500).map(|index| json!({"long_url": target_of(index)}))).into());

    let mut browser = node.connect();
    let mut reads_of_a_round = || {
        let before = node.api.metric(STORE_READS);
        for (index, code) in codes.iter().enumerate() {
            browser.send(&Request::get(&format!("/{code}"))).leads_to(&target_of(index));
        }
        node.api.metric(STORE_READS) - before
    };
    reads_of_a_round();
    assert!(reads_of_a_round() >= 200, "2 MB of targets stayed in 1 MB of memory");
}

fn an_outage_reports_no_link_missing(store: &Store) {
    let site = MockSite::with_pages(&[]);
    let bare_site = "sites: {bare: {public_url: 'https://bare.test'}}";
    let node = Setup::on(store).in_front_of(&site).yaml(COLD).yaml(bare_site).start();
    for code in ["warm", "cold", "shadowed"] {
        node.api.link(code, TARGET);
    }
    node.api.link_with("cold", TARGET, json!({"site": "bare"}));
    site.answer("/shadowed", 200);
    site.answer("/page", 200);
    let node = node.stop().start();
    node.wait_for_its_filter();
    node.visit("/warm").leads_to(TARGET);

    store.while_unreadable(|| {
        let bare = node.send(Request::get("/cold").header("Host", "bare.test")).is_our_page(503);
        for answer in [node.visit("/cold").is(503), bare] {
            assert!(answer.header("retry-after").is_some(), "{answer}");
        }
        node.visit("/shadowed").is_from_the_site().is(200);

        // With the feed silent, any path might have become a link.
        eventually("a miss to become doubtful", || node.visit("/unknown").status == 503);
        node.visit("/warm").leads_to(TARGET);
        node.visit("/page").is_from_the_site().is(200);
        node.api.visit("/readyz").is(200);
    });

    node.comes_to_answer("/cold", Some(TARGET));
    eventually("a miss to be certain again", || node.visit("/unknown").status == 404);
    node.api.generate(TARGET);
}
