//! Fills a store with something of every kind, through a running node.

use super::*;

const REPORTED: &str = "from=2030-01-01&to=2030-01-03";

pub fn write(store: &Store, folder: &Path) {
    let clock = Clock::at("2030-01-01T10:01:00Z".parse().unwrap());
    let node = setup(store, &clock).yaml("clicks: {fold_every: 1s}").start();
    let (editor_key, revoked_key) = add_keys(&node.api);
    add_links(&node.api.with_key(&editor_key), &node.api);
    let generated_code = node.api.generate(&target("generated"));
    let anonymous = node.send(Request::new("POST", "/api/shorten").json(&json!({"long_url": target("anonymous")})));
    let anonymous_code = anonymous.is(201).json()["code"].as_str().unwrap().to_owned();
    node.send(form("/plain+", "reason", "Not what it says")).is(200);
    add_a_large_site(&node, store);
    add_settled_clicks(&node, store, &clock);
    node.stop();

    clock.set("2030-01-03T12:01:00Z".parse().unwrap());
    let node = setup(store, &clock).start();
    add_fresh_clicks(&node);
    // Late, or the index might still have been growing, and have taken the edit in.
    let edit = node.api.request("PATCH", "/api/urls/n7?site=large").json(&json!({"title": "Edited since"}));
    node.api.send(edit).is(200);
    let first_answer = shorten_once(&node.api).is(201).json();
    let signed_in = node.api.send(form("/sign-in", "key", &editor_key)).is(303);
    let sign_in_cookie = signed_in.header("set-cookie").unwrap().split(';').next().unwrap().to_owned();
    let setup = node.stop();
    store.dump(folder);

    let node = setup.start();
    let answers = calls(&node.api).into_iter().map(|call| (call.clone(), answer(&node.api, &call))).collect();
    let next_code = node.api.generate(TARGET);
    let notes = Notes {
        editor_key,
        revoked_key,
        sign_in_cookie,
        generated_code,
        anonymous_code,
        next_code,
        first_answer,
        answers,
    };
    // A line for each call.
    let text = serde_json::to_string(&notes).unwrap().replace("[\"/api/", "\n[\"/api/");
    fs::write(notes_in(store, folder), text + "\n").unwrap();
}

fn add_keys(api: &Api) -> (String, String) {
    let limited =
        json!({"name": "reporting", "role": "viewer", "sites": ["large"], "expires_at": "2031-01-01T00:00:00Z"});
    api.post("/api/keys", limited).is(201);
    let (editor, revoked) = (api.as_new("editor", "marketing"), api.as_new("admin", "revoked"));
    api.send(api.request("DELETE", "/api/keys/revoked")).is(204);
    (editor.key, revoked.key)
}

fn add_links(editor: &Api, admin: &Api) {
    let every_condition = json!({
        "country": ["DE"], "device": ["desktop"], "system": ["linux"], "language": ["de"], "referrer": ["example.org"],
        "query": {"from": ["mail"]}, "from": "2030-01-01T00:00:00Z", "until": "2031-01-01T00:00:00Z",
    });
    let variants = [("a", 1), ("b", 2)].map(|(path, weight)| json!({"long_url": target(path), "weight": weight}));
    for (code, fields) in [
        ("plain", json!({})),
        ("Café", json!({"title": "Crème brûlée", "tags": ["Menu", "été"], "aliases": ["carte", "dropped"]})),
        ("permanent", json!({"status": 308, "cache_seconds": 60, "forward_query": false})),
        ("docs", json!({"prefix": true})),
        ("ruled", json!({"rules": [{"if": every_condition, "long_url": target("de")}]})),
        ("split", json!({"variants": variants})),
        ("locked", json!({"password": LINK_PASSWORD})),
        ("thrice", json!({"max_clicks": 3})),
        ("expired", json!({"expires_at": "2030-01-02T00:00:00Z", "expired_url": target("over")})),
        ("expiring", json!({"expires_at": "2031-01-01T00:00:00Z"})),
        ("scheduled", json!({"starts_at": "2031-01-01T00:00:00Z"})),
        ("disabled", json!({"disabled": true})),
        ("held", json!({})),
        ("deleted", json!({})),
        ("edited", json!({"title": "First"})),
    ] {
        editor.link_with(code, &target(&encoded(code)), fields);
    }
    editor.edit("edited", json!({"long_url": target("second"), "title": null})).is(200);
    editor.delete("deleted").is(204);
    editor.delete("dropped").is(204);
    admin.edit("held", json!({"disabled": true})).is(200);
}

fn add_a_large_site(node: &Node, store: &Store) {
    let link = |number| json!({"site": "large", "custom_alias": format!("n{number}"), "long_url": target("many")});
    node.api.bulk((0..MANY_LINKS).map(link));
    eventually("the search index", || rows(store, "search_segments") > 0);
}

fn add_settled_clicks(node: &Node, store: &Store, clock: &Clock) {
    let mut connection = node.connect();
    for visitor in 0..CROWD {
        let referrer = format!("https://r{}.example/", visitor % 250);
        connection.send(&visit_by(visitor, "/n0").header("Host", "large.test").header("Referer", referrer)).is(302);
    }
    click(node, 0..3);
    for path in ["/split", "/thrice", "/thrice"] {
        node.send(visit_by(0, path)).is(302);
    }
    node.visit("/missing").is(404);
    counts_up_to(6, || node.api.totals("default").0);

    // A day with two slots has more rows.
    clock.set("2030-01-01T15:01:00Z".parse().unwrap());
    click(node, 2..5);
    counts_up_to(9, || node.api.totals("default").0);
    eventually("the log to be folded", || rows(store, "click_log") == 0);
    clock.set("2030-01-01T16:01:00Z".parse().unwrap());
    eventually("the tallies to be settled", || rows(store, "recent_tallies") == 0);
}

fn add_fresh_clicks(node: &Node) {
    click(node, 4..6);
    counts_up_to(8, || node.api.clicks("plain"));
    // This folds the log, and the next fold is then a day away.
    node.api.list("sort=clicks");
    click(node, 5..8);
    counts_up_to(11, || node.api.clicks("plain"));
}

/// By these people, and by one bot.
fn click(node: &Node, visitors: std::ops::Range<u64>) {
    node.send(Request::new("HEAD", "/plain")).is(302);
    for visitor in visitors {
        node.send(visit_by(visitor, "/plain").header("Country", "FR").header("Referer", "https://example.org/"))
            .is(302);
    }
}

fn calls(api: &Api) -> Vec<String> {
    let mut calls = Vec::from(["/api/keys", "/api/abuse", "/api/export?site=default", "/api/urls"].map(String::from));
    let lists = ["tag=menu", "q=BR%C3%9BL", "state=deleted", "state=disabled", "state=expired", "state=scheduled"];
    calls.extend(lists.map(|query| format!("/api/urls?{query}")));
    calls.extend(["edited", "deleted", "held", "carte", "ruled"].map(|code| format!("/api/urls/{code}/history")));
    calls.extend(["stats", "urls/plain/stats", "urls/split/stats"].map(|path| format!("/api/{path}?{REPORTED}")));
    calls.push(format!("/api/urls/n0/stats?site=large&{REPORTED}"));
    calls.push("/api/urls/plain/stats?from=2030-01-01T14:00:00Z&to=2030-01-01T16:00:00Z&interval=hour".to_owned());
    let page = api.get("/api/urls?sort=code&limit=2").is(200).json();
    calls.push(format!("/api/urls?sort=code&limit=2&cursor={}", page["next_cursor"].as_str().unwrap()));
    calls
}
