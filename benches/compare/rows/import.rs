//! An import of all links into an empty store.

use anyhow::Result;

use crate::lab::Lab;
use crate::report::Report;
use crate::sample::{Measure, Sample};
use crate::servers::store::{ENGINES, Engine, Store};

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let peer = Store::filled(lab, Engine::Postgres, &lab.links)?;
    let import = |engine| -> Result<Sample> {
        let import = Store::empty(lab, engine)?.import(lab, &lab.links)?;
        Ok(Sample { peak_bytes: Some(import.peak_bytes), ..Sample::timed(import.elapsed) })
    };
    let [first, second] = ENGINES;
    let [ours @ .., theirs] =
        lab.rounds(|| Ok([import(first)?, import(second)?, Sample::timed(peer.postgres()?.copy_links(lab)?)]))?;
    for (engine, ours) in ENGINES.iter().zip(ours) {
        report.add(&format!("Import, {engine}"), "COPY", Measure::Elapsed, [&ours, &theirs]);
    }
    Ok(())
}
