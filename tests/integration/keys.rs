//! Keys, and what each role may do.

use crate::harness::*;

on_every_store![
    a_key_is_shown_once_and_works_until_it_is_revoked,
    a_viewer_reads_everything_and_changes_nothing,
    an_editor_has_only_their_own_links,
    links_outlive_the_replacement_of_their_owners_key,
    a_deleted_code_is_kept_for_its_owner,
    only_an_admin_takes_a_code_that_folds_like_someone_elses,
    the_first_start_makes_a_key_and_shows_it_once,
];

fn revoke(api: &Api, name: &str) -> Response {
    api.send(api.request("DELETE", &format!("/api/keys/{name}")))
}

fn a_key_is_shown_once_and_works_until_it_is_revoked(store: &Store) {
    let node = Node::on(store);
    let made = node.api.post("/api/keys", json!({"name": "deploy", "role": "admin"})).is(201).json();
    let secret = made["key"].as_str().unwrap();
    let deploy = node.api.with_key(secret);
    assert_eq!(deploy.link("spring", TARGET)["owner"], "deploy");

    assert!(!node.api.get("/api/keys").is(200).mentions("deploy").text().contains(secret));
    node.api.post("/api/keys", json!({"name": "deploy", "role": "viewer"})).is(409);
    node.api.post("/api/keys", json!({"name": "other", "role": "king"})).faults("role");

    revoke(&node.api, "deploy").is(204);
    deploy.read("spring").is_problem(401, "unauthorized");
    revoke(&node.api, "deploy").is_problem(404, "not_found");
    assert!(!node.process.stderr().contains(secret));
}

fn a_viewer_reads_everything_and_changes_nothing(store: &Store) {
    let node = Node::on(store);
    node.api.link("spring", TARGET);
    let viewer = node.api.as_new("viewer", "vic");

    viewer.read("spring").is(200);
    assert_eq!(viewer.list(""), ["spring"]);
    assert_eq!(viewer.totals("default"), (0, 0));
    for answer in [
        viewer.shorten(json!({"long_url": TARGET})),
        viewer.edit("spring", json!({"title": "Mine"})),
        viewer.delete("spring"),
        viewer.get("/api/keys"),
    ] {
        answer.is_problem(403, "forbidden");
    }
    viewer.post("/api/shorten/bulk", json!([{"long_url": TARGET}])).mentions("forbidden");
    assert_eq!(node.api.list(""), ["spring"]);
}

fn an_editor_has_only_their_own_links(store: &Store) {
    let node = Node::on(store);
    let (ann, bob) = (node.api.as_new("editor", "ann"), node.api.as_new("editor", "bob"));
    ann.link("hers", TARGET);
    bob.link("his", TARGET);

    assert_eq!(ann.list(""), ["hers"]);
    assert!(ann.list("q=his").is_empty());
    for answer in [ann.read("his"), ann.edit("his", json!({"long_url": OTHER_TARGET})), ann.delete("his")] {
        assert!(matches!(answer.status, 403 | 404), "{answer}");
    }
    node.visit("/his").leads_to(TARGET);
    ann.post("/api/keys", json!({"name": "boss", "role": "admin"})).is_problem(403, "forbidden");
    revoke(&ann, "bob").is_problem(403, "forbidden");

    assert_eq!(node.api.edit("hers", json!({"title": "Checked"})).is(200).json()["owner"], "ann");
    ann.edit("hers", json!({"long_url": OTHER_TARGET})).is(200);
    ann.delete("hers").is(204);
}

fn links_outlive_the_replacement_of_their_owners_key(store: &Store) {
    let node = Node::on(store);
    node.api.as_new("editor", "ann").link("hers", TARGET);
    revoke(&node.api, "ann").is(204);
    node.visit("/hers").leads_to(TARGET);
    node.api.as_new("editor", "ann").edit("hers", json!({"title": "Still hers"})).is(200);
}

fn a_deleted_code_is_kept_for_its_owner(store: &Store) {
    let node = Node::on(store);
    let (ann, bob) = (node.api.as_new("editor", "ann"), node.api.as_new("editor", "bob"));
    for taker in [&ann, &ann, &node.api] {
        taker.link("sale", TARGET);
        taker.delete("sale").is(204);
        bob.try_link("sale", OTHER_TARGET, json!({})).is_problem(409, "code_taken");
    }
}

fn only_an_admin_takes_a_code_that_folds_like_someone_elses(store: &Store) {
    let node = Node::on(store);
    let (ann, bob) = (node.api.as_new("editor", "ann"), node.api.as_new("editor", "bob"));
    ann.link("sale", TARGET);
    for code in ["Sale", "sale!", "SALE)"] {
        bob.try_link(code, OTHER_TARGET, json!({})).is_problem(409, "code_taken");
    }
    ann.link("Sale", TARGET);
    node.api.link("SALE", OTHER_TARGET);
}

fn the_first_start_makes_a_key_and_shows_it_once(store: &Store) {
    let node = Setup::on(store).without_admin_key().start();
    let key = wait_for("a curl line with the key", || {
        let stdout = node.process.stdout();
        let (key, _) = stdout.split_once("curl ")?.1.split_once("Bearer ")?.1.split_once(['\'', '"'])?;
        Some(key.to_owned())
    });
    node.api.with_key(&key).link("first", TARGET);

    let node = node.stop().start();
    node.api.with_key(&key).read("first").is(200);
    assert!(!node.process.stdout().contains(&key));
    assert_eq!(node.setup.run(&["key", "list", "--json"]).exits(0).stdout.matches("\"role\"").count(), 1);
}

#[test]
fn every_call_needs_a_key_on_loopback_too() {
    let node = Node::start();
    node.api.link("spring", TARGET);
    let document = node.api.visit("/api/openapi.json").json();
    let paths = document["paths"].as_object().unwrap();
    let mut calls = 0;
    for (path, methods) in paths.iter().filter(|(path, _)| path.starts_with("/api/") && !path.ends_with(".json")) {
        for method in methods.as_object().unwrap().keys() {
            let request = Request::new(&method.to_uppercase(), &path.replace("{code}", "spring")).json(&json!({}));
            for request in [request.clone(), request.header("Authorization", "Bearer not-the-key-of-anyone")] {
                let answer = node.api.send(request).is_problem(401, "unauthorized");
                assert!(answer.header("www-authenticate").is_some(), "{answer}");
            }
            calls += 1;
        }
    }
    assert!(calls >= 10, "{paths:?}");
}
