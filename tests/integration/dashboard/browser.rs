//! Starts what each walk in `tests/browser` needs, and has it drive Chromium.

use std::process::Command;

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::reports::clock::Clock;

const BEHIND_A_CDN: &str = "{trusted_proxies: [127.0.0.1], geoip: {header: CF-IPCountry}}";
const SECOND_SITE: &str = "sites: {brief: {public_url: 'https://brief.test', hosts: [localhost]}}";
const TAKING_REPORTS: &str = "public: {reports_everywhere: true}";

/// Each wait in a walk is bounded, so the whole is too.
fn walk(name: &str, node: &Node, variables: &[(&str, &str)]) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser");
    let mut command = Command::new("node");
    command.current_dir(folder).arg(format!("{name}.js")).envs(variables.iter().copied());
    command.env("ADMIN", node.api.url()).env("EDGE", node.url()).env("KEY", &node.api.key);
    let output = command.output().expect("Node.js runs; tests/run installs it");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Fetching is off again afterwards, since the walks' targets are not on loopback.
fn with_a_dead_target(setup: Setup, site: &MockSite) -> Setup {
    let node = setup.yaml("previews: {fetch: true, allowed_networks: [127.0.0.1]}").start();
    node.api.link_with("tasting", &format!("{}/events/tasting", site.url()), json!({"title": "Tasting evening"}));
    eventually("the target to be found dead", || node.api.read("tasting").json()["preview"]["dead"] == true);
    node.stop().yaml("previews: {fetch: false}")
}

#[test]
fn signing_in_and_making_links() {
    let site = MockSite::with_pages(&["/pricing"]);
    walk("making", &Node::in_front_of(&site), &[]);
}

#[test]
fn the_list_and_the_overview() {
    walk("finding", &with_a_dead_target(Setup::new().yaml(SECOND_SITE), &MockSite::answering(404)).start(), &[]);
}

#[test]
fn one_link() {
    walk("link", &Setup::on(&Store::postgres()).yaml(BEHIND_A_CDN).start(), &[]);
}

#[test]
fn importing_and_exporting() {
    let site = ReservedPort::new();
    walk("transfer", &Node::in_front_of(&site), &[("SITE", &site.url())]);
}

#[test]
fn keys_abuse_status_and_forged_posts() {
    walk("running", &Setup::new().yaml(TAKING_REPORTS).start(), &[]);
}

#[test]
fn hostile_text_stays_text() {
    walk("hostile", &Setup::new().yaml(TAKING_REPORTS).start(), &[]);
}

#[test]
fn sign_on_with_a_real_provider() {
    let (store, admin, provider) = (Store::sqlite(), ReservedPort::new(), ReservedPort::new());
    // Another site than the dashboard's, as `SameSite` sees it.
    let (issuer, secret) = (format!("http://localhost:{}", provider.address().port()), "a secret: 100%+/");
    let setup = |roles: &[&Value]| {
        let oidc = json!({"issuer": issuer, "client_id": "waypost", "client_secret": secret, "roles": roles});
        Setup::on(&store).yaml(&json!({"admin": {"public_url": admin.url(), "oidc": oidc}}).to_string())
    };
    let editors = json!({"role": "editor", "groups": ["campaigns"]});
    let viewers = json!({"role": "viewer", "addresses": ["@example.com"]});
    let node = setup(&[&editors, &viewers]).yaml(&format!("admin: {{listen: '{}'}}", admin.address())).start();
    let other = setup(&[&editors]).start();
    walk("sign_on", &node, &[("ISSUER", &issuer), ("CLIENT_SECRET", secret), ("OTHER_NODE", &other.api.url())]);
}

#[test]
fn every_page_is_accessible_in_both_themes_and_fits_a_phone() {
    let (site, clock) =
        (MockSite::with_pages(&["/"]), Clock::at(Timestamp::now() - SignedDuration::from_hours(60 * 24)));
    let setup = clock.rules(Setup::new().in_front_of(&site)).yaml(BEHIND_A_CDN).yaml(SECOND_SITE).yaml(TAKING_REPORTS);
    let setup = setup.yaml("{public_url: 'https://example.com', public: {site: brief}}");
    walk("tour", &with_a_dead_target(setup, &site).start(), &[("CLOCK", &clock.file())]);
}
