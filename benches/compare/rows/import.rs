//! An import of all links into an empty store, and their export.

use anyhow::Result;

use crate::lab::Lab;
use crate::process::Finished;
use crate::report::Report;
use crate::sample::{Measure, Sample};
use crate::servers::store::{ENGINES, Engine, Store};

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let peer = Store::filled(lab, Engine::Postgres, &lab.links)?;
    let sample = |run: Finished| Sample { peak_bytes: Some(run.peak_bytes), ..Sample::timed(run.elapsed) };
    let there_and_back = |engine| -> Result<[Sample; 2]> {
        let store = Store::empty(lab, engine)?;
        Ok([store.import(lab, &lab.links)?, store.export(lab, lab.links.len())?].map(sample))
    };
    let [ours @ .., into, out] = lab.rounds(|| {
        let [[a, b], [c, d]] = [there_and_back(ENGINES[0])?, there_and_back(ENGINES[1])?];
        let [into, out] = peer.postgres()?.copy_links(lab)?.map(Sample::timed);
        Ok([a, b, c, d, into, out])
    })?;
    for (engine, ours) in ENGINES.iter().zip(ours.chunks(2)) {
        report.add(&format!("Import, {engine}"), "COPY FROM", Measure::Elapsed, [&ours[0], &into]);
        report.add(&format!("Export, {engine}"), "COPY TO", Measure::Elapsed, [&ours[1], &out]);
    }
    Ok(())
}
