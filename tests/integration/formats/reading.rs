//! Opens a store that `writing` filled, checks all that is in it, and adds to it.

use super::*;

pub fn check(store: &Store, folder: &Path) {
    let notes: Notes = serde_json::from_slice(&fs::read(notes_in(store, folder)).unwrap()).unwrap();
    store.load(folder);
    for table in ["click_log", "recent_tallies", "tallies", "totals", "search_pages", "search_edits"] {
        assert!(rows(store, table) > 0, "nothing in {table} is tried");
    }
    let clock = Clock::at("2030-01-03T12:31:00Z".parse().unwrap());
    let node = setup(store, &clock).start().once_filtered();

    for (call, expected) in &notes.answers {
        assert_holds(&answer(&node.api, call), expected, call);
    }
    finds_all_of_the_large_site(&node.api);
    counts_on(&node);
    answers_visits(&node, &notes);
    knows_its_users(&node, &notes);
    takes_writes(&node, &notes);
    node.stop().run(&["check"]).exits(0);
}

/// A later version may add fields.
fn assert_holds(found: &Value, expected: &Value, place: &str) {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            for (name, expected) in expected {
                let found = found.get(name).unwrap_or_else(|| panic!("no {name} in {place}"));
                assert_holds(found, expected, &format!("{place} {name}"));
            }
        }
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
                assert_holds(found, expected, &format!("{place} {index}"));
            }
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

fn finds_all_of_the_large_site(api: &Api) {
    let exported = codes_of(&answer(api, "/api/export?site=large"));
    assert_eq!(exported, Vec::from_iter((0..MANY_LINKS).map(|number| format!("n{number}"))));
    for (words, code) in [("n999", "n999"), ("N2099+many", "n2099"), ("edited+since", "n7")] {
        assert_eq!(api.list(&format!("site=large&q={words}")), [code]);
    }
}

fn counts_on(node: &Node) {
    let report = |path: &str| node.api.get(&format!("/api/urls/{path}")).is(200).json();
    let counts = |path| ["clicks", "bots", "visitors"].map(|field| report(path)[field].as_u64().unwrap());
    assert_eq!(counts("plain/stats"), [11, 4, 8]);
    let [clicks, _, visitors] = counts("n0/stats?site=large");
    assert!(clicks == CROWD && visitors.abs_diff(CROWD) < CROWD / 20, "{clicks} clicks by {visitors}");

    // Those who come back are known, and get the variant that they had.
    node.send(visit_by(0, "/split")).leads_to(report("split/stats")["variants"][0]["name"].as_str().unwrap());
    node.send(visit_by(0, "/plain")).leads_to(&target("plain"));
    counts_up_to(12, || node.api.clicks("plain"));
    assert_eq!(node.api.list("sort=clicks&limit=1"), ["plain"]);
    assert_eq!(counts("plain/stats"), [12, 4, 8]);
}

fn answers_visits(node: &Node, notes: &Notes) {
    for (path, lands) in [
        ("/CAF%C3%89.", "Caf%C3%A9"),
        ("/carte?a=b", "Caf%C3%A9?a=b"),
        ("/docs/a/b", "docs/a/b"),
        ("/ruled", "ruled"),
        ("/thrice", "thrice"),
        ("/expired", "over"),
        ("/expiring", "expiring"),
        ("/edited", "second"),
        (&format!("/{}", notes.generated_code), "generated"),
    ] {
        node.visit(path).leads_to(&target(lands));
    }
    for (path, status) in
        [("/thrice", 410), ("/disabled", 410), ("/scheduled", 404), ("/deleted", 404), ("/dropped", 404)]
    {
        node.visit(path).is_our_page(status);
    }
    let permanent = node.visit("/permanent?a=b").is(308).has("location", &target("permanent"));
    assert!(permanent.header("cache-control").unwrap().contains("max-age=60"));
    let from_mail = Request::get("/ruled?from=mail").header("Referer", "https://example.org/");
    node.send(from_mail.header("Country", "DE").header("Accept-Language", "de")).leads_to(&target("de?from=mail"));
    node.send(form("/locked", "password", "wrong")).is(403);
    node.send(form("/locked", "password", LINK_PASSWORD)).is(303).has("location", &target("locked"));
    node.visit(&format!("/{}", notes.anonymous_code)).is_our_page(200).mentions(&target("anonymous"));
}

fn knows_its_users(node: &Node, notes: &Notes) {
    node.api.send(Request::get("/links").header("Cookie", &notes.sign_in_cookie)).is(200).mentions("marketing");
    node.api.with_key(&notes.revoked_key).get("/api/urls").is(401);
    let editor = node.api.with_key(&notes.editor_key);
    editor.get("/api/keys").is(403);
    editor.edit("held", json!({"disabled": false})).is(403);
}

fn takes_writes(node: &Node, notes: &Notes) {
    let (admin, editor) = (&node.api, node.api.with_key(&notes.editor_key));
    assert_holds(&shorten_once(admin).json(), &notes.first_answer, "the repeated answer");
    assert_eq!(editor.shorten(json!({"long_url": target("plain"), "reuse": true})).is(200).json()["code"], "plain");
    assert_eq!(admin.generate(TARGET), notes.next_code);
    node.visit(&format!("/{}", notes.next_code)).leads_to(TARGET);
    editor.try_link("carte", TARGET, json!({})).is_problem(409, "code_taken");

    let first = &answer(admin, "/api/urls/edited/history")["items"][1]["revision"];
    editor.post("/api/urls/edited/restore", json!({"revision": first})).is(200);
    editor.post("/api/urls/deleted/restore", json!({})).is(200);
    editor.edit("Café", json!({"long_url": target("new")})).is(200);
    for (path, lands) in [("/edited", "edited"), ("/deleted", "deleted"), ("/carte", "new")] {
        node.visit(path).leads_to(&target(lands));
    }
    admin.post("/api/abuse/plain", json!({"action": "dismiss"})).is(204);
    assert_eq!(answer(admin, "/api/abuse"), json!([]));
}
