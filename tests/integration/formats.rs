//! Stores of every released format still open, whole.
//!
//! `formats/N/` holds a store of each kind in format N, and notes of what the version that wrote it answered.
//! Nodes run at the time of that writing, so nothing in the stores ever lapses.

mod reading;
mod writing;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::harness::*;
use crate::reports::clock::Clock;

on_every_store![a_kept_store_of_format_1_opens_whole, a_store_written_now_opens_whole];

fn a_kept_store_of_format_1_opens_whole(store: &Store) {
    reading::check(store, &kept("1"));
}

/// With `WAYPOST_KEEP_FORMAT=N`, the store stays as that of format N.
fn a_store_written_now_opens_whole(store: &Store) {
    let scratch = TempDir::new().unwrap();
    let folder = std::env::var("WAYPOST_KEEP_FORMAT").map_or(scratch.path().to_owned(), |format| kept(&format));
    let written = if store.url().starts_with("sqlite") { Store::sqlite() } else { Store::postgres() };
    fs::create_dir_all(&folder).unwrap();
    writing::write(&written, &folder);
    reading::check(store, &folder);

    let format = written.number("SELECT value FROM waypost_meta WHERE name = 'format'");
    assert!(store.dump_in(&kept(&format.to_string())).exists(), "no store of format {format} is kept");
}

fn kept(format: &str) -> PathBuf {
    Path::new(ROOT).join("tests/integration/formats").join(format)
}

/// What only the writer can know.
#[derive(Serialize, Deserialize)]
struct Notes {
    editor_key: String,
    revoked_key: String,
    sign_in_cookie: String,
    generated_code: String,
    anonymous_code: String,
    /// What the counter would have given next.
    next_code: String,
    first_answer: Value,
    /// Calls to the API, and their answers.
    answers: Vec<(String, Value)>,
}

fn notes_in(store: &Store, folder: &Path) -> PathBuf {
    store.dump_in(folder).with_extension("json")
}

const SETTINGS: &str = "
    sites: {large: {public_url: 'https://large.test'}}
    public: {site: default}
    codes: {scheme: counter}
    trusted_proxies: [127.0.0.0/8]
    geoip: {header: Country}
    clicks: {fold_every: 24h}
";

/// A site with fewer is searched without the index.
const MANY_LINKS: usize = 2100;
/// Enough for the large form of the count of visitors.
const CROWD: u64 = 5000;
const LINK_PASSWORD: &str = "open-sesame";

fn setup(store: &Store, clock: &Clock) -> Setup {
    clock.rules(Setup::on(store).yaml(SETTINGS))
}

fn target(path: &str) -> String {
    format!("https://example.com/{path}")
}

fn visit_by(visitor: u64, path: &str) -> Request {
    Request::get(path).header("X-Forwarded-For", format!("2001:db8:{visitor:x}::1"))
}

fn form(path: &str, name: &str, value: &str) -> Request {
    let request = Request::new("POST", path).header("Content-Type", "application/x-www-form-urlencoded");
    request.body(format!("{name}={}", encoded(value)))
}

fn shorten_once(api: &Api) -> Response {
    let request = api.request("POST", "/api/shorten").header("Idempotency-Key", "once");
    api.send(request.json(&json!({"long_url": target("once"), "tags": ["retried"]})))
}

/// An export's lines come as an array.
fn answer(api: &Api, call: &str) -> Value {
    let answer = api.get(call).is(200);
    if !call.starts_with("/api/export") {
        return answer.json();
    }
    answer.text().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

fn rows(store: &Store, table: &str) -> i64 {
    store.number(&format!("SELECT count(*) FROM waypost_{table}"))
}
