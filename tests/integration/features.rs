//! Rules, guards, second codes, history, QR codes and teams.

mod aliases;
mod bulk;
mod capture;
mod choices;
mod history;
mod limited;
mod passwords;
mod qr;
mod teams;

use crate::harness::*;

const BEHIND_A_CDN: &str = "{trusted_proxies: [127.0.0.0/8], geoip: {header: CF-IPCountry}}";
const THIRD_TARGET: &str = "https://example.com/third";
/// No answer may hold [`SECRET_MARK`] unless it is a redirect past the guard.
const SECRET: &str = "https://example.com/hush-hush";
const SECRET_MARK: &str = "hush-hush";

fn two_nodes(store: &Store, settings: &str) -> [Node; 2] {
    [(); 2].map(|()| Setup::on(store).yaml(settings).start())
}

/// What a browser sends for a link's form.
fn form(path: &str, password: &str) -> Request {
    Request::new("POST", path)
        .header("Content-Type", "application/x-www-form-urlencoded")
        .body(format!("password={}", encoded(password)))
}

/// The visits that nobody is looking at.
fn automatic_visits(path: &str) -> [Request; 6] {
    let by = |name, value| Request::get(path).header(name, value);
    [
        Request::new("HEAD", path),
        by("User-Agent", "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)"),
        by("User-Agent", "WhatsApp/2.24.1 A"),
        by("Sec-Purpose", "prefetch;prerender"),
        by("Purpose", "prefetch"),
        Request::get(path).without("User-Agent"),
    ]
}

#[track_caller]
fn keeps_the_secret(answer: Response) -> Response {
    let (_, headers, body) = answer.substance();
    assert!(!format!("{headers:?}{body}").contains(SECRET_MARK), "{answer}");
    answer.has("cache-control", "no-store")
}

fn restore(api: &Api, code: &str, body: Value) -> Response {
    api.post(&format!("/api/urls/{}/restore", encoded(code)), body)
}

/// Newest first.
#[track_caller]
fn revisions(api: &Api, code: &str) -> Vec<Value> {
    let page = api.get(&format!("/api/urls/{}/history", encoded(code))).is(200).json();
    page["items"].as_array().unwrap().clone()
}

#[track_caller]
fn go_back_to_the_start(api: &Api, code: &str) -> Response {
    restore(api, code, json!({"revision": revisions(api, code).last().unwrap()["revision"]}))
}

/// For each code, that of its link or of its problem.
#[track_caller]
fn change_many(api: &Api, codes: &[&str], action: &str, fields: Value) -> Vec<String> {
    codes_of(&api.post("/api/bulk", json!({"codes": codes, "action": action, "fields": fields})).is(200).json())
}

/// A command whose arguments hold no spaces.
fn run(node: &Node, line: &str) -> Run {
    node.setup.run(&line.split(' ').collect::<Vec<_>>())
}

fn rule(conditions: Value, target: &str) -> Value {
    json!({"if": conditions, "long_url": target})
}
