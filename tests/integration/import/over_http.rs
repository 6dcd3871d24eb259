//! Import and export through the API, and what each role may bring and take.

use super::*;

fn post(api: &Api, query: &str, file: impl AsRef<[u8]>) -> Response {
    api.send(api.request("POST", &format!("/api/import?{query}")).chunked(file, 7))
}

pub fn as_form(request: Request, parts: &[(&str, &str)]) -> Request {
    let part = |(disposition, value): &(&str, &str)| {
        format!("--b\r\nContent-Disposition: form-data; {disposition}\r\n\r\n{value}\r\n")
    };
    request
        .header("Content-Type", "multipart/form-data; boundary=b")
        .body(parts.iter().map(part).collect::<String>() + "--b--\r\n")
}

#[test]
fn the_api_takes_the_commands_options() {
    let node = Node::start();
    let (list, columns) = (format!("Kurz,Ziel\na,{TARGET}\nb,nowhere\n"), "column=Kurz%3Dcode&column=Ziel=url");
    assert_eq!(
        tally_of(&post(&node.api, &format!("{columns}&dry_run=true"), &list).is(200).json()),
        ([1, 0, 0], vec![3])
    );
    node.visit("/a").is(404);
    assert_eq!(
        post(&node.api, &format!("{columns}&status=301&output=refused"), &list).text(),
        "Kurz,Ziel\nb,nowhere\n"
    );
    node.visit("/a").is(301).has("location", TARGET);
    post(&node.api, &format!("{columns}&output=rows"), &list).mentions("https://short.test/a");

    let form =
        as_form(node.api.request("POST", "/api/import"), &[("name=\"file\"; filename=\"a.csv\"", &numbered_rows(2))]);
    assert_eq!(tally_of(&node.api.send(form).is(200).json()), ([2, 0, 0], vec![]));
    post(&node.api, "", "Dear reader").is_problem(400, "invalid").mentions("no usable row");
    let huge = node.api.request("POST", "/api/import").header("Content-Length", "3000000000");
    node.api.send(huge).is_problem(413, "too_large");
    post(&node.api, "tz=Mars", &list).faults("tz");
    post(&node.api, "dryrun=true", &list).is_problem(400, "invalid").mentions("dryrun");
}

#[test]
fn an_editor_can_forge_nothing_and_capture_no_page() {
    let site = MockSite::with_pages(&["/pricing2025"]);
    let node = Node::in_front_of(&site);
    let editor = node.api.as_new("editor", "editor");
    node.api.link("theirs", TARGET);
    let costly_hash = "$argon2id$v=19$m=4000000,t=2,p=1$c29tZXNhbHQ$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
    for (mut row, cause) in [
        (json!({"code": "a", "owner": "admin"}), "another owner"),
        (json!({"code": "a", "prefix": true}), "only an admin"),
        (json!({"code": "a", "aliases": ["app.js"]}), "only an admin"),
        (json!({"code": "a", "deleted": true}), "only an admin"),
        (json!({"code": "a", "created_at": "2999-01-01T00:00:00Z"}), "future"),
        (json!({"code": "a", "password_hash": costly_hash}), "password_hash"),
        (json!({"code": "pricing2025", "generated": true}), "would hide"),
        (json!({"code": "theirs"}), "someone else"),
    ] {
        row["url"] = OTHER_TARGET.into();
        assert_eq!(
            tally_of(&post(&editor, "on_conflict=update", row.to_string()).mentions(cause).json()),
            ([0; 3], vec![1])
        );
    }
    post(&editor, "override_site=true", numbered_rows(1)).is(403);
    post(
        &editor,
        "",
        json!({"code": "mine1", "url": TARGET, "owner": "editor", "generated": true, "clicks": 3}).to_string(),
    );
    let own = lines_of(&editor.get("/api/export").text());
    assert_eq!(own.len(), 1);
    has_fields(&own[0], json!({"code": "mine1", "generated": false, "click_count": 3}));
}

#[test]
fn a_dry_run_uses_up_no_custom_codes() {
    let node = Setup::new().yaml("rate_limits: {custom_codes: 3/h}").start();
    let editor = node.api.as_new("editor", "editor");
    for query in ["dry_run=true", ""] {
        assert_eq!(tally_of(&post(&editor, query, numbered_rows(3)).json()), ([3, 0, 0], vec![]));
    }
}

#[test]
fn only_an_admin_exports_password_hashes_and_a_key_only_its_sites() {
    let node = Setup::new().yaml(TWO_SITES).start();
    let editor = node.api.as_new("editor", "editor");
    editor.link_with("locked", TARGET, json!({"password": "secret"}));
    node.api.link_with("there", TARGET, json!({"site": "short"}));
    let has_hash = |api: &Api| api.get("/api/export").mentions("locked").text().contains("argon2");
    assert_eq!([&node.api, &editor, &node.api.as_new("viewer", "viewer")].map(has_hash), [true, false, false]);

    let key = node.api.post("/api/keys", json!({"name": "brief", "role": "admin", "sites": ["short"]})).json();
    let brief = node.api.with_key(key["key"].as_str().unwrap());
    assert_eq!(codes_of(&lines_of(&brief.get("/api/export").text()).into()), ["there"]);
    let report = post(&brief, "site=short", format!("https://short.test/a,{TARGET}")).mentions("this key").json();
    assert_eq!(tally_of(&report), ([0; 3], vec![1]));
}

#[test]
fn an_option_behind_the_file_in_a_form_is_not_overlooked() {
    let (node, list) = (Node::start(), format!("a,{TARGET}\n"));
    let parts = [("name=\"file\"; filename=\"a.csv\"", &*list), ("name=\"dry_run\"", "true")];
    node.api.send(as_form(node.api.request("POST", "/api/import"), &parts)).is(400).mentions("options go in the query");
    node.visit("/a").is(404);
}
