//! Links with a password. Each guess is slow in a debug build, so there are few.

use super::*;

on_every_store![only_the_password_opens_the_link_on_every_node];

const OPEN_SESAME: &str = "opensesame";

fn only_the_password_opens_the_link_on_every_node(store: &Store) {
    let [node, other] = two_nodes(store, "{}");
    let line = format!("shorten {SECRET} --alias plans --second-code twin --status 307 --password caf\u{e9}&+1 --json");
    assert_eq!(run(&node, &line).exits(0).json()["has_password"], true);
    other.catch_up();

    for path in ["/plans", "/twin"] {
        let visits = [format!("{path}+"), format!("{path}?password={}", encoded("caf\u{e9}&+1"))];
        let others = visits.iter().map(|path| Request::get(path)).chain([Request::new("PUT", path)]);
        for request in automatic_visits(path).into_iter().chain(others) {
            keeps_the_secret(other.send(request)).is(200);
        }
    }
    other.visit("/plans").is_our_page(200).mentions("type=\"password\"");
    keeps_the_secret(other.send(form("/plans", "cafe"))).is_our_page(403).mentions("type=\"password\"");
    // A 307 would have the browser send the password to the target.
    let opened = other.send(form("/twin", "cafe\u{301}&+1"));
    opened.is(303).has("location", SECRET).has("cache-control", "no-store");
    counts_up_to(1, || node.api.clicks("plans"));

    run(&node, "edit plans --clear password").exits(0);
    other.comes_to_answer("/twin", Some(SECRET));
    assert_eq!(revisions(&node.api, "plans")[0]["changed"], json!(["password"]));
}

#[test]
fn wrong_guesses_are_throttled_across_nodes_and_right_ones_are_not() {
    let (store, redis) = (Store::sqlite(), Redis::start());
    let setup = || Setup::on(&store).yaml(BEHIND_A_CDN).caching_in(&redis_url("redis", std::slice::from_ref(&redis)));
    let nodes = [(); 2].map(|()| setup().yaml("rate_limits: {wrong_passwords: 2/h}").start());
    nodes[0].api.link_with("plans", SECRET, json!({"password": OPEN_SESAME, "max_clicks": 4}));
    nodes[1].catch_up();
    let guess = |node: usize, from, typed| nodes[node].send(form("/plans", typed).header("X-Forwarded-For", from));

    for _ in 0..3 {
        guess(0, "2001:db8:0:1::1", OPEN_SESAME).is(303);
    }
    guess(0, "2001:db8:0:1::1", "first").is(403);
    guess(1, "2001:db8:0:1::2", "").is(403);
    for (node, typed) in [(0, "third"), (1, "fourth"), (0, OPEN_SESAME)] {
        let refused = keeps_the_secret(guess(node, "2001:db8:0:1::3", typed)).is_our_page(429);
        assert!(refused.header("retry-after").unwrap().parse::<u32>().unwrap() > 60);
    }

    // No wrong guess took one of the four uses.
    guess(1, "198.51.100.7", OPEN_SESAME).is(303);
    nodes[0].visit("/plans").is_our_page(410);
}

#[test]
fn a_password_is_kept_nowhere_and_its_hash_only_in_the_store() {
    let (store, redis) = (Store::sqlite(), Redis::start());
    let setup = Setup::on(&store).caching_in(&redis_url("redis", std::slice::from_ref(&redis)));
    let node = setup.yaml("{log: {level: debug, access: '-'}, cache: {preload: false}}").start();
    let fields = json!({"long_url": SECRET, "custom_alias": "plans", "password": OPEN_SESAME});
    let made = node.api.send(node.api.request("POST", "/api/shorten").header("Idempotency-Key", "1").json(&fields));
    node.api.edit("plans", json!({"title": "Plans"})).is(200);
    // A node that starts afresh puts what it looks up in Redis.
    let node = node.stop().start().once_filtered();
    node.send(form("/plans", OPEN_SESAME)).is(303);
    redis.ask::<()>("CONFIG SET rdbcompression no");
    let cached = wait_for("the link in Redis", || {
        Some(String::from_utf8_lossy(&redis.snapshot()).into_owned()).filter(|dump| dump.contains(SECRET_MARK))
    });
    eventually("the access log", || node.process.stdout().contains("/plans"));

    let answers = ["/api/urls", "/api/urls/plans", "/api/urls/plans/history"].map(|path| node.api.get(path).is(200));
    let others = [made.is(201).text(), cached, node.process.stdout(), node.process.stderr()];
    for text in answers.iter().map(Response::text).chain(others) {
        assert!(!text.contains(OPEN_SESAME) && !text.contains("$argon2"), "{text}");
    }
    let _setup = node.stop();
    let file = store.url().replace("sqlite://", "");
    let stored = [file.clone(), file + "-wal"].map(|file| std::fs::read(file).unwrap_or_default()).concat();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("$argon2id$") && !stored.contains(OPEN_SESAME));
}

#[test]
fn a_password_must_be_one_line_that_a_form_can_send() {
    let node = Node::start();
    for password in [String::new(), "a\nb".to_owned(), "a".repeat(1025)] {
        node.api.try_link("plans", SECRET, json!({"password": password})).faults("password");
    }
    let row = json!({"long_url": SECRET, "password": OPEN_SESAME});
    node.api.post("/api/shorten/bulk", json!(vec![row; 501])).is_problem(413, "too_large");
}
