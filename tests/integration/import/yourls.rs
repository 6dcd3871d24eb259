//! The YOURLS API.

use std::path::Path;

use super::over_http::as_form;
use super::*;

on_every_store![the_client_from_pypi_shortens_expands_and_reads_statistics];

fn key_of(node: &Node, role: &str) -> String {
    node.api.post("/api/keys", json!({"name": role, "role": role})).json()["key"].as_str().unwrap().to_owned()
}

fn the_client_from_pypi_shortens_expands_and_reads_statistics(store: &Store) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = Path::new(env!("CARGO_TARGET_TMPDIR")).join("python/bin/python");
    assert!(python.exists(), "tests/run installs the client");
    let node = Node::on(store);
    node.setup
        .import(
            format!("keyword,url,clicks,timestamp\nold,{OTHER_TARGET},7,2019-05-01 12:00:00\nidle,{TARGET}/idle,0,\n"),
            &[],
        )
        .exits(0);
    node.comes_to_answer("/old", Some(OTHER_TARGET));
    counts_up_to(8, || node.api.clicks("old"));

    let (script, address) =
        (root.join("tests/integration/import/yourls_client.py"), format!("{}/yourls-api.php", node.api.url()));
    node.setup.run_program(python, &[script.to_str().unwrap(), &address, &key_of(&node, "admin")]).exits(0);
    node.visit("/spring").leads_to("https://example.com/a?b=1&c=2");
}

#[test]
fn each_way_in_and_each_format_works_and_the_key_reaches_no_log() {
    let node = Setup::new().yaml("log: {level: debug}").start();
    let key = key_of(&node, "editor");
    let get = |query: &str| node.api.visit(&format!("/yourls-api.php?signature={key}&{query}"));
    let post = || Request::new("POST", "/yourls-api.php");

    let parts = [
        ("name=\"signature\"", &*key),
        ("name=\"action\"", "shorturl"),
        ("name=\"format\"", "simple"),
        ("name=\"url\"", TARGET),
    ];
    let sharex = node.api.send(as_form(post(), &[&parts[..], &[("name=\"keyword\"", "")]].concat())).is(200).text();
    node.visit(sharex.strip_prefix("https://short.test").unwrap()).leads_to(TARGET);
    let form = post()
        .body(format!("username=any&password={key}&action=shorturl&url={OTHER_TARGET}&keyword=a&title=%3Cb%3E%26"));
    node.api
        .send(form)
        .is(200)
        .mentions("<shorturl>https://short.test/a</shorturl>")
        .mentions("<title>&lt;b&gt;&amp;</title>");
    assert_eq!(get("action=expand&shorturl=a&format=simple").text(), OTHER_TARGET);
    assert!(get("action=version&format=jsonp&callback=done").text().starts_with("done({\"version\""));
    assert!(get("action=version&format=jsonp&callback=alert(1)").json()["version"].is_string());

    for (query, code) in [
        ("", "error:nourl"),
        ("url=javascript:x", "error:nourl"),
        ("url=https://short.test/a", "error:noloop"),
        ("url=https://example.com/new&keyword=a", "error:keyword"),
        (&format!("url={TARGET}"), "error:url"),
    ] {
        has_fields(
            &get(&format!("action=shorturl&format=json&{query}")).is(400).json(),
            json!({"status": "fail", "code": code}),
        );
    }
    assert_eq!(get(&format!("action=shorturl&format=json&url={TARGET}")).json()["shorturl"], sharex);
    get("action=expand&shorturl=nothing").is(404);
    get("action=delete").is(400);
    get("action=version&timestamp=1").is(403).mentions("time-limited");
    node.api.visit("/yourls-api.php?action=version").is(403);
    node.api.visit(&format!("/yourls-api.php?action=version&signature={key}x")).is(403);
    node.visit(&format!("/yourls-api.php?action=version&signature={key}")).is(404);
    assert!(!(node.process.stdout() + &node.process.stderr()).contains(&key));
}

#[test]
fn a_key_keeps_its_role() {
    let node = Node::start();
    node.api.link("theirs", TARGET);
    let [editor, viewer] = ["editor", "viewer"].map(|role| key_of(&node, role));
    let get =
        |key: &str, query: &str| node.api.visit(&format!("/yourls-api.php?format=json&signature={key}&action={query}"));
    get(&viewer, &format!("shorturl&url={TARGET}")).is(403);
    for action in ["expand", "url-stats"] {
        assert_eq!([&editor, &viewer].map(|key| get(key, &format!("{action}&shorturl=theirs")).status), [403, 200]);
    }
    assert_eq!([&editor, &viewer].map(|key| get(key, "stats&limit=5").json()["stats"]["total_links"].clone()), [0, 1]);
}
