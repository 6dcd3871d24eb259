//! How the admin API's reads grow with the data: all links and clicks against a tenth of them.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::Protocol;
use crate::report::Report;
use crate::sample::{Measure, Sample, quantile};
use crate::servers::store::{ENGINES, Store};
use crate::servers::waypost::{Node, Setup};
use crate::workload::{COMMON_WORD, Link, Popularity, RARE_WORD, ranked, visits};

const CLICKS_A_LINK: usize = 10;
/// A turn's figure is their median.
const CALLS_A_TURN: usize = 5;

struct Call {
    name: &'static str,
    path: fn(&[Link]) -> String,
    is_right: fn(&Value, &[Link]) -> bool,
}

const CALLS: [Call; 6] = [
    Call { name: "List", path: |_| "/api/urls".to_owned(), is_right: |page, _| page["next_cursor"].is_string() },
    Call {
        name: "Search, a common word",
        path: |_| format!("/api/urls?q={COMMON_WORD}"),
        is_right: |page, _| page["items"][0]["long_url"].as_str().is_some_and(|url| url.contains(COMMON_WORD)),
    },
    Call {
        name: "Search, a rare word",
        path: |_| format!("/api/urls?q={RARE_WORD}"),
        is_right: |page, links| page["items"][0]["code"] == links[0].code(),
    },
    Call {
        name: "One link",
        path: |links| format!("/api/urls{}", ranked(links, 1).path),
        is_right: |link, _| link["click_count"].as_u64() > Some(0),
    },
    Call {
        name: "Overview",
        path: |_| "/api/stats".to_owned(),
        is_right: |stats, links| stats["clicks"] == links.len() * CLICKS_A_LINK,
    },
    // Last, because it folds some of the log.
    Call {
        name: "List by clicks",
        path: |_| "/api/urls?sort=clicks".to_owned(),
        // The order lags until the clicks are folded, so it cannot be checked.
        is_right: |page, _| page["items"][0]["click_count"].is_u64(),
    },
];

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let (all, tenth) = (&lab.links[..], &lab.links[..lab.links.len() / 10]);
    for engine in ENGINES {
        let (large, small) = (Store::filled(lab, engine, all)?, Store::filled(lab, engine, tenth)?);
        let mut compare = |clicks: &str, large: &Node<'_>, small: &Node<'_>| -> Result<()> {
            for call in &CALLS {
                let work = format!("{}, {engine}, {clicks}", call.name);
                eprintln!("{work}");
                let [ours, theirs] = lab.rounds(|| Ok([call.time(large, all)?, call.time(small, tenth)?]))?;
                report.add(&work, "A tenth of the data", Measure::Elapsed, [&ours, &theirs]);
            }
            Ok(())
        };

        let nodes = [clicked(lab, &large, all)?, clicked(lab, &small, tenth)?];
        compare("clicks in the log", &nodes[0], &nodes[1])?;
        nodes.into_iter().try_for_each(|node| node.fold(lab).map(drop))?;
        compare("clicks folded", &Setup::on(&large).start(lab)?, &Setup::on(&small).start(lab)?)?;
    }
    Ok(())
}

fn clicked<'a>(lab: &Lab, store: &'a Store, links: &[Link]) -> Result<Node<'a>> {
    let node = Setup::on(store).start(lab)?;
    let clicks = visits(lab, links, Popularity::Zipf)?.take(links.len() * CLICKS_A_LINK);
    Contender::new(&node, Protocol::KeepAlive)?.turn(clicks)?;
    Ok(node)
}

impl Call {
    fn time(&self, node: &Node<'_>, links: &[Link]) -> Result<Sample> {
        let path = (self.path)(links);
        let mut times = Vec::new();
        for _ in 0..CALLS_A_TURN {
            let start = Instant::now();
            let answer = node.admin.get(&path)?;
            times.push(start.elapsed().as_secs_f64());
            ensure!((self.is_right)(&answer, links), "a wrong answer to {path}: {:.500}", answer.to_string());
        }
        Ok(Sample { elapsed: quantile(0.5, times), ..Sample::default() })
    }
}
