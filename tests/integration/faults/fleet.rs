//! The servers, and how each fault is caused and mended.

use std::thread::sleep;
use std::time::Duration;

use super::history::{Fault, NODES, Outage, ROOMY_NODE, Recorder};
use crate::harness::*;

pub const PAGE: &str = "/page";
pub const CLICKS_DROPPED: &str = "waypost_clicks_dropped_total";
/// A run in which one of these stays at zero has left a tier untried.
pub const TIERS: [&str; 3] = [REDIS_HITS, STORE_READS, "waypost_replica_reads_total"];

pub struct Fleet {
    nodes: [Option<Node>; NODES],
    stopped: Option<Setup>,
    /// For each node, its way to each of the two servers.
    networks: [[Relay; 2]; NODES],
    primary: Postgres,
    standby: Postgres,
    _site: MockSite,
}

impl Fleet {
    pub fn start() -> (Self, Cache) {
        let primary = Postgres::with("synchronous_standby_names = '*'");
        let standby = Postgres::standby_of(&primary);
        let networks = [(); NODES].map(|()| [Relay::to(&primary), Relay::to(&standby)]);
        let (redis, site) = (Redis::start(), MockSite::with_pages(&[PAGE]));
        let cache = Cache { network: Relay::to(&redis), snapshot: None, redis };
        let nodes = std::array::from_fn(|index| {
            let url = postgres_url(&[&networks[index][0], &networks[index][1]]);
            let settings = json!({
                "store": {"replicas": [format!("{url}?target_session_attrs=standby")]},
                "redis": {"timeout": "100ms"},
                "cache": {"memory_mb": if index == ROOMY_NODE { 256 } else { 1 }},
                "clicks": {"fold_every": "20s"},
            });
            let setup = Setup::at(&url).caching_in(&format!("redis://{}", cache.network.address()));
            Some(launch(setup.in_front_of(&site).on_fixed_ports().yaml(&settings.to_string())))
        });
        (Self { nodes, stopped: None, networks, primary, standby, _site: site }, cache)
    }

    pub fn nodes(&self) -> Vec<&Node> {
        self.nodes.iter().flatten().collect()
    }

    pub fn suffer(&mut self, fault: Fault, length: Duration, recorder: &Recorder) {
        let began = recorder.now();
        self.cause(fault, recorder);
        let in_force = recorder.now();
        sleep(length);
        let held = recorder.since(in_force);
        self.mend(fault);
        self.wait_for_recovery();
        recorder.history().outages.push(Outage { fault, held, felt: recorder.since(began) });
    }

    /// Stops every node, so that all clicks are saved, and starts the first again.
    pub fn stop_all_and_start_one(&mut self, recorder: &Recorder) {
        for index in (0..NODES).rev() {
            self.cause(Fault::StopNode(index), recorder);
        }
        self.mend(Fault::StopNode(0));
    }

    fn cause(&mut self, fault: Fault, recorder: &Recorder) {
        match fault {
            Fault::KillNode(index) => self.stopped = Some(self.retire(index, recorder).crash()),
            Fault::StopNode(index) => self.stopped = Some(self.retire(index, recorder).stop()),
            Fault::StallNode(index) => self.nodes()[index].process.signal(Signal::STOP),
            Fault::CutOffNode(index) => set(&self.networks[index], Flow::Cut),
            Fault::StallNetwork(index) => set(&self.networks[index], Flow::Stalled),
            Fault::CutOffStore => set(self.networks.as_flattened(), Flow::Cut),
            Fault::KillPrimary | Fault::Failover => self.primary.kill(),
            Fault::StallPrimary => self.primary.daemon.stall(),
            Fault::KillStandby => self.standby.kill(),
            _ => unreachable!("{fault:?} is the cache's"),
        }
    }

    fn mend(&mut self, fault: Fault) {
        match fault {
            Fault::KillNode(index) | Fault::StopNode(index) => self.nodes[index] = self.stopped.take().map(launch),
            Fault::StallNode(index) => self.nodes()[index].process.signal(Signal::CONT),
            Fault::KillPrimary => self.primary.restart(),
            Fault::StallPrimary => self.primary.daemon.resume(),
            Fault::KillStandby => self.standby.restart(),
            Fault::Failover => {
                std::mem::swap(&mut self.primary, &mut self.standby);
                self.primary.promote();
                self.standby.follow(&self.primary);
            }
            _ => set(self.networks.as_flattened(), Flow::Open),
        }
    }

    /// Nothing is restarted to get here. A write also shows that the standby is back, since it waits for it.
    fn wait_for_recovery(&self) {
        let nodes = self.nodes();
        at_once(NODES, |index| {
            let api = &nodes[index].api;
            let redirects = api.metric(r#"waypost_requests_total{outcome="redirect"}"#);
            nodes[index].catch_up();
            eventually("the clicks of an outage to be saved", || api.metric("waypost_clicks_saved_total") >= redirects);
        });
    }

    fn retire(&mut self, index: usize, recorder: &Recorder) -> Node {
        let node = self.nodes[index].take().unwrap();
        for name in TIERS.into_iter().chain([CLICKS_DROPPED]) {
            let value = node.api.metric(name);
            *recorder.history().metrics.entry(name).or_default() += value;
        }
        node
    }
}

fn launch(setup: Setup) -> Node {
    let mut node = setup.start();
    node.process.tolerate("the store is unavailable");
    node
}

fn set(relays: &[Relay], flow: Flow) {
    relays.iter().for_each(|relay| relay.set(flow));
}

pub struct Cache {
    redis: Redis,
    network: Relay,
    /// Taken before the first fault, so it grows ever more out of date.
    snapshot: Option<Vec<u8>>,
}

impl Cache {
    pub fn suffer(&mut self, fault: Fault, length: Duration, recorder: &Recorder) {
        let Self { redis, network, snapshot } = self;
        let (snapshot, began) = (snapshot.get_or_insert_with(|| redis.snapshot()), recorder.now());
        match fault {
            Fault::KillRedis => redis.kill(),
            Fault::StallRedis => redis.daemon.stall(),
            Fault::CutOffRedis => network.set(Flow::Cut),
            Fault::FlushRedis => redis.ask("FLUSHALL"),
            Fault::RestoreRedis => redis.restore(snapshot),
            _ => unreachable!("{fault:?} is the fleet's"),
        }
        sleep(length);
        match fault {
            Fault::KillRedis => redis.restart(),
            Fault::StallRedis => redis.daemon.resume(),
            _ => network.set(Flow::Open),
        }
        let span = recorder.since(began);
        recorder.history().outages.push(Outage { fault, held: span, felt: span });
    }
}
