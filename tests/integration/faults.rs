//! Three nodes under reads and writes, while they, Redis and Postgres fail. A checker then reads what happened.
//!
//! `WAYPOST_FAULT_SEED` picks the faults and the requests, though not their timing.
//! `WAYPOST_FAULT_SECONDS` makes the run longer; however short, it has every kind of fault.

mod checker;
mod fleet;
mod history;
mod traffic;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use self::fleet::{Cache, Fleet};
use self::history::{Fault, NODES, Recorder};
use self::traffic::Traffic;

/// Longer than the store's timeout, and than a node believes a silent feed.
const LONG: Duration = Duration::from_millis(6500);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Ends the traffic when dropped, so that a failure on one thread ends the others.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn the_promises_hold_through_faults() {
    let seed = setting("WAYPOST_FAULT_SEED", 1);
    let length = Duration::from_secs(setting("WAYPOST_FAULT_SECONDS", 0));
    println!("WAYPOST_FAULT_SEED={seed}");
    let mut seeds = StdRng::seed_from_u64(seed);
    let mut random = || StdRng::from_rng(&mut seeds);

    let (mut fleet, mut cache) = Fleet::start();
    let (recorder, is_over) = (Recorder::new(), AtomicBool::new(false));
    let traffic = Traffic::new(&fleet.nodes(), &recorder, &is_over);
    thread::scope(|scope| {
        let _stop = Stop(&is_over);
        traffic.start(scope, &mut random);
        // Redis fails on a schedule of its own, and so also during the other faults.
        let for_redis = random();
        scope.spawn(|| disturb_redis(&mut cache, for_redis, &recorder, &is_over));
        disturb_nodes_and_store(&mut fleet, random(), &recorder, length);
    });
    traffic.wind_up(fleet);

    let report = checker::check(&recorder.finish());
    println!("{report}");
    assert!(report.is_clean(), "a promise was broken, with WAYPOST_FAULT_SEED={seed}");
}

fn brief(random: &mut StdRng) -> Duration {
    Duration::from_millis(random.random_range(200..1000))
}

fn disturb_nodes_and_store(fleet: &mut Fleet, mut random: StdRng, recorder: &Recorder, length: Duration) {
    for round in 0.. {
        let mut node = || random.random_range(0..NODES);
        let mut faults = [
            Fault::KillNode(node()),
            Fault::StopNode(node()),
            Fault::StallNode(node()),
            Fault::CutOffNode(node()),
            Fault::StallNetwork(node()),
            Fault::KillPrimary,
            Fault::StallPrimary,
            Fault::CutOffStore,
            Fault::KillStandby,
            Fault::Failover,
        ];
        // The first round's long fault leaves one node unaware of what the others write.
        let long = if round == 0 { faults[3] } else { faults[random.random_range(0..faults.len())] };
        faults.shuffle(&mut random);
        for fault in faults {
            if round > 0 && recorder.now() >= length {
                return;
            }
            thread::sleep(brief(&mut random) / 2);
            fleet.suffer(fault, if fault == long { LONG } else { brief(&mut random) }, recorder);
        }
    }
}

fn disturb_redis(cache: &mut Cache, mut random: StdRng, recorder: &Recorder, is_over: &AtomicBool) {
    while !is_over.load(SeqCst) {
        let mut faults =
            [Fault::KillRedis, Fault::StallRedis, Fault::CutOffRedis, Fault::FlushRedis, Fault::RestoreRedis];
        faults.shuffle(&mut random);
        for fault in faults.into_iter().take_while(|_| !is_over.load(SeqCst)) {
            // Long enough for the nodes to connect again, and to fill it.
            thread::sleep(Duration::from_millis(1200) + brief(&mut random));
            cache.suffer(fault, brief(&mut random), recorder);
        }
    }
}
