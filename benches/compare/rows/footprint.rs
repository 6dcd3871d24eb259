//! The time from a start to the first redirect, and the memory that all links take.

use anyhow::Result;

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::{self, Protocol};
use crate::report::Report;
use crate::sample::{Measure, Sample};
use crate::servers::Server;
use crate::servers::nginx::{Nginx, Role};
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::Setup;
use crate::usage;
use crate::workload::{Popularity, visit_each, visits};

const PEER: &str = "nginx `map`";

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let store = Store::filled(lab, Engine::Sqlite, &lab.links)?;
    let setup = Setup::on(&store);

    let [ours, theirs] = lab.rounds(|| {
        // Apart, so that each server has gone before the other starts.
        let ours = first_redirect(lab, &setup.launch(lab)?)?;
        let theirs = first_redirect(lab, &Nginx::start(lab, Role::Map)?)?;
        Ok([ours, theirs])
    })?;
    report.add("Start to first redirect", PEER, Measure::Elapsed, [&ours, &theirs]);

    // Once: memory does not vary as time does.
    let theirs = memory(lab, &Nginx::start(lab, Role::Map)?)?;
    let node = setup.start(lab)?;
    let ours = memory(lab, &node)?;
    let [cached_before, ..] = node.hits()?;
    load::run(node.address(), Protocol::KeepAlive, visit_each(lab, &lab.links))?;
    let [cached_after, ..] = node.hits()?;
    let work = format!("Memory (PSS), {} of {} links cached", cached_after - cached_before, lab.links.len());
    report.add(&work, PEER, Measure::Resident, [&[ours], &[theirs]]);
    Ok(())
}

fn first_redirect(lab: &Lab, server: &dyn Server) -> Result<Sample> {
    load::run(server.address(), Protocol::KeepAlive, visits(lab, &lab.links, Popularity::Uniform)?.take(1))?;
    Ok(Sample::timed(server.process().age()))
}

/// After a visit to every link, with those clicks saved.
fn memory(lab: &Lab, server: &dyn Server) -> Result<Sample> {
    let Sample { peak_bytes, .. } = Contender::new(server, Protocol::KeepAlive)?.turn(visit_each(lab, &lab.links))?;
    Ok(Sample { peak_bytes, resident_bytes: Some(usage::resident_bytes(server.process())?), ..Sample::default() })
}
