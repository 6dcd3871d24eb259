//! Previews, public mode, and what keeps both from abuse.

mod addresses;
mod complaints;
mod fetching;
mod hosts;
mod mock;
mod previews;
mod public;
mod rates;
mod reputation;

use crate::harness::*;

const PUBLIC: &str = "public: {site: default}";
const BEHIND_A_BALANCER: &str = "trusted_proxies: [127.0.0.0/8, 10.0.0.0/8]";
const HOSTILE: &str = "\"><b id=probe>";

fn form(path: &str, name: &str, value: &str) -> Request {
    Request::new("POST", path)
        .header("Content-Type", "application/x-www-form-urlencoded")
        .body(format!("{name}={}", encoded(value)))
}

fn shortening(target: &str) -> Request {
    Request::new("POST", "/api/shorten").json(&json!({"long_url": target}))
}

/// Makes a link without a key, and gives its code.
#[track_caller]
fn strangers_link(node: &Node, target: &str) -> String {
    node.send(shortening(target)).is(201).json()["code"].as_str().unwrap().to_owned()
}

fn from(address: &str, request: Request) -> Request {
    request.header("X-Forwarded-For", address)
}

/// Neither the headers nor the body hold the text.
#[track_caller]
fn conceals(answer: Response, text: &str) {
    assert!(!format!("{:?}{}", answer.message.headers, answer.text()).contains(text), "{text:?} shows: {answer}");
}

/// A 429 from a window of an hour.
#[track_caller]
fn is_limited(answer: Response) -> Response {
    let answer = answer.is(429);
    let wait: u64 = answer.header("retry-after").unwrap().parse().unwrap();
    assert!((1800..=3600).contains(&wait), "{answer}");
    answer
}

fn reload(node: &mut Node, yaml: &str) {
    let reloads = |node: &Node| node.process.stderr().matches("reloaded").count();
    let before = reloads(node);
    node.setup.rewrite(yaml);
    node.process.signal(Signal::HUP);
    eventually("the reload", || reloads(node) > before);
}
