//! A node that can open no more files or sockets.

use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

use super::*;

on_every_store![open_connections_go_on_and_new_ones_wait];

fn open_connections_go_on_and_new_ones_wait(store: &Store) {
    let site = MockSite::with_pages(&["/page"]);
    let setup = Setup::on(store).in_front_of(&site).yaml("targets: {blocked_files: [blocked.txt]}");
    setup.file("blocked.txt", "# none\n");
    let node = setup.start().once_filtered();
    let (link, blocked) = (format!("/{}", node.api.generate(TARGET)), node.api.generate("https://bad.example/"));
    let (mut visitor, mut admin) = (node.connect(), node.api.connect());
    visitor.send(&Request::get(&link)).leads_to(TARGET);
    admin.send(&Request::get("/healthz")).is(200);

    let limit = |files| prlimit(Some(node.process.id()), Resource::Nofile, files).unwrap();
    let usual = limit(Rlimit { current: Some(3), ..getrlimit(Resource::Nofile) });
    let (mut newcomer, request) = (node.connect(), Request::get(&link));
    newcomer.write(&request.bytes()).unwrap();
    node.process.comes_to_log("Too many open files");
    visitor.send(&request).leads_to(TARGET);
    visitor.send(&Request::get("/page")).is_our_page(502);
    // It depends on whether a connection to the store is idle.
    let made = admin.send(&node.api.request("POST", "/api/shorten").json(&json!({"long_url": OTHER_TARGET})));
    assert!(matches!(made.status, 201 | 503), "{made}");
    node.setup.file("blocked.txt", "bad.example\n");
    node.process.comes_to_log("keeping the earlier host list");

    limit(usual);
    newcomer.answer_to(&request).unwrap().leads_to(TARGET);
    node.visit("/page").is(200).is_from_the_site();
    eventually("the site to count as up", || node.api.metric("waypost_upstream_up") == 1);
    node.catch_up();
    if made.status == 201 {
        node.visit(&format!("/{}", made.json()["code"].as_str().unwrap())).leads_to(OTHER_TARGET);
    }
    node.comes_to_answer(&format!("/{blocked}"), None);
    counts_up_to(3, || node.api.clicks(&link[1..]));
}
