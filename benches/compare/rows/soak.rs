//! Whether memory or descriptors creep up in half an hour of every kind of work. It times nothing.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{create, features::Side, page};
use crate::contender::{Contender, SAVE};
use crate::lab::Lab;
use crate::load::tls::Identity;
use crate::load::{Expected, Protocol, Request, paced};
use crate::report::Report;
use crate::sample::Measure;
use crate::servers::Server;
use crate::servers::nginx::{Nginx, Role};
use crate::servers::redis::Redis;
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::Setup;
use crate::usage;
use crate::workload::{Popularity, renamed, visits};

const STRETCHES: u32 = 6;
const STRETCH: Duration = Duration::from_mins(5);
const IMPORTED_LINKS: usize = 1000;

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let body = page::body();
    let (site, redis, identity) = (Nginx::start(lab, Role::Site(&body))?, Redis::start(lab)?, Identity::new(lab)?);
    let engines = lab.options.engines();
    let stores = engines.iter().map(|&engine| Store::filled(lab, engine, &lab.links)).collect::<Result<Vec<_>>>()?;
    let start = |(engine, store)| {
        let setup = Setup::on(store).on_both_cores().with_tls(&identity).with_site(&site);
        let setup = if matches!(engine, &Engine::Postgres) { setup.with_redis(&redis) } else { setup };
        Side::on(lab, store, setup.start(lab)?, &lab.links)
    };
    let sides = engines.iter().zip(&stores).map(start).collect::<Result<Vec<_>>>()?;

    let (began, mut cycles, mut requests) = (Instant::now(), 0, 0);
    let mut readings = vec![Vec::new(); sides.len()];
    for stretch in 1..=STRETCHES {
        while began.elapsed() < STRETCH * stretch {
            cycles += 1;
            for side in &sides {
                requests += cycle(lab, side, &identity, &body, cycles)?;
            }
        }
        for ((side, engine), readings) in sides.iter().zip(&engines).zip(&mut readings) {
            let memory = Measure::Resident.show(usage::resident_bytes(&side.node.process)?);
            let reading = readings.push_mut(format!("{memory} and {}", usage::descriptors(&side.node.process)?));
            eprintln!("  {engine}, after {:.0?}: {reading}", began.elapsed());
        }
    }
    for (engine, readings) in engines.iter().zip(readings) {
        report.note(format!("{engine}, memory and descriptors every {STRETCH:?}: {}.", readings.join(", ")));
    }
    report.note(format!("The soak made {requests} requests, and used every other feature {cycles} times a node."));
    Ok(())
}

/// Gives the number of requests, every one of which was answered rightly.
fn cycle(lab: &Lab, side: &Side<'_>, identity: &Identity, body: &str, number: usize) -> Result<usize> {
    let Side { node, store, .. } = side;
    side.use_every_feature()?;
    store.import(lab, &renamed(&lab.links, IMPORTED_LINKS, number))?;
    node.process.reload()?;
    // The features' own clicks must not be taken for a turn's.
    sleep(SAVE * 2);

    let mut count = 0;
    let mut turn = |protocol, address, rate, requests: &mut dyn Iterator<Item = Request<'_>>| {
        let requests = lab.for_a_turn(paced(requests, rate)).inspect(|_| count += 1);
        Contender::new(node, protocol)?.at(address).turn(requests).map(drop)
    };
    let mut redirects = visits(lab, &lab.links, Popularity::Zipf)?;
    turn(Protocol::KeepAlive, node.plain, 20_000, &mut redirects)?;
    turn(Protocol::NewConnection, node.plain, 2000, &mut redirects)?;
    turn(Protocol::FirstHttps(identity), node.address(), 300, &mut redirects)?;
    turn(Protocol::Http2(identity), node.address(), 3000, &mut redirects)?;

    // Each is asked for once, as by a crawler.
    let paths: Vec<_> = (0..100_000).map(|page| format!("/page-{number}-{page}")).collect();
    let mut rng = lab.rng();
    let mut pages = paths.iter().map(|path| lab.visitors.get(path, Expected::Page { body }, &mut rng));
    turn(Protocol::KeepAlive, node.plain, 3000, &mut pages)?;
    let authorization = node.admin.authorization();
    turn(Protocol::KeepAlive, node.admin.address, 200, &mut create::requests(lab, &authorization))?;
    Ok(count)
}
