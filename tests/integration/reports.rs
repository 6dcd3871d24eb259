//! Reports on clicks, the events that leave a node, and monitoring.

pub mod clock;
mod corpus;
mod counting;
mod floods;
mod misses;
mod monitoring;
mod seeded;
mod stream;
mod tally;
mod webhooks;

use std::collections::BTreeMap;

use crate::harness::*;

const BEHIND_A_CDN: &str = "{trusted_proxies: [127.0.0.0/8, 10.0.0.0/8], geoip: {header: CF-IPCountry}}";
const IPHONE: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1";
const GOOGLEBOT: &str = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";

/// The example in the tests of the Standard Webhooks libraries.
const WEBHOOK_SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

pub fn with_webhooks(setup: Setup, urls: &[String]) -> Setup {
    let hooks: Vec<_> = urls.iter().map(|url| json!({"url": url, "secret": WEBHOOK_SECRET})).collect();
    setup.yaml(&json!({"webhooks": hooks}).to_string())
}

/// Waits until the node has saved that many clicks since its start, bots included.
#[track_caller]
fn saves(node: &Node, clicks: usize) {
    counts_up_to(clicks as u64, || node.api.metric("waypost_clicks_saved_total"));
}

fn wait_for_the_fold(store: &Store) {
    eventually("the log to be folded", || store.number("SELECT count(*) FROM waypost_click_log") == 0);
}

#[track_caller]
fn link_report(node: &Node, code: &str) -> Value {
    node.api.get(&format!("/api/urls/{}/stats", encoded(code))).is(200).json()
}

#[track_caller]
fn site_report(node: &Node) -> Value {
    node.api.get("/api/stats").is(200).json()
}

/// A report's rows, each as its name and its number.
#[track_caller]
fn rows<'a>(report: &'a Value, section: &str) -> Vec<(&'a str, u64)> {
    let (name, number) = match section {
        "series" => ("at", "clicks"),
        "top_links" => ("code", "clicks"),
        "missed_paths" => ("path", "count"),
        _ => ("name", "clicks"),
    };
    let rows = report[section].as_array().unwrap_or_else(|| panic!("no {section} in {report}"));
    rows.iter().map(|row| (row[name].as_str().unwrap(), row[number].as_u64().unwrap())).collect()
}

fn counted<T: Ord>(names: impl IntoIterator<Item = T>) -> BTreeMap<T, u64> {
    let mut counts = BTreeMap::new();
    names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}
