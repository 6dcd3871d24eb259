//! The reputation check, against a mock of Safe Browsing's Lookup API, version 4.

use std::io;

use super::mock::{Mock, reply};
use super::*;

const API_KEY: &str = "the-key-of-the-service";
const CALL: &str = "/v4/threatMatches:find";
const LISTED: &str = "https://phishing.example/login?a=%2f";

fn service(target: &str, body: &[u8], connection: &mut Connection) -> io::Result<()> {
    let answer = |status, body: Value| reply(connection, status, "Content-Type: application/json", body.to_string());
    let request: Value = serde_json::from_slice(body).unwrap_or_default();
    let names =
        |list: &str, name: &str| request["threatInfo"][list].as_array().is_some_and(|all| all.contains(&json!(name)));
    let entries = request["threatInfo"]["threatEntries"].as_array().cloned().unwrap_or_default();
    let is_valid = target == format!("{CALL}?key={API_KEY}")
        && request["client"]["clientId"].is_string()
        && names("threatEntryTypes", "URL")
        && names("platformTypes", "ANY_PLATFORM")
        && (1..=500).contains(&entries.len());
    if !is_valid {
        return answer(400, json!({"error": {"code": 400, "status": "INVALID_ARGUMENT"}}));
    }
    let matches: Vec<_> = (entries.iter())
        .filter(|entry| entry["url"] == LISTED && names("threatTypes", "SOCIAL_ENGINEERING"))
        .map(|entry| {
            json!({
                "threatType": "SOCIAL_ENGINEERING",
                "platformType": "ANY_PLATFORM",
                "threatEntryType": "URL",
                "threat": entry,
                "cacheDuration": "300s",
            })
        })
        .collect();
    answer(200, if matches.is_empty() { json!({}) } else { json!({"matches": matches}) })
}

fn asking(setup: Setup, service: &impl Server, recheck_every: &str) -> Node {
    let settings = json!({"api_key": API_KEY, "url": service.url() + CALL, "recheck_every": recheck_every});
    setup.yaml(PUBLIC).yaml(&json!({"targets": {"safe_browsing": settings}}).to_string()).start()
}

on_every_store![a_target_that_is_listed_later_is_reported_and_a_strangers_link_is_turned_off];

fn a_target_that_is_listed_later_is_reported_and_a_strangers_link_is_turned_off(store: &Store) {
    let node = Setup::on(store).yaml(PUBLIC).start();
    node.api.bulk((0..500).map(|_| json!({"long_url": TARGET})));
    node.api.link_with("printed", TARGET, json!({"expired_url": LISTED, "disabled": true, "aliases": ["twin"]}));
    node.api.link_with("off", LISTED, json!({"disabled": true}));
    let (bad, good) = (strangers_link(&node, LISTED), strangers_link(&node, TARGET));

    let service = Mock::start(service);
    let node = asking(node.stop(), &service, "100ms");
    eventually("a third round", || service.requests().len() > 4);
    let reports = node.api.get("/api/abuse").mentions("social engineering").json();
    let mut codes = codes_of(&reports);
    codes.sort_by_key(|code| *code == bad);
    assert_eq!(codes, ["printed", &bad]);
    node.visit("/printed").leads_to(LISTED);
    node.visit(&format!("/{bad}")).is_our_page(410);
    node.visit(&format!("/{good}")).is(200);
}

#[test]
fn a_listed_target_is_refused_however_it_is_written() {
    let service = Mock::start(service);
    let node = asking(Setup::new(), &service, "24h");
    strangers_link(&node, TARGET);
    node.api.link("menu", TARGET);
    let ruled = json!({"rules": [{"if": {"language": ["de"]}, "long_url": LISTED}]});
    for answer in [
        node.send(shortening(LISTED)),
        node.api.shorten(json!({"long_url": LISTED})),
        node.api.edit("menu", json!({"long_url": LISTED})),
        node.api.edit("menu", ruled),
        node.api.post("/api/shorten", json!({"long_url": TARGET, "expired_url": LISTED})),
    ] {
        answer.is_problem(400, "target_blocked").mentions("social engineering");
    }
    node.setup.run(&["shorten", LISTED]).exits(1).mentions("social engineering");
    node.setup.import(format!("code,url\nnew,{LISTED}\n"), &[]).exits(1).mentions("social engineering");

    let asked = service.requests().len();
    node.api.edit("menu", json!({"long_url": TARGET, "title": "The same target"})).is(200);
    node.api.generate("mailto:ann@example.com");
    let made = node.api.bulk((0..600).map(|row| json!({"long_url": if row == 550 { LISTED } else { TARGET }})));
    let refused: Vec<_> = (0..600).filter(|&row| made[row]["code"] == "target_blocked").collect();
    assert_eq!((refused, service.requests().len() - asked), (vec![550], 2));
}

#[test]
fn without_an_answer_a_key_goes_on_and_a_stranger_waits() {
    let service = MockSite::answering(500);
    let node = asking(Setup::new(), &service, "24h");
    for status in [500, 200] {
        // The body of the 200 is not JSON.
        service.answer(CALL, status);
        node.api.generate(TARGET);
        let refusal = node.send(shortening(TARGET)).is_problem(503, "reputation_unavailable");
        conceals(refusal.has("retry-after", "5"), API_KEY);
    }
    let log = node.process.stderr();
    assert!(log.contains("the reputation check failed") && !log.contains(API_KEY), "{log}");
}
