//! Export, import and export again, for links drawn at random.

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

const LINKS: usize = 300;

on_every_store![an_export_survives_an_import];

/// What separators, quotes, formulas, escapes and other products' conventions could trip on.
fn awkward_text() -> impl Strategy<Value = String> {
    let pieces =
        "a B 007 1E5 é 範 , ; | \" ' = + - @ # ? % %41 / * [ ] { \\ &amp; null _root bit.ly sep=; \u{a0} \u{200b}";
    vec(select(pieces.split(' ').chain([" "]).collect::<Vec<_>>()), 1..5).prop_map(|pieces| pieces.concat())
}

fn target() -> impl Strategy<Value = String> {
    awkward_text().prop_map(|text| format!("https://example.com/{text}"))
}

fn link() -> impl Strategy<Value = Value> {
    let field = |name: &'static str, values: BoxedStrategy<Value>| {
        weighted(0.4, values).prop_map(move |value| value.map(|value| (name, value)))
    };
    let texts = || vec(awkward_text(), 0..3).prop_map(Value::from).boxed();
    let time = |range: std::ops::Range<i64>| {
        range.prop_map(|micros| json!(jiff::Timestamp::from_microsecond(micros).unwrap())).boxed()
    };
    let flag = || any::<bool>().prop_map(Value::from).boxed();
    let rule = (awkward_text(), target())
        .prop_map(|(value, url)| json!([{"if": {"country": ["DE"], "query": {"q": [value]}}, "long_url": url}]));
    let fields = vec![
        field("custom_alias", awkward_text().prop_map(Value::from).boxed()),
        field("site", Just(json!("short")).boxed()),
        field("title", awkward_text().prop_map(Value::from).boxed()),
        field("tags", texts()),
        field("aliases", texts()),
        field("starts_at", time(0..1 << 50)),
        field("expires_at", prop_oneof![time(1 << 50..1 << 52), Just(json!("9999-12-31T23:59:59Z"))].boxed()),
        field("expired_url", target().prop_map(Value::from).boxed()),
        field("status", select(vec![301, 302, 307, 308]).prop_map(Value::from).boxed()),
        field("cache_seconds", (0..2000).prop_map(Value::from).boxed()),
        field("max_clicks", (1..=u32::MAX).prop_map(Value::from).boxed()),
        field("forward_query", flag()),
        field("prefix", flag()),
        field("disabled", flag()),
        field("rules", rule.boxed()),
        field("variants", target().prop_map(|url| json!([{"long_url": url, "weight": 3}])).boxed()),
    ];
    (target(), fields)
        .prop_map(|(url, fields)| fields.into_iter().flatten().chain([("long_url", url.into())]).collect())
}

fn an_export_survives_an_import(store: &Store) {
    let node = Setup::new().yaml(TWO_SITES).start();
    let links = vec(link(), LINKS).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    let (some, others) = links.split_at(LINKS / 2);
    node.api.bulk(some.to_vec());
    node.api.as_new("editor", "=an, \"editor\"").bulk(others.to_vec());
    let expected = exported(&node.setup);
    assert!(expected.len() > LINKS * 2 / 3, "only {} links were valid", expected.len());

    for format in ["jsonl", "csv"] {
        let (new, file) =
            (Setup::on(store).yaml(TWO_SITES), node.setup.run(&["export", "--format", format]).exits(0).stdout);
        assert!(new.import(&file, &[]).exits(0).json().get("notes").is_none());
        assert_eq!(tally(&new.import(&file, &["--on-conflict", "update"]).exits(0)).0, [0, 0, expected.len() as u64]);
        let found = exported(&new);
        found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected, "{format}"));
        assert_eq!(found.len(), expected.len());
        store.execute("DELETE FROM waypost_links; DELETE FROM waypost_tags");
    }
}
