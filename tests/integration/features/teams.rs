//! Every role against every call, and the life of a key.

use std::collections::BTreeSet;

use super::*;

on_every_store![
    every_role_meets_every_call,
    a_key_for_some_sites_reaches_no_other_by_any_field,
    a_key_is_kept_hashed_and_its_revocation_reaches_every_node,
    a_link_that_an_admin_disabled_stays_down_until_an_admin_enables_it,
];

const SHORT_DOMAIN: &str = "sites: {short: {public_url: 'https://brief.test'}}";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Who {
    Admin,
    /// The editor whose link the call is about.
    Owner,
    OtherEditor,
    Viewer,
    /// Limited to the site of the call.
    AdminHere,
    AdminElsewhere,
    /// The link is theirs, but their key is for another site.
    OwnerElsewhere,
    ViewerElsewhere,
    Expired,
    Nobody,
}
use Who::*;

const EVERYONE: &[Who] =
    &[Admin, Owner, OtherEditor, Viewer, AdminHere, AdminElsewhere, OwnerElsewhere, ViewerElsewhere, Expired, Nobody];
const MEMBERS: &[Who] = &[Admin, AdminHere, Owner, OtherEditor, Viewer];
const WRITERS: &[Who] = &[Admin, AdminHere, Owner, OtherEditor];
const SEE_THE_LINK: &[Who] = &[Admin, AdminHere, Owner, Viewer];
const CHANGE_THE_LINK: &[Who] = &[Admin, AdminHere, Owner];
const ADMINS: &[Who] = &[Admin, AdminHere];

/// Each call, its body, and who may make it, in an order in which all succeed.
fn calls() -> Vec<(&'static str, Value, &'static [Who])> {
    let none = || Value::Null;
    vec![
        ("GET /healthz", none(), EVERYONE),
        ("GET /readyz", none(), EVERYONE),
        ("GET /metrics", none(), EVERYONE),
        ("POST /api/shorten", json!({"long_url": TARGET}), WRITERS),
        ("POST /api/shorten/bulk", json!([{"long_url": TARGET}]), WRITERS),
        ("POST /api/import", json!({"long_url": TARGET}), WRITERS),
        ("GET /api/export?site=default", none(), MEMBERS),
        ("GET /api/urls", none(), MEMBERS),
        ("GET /api/stats", none(), MEMBERS),
        ("GET /api/expand?url=https://short.test/{code}", none(), SEE_THE_LINK),
        ("GET /api/urls/{code}", none(), SEE_THE_LINK),
        ("GET /api/urls/{code}/stats", none(), SEE_THE_LINK),
        ("GET /api/urls/{code}/qr", none(), SEE_THE_LINK),
        ("GET /api/urls/{code}/history", none(), SEE_THE_LINK),
        ("PATCH /api/urls/{code}", json!({"title": "Changed"}), CHANGE_THE_LINK),
        ("DELETE /api/urls/{code}", none(), CHANGE_THE_LINK),
        ("POST /api/urls/{code}/restore", none(), CHANGE_THE_LINK),
        ("POST /api/bulk", json!({"codes": ["{code}"], "action": "edit", "fields": {"tags": ["a"]}}), CHANGE_THE_LINK),
        ("GET /api/abuse", none(), ADMINS),
        ("POST /api/abuse/{code}", json!({"action": "disable"}), ADMINS),
        ("GET /api/keys", none(), &[Admin]),
        ("POST /api/keys", json!({"name": "new", "role": "viewer"}), &[Admin]),
        ("DELETE /api/keys/{name}", none(), &[Admin]),
    ]
}

fn new_key(api: &Api, fields: Value) -> Api {
    api.with_key(api.post("/api/keys", fields).is(201).json()["key"].as_str().unwrap())
}

fn revoke(api: &Api, name: &str) {
    api.send(api.request("DELETE", &format!("/api/keys/{name}"))).is(204);
}

/// Makes the link `code`, and gives the key with which `who` calls about it.
fn cast(who: Who, code: &str, store: &Store, admin: &Api, owner: &Api) -> Api {
    let key = |role, sites: &[&str]| new_key(admin, json!({"name": code, "role": role, "sites": sites}));
    if who == OwnerElsewhere {
        key("editor", &[]).link(code, SECRET);
        revoke(admin, code);
    } else {
        owner.link(code, SECRET);
    }
    match who {
        Admin | Expired | Nobody => {
            let key = key("admin", &[]);
            if who == Expired {
                store.execute(&format!("UPDATE waypost_keys SET expires_at = 1 WHERE name = '{code}'"));
            }
            key
        }
        Owner => owner.clone(),
        OtherEditor => key("editor", &[]),
        Viewer => key("viewer", &[]),
        AdminHere => key("admin", &["default"]),
        AdminElsewhere => key("admin", &["short"]),
        OwnerElsewhere => key("editor", &["short"]),
        ViewerElsewhere => key("viewer", &["short"]),
    }
}

fn every_role_meets_every_call(store: &Store) {
    let node = Setup::on(store).yaml(SHORT_DOMAIN).start();
    let document = node.api.visit("/api/openapi.json").json();
    let documented = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let listed = calls().into_iter().map(|(call, ..)| call.split('?').next().unwrap().to_owned());
    assert_eq!(documented.collect::<BTreeSet<_>>(), listed.collect(), "the table must have every call");

    let owner = node.api.as_new("editor", "ann");
    for &who in EVERYONE {
        let code = &format!("{who:?}");
        let api = cast(who, code, store, &node.api, &owner);
        for (call, body, allowed) in calls() {
            let (method, path) = call.split_once(' ').unwrap();
            let mut request = api.request(method, &path.replace("{code}", code).replace("{name}", "new"));
            if !body.is_null() {
                request = request.body(body.to_string().replace("{code}", code));
            }
            let answer = api.send(if who == Nobody { request.without("Authorization") } else { request });
            // A bulk call may answer 200, and refuse its item.
            let item = Some(call).filter(|call| call.ends_with("bulk")).map(|_| answer.json()[0].clone());
            let refusal = item.filter(|item| item["detail"].is_string()).and_then(|item| item["status"].as_u64());
            let expected = match who {
                _ if allowed.contains(&who) => 200..=204,
                Expired | Nobody => 401..=401,
                _ => 403..=403,
            };
            assert!(expected.contains(&refusal.unwrap_or(answer.status.into())), "{who:?}: {answer}");
            assert!(SEE_THE_LINK.contains(&who) || !answer.text().contains(SECRET_MARK), "{who:?}: {answer}");
        }
        assert_eq!(revisions(&node.api, code).len() > 1, CHANGE_THE_LINK.contains(&who), "{who:?}");
    }
}

fn a_key_for_some_sites_reaches_no_other_by_any_field(store: &Store) {
    let node = Setup::on(store).yaml(SHORT_DOMAIN).start();
    let ann = node.api.with_key(run(&node, "key create --name ann --role admin --site default").exits(0).stdout.trim());
    node.api.link_with("there", TARGET, json!({"site": "short"}));
    ann.link("here", TARGET);

    let (new, patch) = (json!({"long_url": TARGET, "site": "short"}), json!({"site": "short", "disabled": true}));
    for answer in [
        ann.shorten(new.clone()),
        ann.post("/api/shorten?site=short", json!({"long_url": TARGET})),
        ann.edit("there", patch.clone()),
        ann.post("/api/bulk", json!({"codes": ["there"], "action": "edit", "fields": patch})),
        ann.get("/api/expand?url=https://brief.test/there"),
    ] {
        answer.is_problem(403, "forbidden");
    }
    assert_eq!(ann.bulk([new])[0]["code"], "forbidden");
    ann.send(ann.request("PATCH", "/api/urls/here?site=default").json(&patch)).faults("site");
    node.api.post("/api/keys", json!({"name": "bob", "role": "admin", "sites": ["nowhere"]})).faults("sites");
}

fn a_key_is_kept_hashed_and_its_revocation_reaches_every_node(store: &Store) {
    let nodes = two_nodes(store, "{}");
    let end = from_now(3600);
    let made = run(&nodes[0], &format!("key create --name ann --role editor --expires-at {end} --json"));
    let made = made.exits(0).json();
    let secret = made["key"].as_str().unwrap();
    let listed = || nodes[1].api.get("/api/keys").is(200).json()[0].clone();
    assert_eq!((&listed()["expires_at"], &listed()["last_used_at"]), (&json!(end), &Value::Null));
    assert_eq!(store.number("SELECT CAST(length(hash) AS BIGINT) FROM waypost_keys"), 32);

    let statuses = || nodes.each_ref().map(|node| node.api.with_key(secret).get("/api/urls").status);
    assert_eq!(statuses(), [200; 2]);
    eventually("its last use", || listed()["last_used_at"].is_string());
    assert!(!run(&nodes[0], "key list").exits(0).mentions(&end).stdout.contains(secret));

    assert_eq!(statuses(), [200; 2]);
    run(&nodes[0], "key revoke ann").exits(0);
    // The promise is about calls that begin a second later, however slow the machine is.
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(statuses(), [401; 2]);
    let lapsed = json!({"name": "ann", "role": "editor", "expires_at": from_now(-1)});
    nodes[0].api.post("/api/keys", lapsed).faults("expires_at");
}

fn a_link_that_an_admin_disabled_stays_down_until_an_admin_enables_it(store: &Store) {
    let node = Node::on(store);
    let ann = node.api.as_new("editor", "ann");
    ann.link("offer", TARGET);
    let first = ann.get("/api/urls/offer/history").is(200).json()["items"][0]["revision"].clone();
    node.api.edit("offer", json!({"disabled": true})).is(200);

    ann.edit("offer", json!({"disabled": false})).is(403);
    ann.edit("offer", json!({"expired_url": TARGET})).is(403);
    restore(&ann, "offer", json!({"revision": first})).is(403);
    ann.delete("offer").is(403);
    node.visit("/offer").is(410);

    node.api.edit("offer", json!({"disabled": false})).is(200);
    ann.edit("offer", json!({"disabled": true})).is(200);
    node.api.edit("offer", json!({"title": "Paused"})).is(200);
    ann.edit("offer", json!({"disabled": false})).is(200);

    ann.edit("offer", json!({"disabled": true})).is(200);
    node.api.edit("offer", json!({"disabled": true})).is(200);
    node.api.delete("offer").is(204);
    ann.try_link("offer", TARGET, json!({})).is_problem(409, "code_taken");
}
