//! How the admin API's reads and the dashboard's pages grow with the data: all links and clicks against a tenth of them.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::Value;

use crate::lab::Lab;
use crate::pipeline::{CLICKS_A_SECOND, Pipeline};
use crate::report::Report;
use crate::sample::{Measure, Sample};
use crate::servers::store::Store;
use crate::servers::waypost::{Node, Setup};
use crate::store::PARTS;
use crate::workload::{COMMON_WORD, Link, RARE_WORD, ranked};

const CLICKS_A_LINK: usize = 10;
/// More would take an hour to fold.
const MOST_CLICKS: usize = 10_000_000;
const DAYS: usize = 30;

struct Call {
    name: &'static str,
    path: fn(&[Link]) -> String,
    is_right: fn(&Value, &[Link]) -> bool,
}

const CALLS: [Call; 11] = [
    Call { name: "List", path: |_| "/api/urls".to_owned(), is_right: |page, _| page["next_cursor"].is_string() },
    Call {
        name: "List by clicks",
        path: |_| "/api/urls?sort=clicks".to_owned(),
        // The order lags until the clicks are folded, so it cannot be checked.
        is_right: |page, _| page["items"][0]["click_count"].is_u64(),
    },
    Call {
        name: "List of disabled links",
        path: |_| "/api/urls?state=disabled".to_owned(),
        is_right: |page, _| page["items"].as_array().is_some_and(Vec::is_empty),
    },
    Call {
        name: "Search, a common word",
        path: |_| format!("/api/urls?q={COMMON_WORD}"),
        is_right: |page, _| page["items"][0]["long_url"].as_str().is_some_and(|url| url.contains(COMMON_WORD)),
    },
    Call {
        name: "Search, a host",
        path: |links| format!("/api/urls?q={}", host(links)),
        is_right: |page, links| page["items"][0]["long_url"].as_str().is_some_and(|url| url.contains(host(links))),
    },
    Call {
        name: "Search, a rare word",
        path: |_| format!("/api/urls?q={RARE_WORD}"),
        is_right: |page, links| page["items"][0]["code"] == links[0].code(),
    },
    Call {
        name: "Search, a code",
        path: |links| format!("/api/urls?q={}", ranked(links, 7).code()),
        is_right: |page, links| {
            page["items"].as_array().into_iter().flatten().any(|it| it["code"] == ranked(links, 7).code())
        },
    },
    Call {
        name: "One link",
        path: |links| format!("/api/urls{}", ranked(links, 1).path),
        is_right: |link, _| link["click_count"].as_u64() > Some(0),
    },
    Call {
        name: "Stats of the busiest link",
        path: |links| format!("/api/urls{}/stats", ranked(links, 1).path),
        is_right: |stats, _| stats["clicks"].as_u64() > Some(0),
    },
    Call {
        name: "Stats of the 100th",
        path: |links| format!("/api/urls{}/stats", ranked(links, 100).path),
        is_right: |stats, _| stats["clicks"].as_u64() > Some(0),
    },
    Call {
        name: "Overview",
        path: |_| "/api/stats".to_owned(),
        is_right: |stats, links| stats["clicks"].as_u64() >= Some(links.len().min(MOST_CLICKS / 10) as u64),
    },
];

/// Of the oldest link, and of one in 500 others.
fn host(links: &[Link]) -> &str {
    links[0].target.split('/').nth(2).unwrap_or_default()
}

/// Of the dashboard. `{}` is the busiest link's code.
const PAGES: [&str; 16] = [
    "/",
    "/new",
    "/links",
    "/links?sort=clicks",
    "/links?q=garden",
    "/links?q=www123.example",
    "/links/{}",
    "/links/{}/edit",
    "/links/{}/history",
    "/links/{}/test",
    "/links/{}/qr",
    "/import",
    "/export",
    "/keys",
    "/abuse",
    "/status",
];

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let (all, tenth) = (&lab.links[..], &lab.links[..lab.links.len() / 10]);
    for engine in lab.options.engines() {
        let (large, small) = (Store::filled(lab, engine, all)?, Store::filled(lab, engine, tenth)?);
        let mut compare = |clicks: &str| -> Result<()> {
            [&large, &small].iter().try_for_each(|store| store.settle(lab))?;
            let start =
                |store| Setup::on(store).with("cache.preload", false).with("clicks.fold_every", "1d").start(lab);
            let (large, small) = (start(&large)?, start(&small)?);
            for call in &CALLS {
                let work = format!("{}, {engine}, {clicks}", call.name);
                eprintln!("{work}");
                let [ours, theirs] = lab.rounds(|| Ok([call.time(&large, all)?, call.time(&small, tenth)?]))?;
                report.add(&work, "A tenth of the data", Measure::Elapsed, [&ours, &theirs]);
            }
            let sides = [(&large, all, large.admin.sign_in()?), (&small, tenth, small.admin.sign_in()?)];
            for page in PAGES {
                let open = |(node, links, cookie): &(&Node<'_>, &[Link], String)| {
                    Sample::of_calls(|| node.admin.page(&page.replace("{}", ranked(links, 1).code()), cookie).map(drop))
                };
                let [ours, theirs] = lab.rounds(|| Ok([open(&sides[0])?, open(&sides[1])?]))?;
                let work = format!("The page `{page}`, {engine}, {clicks}");
                report.add(&work, "A tenth of the data", Measure::Elapsed, [&ours, &theirs]);
            }
            Ok(())
        };

        let clicks = MOST_CLICKS.min(all.len() * CLICKS_A_LINK);
        let pipelines = [clicked(lab, &large, clicks)?, clicked(lab, &small, clicks / 10)?];
        compare("clicks in the log")?;
        pipelines.iter().try_for_each(|pipeline| pipeline.fold(0..PARTS).and_then(|()| pipeline.settle(0..PARTS)))?;
        compare("clicks folded")?;
    }
    Ok(())
}

/// Saves the clicks in bursts at full rate, which lie evenly over the last days.
fn clicked<'a>(lab: &'a Lab, store: &Store, clicks: usize) -> Result<Pipeline<'a>> {
    let mut pipeline = Pipeline::new(lab, store)?;
    // Every part is then new, and no node folds it meanwhile.
    pipeline.fold(0..PARTS)?;
    let (now, bursts) = (Timestamp::now().as_millisecond(), clicks.div_ceil(CLICKS_A_SECOND).max(DAYS));
    for burst in 0..bursts {
        let ago = (bursts - 1 - burst) * DAYS * 86_400_000 / bursts;
        let visits = pipeline.visits(clicks * (burst + 1) / bursts - clicks * burst / bursts, now - ago as i64)?;
        pipeline.save(&visits)?;
    }
    Ok(pipeline)
}

impl Call {
    fn time(&self, node: &Node<'_>, links: &[Link]) -> Result<Sample> {
        let path = (self.path)(links);
        Sample::of_calls(|| {
            let answer = node.admin.get(&path)?;
            ensure!((self.is_right)(&answer, links), "a wrong answer to {path}: {:.500}", answer.to_string());
            Ok(())
        })
    }
}
