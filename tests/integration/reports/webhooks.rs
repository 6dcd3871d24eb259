//! Changes of links reach webhooks signed, in order and at least once.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;

use super::clock::Clock;
use super::*;

on_every_store![
    each_change_arrives_in_order_as_it_was_at_the_time,
    a_delivery_that_a_crash_cut_short_is_made_again,
    two_nodes_take_turns,
    the_history_is_kept_until_it_is_delivered,
];

const PATH: &str = "/hooks/token-in-the-url";
const FAILURES: &str = r#"waypost_webhook_deliveries_total{result="error"}"#;

/// As Standard Webhooks 1.0 specifies, and with another library than the node's.
fn signature(id: &str, timestamp: &str, body: &[u8]) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &STANDARD.decode(&WEBHOOK_SECRET["whsec_".len()..]).unwrap());
    format!("v1,{}", STANDARD.encode(hmac::sign(&key, &[id.as_bytes(), timestamp.as_bytes(), body].join(&b'.'))))
}

fn url_of(receiver: &impl Server) -> String {
    format!("{}{PATH}", receiver.url())
}

fn sending_to(receiver: &MockSite, store: &Store) -> Setup {
    with_webhooks(Setup::on(store), &[url_of(receiver)])
}

/// Verifies every attempt, and gives each message once, as a receiver would by its id.
fn events(receiver: &MockSite) -> Vec<Value> {
    let (mut bodies, mut events) = (BTreeMap::new(), Vec::new());
    for request in receiver.requests() {
        assert_eq!((request.word(0), request.header("content-type")), ("POST", Some("application/json")));
        let [id, timestamp, signed] =
            ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| request.header(name).unwrap());
        assert_eq!(signed, signature(id, timestamp, &request.body));
        assert!(!id.contains('.') && timestamp.parse::<i64>().unwrap().abs_diff(Timestamp::now().as_second()) < 300);
        match bodies.insert(id.to_owned(), request.body.clone()) {
            Some(earlier) => assert_eq!(earlier, request.body),
            None => events.push(serde_json::from_slice(&request.body).unwrap()),
        }
    }
    events
}

#[track_caller]
fn receives(receiver: &MockSite, count: usize) -> Vec<Value> {
    counts_up_to(count as u64, || events(receiver).len() as u64);
    events(receiver)
}

#[track_caller]
fn receives_codes(receiver: &MockSite, codes: &[String]) {
    let links: Value = receives(receiver, codes.len()).iter().map(|event| event["data"].clone()).collect();
    assert_eq!(codes_of(&links), codes);
}

#[test]
fn the_tests_sign_as_the_published_example_does() {
    let signed = signature("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", br#"{"test": 2432232314}"#);
    assert_eq!(signed, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
}

fn each_change_arrives_in_order_as_it_was_at_the_time(store: &Store) {
    let receiver = MockSite::answering(200);
    let setup = sending_to(&receiver, store);
    setup.run(&["shorten", TARGET, "--alias", "before-the-webhook"]).exits(0);
    let node = setup.start();
    let (ann, mut expected) = (node.api.as_new("editor", "ann"), Vec::new());

    // Nothing is delivered until every change has been made.
    receiver.answer(PATH, 503);
    expected.push(("link.created", ann.link_with("café", TARGET, json!({"tags": ["menu"]}))));
    for title in ["First", "Second"] {
        expected.push(("link.updated", ann.edit("café", json!({"title": title})).is(200).json()));
    }
    for target in [OTHER_TARGET, TARGET] {
        ann.delete("café").is(204);
        expected.push(("link.deleted", expected.last().unwrap().1.clone()));
        expected.push(("link.created", ann.link("café", target)));
        expected.push(("link.updated", ann.edit("café", json!({"disabled": true})).is(200).json()));
    }
    eventually("an attempt to fail", || node.api.metric(FAILURES) > 0);
    counts_up_to(expected.len() as u64, || node.api.metric("waypost_webhook_backlog"));
    assert_eq!(events(&receiver).len(), 1);
    receiver.answer(PATH, 200);

    for (event, (kind, mut link)) in receives(&receiver, expected.len()).into_iter().zip(expected) {
        link.as_object_mut().unwrap().retain(|name, _| name != "click_count" && name != "preview");
        if kind == "link.deleted" {
            (link["deleted"], link["updated_at"]) = (true.into(), event["timestamp"].clone());
        }
        assert_eq!(event, json!({"type": kind, "timestamp": link["updated_at"], "actor": "ann", "data": link}));
    }
    node.setup.run(&["delete", "before-the-webhook"]).exits(0);
    assert_eq!(receives(&receiver, 10)[9]["data"]["code"], "before-the-webhook");
    eventually("the backlog to go", || node.api.metric("waypost_webhook_backlog") == 0);
}

fn a_delivery_that_a_crash_cut_short_is_made_again(store: &Store) {
    let (receiver, clock) = (MockSite::answering(200), Clock::at(Timestamp::now()));
    let (mut codes, mut setup) = (Vec::new(), None);
    receiver.while_stalled(|| {
        let node = clock.rules(sending_to(&receiver, store)).start();
        codes = Batch::make(&node, "link").codes;
        receives(&receiver, 1);
        setup = Some(node.crash());
    });
    // Spares the wait for the dead node's turn to lapse.
    clock.set_ahead(20);
    let _node = setup.unwrap().start();
    receives_codes(&receiver, &codes);
    assert!(receiver.requests().len() > codes.len());
}

fn two_nodes_take_turns(store: &Store) {
    let receiver = MockSite::answering(200);
    let nodes = [(); 2].map(|()| sending_to(&receiver, store).start());
    let mut codes: Vec<_> = (0..40).map(|number| nodes[number % 2].api.generate(TARGET)).collect();
    receives_codes(&receiver, &codes);
    eventually("the backlog to go", || nodes.iter().all(|node| node.api.metric("waypost_webhook_backlog") == 0));
    assert_eq!(receiver.requests().len(), codes.len());

    let [first, second] = nodes;
    first.stop();
    codes.push(second.api.generate(TARGET));
    receives_codes(&receiver, &codes);
}

fn the_history_is_kept_until_it_is_delivered(store: &Store) {
    let receiver = MockSite::answering(500);
    let node = sending_to(&receiver, store).yaml("retention: {sweep_every: 200ms, history: 1ms}").start();
    let codes = Batch::make(&node, "link").codes;
    // The pause between two attempts holds several sweeps.
    eventually("two attempts to fail", || node.api.metric(FAILURES) >= 2);
    let history = || store.number("SELECT count(*) FROM waypost_history");
    assert_eq!(history(), 1 + codes.len() as i64);

    receiver.answer(PATH, 200);
    receives_codes(&receiver, &codes);
    eventually("the history to go", || history() == 1);
}

#[test]
fn a_stalled_receiver_holds_up_no_write_no_redirect_and_no_other_webhook() {
    let (stalled, other) = (MockSite::answering(200), MockSite::answering(200));
    let node = with_webhooks(Setup::new(), &[url_of(&stalled), url_of(&other)]).start();
    let mut codes = vec![node.api.generate(TARGET)];
    receives_codes(&stalled, &codes);
    stalled.while_stalled(|| {
        codes.push(node.api.generate(TARGET));
        receives_codes(&stalled, &codes);
        let batch = Batch::make(&node, "link");
        batch.is_right_on(&node);
        codes.extend(batch.codes);
        receives_codes(&other, &codes);
        assert_eq!(events(&stalled).len(), 2);
    });
    receives_codes(&stalled, &codes);
}

#[test]
fn a_failing_webhook_shows_neither_its_url_nor_its_secret() {
    let (closed, redirecting) = (ReservedPort::new(), MockSite::answering(307));
    let node = with_webhooks(Setup::new(), &[url_of(&closed), url_of(&redirecting)]).start();
    node.api.generate(TARGET);
    eventually("both to fail", || node.process.stderr().matches("a webhook fails").count() == 2);
    assert!(!redirecting.was_asked_for("/"));

    let check = node.setup.run(&["check"]);
    let shown =
        [node.process.stderr(), node.process.stdout(), node.api.visit("/metrics").text(), check.stdout].concat();
    for private in [PATH, &closed.address().to_string(), &WEBHOOK_SECRET["whsec_".len()..]] {
        assert!(!shown.contains(private), "{private} in {shown}");
    }
    let faulty =
        node.stop().yaml(&json!({"webhooks": [{"url": url_of(&closed), "secret": "whsec_c2hvcnQ="}]}).to_string());
    assert!(!faulty.run(&["check"]).exits(2).mentions("webhooks[0].secret").stderr.contains("c2hvcnQ"));
}
