//! Exports: their filters, their snapshot, and spreadsheets.

use super::*;

on_every_store![a_moved_link_keeps_its_password_uses_and_counts, an_export_takes_the_lists_filters];

fn a_moved_link_keeps_its_password_uses_and_counts(store: &Store) {
    let old = Setup::on(store).yaml("public: {site: default}").start();
    old.api.link_with("locked", TARGET, json!({"password": "open sesame"}));
    old.api.link_with("twice", TARGET, json!({"max_clicks": 2}));
    let stranger = old.send(Request::new("POST", "/api/shorten").json(&json!({"long_url": TARGET}))).is(201).json();
    let stranger = stranger["code"].as_str().unwrap();
    old.api.as_new("editor", "ann").link("down", TARGET);
    old.api.edit("down", json!({"disabled": true})).is(200);
    old.visit("/twice").is(302);
    counts_up_to(1, || old.api.clicks("twice"));

    let file = old.api.get("/api/export").is(200).has("content-type", "application/x-ndjson").text();
    let setup = Setup::new();
    assert_eq!(
        setup.import(&file, &[]).exits(0).json(),
        json!({"created": 4, "updated": 0, "unchanged": 0, "refused": []})
    );
    assert_eq!(exported(&setup), lines_of(&file));
    has_fields(
        &exported(&setup)[2],
        json!({"code": stranger, "is_anonymous": true, "generated": true, "owner": "anonymous"}),
    );

    let new = setup.start();
    assert_eq!(new.api.clicks("twice"), 1);
    new.api.as_new("editor", "ann").edit("down", json!({"disabled": false})).is(403);
    assert_eq!([(); 2].map(|()| new.visit("/twice").status), [302, 410]);
    let form = Request::new("POST", "/locked").header("Content-Type", "application/x-www-form-urlencoded");
    new.send(form.body("password=open+sesame")).is(303).has("location", TARGET);
}

fn an_export_takes_the_lists_filters(store: &Store) {
    let node = Setup::on(store).yaml(TWO_SITES).start();
    node.api.link_with("a", TARGET, json!({"tags": ["Red"]}));
    node.api.link_with("b", OTHER_TARGET, json!({"disabled": true}));
    node.api.link_with("c", TARGET, json!({"site": "short"}));
    node.api.link("d", TARGET);
    node.api.delete("d").is(204);
    let export = |query| node.api.get(&format!("/api/export?{query}")).is(200).text();
    for (query, codes) in [
        ("", "abc"),
        ("site=short", "c"),
        ("tag=red", "a"),
        ("q=second", "b"),
        ("state=disabled", "b"),
        ("state=deleted", "d"),
    ] {
        assert_eq!(codes_of(&lines_of(&export(query)).into()).concat(), codes, "{query}");
    }
    node.api.get("/api/export?site=nowhere").faults("site");
    has_fields(&exported(&Setup::on(store))[2], json!({"code": "c", "site": "short", "short_url": ""}));

    let new = Setup::new();
    for counts in [[1, 0, 0], [0, 0, 1]] {
        assert_eq!(tally(&new.import(export("state=deleted"), &[]).exits(0)).0, counts);
    }
    assert_eq!(new.run(&["export", "--state", "deleted"]).stdout, export("state=deleted"));
}

#[test]
fn an_export_is_of_one_moment_while_writes_go_on() {
    let node = Node::start();
    // Far more than sockets and queues hold, so that the last page is read after the changes.
    let padding = "x".repeat(4000);
    node.setup.import(numbered_rows(4001).replace('\n', &format!("{padding}\n")), &[]).exits(0);
    let (mut connection, request) = (node.api.connect(), node.api.request("GET", "/api/export").version("HTTP/1.0"));
    connection.write(&request.bytes()).unwrap();
    connection.head().unwrap();
    node.api.delete("c4001").is(204);
    node.api.link("later", TARGET);
    let file = connection.rest();
    assert_eq!(file.lines().count(), 4001);
    assert!(file.lines().last().unwrap().contains("\"c4001\""));
}

#[test]
fn a_formula_is_text_in_a_spreadsheet_and_an_import_restores_it() {
    let (node, titles) = (Node::start(), ["=1+1", "@SUM(1,2)", "'=quoted", "-"]);
    for (number, title) in titles.iter().enumerate() {
        node.api.link_with(
            &format!("+{number}"),
            TARGET,
            json!({"title": title, "tags": [title], "password": "secret"}),
        );
    }
    let file = node.setup.run(&["export", "--format", "csv"]).exits(0).stdout;
    assert!(!file.contains("argon2"));
    for record in csv::Reader::from_reader(file.as_bytes()).records() {
        assert!(!record.unwrap().iter().any(|cell| cell.starts_with(['=', '+', '-', '@'])), "{file}");
    }
    let new = Setup::new();
    new.import(&file, &[]).exits(0);
    for (number, title) in titles.iter().enumerate() {
        has_fields(&new.show(&format!("+{number}")), json!({"title": title, "tags": [title], "disabled": true}));
    }
    assert_eq!(tally(&node.setup.import(&file, &["--on-conflict", "update"]).exits(0)).0, [0, 0, 4]);
}
