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
    let [ours @ .., theirs] = lab.rounds(|| {
        let [[a, b], [c, d]] = [there_and_back(ENGINES[0])?, there_and_back(ENGINES[1])?];
        Ok([a, b, c, d, Sample::timed(peer.postgres()?.copy_links(lab)?)])
    })?;
    let works = ENGINES.iter().flat_map(|engine| [format!("Import, {engine}"), format!("Export, {engine}")]);
    works
        .zip(ours)
        .for_each(|(work, ours)| report.add(&work, "COPY into the table", Measure::Elapsed, [&ours, &theirs]));
    Ok(())
}
