//! Rate limits, on one node and through Redis.

use super::*;

const THREE_WRITES: &str = "{public: {site: default}, rate_limits: {anonymous_writes: 3/h}}";

#[test]
fn a_key_has_its_own_calls_and_custom_codes() {
    let mut node = Setup::new().yaml("rate_limits: {custom_codes: 2/h}").start();
    let (ann, bob) = (node.api.as_new("editor", "ann"), node.api.as_new("editor", "bob"));
    let made = ann.bulk(["a", "b", "c"].map(|code| json!({"long_url": TARGET, "custom_alias": code})));
    assert_eq!(codes_of(&made.into()), ["a", "b", "rate_limited"]);
    is_limited(ann.try_link("d", TARGET, json!({}))).is_problem(429, "rate_limited");
    is_limited(ann.edit("a", json!({"aliases": ["e"]})));
    ann.generate(TARGET);
    bob.link("f", TARGET);
    for code in ["g", "h", "i"] {
        node.api.link(code, TARGET);
    }

    reload(&mut node, "rate_limits: {key_calls: 2/h}");
    assert_eq!([(); 2].map(|()| ann.get("/api/urls").status), [200; 2]);
    is_limited(ann.get("/api/urls")).is_problem(429, "rate_limited");
    bob.get("/api/urls").is(200);
    reload(&mut node, "rate_limits: {key_calls: null}");
    ann.get("/api/urls").is(200);
}

#[test]
fn failed_sign_ins_lock_out_an_address_but_not_the_keys_that_it_has_used() {
    let node = Setup::new().yaml(BEHIND_A_BALANCER).yaml("rate_limits: {failed_sign_ins: 3/h}").start();
    let (unused, guess) = (node.api.as_new("viewer", "ann"), node.api.with_key("a-guess"));
    assert_eq!([(); 3].map(|()| guess.get("/api/urls").status), [401; 3]);
    is_limited(guess.get("/api/urls"));
    // Or a guesser could still tell the right key.
    is_limited(unused.get("/api/urls"));
    node.api.get("/api/urls").is(200);
    unused.send(from("198.51.100.7", unused.request("GET", "/api/urls"))).is(200);
    node.api.visit("/healthz").is(200);
}

#[test]
fn strangers_writes_reads_and_guesses_are_counted_apart() {
    let limits = "rate_limits: {anonymous_reads: 2/h, wrong_passwords: 1/h}";
    let node = Setup::new().yaml(THREE_WRITES).yaml(limits).start();
    let statuses = at_once(10, |_| node.send(shortening(TARGET)).status);
    assert_eq!(statuses.iter().filter(|&&status| status == 201).count(), 3, "{statuses:?}");
    is_limited(node.send(shortening(TARGET))).is_problem(429, "rate_limited");
    is_limited(node.send(form("/", "long_url", TARGET))).mentions("try again");
    node.visit("/").is(200);

    assert_eq!([(); 2].map(|()| node.visit("/api/expand?code=nothing").status), [404; 2]);
    is_limited(node.visit("/api/expand?code=nothing"));

    node.api.link_with("locked", TARGET, json!({"password": "sesame"}));
    node.send(form("/locked", "password", "a guess")).is(403);
    is_limited(node.send(form("/locked", "password", "sesame")));
    assert_eq!(node.api.metric(r#"waypost_requests_total{outcome="limited"}"#), 11);
}

#[test]
fn a_window_closes() {
    let node = Setup::new().yaml(PUBLIC).yaml("rate_limits: {anonymous_reads: 1/s}").start();
    let expand = || node.visit("/api/expand?code=nothing");
    wait_for("the limit", || Some(expand()).filter(|answer| answer.status == 429)).has("retry-after", "1");
    eventually("the next window", || expand().status == 404);
}

#[test]
fn scanning_is_limited_on_a_short_domain_and_never_on_a_site() {
    let site = MockSite::with_pages(&[]);
    let sites = json!({"sites": {"www": {"public_url": "https://www.test", "upstreams": [site.url()]}}});
    let setup = Setup::new().yaml(BEHIND_A_BALANCER).yaml(&sites.to_string());
    let node = setup.yaml("rate_limits: {misses: 3/h}").start();
    node.api.link("menu", TARGET);
    let on_site = || node.send(Request::get("/missing").header("Host", "www.test")).is(404).is_from_the_site();
    for _ in 0..5 {
        on_site();
        node.visit("/menu").leads_to(TARGET);
    }
    assert_eq!(["/a", "/b+", "/c"].map(|path| node.visit(path).status), [404; 3]);
    for path in ["/d", "/menu", "/menu+"] {
        is_limited(node.visit(path)).is_our_page(429);
    }
    on_site();
    node.send(from("198.51.100.7", Request::get("/menu"))).leads_to(TARGET);
}

#[test]
fn no_default_limit_throttles_a_site_or_an_office() {
    let site = MockSite::with_pages(&["/page"]);
    let sites = json!({"sites": {"www": {"public_url": "https://www.test", "upstreams": [site.url()]}}});
    let node = Setup::new().yaml(PUBLIC).yaml(&sites.to_string()).start();
    node.api.link("menu", TARGET);
    let warned = format!("/{}", strangers_link(&node, TARGET));
    let on_site = |path| Request::get(path).header("Host", "www.test");
    let round = [
        (Request::get("/menu"), 302),
        (Request::get("/menu+"), 200),
        (Request::get("/typo"), 404),
        (Request::new("POST", &warned).body(""), 303),
        (on_site("/page"), 200),
        (on_site("/missing"), 404),
    ];
    let mut office = node.connect();
    // More than any default that counts by address.
    for (request, status) in round.iter().cycle().take(150 * round.len()) {
        office.send(request).is(*status);
    }
}

#[test]
fn nodes_share_their_counts_through_redis_with_these_commands() {
    let redis = Redis::with("user waypost on >secret ~waypost:* +mget +set +ping +incrby +pttl +pexpire");
    redis.set("other:key", b"theirs");
    let (store, url) = (Store::postgres(), format!("redis://waypost:secret@{}", redis.address()));
    let limits = "rate_limits: {failed_sign_ins: 2/h, misses: 2/h}";
    let nodes = [(); 2].map(|()| Setup::on(&store).caching_in(&url).yaml(THREE_WRITES).yaml(limits).start());

    nodes[0].api.get("/api/urls").is(200);
    assert!(!redis.ask::<String>("INFO commandstats").contains("incrby"), "a right key counts nothing");

    let statuses = at_once(10, |turn| nodes[turn % 2].send(shortening(TARGET)).status);
    assert_eq!(statuses.iter().filter(|&&status| status == 201).count(), 3, "{statuses:?}");
    for node in &nodes {
        node.api.with_key("a-guess").get("/api/urls").is(401);
        node.visit("/nothing").is(404);
    }
    for node in &nodes {
        is_limited(node.send(shortening(TARGET)));
        is_limited(node.api.with_key("a-guess").get("/api/urls"));
        is_limited(node.visit("/nothing"));
    }

    let ours: Vec<_> = redis.keys().into_iter().filter(|key| key != "other:key").collect();
    assert_eq!(ours.iter().filter(|key| key.starts_with("waypost:limit:")).count(), 3, "{ours:?}");
    assert!(ours.iter().all(|key| redis.ask::<i64>(&format!("PTTL {key}")) > 0));
    assert_eq!(redis.ask::<String>("GET other:key"), "theirs");
    assert_eq!(redis.ask::<Vec<::redis::Value>>("ACL LOG"), []);
}

#[test]
fn a_node_follows_the_fleets_window_and_goes_on_counting_when_redis_is_down() {
    let mut redis = Redis::start();
    let node = Setup::new().caching_in(&redis.url()).yaml(THREE_WRITES).start();
    let write = |()| node.send(shortening(TARGET)).status;
    assert_eq!([(); 2].map(write), [201; 2]);
    // As when the window closes there a moment before it does on the node.
    redis.ask::<()>("FLUSHALL");
    assert_eq!([(); 2].map(write), [201; 2]);

    redis.kill();
    assert_eq!([(); 2].map(write), [201, 429]);
}
