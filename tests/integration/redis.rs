//! Redis spares the store, and whatever happens to it, every answer is right.

use crate::harness::*;

on_every_store![
    a_second_node_reads_from_redis_and_never_an_older_target,
    our_keys_have_the_prefix_and_a_ttl_and_no_other_is_touched,
    two_stores_share_one_redis,
];

fn caching(setup: Setup, url: &str) -> Node {
    setup.caching_in(url).start().once_filtered()
}

/// Without those of the rate limits.
fn link_keys(server: &Redis) -> Vec<String> {
    server.keys().into_iter().filter(|key| !key.contains("limit:")).collect()
}

fn wait_for_keys(servers: &[&Redis], count: usize) {
    counts_up_to(count as u64, || servers.iter().map(|server| link_keys(server).len() as u64).sum());
}

fn a_second_node_reads_from_redis_and_never_an_older_target(store: &Store) {
    let redis = Redis::start();
    let first = caching(Setup::on(store), &redis.url());
    let batch = Batch::make(&first, "link");
    assert_eq!(batch.cost_on(&first, STORE_READS), Batch::SIZE);
    wait_for_keys(&[&redis], Batch::SIZE);

    let second = caching(Setup::on(store), &redis.url());
    assert_eq!(batch.cost_on(&second, REDIS_HITS), Batch::SIZE);
    assert_eq!(second.api.metric(STORE_READS), 0);

    // With no node to refresh them, the values in Redis go stale.
    let (first, second) = (first.stop(), second.stop());
    let batch = batch.edited(&Node::on(store));
    first.run(&["delete", "link0"]).exits(0);
    let second = second.start().once_filtered();
    second.visit("/link0").is(404);
    second.api.link("link0", &format!("{TARGET}/link0/1"));
    batch.is_right_on(&second);
    batch.comes_from_redis(second);
}

fn our_keys_have_the_prefix_and_a_ttl_and_no_other_is_touched(store: &Store) {
    let redis = Redis::start();
    redis.set("other:key", b"theirs");
    redis.ask::<()>("CONFIG RESETSTAT");
    let node = caching(Setup::on(store).yaml("redis: {prefix: 'ours:', ttl: 1h}"), &redis.url());
    let batch = Batch::make(&node, "link");
    batch.is_right_on(&node);
    let node = batch.edited(&node).comes_from_redis(node);
    node.api.delete("link0").is(204);
    node.visit("/missing").is(404);
    node.setup.run(&["check"]).exits(0);
    node.stop();

    let statistics = redis.ask::<String>("INFO commandstats");
    let mut commands = statistics.lines().filter_map(|line| Some(line.strip_prefix("cmdstat_")?.split_once(':')?.0));
    let is_ours_or_the_tests = |name| {
        ["mget", "set", "ping", "incrby", "pttl", "pexpire", "config|resetstat", "client|setinfo"].contains(&name)
    };
    assert!(commands.all(is_ours_or_the_tests), "{statistics}");

    let (ours, others): (Vec<_>, Vec<_>) = redis.keys().into_iter().partition(|key| key.starts_with("ours:"));
    assert_eq!((link_keys(&redis).len() - others.len(), others), (Batch::SIZE, vec!["other:key".to_owned()]));
    for key in ours {
        let ttl = if key.contains("limit:") { 1..=3600 } else { 3000..=3600 };
        assert!(ttl.contains(&redis.ask::<i64>(&format!("TTL {key}"))), "{key}");
    }
    assert_eq!((redis.ask("GET other:key"), redis.ask("TTL other:key")), ("theirs".to_owned(), -1));
}

fn two_stores_share_one_redis(store: &Store) {
    let redis = Redis::start();
    let [one, other] = [Setup::on(store), Setup::new()].map(|setup| caching(setup, &redis.url()));
    let (ones, others) = (Batch::make(&one, "link"), Batch::make(&other, "link").edited(&other));
    ones.is_right_on(&one);
    others.is_right_on(&other);
    wait_for_keys(&[&redis], 2 * Batch::SIZE);

    for (batch, node) in [(ones, one), (others, other)] {
        assert_eq!(batch.cost_on(&node.stop().start().once_filtered(), REDIS_HITS), Batch::SIZE);
    }
}

#[test]
fn junk_under_our_keys_is_passed_over_and_replaced() {
    let redis = Redis::start();
    let node = caching(Setup::new(), &redis.url());
    let batch = Batch::make(&node, "link");
    let setup = batch.comes_from_redis(node).stop();

    for (index, key) in link_keys(&redis).iter().enumerate() {
        let value: Vec<u8> = redis.ask(&format!("GET {key}"));
        match index % 6 {
            0 => redis.set(key, b""),
            1 => redis.set(key, b"junk"),
            // The next three keep the stamp that the value begins with.
            2 => redis.set(key, &value[..8]),
            3 => redis.set(key, &value[..value.len() - 3]),
            4 => redis.set(key, &[&value[..8], &[0xff; 64]].concat()),
            _ => [format!("DEL {key}"), format!("LPUSH {key} item")].iter().for_each(|command| redis.ask(command)),
        }
    }
    let node = setup.start().once_filtered();
    assert_eq!(batch.cost_on(&node, REDIS_HITS), 0);
    batch.comes_from_redis(node);
}

#[test]
fn answers_stay_right_while_redis_is_stalled_down_flushed_or_restored() {
    let mut redis = Redis::start();
    let node = Setup::new().caching_in(&redis.url()).yaml("redis: {timeout: 500ms}").start();
    let batch = Batch::make(&node, "link");
    let node = batch.comes_from_redis(node);
    let snapshot = redis.snapshot();
    let is_up = |expected| eventually("the breaker to move", || node.api.metric("waypost_redis_up") == expected);

    redis.daemon.stall();
    let batch = batch.edited(&node);
    batch.is_right_on(&node);
    is_up(0);
    redis.daemon.resume();
    is_up(1);

    redis.kill();
    let batch = batch.edited(&node);
    batch.is_right_on(&node);
    let node = node.stop().start().once_filtered();
    batch.is_right_on(&node);
    node.setup.run(&["check"]).exits(1).mentions("redis.url");

    redis.restore(&snapshot);
    let node = batch.comes_from_redis(node);
    redis.ask::<()>("FLUSHALL");
    batch.comes_from_redis(node);
}

#[test]
fn a_full_redis_is_not_down_and_limits_still_hold() {
    let redis = Redis::with("maxmemory 1");
    let node = caching(Setup::new().yaml("rate_limits: {key_calls: 100/h}"), &redis.url());
    let viewer = node.api.as_new("viewer", "ann");
    assert_eq!((0..105).filter(|_| viewer.get("/api/urls").status == 200).count(), 100);
    assert!(!node.process.stderr().contains("OOM"));
}

#[test]
fn a_cluster_that_is_named_as_one_server_is_told_apart() {
    let bus = ReservedPort::new();
    let redis = Redis::with(&format!("cluster-enabled yes\ncluster-port {}", bus.address().port()));
    redis.ask::<()>("CLUSTER ADDSLOTSRANGE 0 16383");
    eventually("a cluster to form", || redis.ask::<String>("CLUSTER INFO").contains("cluster_state:ok"));
    Setup::new().caching_in(&redis.url()).run(&["check"]).exits(1).mentions("redis+cluster");
}

#[test]
fn an_acl_user_needs_six_commands_on_our_prefix() {
    let redis = Redis::with("user waypost on >p@ss/word ~waypost:* +mget +set +ping +incrby +pttl +pexpire");
    let url = |password: &str| format!("redis://waypost:{}@{}", encoded(password), redis.address());
    let node = caching(Setup::new(), &url("p@ss/word"));
    let node = Batch::make(&node, "link").comes_from_redis(node);
    assert!(redis.ask::<String>("CLIENT LIST").contains("user=waypost"));
    assert_eq!(redis.ask::<Vec<redis::Value>>("ACL LOG"), []);
    node.stop()
        .yaml("redis: {prefix: 'theirs:'}")
        .run(&["check"])
        .exits(1)
        .mentions("redis.url")
        .mentions("permission");

    let node = caching(Setup::new(), &url("mistyped"));
    Batch::make(&node, "link").is_right_on(&node);
    let run = node.setup.run(&["check"]).exits(1).mentions("redis.url").mentions("password");
    assert!(!format!("{run:?}{}", node.process.stderr()).contains("mistyped"));
}

#[test]
fn tls_trusts_only_the_given_authority() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let redis = Redis::certified_by(&authority);
    let url = format!("rediss://{}", redis.second_port.address());
    let trusting =
        |it: &Authority| Setup::new().caching_in(&url).yaml(&format!("redis: {{ca_file: {}}}", it.path("ca.crt")));

    let node = trusting(&authority).start();
    Batch::make(&node, "link").comes_from_redis(node);
    trusting(&stranger).run(&["check"]).exits(1).mentions("redis.url").mentions("certificate");
}

#[test]
fn links_stay_right_through_a_sentinel_failover() {
    let mut master = Redis::start();
    let replica = Redis::replica_of(&master);
    let (gone, sentinel) = (ReservedPort::new(), Redis::sentinel_of(&master));
    let url = redis_url("redis+sentinel", &[gone.address(), sentinel.address()]) + "/main";
    let store = Store::postgres();
    let [node, other] = [(); 2].map(|()| caching(Setup::on(&store), &url));
    let mut batch = Batch::make(&node, "link");
    batch.is_right_on(&node);
    wait_for_keys(&[&replica], Batch::SIZE);

    // The replica is promoted with targets that are stale by then.
    master.kill();
    eventually("a running node to write to the new master", || {
        batch = batch.edited(&node);
        batch.is_right_on(&node);
        batch.comes_right_on(&other);
        let code = node.api.generate(TARGET);
        node.visit(&format!("/{code}")).leads_to(TARGET);
        link_keys(&replica).len() > Batch::SIZE
    });
    assert!(replica.ask::<String>("INFO replication").contains("role:master"));
    batch.comes_from_redis(other);
}

#[test]
fn links_stay_right_on_a_cluster_that_loses_a_member() {
    let mut members = Redis::cluster();
    let url = redis_url("redis+cluster", &members[..2]);
    let node = caching(Setup::on(&Store::postgres()), &url);
    let batch = Batch::make(&node, "link");
    let node = batch.comes_from_redis(node);
    wait_for_keys(&members.each_ref(), Batch::SIZE);
    assert!(members.iter().all(|member| !link_keys(member).is_empty()));

    members[0].kill();
    let batch = batch.edited(&node);
    batch.is_right_on(&node);

    members[0].restart();
    eventually("a running node to write to the member again", || {
        node.visit(&format!("/{}", node.api.generate(TARGET))).leads_to(TARGET);
        !link_keys(&members[0]).is_empty()
    });
    batch.comes_from_redis(node);
}
