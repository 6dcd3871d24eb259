//! Durable creates, one a request, into a store that already holds the links.

use anyhow::Result;
use serde_json::json;

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::{Expected, Protocol, Request};
use crate::report::Report;
use crate::sample::Measure;
use crate::servers::pgbench;
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::Setup;
use crate::workload::pick;

pub fn requests<'a>(lab: &'a Lab, authorization: &'a str) -> impl Iterator<Item = Request<'a>> {
    let mut rng = lab.rng();
    std::iter::repeat_with(move || {
        let target = &pick(&lab.links, &mut rng).target;
        Request {
            path: "/api/shorten",
            due: None,
            headers: [authorization, "Content-Type: application/json\r\n"],
            body: Some(json!({ "long_url": target }).to_string()),
            expected: Expected::Created { target },
        }
    })
}

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    // A server of its own, so that neither side pays for the other's checkpoints.
    let peer_store = Store::filled(lab, Engine::Postgres, &lab.links)?;
    let peer = peer_store.postgres()?;

    for engine in lab.options.engines() {
        peer.copy_links(lab)?;
        let store = Store::filled(lab, engine, &lab.links)?;
        let node = Setup::on(&store).start(lab)?;
        let authorization = node.admin.authorization();
        let mut creates = requests(lab, &authorization);
        let mut waypost = Contender::new(&node, Protocol::KeepAlive)?.at(node.admin.address);
        let [ours, theirs] = lab.rounds(|| {
            Ok([waypost.turn(lab.for_a_turn(&mut creates))?, node.process.frozen(|| pgbench::inserts(lab, peer))?])
        })?;
        let work = format!("Durable creates, {engine}");
        report.add(&work, "pgbench single-row inserts", Measure::Rate, [&ours, &theirs]);
    }
    Ok(())
}
