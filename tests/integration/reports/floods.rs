//! Visitors can invent referrers, user agents and paths without end.

use super::*;

const MAX_WAVES: usize = 40;
const LEVEL_WAVES: usize = 6;
const VISITS_PER_WAVE: usize = 2000;
const STEADY_EVERY: usize = 20;
const TEXT_BYTES: usize = 240;

fn wave(node: &Node, wave: usize) {
    let mut browser = node.connect();
    for number in wave * VISITS_PER_WAVE..(wave + 1) * VISITS_PER_WAVE {
        let invented = format!("{number:x<TEXT_BYTES$}");
        let name = if number.is_multiple_of(STEADY_EVERY) { "steady" } else { &invented };
        let visit = Request::get("/menu").header("User-Agent", format!("{IPHONE} App/{invented}"));
        browser.send(&visit.header("Referer", format!("https://{name}.example/"))).is(302);
        browser.send(&Request::get(&format!("/{name}"))).is(404);
    }
    saves(node, (wave + 1) * VISITS_PER_WAVE);
}

#[test]
fn a_flood_of_distinct_texts_leaves_memory_and_the_store_bounded() {
    let store = Store::sqlite();
    let node = Setup::on(&store).yaml("clicks: {fold_every: 1s}").start().once_filtered();
    node.api.link("menu", TARGET);
    // Caches and the allocator grow at first. If texts were kept, the peak would never level off.
    let mut peaks = vec![0];
    let is_level = |peaks: &[u64]| {
        let growth = peaks.iter().rev().nth(LEVEL_WAVES).map(|earlier| peaks[peaks.len() - 1] - earlier);
        growth.is_some_and(|growth| growth < (LEVEL_WAVES * VISITS_PER_WAVE * TEXT_BYTES) as u64)
    };
    let waves = (1..=MAX_WAVES).find(|waves| {
        wave(&node, waves - 1);
        peaks.push(node.api.metric("process_resident_memory_bytes").max(peaks[waves - 1]));
        is_level(&peaks)
    });
    let waves = waves.unwrap_or_else(|| panic!("memory goes on growing: {peaks:?}"));

    // For the link and the site: a day, and at most two quarters of an hour, or two days; and the link's recent rows.
    wait_for_the_fold(&store);
    let all = "(SELECT tally FROM waypost_tallies UNION ALL SELECT tally FROM waypost_recent_tallies) AS both_kinds";
    assert!(store.number(&format!("SELECT count(*) FROM {all}")) <= 8);
    assert!(store.number(&format!("SELECT max(length(tally)) FROM {all}")) < 128 << 10);

    let (clicks, site) = ((waves * VISITS_PER_WAVE) as u64, site_report(&node));
    let steady = clicks / STEADY_EVERY as u64;
    let is_steady = |(name, count): (&str, u64)| name.contains("steady") && (steady * 9 / 10..=steady).contains(&count);
    for report in [&link_report(&node, "menu"), &site] {
        let referrers = rows(report, "referrers");
        assert_eq!((referrers.len(), referrers[100].0), (101, "other"));
        assert_eq!(referrers.iter().map(|row| row.1).sum::<u64>(), clicks);
        assert!(is_steady(referrers[0]), "{:?}", referrers[0]);
        assert_eq!(rows(report, "devices"), [("mobile", clicks)]);
        // Five standard errors.
        assert!(report["visitors"].as_u64().unwrap().abs_diff(clicks) < clicks / 25, "{}", report["visitors"]);
    }
    let missed = rows(&site, "missed_paths");
    assert!(missed.len() == 50 && is_steady(missed[0]), "{:?}", missed[0]);
}
