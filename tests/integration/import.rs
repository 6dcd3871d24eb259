//! Moving in and out: what holds for a file of any layout.

mod alone;
mod corpus;
mod export;
mod layouts;
mod limits;
mod over_http;
mod round_trip;
mod saved;
pub mod workbooks;
mod yourls;

use crate::harness::*;

on_every_store![
    a_bad_row_is_named_and_a_second_run_changes_nothing,
    a_changed_target_is_refused_unless_updates_are_asked_for,
    a_dry_run_reports_and_writes_nothing,
    rows_without_a_code_get_the_same_link_each_time,
    a_code_that_comes_twice_keeps_its_first_row,
    an_interrupted_run_is_finished_by_the_next,
    redirects_and_other_writes_go_on_during_a_long_run,
];

const TWO_SITES: &str = "sites: {short: {public_url: 'https://brief.test'}}";

/// Created, updated and unchanged rows, and the refused lines.
fn tally(run: &Run) -> ([u64; 3], Vec<u64>) {
    tally_of(&run.json())
}

fn tally_of(report: &Value) -> ([u64; 3], Vec<u64>) {
    let refused = report["refused"].as_array().unwrap().iter().map(|row| row["line"].as_u64().unwrap());
    (["created", "updated", "unchanged"].map(|name| report[name].as_u64().unwrap()), refused.collect())
}

/// Exactly these lines are refused, each for a reason that holds the text.
#[track_caller]
fn refuses(run: &Run, expected: &[(u64, &str)]) {
    assert_eq!(tally(run).1, expected.iter().map(|(line, _)| *line).collect::<Vec<_>>(), "{run:#?}");
    for (row, (_, cause)) in run.json()["refused"].as_array().unwrap().iter().zip(expected) {
        assert!(row["reason"].as_str().unwrap().contains(cause), "expected {cause:?} in {row}");
    }
}

fn lines_of(jsonl: &str) -> Vec<Value> {
    jsonl.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn exported(setup: &Setup) -> Vec<Value> {
    lines_of(&setup.run(&["export"]).exits(0).stdout)
}

#[track_caller]
fn has_fields(link: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(&link[name], value, "{name} of {link}");
    }
}

fn written(setup: &Setup, name: &str) -> String {
    std::fs::read_to_string(setup.path(name)).unwrap()
}

fn numbered_rows(count: usize) -> String {
    (1..=count).map(|line| format!("c{line},{TARGET}/{line}\n")).collect()
}

fn a_bad_row_is_named_and_a_second_run_changes_nothing(store: &Store) {
    let setup = Setup::on(store);
    let row = |line| if line == 500 { "bad,javascript:x\n".to_owned() } else { format!("c{line},{TARGET}/{line}\n") };
    let list: String = (1..=1000).map(row).collect();

    let first = setup.import(&list, &[]).exits(1).mentions("scheme");
    assert_eq!(tally(&first), ([999, 0, 0], vec![500]));
    let before = setup.show("c1");
    assert_eq!(tally(&setup.import(&list, &[]).exits(1)), ([0, 0, 999], vec![500]));
    assert_eq!(setup.show("c1"), before);

    let node = setup.start();
    assert_eq!(node.api.list("limit=1000").len(), 999);
    node.visit("/c1000").leads_to(&format!("{TARGET}/1000"));
}

fn a_changed_target_is_refused_unless_updates_are_asked_for(store: &Store) {
    let node = Node::on(store);
    node.api.link_with("sale", TARGET, json!({"title": "Kept"}));
    let list = format!("sale,{OTHER_TARGET}\nnew,{TARGET}\n");

    assert_eq!(tally(&node.setup.import(&list, &[]).exits(1)), ([1, 0, 0], vec![1]));
    assert_eq!(node.setup.show("sale")["long_url"], TARGET);

    assert_eq!(tally(&node.setup.import(&list, &["--on-conflict", "update"]).exits(0)), ([0, 1, 1], vec![]));
    node.comes_to_answer("/sale", Some(OTHER_TARGET));
    assert_eq!(node.setup.show("sale")["title"], "Kept");
}

fn a_dry_run_reports_and_writes_nothing(store: &Store) {
    let setup = Setup::on(store);
    let list = format!("sale,{TARGET}\nbad,nowhere\n");
    assert_eq!(tally(&setup.import(list, &["--dry-run"]).exits(1)), ([1, 0, 0], vec![2]));
    setup.run(&["show", "sale"]).exits(1);
}

fn rows_without_a_code_get_the_same_link_each_time(store: &Store) {
    let setup = Setup::on(store);
    let list = format!("code,url\n,{TARGET}\n,{OTHER_TARGET}\n");
    assert_eq!(tally(&setup.import(&list, &[]).exits(0)), ([2, 0, 0], vec![]));
    assert_eq!(tally(&setup.import(&list, &[]).exits(0)), ([0, 0, 2], vec![]));
}

fn a_code_that_comes_twice_keeps_its_first_row(store: &Store) {
    let setup = Setup::on(store);
    let list = format!("sale,{TARGET}\nsale,{TARGET}\nsale,{OTHER_TARGET}\n");
    assert_eq!(tally(&setup.import(&list, &[]).exits(1).mentions("line 1")), ([1, 0, 1], vec![3]));
    assert_eq!(tally(&setup.import(&list, &["--on-conflict", "update"]).exits(1)), ([0, 0, 2], vec![3]));
    assert_eq!(setup.show("sale")["long_url"], TARGET);

    let totals = format!("url,clicks\n{OTHER_TARGET},7\n{OTHER_TARGET},7\n{OTHER_TARGET},\n{OTHER_TARGET},9\n");
    assert_eq!(tally(&setup.import(&totals, &[]).exits(1).mentions("another total")), ([1, 0, 2], vec![5]));
}

fn redirects_and_other_writes_go_on_during_a_long_run(store: &Store) {
    const ROWS: u64 = 15_000;
    let (node, setup) = (Setup::on(store).start(), Setup::on(store));
    let mut made = 0;
    std::thread::scope(|scope| {
        let import = scope.spawn(|| setup.import(numbered_rows(ROWS as _), &[]));
        eventually("the first commit", || node.api.read("c1").status == 200);
        while made == 0 || !import.is_finished() {
            made += 1;
            node.api.link(&format!("made{made}"), OTHER_TARGET);
            node.visit(&format!("/made{made}")).leads_to(OTHER_TARGET);
            node.visit("/c1").is(302);
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        assert_eq!(tally(&import.join().unwrap().exits(0)), ([ROWS, 0, 0], vec![]));
    });
    assert_eq!(store.number("SELECT count(*) FROM waypost_links") as u64, ROWS + made);
    let before_the_last = format!(
        "SELECT count(*) FROM waypost_links
         WHERE code LIKE 'made%' AND id < (SELECT id FROM waypost_links WHERE code = 'c{ROWS}')"
    );
    assert!(store.number(&before_the_last) > 0, "no write got in");
}

fn an_interrupted_run_is_finished_by_the_next(store: &Store) {
    let site = MockSite::answering(404);
    let (setup, list) = (Setup::on(store).yaml(TWO_SITES).in_front_of(&site), numbered_rows(1500));
    // The last row waits for the site, and the others are for a site without pages.
    let list =
        list.lines().map(|row| format!("https://brief.test/{row}\n")).collect::<String>() + &format!("last,{TARGET}\n");
    setup.file("list.csv", &list);
    site.while_stalled(|| {
        let _killed_when_dropped = setup.begin(&["import", "list.csv"]);
        eventually("the first commit", || setup.run(&["show", "c1", "--site", "short"]).status == Some(0));
    });
    assert_eq!(tally(&setup.import(&list, &[]).exits(0)), ([501, 0, 1000], vec![]));
}

#[test]
fn a_dry_run_gives_what_a_real_one_does_for_rows_far_apart() {
    let setup = Setup::new();
    let list = format!(",{TARGET}\n{}/c1,{TARGET}/1\nc2,{OTHER_TARGET}\n,{TARGET}\n", numbered_rows(1000));
    let rehearsed = setup.import(&list, &["--dry-run"]);
    assert_eq!(tally(&rehearsed), ([1001, 0, 2], vec![1003]));
    assert_eq!(rehearsed.json(), setup.import(&list, &[]).json());
}

#[test]
fn a_row_without_a_code_is_refused_if_a_second_run_could_not_find_its_link() {
    let list = format!("url,max clicks,expires\n{TARGET},1,\n{TARGET},,2020-01-01\n{TARGET},,2999-01-01\n");
    refuses(&Setup::new().import(list, &[]), &[(2, "the code is needed"), (3, "the code is needed")]);
}

#[test]
fn refused_rows_are_written_to_be_mended_and_imported() {
    for (option, start) in
        [("--refused", "Slug;URL;Title\nbad;htp:"), ("--output", "\u{feff}line,Slug,URL,Title,short_url,fault\n")]
    {
        let setup = Setup::new();
        let list = format!("Links\nSlug;URL;Title\ngood;{TARGET};Good\nbad;htp://example.com/;\"=A; B\"\n");
        refuses(&setup.import(list, &[option, "again.csv"]), &[(4, "scheme")]);
        assert!(written(&setup, "again.csv").starts_with(start), "{}", written(&setup, "again.csv"));
        let mended = setup.import(written(&setup, "again.csv").replace("htp:", "http:"), &[]).exits(0);
        assert_eq!(mended.json()["created"], 1);
        has_fields(&setup.show("bad"), json!({"long_url": "http://example.com/", "title": "=A; B"}));
        setup.run(&["import", "list.csv", option, "./list.csv"]).exits(1).mentions("overwrite");
    }
}

#[test]
fn a_pipe_is_read_like_a_file() {
    let setup = Setup::new();
    setup.file("list.csv", numbered_rows(3));
    let piped = setup.shell("cat list.csv | \"$0\" import - --json --config waypost.yaml");
    assert_eq!(tally(&piped.exits(0)), ([3, 0, 0], vec![]));
}

#[test]
fn each_layout_gives_the_same_one_link() {
    let target = "https://example.com/a,b";
    for list in [
        format!("007,\"{target}\"\n"),
        format!("code,url\n007,\"{target}\""),
        format!("Long URL,Short code\n\"{target}\",007\n"),
        format!("007\t{target}\n"),
        format!("code\turl\r\n\r\n007\t{target}\r\n"),
        format!("# FROM-URL\tTO-URL\n/007\t{target}\n"),
        format!("\u{feff}sep=;\r\nslug;url\r\n007;{target}\r\n"),
    ] {
        let setup = Setup::new();
        assert_eq!(tally(&setup.import(&list, &[]).exits(0)), ([1, 0, 0], vec![]), "{list:?}");
        assert_eq!(setup.show("007")["long_url"], target, "{list:?}");
    }
}

#[test]
fn a_tab_separated_source_is_plain_text() {
    let setup = Setup::new();
    setup.import("# FROM-URL\tTO-URL\n/a/\"Why\" not: *?\t/b/c d\n", &["--status", "301"]).exits(0);
    setup.start().visit("/a/%22Why%22%20not:%20*%3F").is(301).has("location", "/b/c%20d");
}

#[test]
fn line_numbers_count_every_line_of_the_file() {
    let setup = Setup::new();
    for ending in ["\n", "\r\n"] {
        let rows = [&b"sep=,"[..], b"code,url", b"", b"lonely", b"a//b,/x", b"good,/x", b"caf\xe9,/x", b"me,/me"];
        let run = setup.import(rows.join(ending.as_bytes()), &["--dry-run"]).exits(1);
        assert_eq!(tally(&run), ([1, 0, 0], vec![4, 5, 7, 8]), "{run:?}");
    }
    setup.run(&["import", "list.csv"]).exits(1).mentions("line 5");
}

#[test]
fn a_file_with_no_usable_row_is_an_error() {
    let setup = Setup::new();
    for list in ["", "code,url\n", "# only a comment\n", "Dear reader,\nthis is a letter.\n"] {
        let run = setup.import(list, &[]).exits(1);
        assert!(!run.stderr.is_empty(), "{run:?}");
    }
}

#[test]
fn the_output_gives_each_row_its_short_url_or_its_fault() {
    let setup = Setup::new();
    setup.import(format!("code,url\nsale,{TARGET}\nbad,javascript:x\n"), &["--output", "out.csv"]).exits(1);
    let output = written(&setup, "out.csv");
    let has_row = |texts: [&str; 2]| output.lines().any(|row| texts.iter().all(|text| row.contains(text)));
    assert!(has_row([TARGET, "https://short.test/sale"]) && has_row(["javascript:x", "scheme"]), "{output}");
}
