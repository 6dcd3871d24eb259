//! The time from an acknowledged edit on one node to the new target on another, which had the old
//! one cached.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rand::RngExt;
use serde_json::json;

use crate::lab::Lab;
use crate::report::Report;
use crate::sample::{Measure, Sample, quantile};
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::Setup;
use crate::servers::{Server, admin};
use crate::wait;

/// The fewest that have a 99th percentile.
const EDITS_A_ROUND: usize = 100;
const POLL: Duration = Duration::from_millis(1);
/// Edits come at random times, or they would fall in step with the reader's polls of the feed.
const LONGEST_PAUSE_MS: u64 = 100;

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let store = Store::filled(lab, Engine::Postgres, &lab.links)?;
    let setup = Setup::on(&store);
    let (writer, reader) = (setup.start(lab)?, setup.start(lab)?);
    let (client, mut rng) = (admin::client()?, lab.rng());
    let visit = |path: &str| -> Result<String> {
        let answer = client.get(format!("http://{}{path}", reader.address())).send()?;
        let location = answer.headers().get("location").with_context(|| format!("{path} gave {}", answer.status()))?;
        Ok(location.to_str()?.to_owned())
    };

    let mut edits = 0;
    let mut edit = || {
        let link = &lab.links[edits % lab.links.len()];
        edits += 1;
        let (old, new) = (visit(&link.path)?, format!("{}&edit={edits}", link.target));
        ensure!(old.starts_with(&link.target), "{} led to {old}", link.path);
        std::thread::sleep(Duration::from_millis(rng.random_range(..LONGEST_PAUSE_MS)));

        writer.admin.patch(&format!("/api/urls{}", link.path), &json!({ "long_url": new }))?;
        let acknowledged = Instant::now();
        wait::until("an edit to reach the other node", wait::BRIEF, POLL, || {
            let seen = visit(&link.path)?;
            ensure!(seen == old || seen == new, "{} led to {seen}", link.path);
            Ok((seen == new).then(|| acknowledged.elapsed().as_secs_f64()))
        })
    };
    let [ours] = lab.rounds(|| {
        let delays = (0..EDITS_A_ROUND).map(|_| edit()).collect::<Result<Vec<_>>>()?;
        Ok([Sample { p99: quantile(0.99, delays), ..Sample::default() }])
    })?;
    report.add("An edit reaches another node, p99", "", Measure::P99, [&ours, &[]]);
    Ok(())
}
