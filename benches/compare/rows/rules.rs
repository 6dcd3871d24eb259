//! What rules add to a hot redirect: links that have them against links that have none, on one node.

use anyhow::Result;
use serde_json::json;

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::Protocol;
use crate::report::Report;
use crate::sample::Measure;
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::Setup;
use crate::workload::{Popularity, visits};

/// Each takes a call to set up.
const MAX_LINKS_A_SIDE: usize = 2000;

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let links = &lab.links[..lab.links.len().min(2 * MAX_LINKS_A_SIDE)];
    let (ruled, plain) = links.split_at(links.len() / 2);
    let store = Store::filled(lab, Engine::Sqlite, links)?;
    let node = Setup::on(&store).start(lab)?;
    for link in ruled {
        // Only a rule gives the expected target, and most visitors reach the last.
        let conditions = [
            json!({ "device": ["ios"] }),
            json!({ "language": ["de", "fr"] }),
            json!({ "referrer": ["example.net"] }),
            json!({ "from": "2020-01-01T00:00:00Z" }),
        ];
        let rules = conditions.map(|condition| json!({ "if": condition, "long_url": link.target }));
        let patch = json!({ "long_url": "https://example.org/", "rules": rules });
        node.admin.patch(&format!("/api/urls{}", link.path), &patch)?;
    }

    let turn =
        |links| Contender::new(&node, Protocol::KeepAlive)?.turn(lab.for_a_turn(visits(lab, links, Popularity::Zipf)?));
    let [ours, theirs] = lab.rounds(|| Ok([turn(ruled)?, turn(plain)?]))?;
    report.add("Hot redirect with four rules", "A link without rules", Measure::Cpu, [&ours, &theirs]);
    Ok(())
}
