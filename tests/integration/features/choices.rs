//! Rules and variants.

use super::*;

on_every_store![
    each_condition_picks_its_visitors_on_every_node,
    variants_are_steady_near_their_weights_and_reported_apart,
    a_loop_through_a_rule_or_a_variant_is_refused,
    the_command_line_sets_and_clears_rules_and_variants,
];

const IPHONE: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1";
const ANDROID_TABLET: &str =
    "Mozilla/5.0 (Linux; Android 13; SM-X700) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36";

fn halves(first: u32, second: u32) -> Value {
    json!([{"long_url": OTHER_TARGET, "weight": first}, {"long_url": THIRD_TARGET, "weight": second}])
}

fn each_condition_picks_its_visitors_on_every_node(store: &Store) {
    let [node, other] = two_nodes(store, BEHIND_A_CDN);
    let (country, agent, language) = ("CF-IPCountry", "User-Agent", "Accept-Language");
    // The conditions, and visits with whether they hold. A header without a name is the query.
    let cases = [
        (json!({"country": ["de", "AT"]}), vec![(country, "DE", true), (country, "AT", true), (country, "FR", false)]),
        (json!({"device": ["tablet"]}), vec![(agent, ANDROID_TABLET, true), (agent, IPHONE, false)]),
        (json!({"device": ["iOS"]}), vec![(agent, IPHONE, true), (agent, ANDROID_TABLET, false)]),
        (json!({"system": ["android"]}), vec![(agent, ANDROID_TABLET, true), (agent, IPHONE, false)]),
        (
            json!({"language": ["de", "pt-BR"]}),
            vec![
                (language, "de-AT,en;q=0.8", true),
                (language, "en;q=0.5, PT-br;q=0.9,", true),
                (language, "en,de;q=0.9", false),
                (language, "pt", false),
                (language, "del", false),
                (language, "de;q=0", false),
            ],
        ),
        (
            json!({"referrer": ["news.example"]}),
            vec![
                ("Referer", "https://www.News.example:8443/a", true),
                ("Referer", "https://fakenews.example/", false),
                ("Referer", "https://example.org/news.example", false),
            ],
        ),
        (
            json!({"query": {"from": ["a b"], "beta": []}}),
            vec![("", "from=a+b&beta", true), ("", "beta=1&from=x&%66rom=a%20b", true), ("", "from=a+b", false)],
        ),
        (json!({"from": from_now(-600), "until": from_now(600)}), vec![("", "", true)]),
        (json!({"from": from_now(600)}), vec![("", "", false)]),
        (json!({"until": from_now(-600)}), vec![("", "", false)]),
    ];
    for (index, (conditions, _)) in cases.iter().enumerate() {
        let fields = json!({"rules": [rule(conditions.clone(), OTHER_TARGET)], "forward_query": false});
        node.api.link_with(&format!("case{index}"), TARGET, fields);
    }
    other.catch_up();
    for (index, (conditions, visits)) in cases.iter().enumerate() {
        for &(name, value, holds) in visits {
            let request = match name {
                "" => Request::get(&format!("/case{index}?{value}")),
                _ => Request::get(&format!("/case{index}")).header(name, value),
            };
            for node in [&node, &other] {
                let expected = if holds { OTHER_TARGET } else { TARGET };
                assert_eq!(node.send(request.clone()).header("location"), Some(expected), "{conditions}: {value}");
            }
        }
    }
}

#[test]
fn the_first_rule_whose_conditions_all_hold_wins_and_variants_take_the_rest() {
    let node = Node::start();
    let rules = [
        rule(json!({"country": ["DE"]}), "/germany"),
        rule(json!({"language": ["de"], "device": ["mobile"]}), "/both"),
        rule(json!({"language": ["de"]}), "/german"),
    ];
    node.api.link_with("app", TARGET, json!({"rules": rules, "variants": halves(0, 1), "prefix": true}));
    // No proxy is trusted here, so the country is unknown.
    let german = Request::get("/app/a?b=1").header("Accept-Language", "de").header("CF-IPCountry", "DE");
    node.send(german.clone().header("User-Agent", IPHONE)).leads_to("/both/a?b=1");
    node.send(german).leads_to("/german/a?b=1");
    node.visit("/app").leads_to(THIRD_TARGET);

    assert_eq!(node.api.edit("app", json!({"variants": null})).is(200).json()["rules"], json!(rules));
    node.visit("/app").leads_to(TARGET);
}

#[test]
fn an_answer_that_depends_on_the_visitor_is_never_cached() {
    let node = Node::start();
    for (field, value) in [
        ("rules", json!([rule(json!({"language": ["de"]}), OTHER_TARGET)])),
        ("variants", halves(1, 1)),
        ("max_clicks", json!(5)),
    ] {
        node.api.link_with(field, TARGET, json!({field: value, "status": 301, "cache_seconds": 600}));
        let path = format!("/{field}");
        for request in [Request::get(&path), Request::get(&path).header("Accept-Language", "de")] {
            node.send(request).is(301).has("cache-control", "no-store");
        }
        node.api.edit(field, json!({field: null})).is(200);
        node.visit(&path).is(301).has("cache-control", "public, max-age=600");
    }
}

fn variants_are_steady_near_their_weights_and_reported_apart(store: &Store) {
    const VISITORS: usize = 500;
    let nodes = two_nodes(store, BEHIND_A_CDN);
    nodes[0].api.link_with("test", TARGET, json!({"variants": halves(70, 30), "aliases": ["trial"]}));
    nodes[1].catch_up();
    let lots = |node: &Node, path| -> Vec<String> {
        let mut connection = node.connect();
        let lot = |visitor| {
            let address = format!("2001:db8:{visitor:x}::1");
            let answer = connection.send(&Request::get(path).header("X-Forwarded-For", address)).is(302);
            assert_eq!(answer.header("set-cookie"), None);
            answer.header("location").unwrap().to_owned()
        };
        (0..VISITORS).map(lot).collect()
    };
    let first = lots(&nodes[0], "/test");
    assert_eq!(lots(&nodes[1], "/trial"), first);

    // 350 are expected, and this is six standard deviations.
    let most = first.iter().filter(|lot| *lot == OTHER_TARGET).count();
    assert!((289..=411).contains(&most), "{most}");
    counts_up_to(2 * VISITORS as u64, || nodes[0].api.clicks("test"));
    assert_eq!(
        nodes[0].api.get("/api/urls/test/stats").is(200).json()["variants"],
        json!([{"name": OTHER_TARGET, "clicks": 2 * most}, {"name": THIRD_TARGET, "clicks": 2 * (VISITORS - most)}])
    );
}

fn a_loop_through_a_rule_or_a_variant_is_refused(store: &Store) {
    let node = Node::on(store);
    let in_german = |target| json!({"rules": [rule(json!({"language": ["de"]}), target)]});
    node.api.try_link("a", TARGET, in_german("/a")).is_problem(400, "redirect_loop");
    node.api.link_with("a", TARGET, in_german("/b"));
    node.api.try_link("b", "/a", json!({})).is_problem(400, "redirect_loop");
    node.api.link("b", TARGET);
    let back = json!({"variants": [{"long_url": "https://short.test/a", "weight": 1}]});
    assert_eq!(node.api.edit("b", back).is_problem(400, "redirect_loop").json()["field"], "variants");

    node.api.edit("a", json!({"rules": null})).is(200);
    node.api.edit("b", json!({"long_url": "/a"})).is(200);
    go_back_to_the_start(&node.api, "a").is_problem(400, "redirect_loop");
}

fn the_command_line_sets_and_clears_rules_and_variants(store: &Store) {
    let node = Node::on(store);
    let german = rule(json!({"language": ["de"]}), OTHER_TARGET);
    run(&node, &format!("shorten {TARGET} --alias app --rule {german} --variant 1={THIRD_TARGET}?a=b")).exits(0);
    node.comes_to_answer("/app", Some(&format!("{THIRD_TARGET}?a=b")));
    node.send(Request::get("/app").header("Accept-Language", "de")).leads_to(OTHER_TARGET);

    run(&node, "edit app --variant heavy").exits(2);
    assert_eq!(run(&node, "edit app --clear rules,variants --json").exits(0).json()["rules"], json!([]));
    node.comes_to_answer("/app", Some(TARGET));
}

#[test]
fn a_rule_that_could_never_work_is_refused_with_its_place() {
    let node = Node::start();
    let refused = |field: &str, value: Value| node.api.try_link("app", TARGET, json!({field: value})).faults(field);
    let sound = rule(json!({"language": ["de"]}), TARGET);
    for conditions in [
        json!({}),
        json!({"country": ["UK"]}),
        json!({"country": ["Germany"]}),
        json!({"device": ["phone"]}),
        json!({"system": ["tablet"]}),
        json!({"language": ["de_DE"]}),
        json!({"referrer": ["https://example.com/"]}),
        json!({"query": {"a": ["b\nc"]}}),
        json!({"from": from_now(60), "until": from_now(0)}),
    ] {
        refused("rules", json!([sound, rule(conditions, TARGET)])).mentions("rules[1].if");
    }
    refused("rules", json!([rule(json!({"weather": ["rain"]}), TARGET)])).mentions("weather");
    refused("rules", json!(vec![sound; 301]));
    for target in ["javascript:alert(1)", "//example.com", "https://example.com/\r\nSet-Cookie: a=1"] {
        refused("rules", json!([rule(json!({"language": ["de"]}), target)]));
        refused("variants", json!([{"long_url": target, "weight": 1}]));
    }
    refused("variants", halves(0, 0));
    let open_host = json!({"prefix": true, "variants": [{"long_url": "https://example.com{path}", "weight": 1}]});
    node.api.try_link("app", TARGET, open_host).faults("variants");
}
