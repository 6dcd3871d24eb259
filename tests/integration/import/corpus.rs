//! Public redirect lists and exports. Each row is read here a second time, by its product's rules, and visited.
//! The two MDN lists are in `crate::corpus`.

use super::*;
use crate::corpus::corpus_file;

/// Imports the whole file, and gives its text and a node that serves it.
fn served(name: &str, options: &[&str]) -> (Node, String) {
    let (setup, text) = (Setup::new().yaml(TWO_SITES), corpus_file(name).1);
    let [created, _, unchanged] = tally(&setup.import(&text, options).exits(0)).0;
    assert!(created > 0);
    assert_eq!(tally(&setup.import(&text, options).exits(0)).0, [0, 0, created + unchanged]);
    (setup.start(), text)
}

fn records(text: &str, has_header: bool) -> Vec<csv::StringRecord> {
    let mut reader = csv::ReaderBuilder::new().has_headers(has_header).flexible(true).from_reader(text.as_bytes());
    reader.records().map(Result::unwrap).collect()
}

fn path_of(url: &str) -> String {
    url::Url::parse(url).unwrap().path().to_owned()
}

fn moment(text: &str) -> Value {
    json!(text.parse::<jiff::Timestamp>().unwrap())
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn the_kubernetes_rules_answer_as_on_netlify() {
    let (node, text) = served("redirects/k8s-contributor-site-_redirects", &[]);
    for rule in text.lines().filter(|line| line.starts_with('/')) {
        let [from, to, status] = rule.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{rule}") };
        for (more, passed_on) in [("", ""), ("/", ""), ("?a=1", "?a=1")] {
            node.visit(&format!("{from}{more}"))
                .is(status.parse().unwrap())
                .has("location", &format!("{to}{passed_on}"));
        }
        node.visit(&format!("{from}/more")).is(404);
    }
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn the_bulk_redirects_answer_as_on_cloudflare() {
    let (node, text) = served("redirects/cloudflare-bulk-htwr.csv", &[]);
    for row in records(&text, false) {
        let path = path_of(&format!("https://{}", &row[0]));
        node.visit(&format!("{path}?dropped=1")).is(row[2].parse().unwrap()).has("location", &row[1]);
        let below = (&row[5] == "TRUE").then(|| format!("{}/a/b", &row[1]));
        assert_eq!(node.visit(&format!("{path}/a/b")).header("location"), below.as_deref());
    }
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn the_adobe_list_redirects() {
    let (node, text) = served("redirects/adobe-id-service-redirects.csv", &["--status", "301"]);
    for row in records(&text, true) {
        node.visit(&path_of(&row[0])).is(301).has("location", &row[1]);
    }
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn the_bitly_export_waits_for_its_hosts_and_keeps_both_links() {
    let name = "exports/made-up-bitly.csv";
    refuses(
        &Setup::new().import(corpus_file(name).1, &[]),
        &[(2, "--host b.example.com"), (3, "--host b.example.com")],
    );
    let (node, text) = served(name, &["--host", "b.example.com=default", "--host", "go.example.com=default"]);
    for row in records(&text, true) {
        let title = Some(&row[3]).filter(|title| !title.is_empty());
        let fields =
            json!({"created_at": moment(&row[2]), "title": title, "click_count": row[5].parse::<u64>().unwrap()});
        has_fields(&node.setup.show(&path_of(&row[0])), fields);
        for url in row.iter().take(2).filter(|url| !url.is_empty()) {
            node.visit(&path_of(url)).leads_to(&row[4]);
        }
    }
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn the_shlink_export_goes_to_a_site_for_each_domain() {
    let (node, text) =
        served("exports/made-up-shlink.csv", &["--host", "s.example.com=default", "--host", "t.example.com=short"]);
    for row in records(&text, true) {
        let (host, path) = (if &row[1] == "s.example.com" { HOST } else { "brief.test" }, path_of(&row[3]));
        let link =
            node.api.get(&format!("/api/expand?url={}", encoded(&format!("https://{host}{path}")))).is(200).json();
        let (title, tags) =
            (Some(&row[5]).filter(|title| !title.is_empty()), row[6].split_terminator('|').collect::<Vec<_>>());
        let clicks = row[7].parse::<u64>().unwrap();
        has_fields(&link, json!({"created_at": moment(&row[0]), "title": title, "tags": tags, "click_count": clicks}));
        node.send(Request::get(&path).header("Host", host)).leads_to(&row[4]);
    }
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn the_yourls_table_and_import_list_redirect() {
    let (node, text) = served("exports/made-up-yourls.csv", &[]);
    for row in records(&text, true) {
        let (date, clicks) = (moment(&format!("{}Z", &row[3])), row[5].parse::<u64>().unwrap());
        has_fields(
            &node.setup.show(&row[0]),
            json!({"title": row[2].replace("&amp;", "&"), "created_at": date, "click_count": clicks}),
        );
        node.visit(&format!("/{}", &row[0])).leads_to(&row[1]);
    }
    let (node, text) = served("exports/yourls-bulk-import-test.csv", &[]);
    for row in records(&text, false) {
        let code =
            if row[1].is_empty() { node.api.list(&format!("q={}", &row[0])).remove(0) } else { row[1].to_owned() };
        assert_eq!(node.setup.show(&code)["title"].as_str(), row.get(2));
        node.visit(&format!("/{code}")).leads_to(&row[0]);
    }
}
