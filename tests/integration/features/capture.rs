//! No editor can take a path from the site, by whatever way a link is written.

use std::thread;
use std::time::Duration;

use super::*;

on_every_store![
    no_way_of_writing_takes_a_page,
    what_could_take_scripts_or_forms_is_for_admins,
    two_writes_that_are_harmless_apart_take_no_page_together,
];

fn editor_in_front_of(site: &MockSite, store: &Store) -> (Node, Api) {
    let node = Setup::on(store).in_front_of(site).yaml("store: {timeout: 30s}").start();
    let ann = node.api.as_new("editor", "ann");
    (node, ann)
}

fn no_way_of_writing_takes_a_page(store: &Store) {
    let site = MockSite::with_pages(&["/pricing", "/guide/"]);
    let (node, ann) = editor_in_front_of(&site, store);
    ann.link("hers", TARGET);
    for (code, problem) in [("pricing", "hides_page"), ("Guide", "hides_page"), ("login", "code_reserved")] {
        let (second, generated) = (json!({"aliases": [code]}), json!({"long_url": TARGET, "aliases": [code]}));
        ann.try_link(code, TARGET, json!({})).is_problem(409, problem);
        ann.try_link("new", TARGET, second.clone()).is_problem(409, problem);
        ann.shorten(generated.clone()).is_problem(409, problem);
        assert_eq!(ann.bulk([generated])[0]["code"], problem);
        ann.edit("hers", second.clone()).is_problem(409, problem);
        assert_eq!(change_many(&ann, &["hers"], "edit", second), [problem]);
        ann.try_link(code, TARGET, json!({"override_site": true})).is_problem(403, "forbidden");
        ann.edit("hers", json!({"aliases": [code], "override_site": true})).is_problem(403, "forbidden");
    }

    // A link leaves to the site the path that it leads to, for as long as it does.
    ann.link("guide", "/guide/");
    ann.edit("guide", json!({"long_url": TARGET})).is_problem(409, "hides_page");
    assert_eq!(change_many(&ann, &["guide"], "edit", json!({"long_url": TARGET})), ["hides_page"]);

    // The site gains pages where links were, or led elsewhere.
    ann.link("blog", TARGET);
    ann.edit("blog", json!({"long_url": "/blog/"})).is(200);
    ann.link_with("news", TARGET, json!({"aliases": ["jobs"]}));
    ann.delete("jobs").is(204);
    ann.delete("news").is(204);
    ["/blog/", "/news"].into_iter().for_each(|path| site.answer(path, 200));
    go_back_to_the_start(&ann, "blog").is_problem(409, "hides_page");
    restore(&ann, "news", json!({})).is_problem(409, "hides_page");
    assert_eq!(change_many(&ann, &["news"], "restore", Value::Null), ["hides_page"]);
    restore(&ann, "news", json!({"override_site": true})).is_problem(403, "forbidden");
    for path in ["/pricing", "/guide/", "/login", "/blog/", "/news"] {
        node.visit(path).is_from_the_site();
    }

    restore(&node.api, "news", json!({"override_site": true})).is(200);
    site.answer("/jobs", 200);
    restore(&ann, "jobs", json!({})).is_problem(409, "hides_page");
}

fn what_could_take_scripts_or_forms_is_for_admins(store: &Store) {
    let site = MockSite::with_pages(&[]);
    let (node, ann) = editor_in_front_of(&site, store);
    for code in ["/", "app.js", "cart/add"] {
        ann.try_link(code, TARGET, json!({})).is_problem(403, "forbidden");
    }
    let powers = [
        ("prefix", json!(true)),
        ("status", json!(307)),
        ("status", json!(308)),
        ("aliases", json!(["/"])),
        ("aliases", json!(["app.js"])),
        ("aliases", json!(["cart/add"])),
    ];
    for (index, (field, value)) in powers.into_iter().enumerate() {
        let (code, fields) = (&format!("hers{index}"), json!({field: value}));
        ann.try_link(code, TARGET, fields.clone()).is_problem(403, "forbidden");
        ann.link(code, TARGET);
        ann.edit(code, fields.clone()).is_problem(403, "forbidden");
        assert_eq!(change_many(&ann, &[code], "edit", fields.clone()), ["forbidden"]);

        node.api.edit(code, fields).is(200);
        ann.edit(code, json!({"long_url": OTHER_TARGET, field: null})).is_problem(403, "forbidden");
        node.api.edit(code, json!({field: null})).is(200);
        let again = match value[0].as_str() {
            Some(alias) => restore(&ann, alias, json!({})),
            None => restore(&ann, code, json!({"revision": revisions(&ann, code)[1]["revision"]})),
        };
        again.is_problem(403, "forbidden");
    }
}

/// Has both checked against the same state, before either is written. Any other order must be safe too.
fn interleave(store: &Store, writes: [&(dyn Fn() -> Response + Sync); 2]) {
    thread::scope(|scope| {
        store.while_locked(|| {
            for write in writes {
                scope.spawn(move || assert!(write().status < 500));
                thread::sleep(Duration::from_millis(200));
            }
        });
    });
}

fn two_writes_that_are_harmless_apart_take_no_page_together(store: &Store) {
    let site = MockSite::with_pages(&["/guide/", "/pricing"]);
    let (node, ann) = editor_in_front_of(&site, store);
    ann.link_with("guide", "/guide/", json!({"expired_url": "/guide/"}));
    let edit = |patch| ann.edit("guide", patch);
    interleave(store, [&|| edit(json!({"long_url": TARGET})), &|| edit(json!({"expired_url": null}))]);
    node.visit("/guide/").is_from_the_site();

    ann.link("hers", TARGET);
    interleave(store, [&|| ann.delete("hers"), &|| ann.try_link("hers", TARGET, json!({"aliases": ["pricing"]}))]);
    node.visit("/pricing").is_from_the_site();
}

#[test]
fn a_guarded_link_takes_no_post_but_that_of_its_own_form() {
    let site = MockSite::with_pages(&[]);
    let (node, ann) = editor_in_front_of(&site, &Store::sqlite());
    ann.link_with("checkout", TARGET, json!({"max_clicks": 1, "expired_url": OTHER_TARGET}));
    let (post, mut connection) = (Request::new("POST", "/checkout"), node.connect());
    for body in ["", "item=7&count=2", "password=a&user=ann", r#"{"password": "a"}"#, &"x".repeat(100_000)] {
        for request in [post.clone().body(body), post.clone().chunked(body, 1000)] {
            assert_eq!(connection.send(&request).is_from_the_site().text(), format!("POST /checkout\n{body}"));
        }
    }
    node.send(Request::get("/checkout").without("User-Agent")).is_our_page(200).mentions("name=\"password\"");
    node.send(form("/checkout", "")).is(303).has("location", TARGET);

    ann.edit("checkout", json!({"disabled": true})).is(200);
    node.send(post.body("item=7&count=2")).is_from_the_site();
}
