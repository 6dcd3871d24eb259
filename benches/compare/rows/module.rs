//! What a redirect costs in someone else's Pingora proxy, which has no front door.

use anyhow::Result;

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::Protocol;
use crate::report::Report;
use crate::sample::Measure;
use crate::servers::Server;
use crate::servers::bare_proxy::BareProxy;
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::Setup;
use crate::workload::{Popularity, visits};

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let store = Store::filled(lab, Engine::Sqlite, &lab.links)?;
    let (module, binary) = (BareProxy::with_module(lab, &store)?, Setup::on(&store).start(lab)?);
    let turn = |server: &dyn Server| {
        Contender::new(server, Protocol::KeepAlive)?.turn(lab.for_a_turn(visits(lab, &lab.links, Popularity::Zipf)?))
    };
    let [ours, theirs] = lab.rounds(|| Ok([turn(&module)?, turn(&binary)?]))?;
    report.add("Hot redirect through the module", "The binary", Measure::Cpu, [&ours, &theirs]);
    Ok(())
}
