//! Redirects from a node that is short of memory, or whose store is taking an import.

use std::time::Duration;

use anyhow::Result;

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::Protocol;
use crate::report::Report;
use crate::sample::Measure;
use crate::servers::store::Store;
use crate::servers::waypost::{Node, Setup};
use crate::wait;
use crate::workload::{Popularity, renamed, visits};

/// A link takes about 160 bytes, so this holds a tenth of them.
const LINKS_A_MEGABYTE: usize = 65_000;
/// More than a turn has time for.
const IMPORTED_LINKS: usize = 300_000;

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let turn = |node: &Node<'_>, popularity| {
        Contender::new(node, Protocol::KeepAlive)?.turn(lab.for_a_turn(visits(lab, &lab.links, popularity)?))
    };
    for engine in lab.options.engines() {
        let store = Store::filled(lab, engine, &lab.links)?;
        let setup = Setup::on(&store).with("cache.preload", true);
        let short = setup.clone().with("cache.memory_mb", lab.links.len().div_ceil(LINKS_A_MEGABYTE)).start(lab)?;
        let node = setup.start(lab)?;
        let [ours, theirs] = lab.rounds(|| {
            let ours = node.process.frozen(|| turn(&short, Popularity::Uniform))?;
            Ok([ours, short.process.frozen(|| turn(&node, Popularity::Uniform))?])
        })?;
        report.add(
            &format!("Uniform visits, a tenth in memory, {engine}"),
            "All in memory",
            Measure::Cpu,
            [&ours, &theirs],
        );
        drop(short);

        let mut round = 0;
        let [ours, theirs] = lab.rounds(|| {
            round += 1;
            let quiet = turn(&node, Popularity::Zipf)?;
            let new = renamed(&lab.links, IMPORTED_LINKS, round);
            let _import = store.begin_import(lab, &new)?;
            let has_begun = || Ok(node.admin.get(&format!("/api/urls{}", new[0].path)).ok());
            wait::until("the import to write", wait::BRIEF, Duration::from_millis(50), has_begun)?;
            Ok([turn(&node, Popularity::Zipf)?, quiet])
        })?;
        report.add(&format!("Hot redirect beside an import, {engine}"), "Without", Measure::P99, [&ours, &theirs]);
    }
    Ok(())
}
