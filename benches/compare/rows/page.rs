//! What a page of the site pays for passing through.

use anyhow::{Result, ensure};

use crate::contender::Contender;
use crate::lab::Lab;
use crate::load::{self, Expected, Protocol};
use crate::report::Report;
use crate::sample::Measure;
use crate::servers::Server;
use crate::servers::bare_proxy::BareProxy;
use crate::servers::nginx::{Nginx, Role};
use crate::servers::store::{Engine, Store};
use crate::servers::waypost::Setup;

const WORK: &str = "A page of the site";
const PAGES: usize = 100;

pub fn body() -> String {
    format!("<!doctype html><title>Page</title>{}", "<p>A line of the page.</p>".repeat(40))
}

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let body = body();
    let paths: Vec<_> = (0..PAGES).map(|number| format!("/blog/post-{number}")).collect();
    let pages = || {
        let (mut rng, expected) = (lab.rng(), Expected::Page { body: &body });
        paths.iter().cycle().map(move |path| lab.visitors.get(path, expected, &mut rng))
    };

    let site = Nginx::start(lab, Role::Site(&body))?;
    let store = Store::filled(lab, Engine::Sqlite, &lab.links)?;
    let node = Setup::on(&store).with_site(&site).start(lab)?;
    let bare = BareProxy::start(lab, site.address())?;
    let nginx = Nginx::start(lab, Role::Proxy(site.address()))?;

    // A path that the approximate set takes for a code costs one read, which is then remembered.
    load::run(node.address(), Protocol::KeepAlive, pages().take(PAGES))?;
    let store_reads = || node.admin.metric("waypost_store_reads_total", &[]);
    let reads_before = store_reads()?;

    let turn = |server: &dyn Server| Contender::new(server, Protocol::KeepAlive)?.turn(lab.for_a_turn(pages()));
    let peer_turn = |peer: &dyn Server| node.process.frozen(|| turn(peer));
    let [ours, bare, nginx] = lab.rounds(|| Ok([turn(&node)?, peer_turn(&bare)?, peer_turn(&nginx)?]))?;
    let reads = store_reads()? - reads_before;
    ensure!(reads == 0.0, "the site's pages cost {reads} store reads");

    report.add(WORK, "A bare Pingora proxy", Measure::Cpu, [&ours, &bare]);
    report.add(WORK, "nginx `proxy_pass`", Measure::Cpu, [&ours, &nginx]);
    Ok(())
}
