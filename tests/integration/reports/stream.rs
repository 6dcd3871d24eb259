//! Clicks in a capped Redis Stream.

use super::*;

const DROPPED: &str = "waypost_click_stream_dropped_total";

fn streaming(url: &str) -> Node {
    let node = Setup::new().caching_in(url).yaml("redis: {click_stream_length: 200}").yaml(BEHIND_A_CDN).start();
    node.api.link("menu", TARGET);
    node
}

fn click(node: &Node, times: usize) {
    let mut browser = node.connect();
    (0..times).for_each(|_| drop(browser.send(&Request::get("/menu")).leads_to(TARGET)));
}

fn entries(redis: &Redis) -> Vec<BTreeMap<String, String>> {
    let entries: Vec<::redis::Value> = redis.ask("XRANGE waypost:clicks - +");
    let fields = |entry| ::redis::from_redis_value::<(String, BTreeMap<_, _>)>(entry).unwrap().1;
    entries.into_iter().map(fields).collect()
}

#[test]
fn an_entry_says_what_reports_know_and_a_stop_sends_the_last_ones() {
    let redis = Redis::with("user waypost on >secret ~waypost:* +mget +set +ping +incrby +pttl +pexpire +xadd +expire");
    redis.set("other:key", b"theirs");
    let (node, began) = (streaming(&format!("redis://waypost:secret@{}", redis.address())), jiff::Timestamp::now());
    let visit = Request::get("/Menu.").header("Referer", "https://news.example/a").header("CF-IPCountry", "DE");
    let mut browser = node.connect();
    for agent in [IPHONE, GOOGLEBOT] {
        browser.send(&visit.clone().header("User-Agent", agent)).leads_to(TARGET);
    }
    node.stop();

    let mut entries = entries(&redis);
    entries.sort_by_key(|entry| entry["bot"].clone());
    for entry in &mut entries {
        let at: jiff::Timestamp = entry.remove("at").unwrap().parse().unwrap();
        assert!((began.as_second()..=jiff::Timestamp::now().as_second()).contains(&at.as_second()));
    }
    let person = json!({"site": "default", "code": "menu", "bot": "false", "referrer": "news.example", "country": "DE",
        "device": "mobile", "browser": "Safari", "system": "iOS"});
    assert_eq!(json!(entries), json!([person, {"site": "default", "code": "menu", "bot": "true"}]));
    assert_eq!(redis.ask::<Vec<::redis::Value>>("ACL LOG"), []);
    assert!(redis.ask::<i64>("TTL waypost:clicks") > 30 * 86_400, "a quiet month must not end it");
    assert_eq!(redis.ask::<String>("GET other:key"), "theirs");
}

#[test]
fn the_stream_is_capped_and_without_redis_clicks_still_count() {
    let mut redis = Redis::start();
    let node = streaming(&redis.url());
    click(&node, 1500);
    let added = |redis: &Redis| {
        let stats = redis.ask::<String>("INFO commandstats");
        stats.split_once("cmdstat_xadd:calls=").map_or(0, |(_, rest)| rest.split(',').next().unwrap().parse().unwrap())
    };
    counts_up_to(1500, || added(&redis));
    // Redis trims a hundred entries at a time.
    assert!((200..=300).contains(&entries(&redis).len()));
    assert_eq!(node.api.metric(DROPPED), 0);

    redis.daemon.stall();
    click(&node, 100);
    counts_up_to(1600, || node.api.clicks("menu"));
    redis.kill();
    counts_up_to(100, || node.api.metric(DROPPED));

    redis.restart();
    eventually("the stream to flow again", || {
        click(&node, 1);
        added(&redis) > 0
    });
    assert_eq!(node.api.metric("waypost_clicks_dropped_total"), 0);
}
