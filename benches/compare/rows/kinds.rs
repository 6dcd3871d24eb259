//! What other kinds of visit cost beside a plain hot redirect, on one node that holds all the links.

use anyhow::Result;
use serde_json::{Value, json};

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::{Expected, Protocol, Request};
use crate::report::Report;
use crate::sample::Measure;
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::Setup;
use crate::workload::{Link, Popularity, visits};

/// Each takes a call to set up.
const MAX_LINKS_A_KIND: usize = 1000;

/// From a plain link: the patch that makes it of a kind, and a visit to it with where that must lead.
type Kind = fn(&Link) -> (Value, Link);

fn with_rules(link: &Link) -> (Value, Link) {
    // Only a rule gives the expected target, and most visitors reach the last.
    let conditions = [
        json!({ "device": ["ios"] }),
        json!({ "language": ["de", "fr"] }),
        json!({ "referrer": ["example.net"] }),
        json!({ "from": "2020-01-01T00:00:00Z" }),
    ];
    let rules = conditions.map(|condition| json!({ "if": condition, "long_url": link.target }));
    (json!({ "long_url": "https://example.org/", "rules": rules }), link.clone())
}

fn with_a_long_target(link: &Link) -> (Value, Link) {
    let target = format!("{}&state={}", link.target, link.code().repeat(270));
    (json!({ "long_url": target }), Link { target, ..link.clone() })
}

fn as_a_prefix(link: &Link) -> (Value, Link) {
    let (path, target) = (format!("{}/guide/setup", link.path), link.target.replace('?', "/guide/setup?"));
    (json!({ "prefix": true }), Link { path, target })
}

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let store = Store::filled(lab, Engine::Sqlite, &lab.links)?;
    let node = Setup::on(&store).start(lab)?;
    let mut groups = lab.links.chunks(MAX_LINKS_A_KIND.min(lab.links.len() / 4));
    let mut of_kind = |kind: Kind| {
        let change = |link: &Link| {
            let (patch, visit) = kind(link);
            node.admin.patch(&format!("/api/urls{}", link.path), &patch).map(|()| visit)
        };
        groups.next().into_iter().flatten().map(change).collect::<Result<Vec<Link>>>()
    };
    let [ruled, long, prefixes] = [of_kind(with_rules)?, of_kind(with_a_long_target)?, of_kind(as_a_prefix)?];
    let plain = groups.next().unwrap_or_default();
    let missing: Vec<String> = lab.links.iter().map(|link| format!("{}x", link.path)).collect();

    let turn = |requests: &mut dyn Iterator<Item = Request<'_>>| {
        Contender::new(&node, Protocol::KeepAlive)?.turn(lab.for_a_turn(requests))
    };
    let visit = |links| turn(&mut visits(lab, links, Popularity::Zipf)?);
    let (mut rng, mut scan) = (lab.rng(), missing.iter().cycle());
    let [ours @ .., theirs] = lab.rounds(|| {
        let scanned = turn(&mut scan.by_ref().map(|path| lab.visitors.get(path, Expected::Missing, &mut rng)))?;
        Ok([visit(&ruled)?, visit(&long)?, visit(&prefixes)?, scanned, visit(plain)?])
    })?;
    let works = ["With four rules", "A target of 2,000 bytes", "Under a prefix link", "A scan of missing codes"];
    for (work, ours) in works.iter().zip(ours) {
        report.add(work, "A plain hot redirect", Measure::Cpu, [&ours, &theirs]);
    }
    Ok(())
}
