//! Making, reading, changing and deleting links through the admin API.

use crate::harness::*;

on_every_store![
    a_new_link_has_its_defaults,
    every_field_is_kept,
    an_edit_is_a_merge_patch,
    if_match_stops_a_lost_update,
    parallel_edits_of_different_fields_all_hold,
    a_deleted_link_is_gone_and_its_code_can_be_taken_again,
    reuse_finds_the_live_link_with_the_same_owner_and_settings,
    an_idempotency_key_replays_the_first_answer,
    parallel_retries_make_one_link,
    bulk_answers_each_row_in_order,
    expand_matches_as_a_visit_does_but_counts_nothing,
];

#[track_caller]
fn assert_holds(link: &Value, fields: &Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(&link[name], value, "{name} of {link}");
    }
}

fn a_new_link_has_its_defaults(store: &Store) {
    let node = Node::on(store);
    let link = node.api.link("spring", TARGET);
    let expected = json!({
        "code": "spring", "short_url": "https://short.test/spring", "long_url": TARGET, "site": "default",
        "status": 302, "forward_query": true, "prefix": false, "disabled": false, "tags": [],
        "expires_at": null, "click_count": 0, "updated_at": link["created_at"],
    });
    assert_holds(&link, &expected);
    assert!(link["owner"].is_string());
    assert!(time_of(&link["created_at"]).duration_until(jiff::Timestamp::now()).as_mins().abs() < 5);
    assert_eq!(node.api.read("spring").is(200).json(), link);
}

fn every_field_is_kept(store: &Store) {
    let node = Node::on(store);
    let mut fields = json!({
        "title": "\"><b>Frühling", "tags": ["ads", "mail"], "status": 301, "cache_seconds": 60,
        "starts_at": "2020-01-01T00:00:00Z", "expires_at": "2130-06-01T12:00:00+03:00",
        "expired_url": OTHER_TARGET, "forward_query": false, "prefix": true, "disabled": true,
    });
    node.api.link_with("spring", TARGET, fields.clone());
    fields["expires_at"] = "2130-06-01T09:00:00Z".into();
    assert_holds(&node.api.read("spring").json(), &fields);

    let brief = node.api.link_with("brief", TARGET, json!({"expires_in": 86400}));
    let lifetime = time_of(&brief["created_at"]).duration_until(time_of(&brief["expires_at"]));
    assert!((lifetime.as_secs() - 86400).abs() < 60, "{brief}");
}

fn an_edit_is_a_merge_patch(store: &Store) {
    let node = Node::on(store);
    let fields = json!({"title": "Spring", "tags": ["a", "b"], "status": 301, "expires_in": 600});
    let before = node.api.link_with("spring", TARGET, fields);

    let patch = json!({"long_url": OTHER_TARGET, "tags": ["c"], "expires_at": null});
    let request = node.api.about("PATCH", "spring").json(&patch);
    let after = node.api.send(request.header("Content-Type", "application/merge-patch+json")).is(200).json();
    assert_holds(&after, &patch);
    assert_holds(&after, &json!({"title": "Spring", "status": 301, "created_at": before["created_at"]}));
    assert_eq!(node.api.read("spring").json(), after);

    let reset = node.api.edit("spring", json!({"title": null, "status": null})).is(200).json();
    assert_holds(&reset, &json!({"title": null, "status": 302}));
    node.api.edit("spring", json!({"long_url": null})).faults("long_url");
}

fn if_match_stops_a_lost_update(store: &Store) {
    let node = Node::on(store);
    node.api.link("spring", TARGET);
    let etag = || node.api.read("spring").header("etag").unwrap().to_owned();
    let guarded = |method, etag: &str| node.api.about(method, "spring").header("If-Match", etag);
    let retitle = |etag: &str, title: String| node.api.send(guarded("PATCH", etag).json(&json!({"title": title})));

    let first = etag();
    let answers = at_once(5, |editor| retitle(&first, format!("by {editor}")));
    let (won, lost): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 200);
    assert_eq!(won.len(), 1);
    assert_eq!(won[0].header("etag"), Some(etag().as_str()));
    for answer in lost {
        answer.is_problem(412, "precondition_failed");
    }

    retitle("*", "any".into()).is(200);
    node.api.send(guarded("DELETE", &first)).is_problem(412, "precondition_failed");
    node.api.send(guarded("DELETE", &etag())).is(204);
}

fn parallel_edits_of_different_fields_all_hold(store: &Store) {
    let node = Node::on(store);
    node.api.link("spring", TARGET);
    let patches =
        [json!({"title": "T"}), json!({"tags": ["t"]}), json!({"status": 301}), json!({"long_url": OTHER_TARGET})];
    at_once(patches.len(), |index| node.api.edit("spring", patches[index].clone()).is(200));

    let link = node.api.read("spring").json();
    for patch in &patches {
        assert_holds(&link, patch);
    }
}

fn a_deleted_link_is_gone_and_its_code_can_be_taken_again(store: &Store) {
    let node = Node::on(store);
    node.api.link("spring", TARGET);
    node.api.delete("spring").is(204);
    for code in ["spring", "never"] {
        for answer in [node.api.read(code), node.api.edit(code, json!({"title": "T"})), node.api.delete(code)] {
            answer.is_problem(404, "not_found");
        }
    }
    assert!(node.api.list("").is_empty());

    node.api.link("spring", OTHER_TARGET);
    node.visit("/spring").leads_to(OTHER_TARGET);
}

fn reuse_finds_the_live_link_with_the_same_owner_and_settings(store: &Store) {
    let node = Node::on(store);
    let reuse = json!({"long_url": TARGET, "reuse": true});
    let first = node.api.shorten(reuse.clone()).is(201).json();
    assert_eq!(node.api.shorten(reuse.clone()).is(200).json(), first);

    node.api.shorten(json!({"long_url": TARGET, "reuse": true, "status": 301})).is(201);
    node.api.as_new("editor", "ann").shorten(reuse.clone()).is(201);

    node.api.delete(first["code"].as_str().unwrap()).is(204);
    assert_ne!(node.api.shorten(reuse).is(201).json()["code"], first["code"]);
    node.api.shorten(json!({"long_url": TARGET})).is(201);
}

fn shorten_once(api: &Api, key: &str, target: &str) -> Response {
    api.send(api.request("POST", "/api/shorten").header("Idempotency-Key", key).json(&json!({"long_url": target})))
}

fn an_idempotency_key_replays_the_first_answer(store: &Store) {
    let node = Node::on(store);
    let first = shorten_once(&node.api, "order-1", TARGET).is(201).json();

    let node = node.stop().start();
    assert_eq!(shorten_once(&node.api, "order-1", TARGET).is(201).json(), first);
    shorten_once(&node.api, "order-1", OTHER_TARGET).is_problem(409, "idempotency_conflict");
    assert_eq!(node.api.list("").len(), 1);

    for (api, key) in [(&node.api, "order-2"), (&node.api.as_new("editor", "ann"), "order-1")] {
        assert_ne!(shorten_once(api, key, TARGET).is(201).json()["code"], first["code"]);
    }
}

fn parallel_retries_make_one_link(store: &Store) {
    let node = Node::on(store);
    let links = at_once(10, |_| shorten_once(&node.api, "order-1", TARGET).is(201).json());
    let mut codes = codes_of(&links.into());
    codes.dedup();
    assert_eq!(node.api.list(""), codes);
}

fn bulk_answers_each_row_in_order(store: &Store) {
    let node = Node::on(store);
    let answers = node.api.bulk([
        json!({"long_url": TARGET, "custom_alias": "one"}),
        json!({"long_url": "javascript:alert(1)"}),
        json!({"long_url": OTHER_TARGET, "custom_alias": "one"}),
        json!({"long_url": TARGET, "colour": "red"}),
        json!(7),
        json!({"long_url": OTHER_TARGET, "custom_alias": "two"}),
    ]);
    assert_holds(&answers[1], &json!({"status": 400, "field": "long_url"}));
    assert_eq!(codes_of(&answers.into()), ["one", "invalid", "code_taken", "invalid", "invalid", "two"]);
    node.visit("/one").leads_to(TARGET);
    node.visit("/two").leads_to(OTHER_TARGET);
}

fn expand_matches_as_a_visit_does_but_counts_nothing(store: &Store) {
    let node = Setup::on(store).yaml("sites: {short: {public_url: 'https://brief.test'}}").start();
    node.api.link("menu", TARGET);
    node.api.link_with("docs", TARGET, json!({"prefix": true, "site": "short"}));
    let expand = |url: &str| node.api.get(&format!("/api/expand?url={}", encoded(url)));

    assert_eq!(expand("https://short.test/Menu.?a=1").is(200).json()["code"], "menu");
    assert_eq!(expand("https://brief.test/docs/a/b").is(200).json()["code"], "docs");
    expand("https://brief.test/menu").is_problem(404, "not_found");
    expand("not a URL").faults("url");
    assert_eq!(node.stop().show("menu")["click_count"], 0);
}

#[test]
fn bulk_takes_up_to_ten_thousand_rows() {
    let node = Node::start();
    let rows = |count| (0..count).map(|row| json!({"long_url": TARGET, "custom_alias": format!("row{row}")}));
    node.api.post("/api/shorten/bulk", rows(10_001).collect()).is_problem(413, "too_large");
    assert!(node.api.list("").is_empty());

    let answers = node.api.bulk(rows(10_000));
    assert_eq!(answers.len(), 10_000);
    assert!(answers.iter().zip(rows(10_000)).all(|(link, row)| link["code"] == row["custom_alias"]));
    node.visit("/row9999").leads_to(TARGET);
}

#[test]
fn a_faulty_field_is_named() {
    let node = Node::start();
    node.api.link("kept", TARGET);
    node.api.shorten(json!({})).faults("long_url");
    for (field, value) in [
        ("colour", json!("red")),
        ("status", json!(200)),
        ("status", json!("302")),
        ("expires_in", json!(-1)),
        ("expires_in", json!(u64::MAX)),
        ("expires_at", json!("tomorrow")),
        ("starts_at", json!("2030-01-01T00:00:00")),
        ("cache_seconds", json!(-1)),
        ("tags", json!("one")),
        ("prefix", json!("yes")),
    ] {
        node.api.try_link("new", TARGET, json!({field: value})).faults(field);
        node.api.edit("kept", json!({field: value})).faults(field);
    }
}

#[test]
fn every_error_is_a_problem_document() {
    let node = Node::start();
    let post = |body: &str| {
        let request = node.api.request("POST", "/api/shorten").header("Content-Type", "application/json");
        node.api.send(request.body(body))
    };
    for body in ["", "{", "[]", "null"] {
        post(body).is_problem(400, "invalid");
    }
    node.api.post("/api/shorten/bulk", json!({})).is_problem(400, "invalid");
    node.api.get("/api/nothing").is_problem(404, "not_found");
    node.api.get("/api/urls/%C0").has("content-type", "application/problem+json");
    node.api.get("/api/shorten").is(405).has("content-type", "application/problem+json");
    post(&json!({"long_url": TARGET, "title": "t".repeat(4 << 20)}).to_string()).is_problem(413, "too_large");
}

#[test]
fn the_operator_can_make_reuse_the_default() {
    let node = Setup::new().yaml("links: {reuse: true}").start();
    node.api.generate(TARGET);
    node.api.shorten(json!({"long_url": TARGET})).is(200);
    node.api.shorten(json!({"long_url": TARGET, "reuse": false})).is(201);
}
