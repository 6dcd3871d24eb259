//! Public data at full size, from the folder that `WAYPOST_CORPUS` names. No address in it is ever contacted.

use std::path::PathBuf;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::Url;

use crate::harness::*;

/// What a browser encodes in a path, and the characters that would end one.
const PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'?').add(b'#').add(b'%');
const TARGET_TEXT: &AsciiSet = &CONTROLS.add(b' ');

pub fn corpus_path(name: &str) -> PathBuf {
    let folder = std::env::var_os("WAYPOST_CORPUS").expect("WAYPOST_CORPUS must name the folder of test files");
    std::path::absolute(folder).unwrap().join(name)
}

pub fn corpus_file(name: &str) -> (PathBuf, String) {
    let path = corpus_path(name);
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    (path, text)
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn the_mdn_redirects_are_served_in_front_of_nginx() {
    let page = "en-US/docs/Mozilla/API_change_rules";
    let nginx = Nginx::serving(&[("index.html", b"home"), ("en-US/docs/index.html", b"docs"), (page, b"rules")]);
    let setup = Setup::new();
    let lists = ["en-us", "ja"].map(|language| {
        let (path, text) = corpus_file(&format!("redirects/mdn-archived-{language}-_redirects.txt"));
        let rows: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect();
        assert!(rows.len() > 800);
        let import = || setup.run(&["import", path.to_str().unwrap(), "--json"]).exits(0).json();
        assert_eq!(import(), json!({"created": rows.len(), "updated": 0, "unchanged": 0, "refused": []}));
        assert_eq!(import()["unchanged"], rows.len());
        rows
    });

    let node = setup.start_with(&["--upstream", &nginx.url()]);
    let mut browser = node.connect();
    let rows = lists.concat();
    for row in &rows {
        let (source, target) = row.split_once('\t').unwrap();
        let answer = browser.send(&Request::get(&utf8_percent_encode(source, PATH).to_string()));
        answer.leads_to(&utf8_percent_encode(target, TARGET_TEXT).to_string());
    }
    for path in ["/", "/en-US/docs", "/en-US/docs/", &format!("/{page}"), "/en-US/docs/No_such_page"] {
        nginx.answers_the_same_through(&node, Request::get(path));
    }
    counts_up_to(rows.len() as u64, || node.api.totals("default").0);
}

/// Whether a URL that the standard accepts has one of the documented causes for refusal.
fn may_be_refused(case: &Value) -> bool {
    let input = case["input"].as_str().unwrap().trim();
    let allowed = ["http:", "https:", "mailto:", "tel:", "sms:"].contains(&case["protocol"].as_str().unwrap());
    !allowed || input.contains(char::is_control) || case["username"] != "" || case["password"] != ""
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn each_whatwg_url_is_refused_for_a_cause_or_lands_where_typing_it_would() {
    let cases: Vec<Value> = serde_json::from_str(&corpus_file("urltestdata.json").1).unwrap();
    let cases: Vec<_> = cases.iter().filter(|case| case.is_object() && case["base"].is_null()).collect();
    let node = Node::start();
    let answers = node.api.bulk(cases.iter().map(|case| json!({"long_url": case["input"]})));
    assert_eq!(answers.len(), cases.len());

    let (mut faults, mut followed) = (Vec::new(), 0);
    for (case, answer) in cases.into_iter().zip(answers) {
        let input = &case["input"];
        let Some(short_url) = answer["short_url"].as_str() else {
            assert_eq!((&answer["status"], &answer["field"]), (&json!(400), &json!("long_url")), "{input}");
            if case["failure"] != true && !may_be_refused(case) {
                faults.push(format!("{input} was refused: {}", answer["detail"]));
            }
            continue;
        };
        let short_url = Url::parse(short_url).unwrap();
        let redirect = node.visit(short_url.path()).is(302);
        let location = redirect.header("location").unwrap();
        let landing = short_url.join(location).map(String::from).ok();
        if landing.is_none() || landing.as_deref() != case["href"].as_str() || !location.is_ascii() {
            faults.push(format!("{input} leads to {location}, not to {}", case["href"]));
        }
        followed += 1;
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(followed > 50, "only {followed} inputs became links");
}
