//! How codes are generated, and how long links live.

use std::collections::HashSet;

use parking_lot::Mutex;

use crate::harness::*;

on_every_store![the_counter_repeats_no_code_across_nodes_and_kills, the_counter_passes_over_taken_codes];

const COUNTER: &str = "codes: {scheme: counter}";

fn generate(node: &Node, count: usize) -> Vec<String> {
    let codes = codes_of(&node.api.bulk((0..count).map(|_| json!({"long_url": TARGET}))).into());
    assert_eq!(codes.iter().collect::<HashSet<_>>().len(), count, "a code came twice");
    codes
}

#[test]
fn codes_have_the_length_and_alphabet_that_are_set() {
    let base62: HashSet<char> = ('0'..='9').chain('a'..='z').chain('A'..='Z').collect();
    let print: HashSet<char> = ('2'..='9').chain('a'..='z').filter(|letter| !"ol".contains(*letter)).collect();
    for (settings, length, alphabet) in [
        ("length: 4", 4, &base62),
        ("length: 32", 32, &base62),
        ("alphabet: print", 7, &print),
        ("scheme: counter", 4, &base62),
        ("scheme: counter, length: 9, alphabet: print", 9, &print),
    ] {
        let node = Setup::new().yaml(&format!("codes: {{{settings}}}")).start();
        let codes = generate(&node, 500);
        for code in &codes {
            assert_eq!(code.len(), length, "{settings}");
            assert!(code.contains(char::is_numeric) && code.contains(char::is_alphabetic), "{code}");
        }
        assert_eq!(&codes.concat().chars().collect::<HashSet<_>>(), alphabet, "{settings}");
        node.visit(&format!("/{}", codes[0])).leads_to(TARGET);
    }
    for length in [3, 33] {
        Setup::new().yaml(&format!("codes: {{length: {length}}}")).run(&["check"]).exits(2).mentions("codes.length");
    }
}

#[test]
fn the_counter_has_another_order_in_each_store() {
    let [one, other] = [(); 2].map(|()| generate(&Setup::new().yaml(COUNTER).start(), 200));
    assert!(one.iter().filter(|code| other.contains(code)).count() < 5);
    let alike = one.windows(2).filter(|pair| pair[0][..2] == pair[1][..2] || pair[0][2..] == pair[1][2..]);
    assert!(alike.count() < 10, "{one:?}");
}

fn the_counter_repeats_no_code_across_nodes_and_kills(store: &Store) {
    let mut nodes = [(); 2].map(|()| Setup::on(store).yaml(COUNTER).start());
    let issued = Mutex::new(Vec::new());
    for round in 1..=3 {
        at_once(5, |thread| {
            if thread == 4 {
                let enough = issued.lock().len() + 50;
                eventually("codes to flow", || issued.lock().len() >= enough);
                return nodes.iter().for_each(|node| node.process.signal(Signal::KILL));
            }
            let api = &nodes[thread % 2].api;
            let Ok(mut client) = api.try_connect() else { return };
            for number in 0..5000 {
                let body = json!({"long_url": format!("{TARGET}/{round}/{thread}/{number}")});
                let Ok(answer) = client.try_send(&api.request("POST", "/api/shorten").json(&body)) else { break };
                issued.lock().push(answer.is(201).json());
            }
        });
        nodes = nodes.map(|node| node.crash().start());
    }
    for link in issued.into_inner() {
        let code = link["code"].as_str().unwrap();
        assert_eq!(code.len(), 4);
        nodes[0].visit(&format!("/{code}")).leads_to(link["long_url"].as_str().unwrap());
    }
}

fn the_counter_passes_over_taken_codes(store: &Store) {
    // A copy shares the secret, so it tells which codes come next.
    let (node, twin) = (Setup::on(store).yaml(COUNTER).start(), Store::sqlite());
    node.setup.run(&["copy", "--to", &twin.url()]).exits(0);
    let next = generate(&Setup::on(&twin).yaml(COUNTER).start(), 3);

    node.api.link(&next[0], OTHER_TARGET);
    node.api.link(&next[1], OTHER_TARGET);
    node.api.delete(&next[1]).is(204);
    assert_eq!(node.api.generate(TARGET), next[2]);
    node.visit(&format!("/{}", next[0])).leads_to(OTHER_TARGET);
}

fn days_of(link: &Value) -> i64 {
    time_of(&link["created_at"]).duration_until(time_of(&link["expires_at"])).as_hours() / 24
}

#[test]
fn a_link_without_an_expiry_gets_the_default_lifetime() {
    let node = Setup::new().yaml("links: {default_lifetime: 90d}").start();
    assert_eq!(days_of(&node.api.link("plain", TARGET)), 90);
    assert_eq!(days_of(&node.api.link_with("long", TARGET, json!({"expires_in": 400 * 86400}))), 400);
    node.setup.import(format!("imported,{TARGET}\n"), &[]).exits(0);
    assert_eq!(days_of(&node.setup.show("imported")), 90);
}

#[test]
fn no_link_outlives_the_longest_lifetime() {
    let node = Setup::new().yaml("links: {max_lifetime: 30d}").start();
    assert_eq!(days_of(&node.api.link("plain", TARGET)), 30);
    assert_eq!(days_of(&node.api.link_with("full", TARGET, json!({"expires_in": 30 * 86400}))), 30);
    for fields in
        [json!({"expires_in": 31 * 86400}), json!({"expires_at": from_now(31 * 86400)}), json!({"expires_at": null})]
    {
        node.api.try_link("long", TARGET, fields.clone()).is_problem(400, "invalid").mentions("expires_");
        node.api.edit("plain", fields).is_problem(400, "invalid").mentions("expires_");
    }
    node.stop().yaml("links: {default_lifetime: 31d}").run(&["check"]).exits(2).mentions("links.default_lifetime");
}
