//! Whether a second thread makes a redirect dearer, and the latencies at a fixed rate.

use anyhow::Result;

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::{Protocol, paced};
use crate::report::Report;
use crate::sample::Measure;
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::{Node, Setup};
use crate::workload::{Popularity, visits};

/// Well within what one thread does, even on a core that it shares with the load.
const REQUESTS_A_SECOND: u32 = 30_000;

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let store = Store::filled(lab, Engine::Sqlite, &lab.links)?;
    let start = |threads| Setup::on(&store).with("threads", threads).on_both_cores().start(lab);
    let (two, one) = (start(2)?, start(1)?);
    let turn = |node: &Node<'_>| {
        let requests = paced(visits(lab, &lab.links, Popularity::Zipf)?, REQUESTS_A_SECOND);
        Contender::new(node, Protocol::KeepAlive)?.turn(lab.for_a_turn(requests))
    };
    let [two, one] = lab.rounds(|| Ok([one.process.frozen(|| turn(&two))?, two.process.frozen(|| turn(&one))?]))?;
    for (measure, name) in [(Measure::Cpu, "CPU"), (Measure::P999, "p99.9")] {
        report.add(&format!("Two threads at {REQUESTS_A_SECOND}/s, {name}"), "One thread", measure, [&two, &one]);
    }
    Ok(())
}
