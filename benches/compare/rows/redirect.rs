//! Redirects from each tier, with their clicks saved and folded.

use anyhow::{Result, ensure};

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::Protocol;
use crate::report::Report;
use crate::sample::{Measure, Sample};
use crate::servers::nginx::{Nginx, Role};
use crate::servers::pgbench;
use crate::servers::redis::Redis;
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::Setup;
use crate::workload::{Popularity, visit_each, visits};

const LUA: &str = "nginx, Lua and Redis";

/// In the order of `Node::hits`.
#[derive(Clone, Copy, PartialEq)]
enum Tier {
    Memory,
    Redis,
    Store,
}

struct Race<'a> {
    work: &'a str,
    peer: &'a str,
    protocol: Protocol<'a>,
    /// Where the links must come from.
    tier: Tier,
}

pub fn against_map(lab: &Lab, report: &mut Report, work: &str, protocol: Protocol<'_>) -> Result<()> {
    let store = Store::filled(lab, Engine::Sqlite, &lab.links)?;
    let race = Race { work, peer: "nginx `map` with its log", protocol, tier: Tier::Memory };
    let setup = protocol.identity().into_iter().fold(Setup::on(&store), Setup::with_tls);
    race.against_nginx(lab, report, &setup, Role::Map)
}

pub fn against_lua(lab: &Lab, report: &mut Report) -> Result<()> {
    let store = Store::filled(lab, Engine::Sqlite, &lab.links)?;
    let race = Race { work: "Hot redirect, keep-alive", peer: LUA, protocol: Protocol::KeepAlive, tier: Tier::Memory };
    race.against_nginx(lab, report, &Setup::on(&store), Role::Lua(&Redis::start(lab)?))
}

pub fn from_redis(lab: &Lab, report: &mut Report) -> Result<()> {
    let store = Store::filled(lab, Engine::Postgres, &lab.links)?;
    let redis = Redis::start(lab)?;
    let setup = Setup::on(&store).with_redis(&redis).with("cache.memory_mb", 0);

    // Another node warms Redis, so that its clicks are not folded at the rounds' expense.
    let warmer = setup.start(lab)?;
    Contender::new(&warmer, Protocol::KeepAlive)?.turn(visit_each(lab, &lab.links))?;
    warmer.fold(lab)?;
    store.settle(lab)?;

    let work = "Redirect from Redis, memory cold";
    let race = Race { work, peer: LUA, protocol: Protocol::KeepAlive, tier: Tier::Redis };
    race.against_nginx(lab, report, &setup, Role::Lua(&Redis::start(lab)?))
}

pub fn from_postgres(lab: &Lab, report: &mut Report) -> Result<()> {
    let store = Store::filled(lab, Engine::Postgres, &lab.links)?;
    pgbench::prepare_point_reads(lab, store.postgres()?)?;
    let work = "Redirect from Postgres, caches cold";
    let race = Race { work, peer: "pgbench point reads", protocol: Protocol::KeepAlive, tier: Tier::Store };
    let setup = Setup::on(&store).with("cache.memory_mb", 0);
    race.run(lab, report, &setup, || pgbench::point_reads(lab, store.postgres()?))
}

impl Race<'_> {
    fn against_nginx(&self, lab: &Lab, report: &mut Report, setup: &Setup<'_>, role: Role<'_>) -> Result<()> {
        let nginx = Nginx::start_for(lab, role, self.protocol)?;
        let mut peer = Contender::new(&nginx, self.protocol)?;
        self.run(lab, report, setup, || self.turn(lab, &mut peer))
    }

    fn run(
        &self,
        lab: &Lab,
        report: &mut Report,
        setup: &Setup<'_>,
        mut peer_turn: impl FnMut() -> Result<Sample>,
    ) -> Result<()> {
        let node = setup.start(lab)?;
        let mut waypost = Contender::new(&node, self.protocol)?;
        let [mut ours, theirs] =
            lab.rounds(|| Ok([self.turn(lab, &mut waypost)?, node.process.frozen(&mut peer_turn)?]))?;
        self.check_tier(report, node.hits()?)?;

        let redirects = waypost.redirects() as f64;
        let folding = node.fold(lab)?.total() / redirects;
        ours.iter_mut().for_each(|sample| sample.folding = Some(folding));
        let measure = if self.tier == Tier::Store { Measure::Rate } else { Measure::Cpu };
        report.add(self.work, self.peer, measure, [&ours, &theirs]);
        Ok(())
    }

    fn turn(&self, lab: &Lab, contender: &mut Contender<'_>) -> Result<Sample> {
        // Visits to one link at one time would share a read of the store.
        let popularity = if self.tier == Tier::Store { Popularity::Uniform } else { Popularity::Zipf };
        contender.turn(lab.for_a_turn(visits(lab, &lab.links, popularity)?))
    }

    fn check_tier(&self, report: &mut Report, hits: [f64; 3]) -> Result<()> {
        let share = 100.0 * hits[self.tier as usize] / hits.iter().sum::<f64>();
        if share >= 99.0 {
            return Ok(());
        }
        // More links than the default cache holds are a result, not a fault.
        ensure!(self.tier == Tier::Memory, "the wrong tier answered: memory, Redis and the store had {hits:?} hits");
        report.note(format!("{}: memory answered only {share:.1}% of the lookups.", self.work));
        Ok(())
    }
}
