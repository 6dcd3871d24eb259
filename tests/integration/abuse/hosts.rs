//! Allowed and blocked hosts of targets.

use super::*;

const BAD: &str = "https://www.bad.example/a";

on_every_store!(a_changed_list_applies_to_existing_links_on_every_node);

#[track_caller]
fn is_blocked(answer: Response, field: &str) {
    assert_eq!(answer.is_problem(400, "target_blocked").json()["field"], field);
}

#[test]
fn no_way_of_writing_gets_past_the_list() {
    let node = Setup::new().yaml(PUBLIC).yaml("targets: {blocked_hosts: [bad.example]}").start();
    for target in [BAD, "http://BAD.example.:8080", "https://b%61d.example"] {
        is_blocked(node.api.shorten(json!({"long_url": target})), "long_url");
    }
    is_blocked(node.send(shortening(BAD)), "long_url");
    node.api.link("menu", "https://notbad.example/bad.example");
    let places = json!({
        "expired_url": BAD,
        "rules": [{"if": {"language": ["de"]}, "long_url": BAD}],
        "variants": [{"long_url": BAD, "weight": 1}],
    });
    for (field, value) in places.as_object().unwrap() {
        is_blocked(node.api.try_link("new", TARGET, json!({field: value})), field);
        is_blocked(node.api.edit("menu", json!({field: value})), field);
    }
    assert_eq!(node.api.bulk([json!({"long_url": BAD})])[0]["code"], "target_blocked");
    node.setup.run(&["shorten", BAD]).exits(1).mentions("www.bad.example");
    node.setup.import(format!("code,url\nnew,{BAD}\n"), &[]).exits(1).mentions("not allowed");
    assert_eq!(node.api.list(""), ["menu"]);
}

#[test]
fn with_allowed_hosts_all_others_are_refused_and_a_reload_changes_them() {
    let mut node = Node::start();
    node.api.link("older", "https://example.org/");
    node.setup.file("allowed.txt", "example.com\n");
    reload(&mut node, "targets: {allowed_files: [allowed.txt], blocked_hosts: [files.example.com]}");
    node.visit("/older").is_our_page(410);
    for target in ["https://example.org/", "https://example.com.example.org/", "https://files.example.com/"] {
        is_blocked(node.api.shorten(json!({"long_url": target})), "long_url");
    }
    for target in ["https://www.example.com/", "/a/path", "mailto:ann@example.org"] {
        node.api.generate(target);
    }
    reload(&mut node, "targets: {allowed_hosts: [example.org]}");
    node.visit("/older").leads_to("https://example.org/");
}

fn a_changed_list_applies_to_existing_links_on_every_node(store: &Store) {
    let folder = tempfile::TempDir::new().unwrap();
    let list = folder.path().join("hosts");
    std::fs::write(&list, "# Nothing yet\n").unwrap();
    let settings = json!({"targets": {"blocked_files": [list]}}).to_string();
    let nodes = [(); 2].map(|()| Setup::on(store).yaml(PUBLIC).yaml(&settings).start());
    let api = &nodes[0].api;
    api.link("menu", BAD);
    api.link_with("over", TARGET, json!({"disabled": true, "expired_url": BAD}));
    api.link_with("german", TARGET, json!({"rules": [{"if": {"language": ["de"]}, "long_url": BAD}]}));
    nodes.iter().for_each(|node| node.comes_to_answer("/menu", Some(BAD)));

    std::fs::write(&list, "127.0.0.1 localhost\r\n0.0.0.0 bad.example # phishing\r\nnot a host\r\n").unwrap();
    for node in &nodes {
        node.comes_to_answer("/menu", None);
        node.catch_up();
        for path in ["/menu", "/menu+", "/over"] {
            conceals(node.visit(path).is_our_page(410), "bad.example");
        }
        node.visit("/api/expand?code=menu").is(404);
        node.send(Request::get("/german").header("Accept-Language", "de")).is_our_page(410);
        node.visit("/german").leads_to(TARGET);
        assert!(node.process.stderr().contains("first_line=3"));
    }
    api.edit("menu", json!({"title": "Still ours to mend"})).is(200);

    std::fs::write(&list, "<html>Service unavailable</html>").unwrap();
    eventually("a warning", || nodes[0].process.stderr().contains("keeping the earlier host list"));
    nodes[0].visit("/menu").is(410);
    std::fs::write(&list, "").unwrap();
    nodes[0].process.comes_to_log("a file has become empty");
    nodes[0].visit("/menu").is(410);
    std::fs::write(&list, "worse.example\n").unwrap();
    nodes.iter().for_each(|node| node.comes_to_answer("/menu", Some(BAD)));
}

#[test]
fn a_list_that_cannot_be_used_is_named() {
    let setup = Setup::new().yaml("targets: {blocked_files: [list.txt]}");
    setup.run(&["check"]).exits(2).mentions("targets.blocked_files: list.txt");
    setup.file("list.txt", "rank,domain\n1,bad.example\n");
    setup.run(&["check"]).exits(2).mentions("line 1 is not a host");

    setup.file("list.txt", "");
    setup.run(&["check"]).exits(0).mentions("a host list is empty");

    let from_windows: Vec<u8> = "\u{feff}bad.example\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    setup.file("list.txt", from_windows);
    setup.run(&["shorten", BAD]).exits(1).mentions("not allowed");
    let setup = setup.yaml("targets: {blocked_hosts: ['https://shared.example/one/page']}");
    setup.run(&["check"]).exits(2).mentions("targets.blocked_hosts");
}

#[test]
fn a_faulty_file_keeps_its_hosts_and_holds_up_no_other() {
    let setup = Setup::new().yaml("targets: {blocked_files: [feed.txt, ours.txt]}");
    setup.file("feed.txt", "bad.example\n");
    setup.file("ours.txt", "# Nothing yet\n");
    let node = setup.start();
    let faults = [(Some("\n"), "has become empty"), (Some("<html>"), "is not a host"), (None, "No such file")];
    for (turn, (content, warning)) in faults.into_iter().enumerate() {
        match content {
            Some(content) => node.setup.file("feed.txt", content),
            None => std::fs::remove_file(node.setup.path("feed.txt")).unwrap(),
        }
        node.process.comes_to_log(warning);

        node.api.link(&format!("menu{turn}"), &format!("https://worse{turn}.example/"));
        node.setup.file("ours.txt", format!("worse{turn}.example\n"));
        node.comes_to_answer(&format!("/menu{turn}"), None);
        is_blocked(node.api.shorten(json!({"long_url": BAD})), "long_url");
    }
}
