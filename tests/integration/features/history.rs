//! Who changed what, undeleting, and going back.

use super::*;

on_every_store![
    every_change_is_recorded_and_any_can_be_gone_back_to,
    a_code_that_was_taken_again_has_a_history_of_its_own,
    a_long_history_comes_in_pages,
];

fn every_change_is_recorded_and_any_can_be_gone_back_to(store: &Store) {
    let [node, other] = two_nodes(store, "{}");
    let ann = node.api.as_new("editor", "ann");
    ann.link_with("spring", TARGET, json!({"title": "Spring"}));
    node.visit("/spring").leads_to(TARGET);
    let patch = json!({"long_url": OTHER_TARGET, "title": null, "aliases": ["lente"]});
    for _ in 0..2 {
        other.api.edit("spring", patch.clone()).is(200);
    }
    run(&node, "delete spring").exits(0);
    assert_eq!(restore(&ann, "spring", json!({})).is(200).json()["long_url"], OTHER_TARGET);

    let entries = revisions(&other.api, "lente");
    let told = |entry: &Value| {
        let mut changed: Vec<String> = serde_json::from_value(entry["changed"].clone()).unwrap();
        changed.sort();
        json!([entry["actor"], entry["action"], changed, entry["link"]["long_url"]])
    };
    assert_eq!(
        entries.iter().map(told).collect::<Vec<_>>(),
        [
            json!(["ann", "restored", [], OTHER_TARGET]),
            json!(["cli", "deleted", [], OTHER_TARGET]),
            json!(["admin", "updated", ["aliases", "long_url", "title"], OTHER_TARGET]),
            json!(["ann", "created", [], TARGET]),
        ]
    );
    assert!(entries.is_sorted_by(|later, earlier| time_of(&later["at"]) >= time_of(&earlier["at"])));
    assert_eq!(run(&node, "history spring --json").exits(0).json()["items"], json!(entries));
    run(&node, "history spring").exits(0).mentions("restored").mentions(TARGET);

    let stale = ann.request("POST", "/api/urls/spring/restore").header("If-Match", "\"0\"");
    ann.send(stale).is_problem(412, "precondition_failed");
    counts_up_to(1, || ann.clicks("spring"));
    let back = run(&node, &format!("restore spring --revision {} --json", entries[3]["revision"])).exits(0).json();
    // Second codes may be in print, so they stay.
    let kept = ["title", "aliases", "owner", "click_count"].map(|field| &back[field]);
    assert_eq!(json!(kept), json!(["Spring", ["lente"], "ann", 1]));
    other.comes_to_answer("/lente", Some(TARGET));
}

fn a_code_that_was_taken_again_has_a_history_of_its_own(store: &Store) {
    let node = Node::on(store);
    let ann = node.api.as_new("editor", "ann");
    ann.link("hers", TARGET);
    node.api.link("secret", SECRET);
    ann.link("sale", TARGET);
    ann.delete("sale").is(204);
    let of_the_old_link = revisions(&ann, "sale")[1]["revision"].clone();
    node.api.link("sale", OTHER_TARGET);

    assert_eq!(revisions(&node.api, "sale").iter().map(|entry| &entry["action"]).collect::<Vec<_>>(), ["created"]);
    restore(&ann, "sale", json!({})).is_problem(403, "forbidden");
    restore(&node.api, "sale", json!({"revision": of_the_old_link})).is_problem(404, "not_found");
    restore(&ann, "never", json!({})).is_problem(404, "not_found");

    let someone_elses = revisions(&node.api, "secret")[0]["revision"].clone();
    for revision in [someone_elses, json!(-1), json!(i64::MAX)] {
        restore(&ann, "hers", json!({"revision": revision})).is_problem(404, "not_found");
        keeps_the_secret(ann.get(&format!("/api/urls/hers/history?cursor={revision}"))).is(200);
    }
}

fn a_long_history_comes_in_pages(store: &Store) {
    let node = Node::on(store);
    node.api.link("busy", TARGET);
    at_once(10, |editor| {
        for edit in 0..11 {
            node.api.edit("busy", json!({"title": format!("{editor} {edit}")})).is(200);
        }
    });
    let page = |cursor: &str| node.api.get(&format!("/api/urls/busy/history?cursor={cursor}"));
    let first = page("").is(200).json();
    let last = page(first["next_cursor"].as_str().unwrap()).is(200).json();
    let entries = [&first, &last].map(|page| page["items"].as_array().unwrap().clone()).concat();
    assert_eq!((entries.len(), &last["next_cursor"]), (111, &Value::Null));
    assert!(entries.is_sorted_by(|later, earlier| later["revision"].as_i64() > earlier["revision"].as_i64()));
    page("soon").faults("cursor");

    let in_between = restore(&node.api, "busy", json!({"revision": entries[50]["revision"]})).is(200).json();
    assert_eq!(in_between["title"], entries[50]["link"]["title"]);
}

#[test]
fn an_earlier_state_is_held_to_todays_settings() {
    let node = Setup::new().yaml("links: {schemes: [slack]}").start();
    for (code, target) in [("chat", "slack://open"), ("bad", "https://blocked.example/")] {
        node.api.link(code, target);
        node.api.edit(code, json!({"long_url": TARGET})).is(200);
    }
    let node = node.stop().yaml("{links: {schemes: []}, targets: {blocked_hosts: [blocked.example]}}").start();
    go_back_to_the_start(&node.api, "chat").faults("long_url");
    go_back_to_the_start(&node.api, "bad").is_problem(400, "target_blocked");
}
