//! The metrics and the files in `conf/monitoring`, against a real Prometheus.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::Command;

use super::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/conf/monitoring");

fn shipped(name: &str) -> String {
    fs::read_to_string(format!("{FOLDER}/{name}")).unwrap()
}

#[track_caller]
fn promtool(arguments: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) {
    let output = prepare(Command::new("promtool").args(arguments.split(' ')).current_dir(FOLDER)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

/// A node with every part that has metrics.
struct Everything {
    node: Node,
    _needs: (MockSite, Redis, Authority),
}

impl Everything {
    fn start() -> Self {
        let (site, redis, authority) = (MockSite::with_pages(&["/hook"]), Redis::start(), Authority::new());
        let certificate = json!({"cert": authority.path("server.crt"), "key": authority.path("server.key")});
        let settings = json!({
            "tls": {"listen": "127.0.0.1:0", "certificates": [certificate]},
            "redis": {"click_stream_length": 100},
            "log": {"access": "access.log"},
        });
        let setup = Setup::new().in_front_of(&site).caching_in(&redis.url()).yaml(&settings.to_string());
        let node = with_webhooks(setup, &[format!("{}/hook", site.url())]).start().once_filtered();
        Self { node, _needs: (site, redis, authority) }
    }

    fn work(&self) {
        self.node.visit(&format!("/{}", self.node.api.generate(TARGET))).leads_to(TARGET);
        self.node.visit("/page").is_from_the_site();
    }
}

/// Each metric's name, type and labels.
fn described(metrics: &str) -> String {
    let mut families: Vec<(&str, BTreeSet<&str>)> = Vec::new();
    for line in metrics.lines() {
        if let Some(family) = line.strip_prefix("# TYPE ") {
            families.push((family, BTreeSet::new()));
        } else if let Some((_, labels)) = line.split_once('{').filter(|_| !line.starts_with('#')) {
            let names = labels.split(',').filter_map(|label| Some(label.split_once('=')?.0));
            families.last_mut().unwrap().1.extend(names.filter(|&name| name != "le"));
        }
    }
    families
        .iter()
        .map(|(family, labels)| labels.iter().fold(family.to_string(), |all, it| all + " " + it) + "\n")
        .collect()
}

#[test]
fn the_metrics_keep_their_names_and_promtool_accepts_them() {
    let everything = Everything::start();
    let node = &everything.node;
    everything.work();
    saves(node, 1);
    let metrics =
        node.api.visit("/metrics").is(200).mentions(r#"redirect_duration_seconds_bucket{le="0.000001"}"#).text();
    let (names, snapshot) = (described(&metrics), include_str!("metrics.txt"));
    assert!(names == snapshot, "metrics.txt and docs/monitoring.md must follow:\n{names}");

    node.setup.file("metrics", metrics);
    promtool("check metrics", |command| command.stdin(File::open(node.setup.path("metrics")).unwrap()));

    // The tests of the alerts invent their series, and would not notice a wrong name.
    let alerts = shipped("alerts.yml");
    let words = alerts.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    for name in words.filter(|word| word.starts_with("waypost_") || word.starts_with("process_")) {
        assert!(names.contains(&format!("{} ", name.trim_end_matches("_bucket"))), "{name}");
    }
}

#[test]
fn promtool_accepts_the_configuration_and_every_alert_passes_its_test() {
    for arguments in
        ["check config prometheus.yml", "check rules --lint-fatal alerts.yml", "test rules alerts.test.yml"]
    {
        promtool(arguments, |command| command);
    }
    let tests = shipped("alerts.test.yml");
    for name in shipped("alerts.yml").lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(tests.contains(&format!("alertname: {name}\n")), "{name} has no test");
    }
}

#[test]
fn every_query_of_the_dashboard_returns_data() {
    let (everything, port) = (Everything::start(), ReservedPort::new());
    let Node { setup, api, .. } = &everything.node;
    let mut config: Value = serde_yaml::from_str(&shipped("prometheus.yml")).unwrap();
    config["scrape_configs"][0]["static_configs"][0]["targets"] = json!([api.address()]);
    config["scrape_configs"][0]["scrape_interval"] = "1s".into();
    setup.file("prometheus.yml", config.to_string());
    setup.file("alerts.yml", shipped("alerts.yml"));
    let mut command = Command::new("prometheus");
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=series"]).current_dir(setup.path(""));
    let mut prometheus = Process::spawn(command.arg(format!("--web.listen-address={}", port.address())));
    prometheus.wait_until_up(|_| port.is_listening() && port.visit("/-/ready").status == 200);

    let dashboard: Value = serde_json::from_str(&shipped("dashboard.json")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array());
    let queries: Vec<_> = targets.flatten().map(|target| target["expr"].as_str().unwrap()).collect();
    assert!(queries.len() > 20);
    for query in queries {
        let query = query.replace("$__rate_interval", "1m").replace("$instance", ".*");
        eventually(&format!("data for {query}"), || {
            everything.work();
            let answer = port.visit(&format!("/api/v1/query?query={}", encoded(&query))).is(200).json();
            let is_a_number = |series: &Value| series["value"][1].as_str().unwrap().parse::<f64>().unwrap().is_finite();
            answer["data"]["result"].as_array().unwrap().iter().any(is_a_number)
        });
    }
    port.visit("/api/v1/rules").is(200).mentions("WaypostDown");
}
