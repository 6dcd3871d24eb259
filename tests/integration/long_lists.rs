//! Lists of more links than are sorted outright, held to a plain scan of them.

use std::cmp::Reverse;

use crate::harness::*;

on_every_store![pages_equal_a_scan_before_and_after_the_search_index_catches_up];

/// More than one segment of the search index.
const LINKS: u64 = 66_000;

struct Known {
    number: u64,
    text: String,
    created_at: u64,
    clicks: u64,
    is_deleted: bool,
}

/// In SQL, since a debug build would take a minute. Dates are shuffled, as in an import, and many are equal.
fn fill(store: &Store) -> Vec<Known> {
    Setup::on(store).run(&["shorten", TARGET, "--alias", "model"]).exits(0);
    store.execute(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {LINKS})
         INSERT INTO waypost_links
         SELECT n, stamp, n * 7919 % 30011, updated_at, 0, 0, 0, 0, 'default/c' || n, site, 'c' || n, owner,
             'https://example.com/Sort' || (n % 7) || '/kind' || (n % 997) || '.', options, 'c' || n
         FROM numbers, (SELECT * FROM waypost_links LIMIT 1) AS model;
         DELETE FROM waypost_links WHERE code = 'model';
         INSERT INTO waypost_totals SELECT id % 256 * {} + id, id / 500, 0 FROM waypost_links WHERE id % 500 = 0;
         UPDATE waypost_head SET links = {LINKS}",
        1_i64 << 55
    ));
    let known = |number| Known {
        number,
        text: format!("c{number} https://example.com/sort{}/kind{}.", number % 7, number % 997),
        created_at: number * 7919 % 30011,
        clicks: if number % 500 == 0 { number / 500 } else { 0 },
        is_deleted: false,
    };
    (1..=LINKS).map(known).collect()
}

#[track_caller]
fn compare(api: &Api, links: &[Known], words: &str, sorts: &[&str]) {
    let lower = words.to_lowercase();
    let has_all = |link: &&Known| !link.is_deleted && lower.split_whitespace().all(|word| link.text.contains(word));
    let mut found: Vec<&Known> = links.iter().filter(has_all).collect();
    for &sort in sorts {
        match sort {
            "newest" => found.sort_by_key(|link| Reverse((link.created_at, link.number))),
            "oldest" => found.sort_by_key(|link| (link.created_at, link.number)),
            "code" => found.sort_by_cached_key(|link| link.number.to_string()),
            _ => found.sort_by_key(|link| Reverse((link.clicks, link.number))),
        }
        let (mut listed, mut cursor) = (Vec::new(), String::new());
        for _ in 0..3 {
            let page = api.get(&format!("/api/urls?q={}&sort={sort}&limit=50&cursor={cursor}", encoded(words)));
            let page = page.is(200).json();
            listed.extend(codes_of(&page["items"]));
            let Some(next) = page["next_cursor"].as_str() else { break };
            cursor = next.to_owned();
        }
        let expected: Vec<_> = found.iter().take(150).map(|link| format!("c{}", link.number)).collect();
        assert_eq!(listed, expected, "`{words}` by {sort}");
    }
}

fn pages_equal_a_scan_before_and_after_the_search_index_catches_up(store: &Store) {
    const SORTS: [&str; 4] = ["newest", "oldest", "code", "clicks"];
    let mut links = fill(store);
    let node = Setup::on(store).yaml("cache: {preload: false}").start();
    compare(&node.api, &links, "kind12.", &["newest"]);
    eventually("two segments", || store.number("SELECT count(*) FROM waypost_search_segments") == 2);
    for words in ["kind12.", "SORT3 kind5", "c65999", "nowhere"] {
        compare(&node.api, &links, words, &SORTS);
    }
    compare(&node.api, &links, "sort3", &["newest", "code"]);
    for short in ["3/", "K", "~", "7c"] {
        compare(&node.api, &links, short, &["oldest"]);
    }
    compare(&node.api, &links, "", &["clicks"]);

    let mut retitle = |numbers: Vec<u64>, title: &str| {
        let codes: Vec<_> = numbers.iter().map(|number| format!("c{number}")).collect();
        node.api.post("/api/bulk", json!({"codes": codes, "action": "edit", "fields": {"title": title}})).is(200);
        numbers.iter().for_each(|&number| links[number as usize - 1].text += &title.to_lowercase());
    };
    retitle((1..=600).collect(), "Frühling");
    retitle((1001..=1600).collect(), "Herbst");
    // Indexing begins past 1,000 edits, and the rest may come too late for it.
    eventually("edits to be indexed", || store.number("SELECT count(*) FROM waypost_search_edits") < 200);
    retitle(vec![30_000, 65_000], "Frühling");
    node.api.delete("c12").is(204);
    links[11].is_deleted = true;
    node.api.link_with("c70000", "https://example.com/kind12.", json!({"title": "Frühling"}));
    let text = "c70000 kind12. frühling".to_owned();
    links.push(Known { number: 70_000, text, created_at: u64::MAX, clicks: 0, is_deleted: false });
    for words in ["FRÜHLING", "Ü", "frühling sort5", "kind12."] {
        compare(&node.api, &links, words, &SORTS);
    }
    assert_eq!(node.api.list("q=kind12.&state=deleted"), ["c12"]);
}
