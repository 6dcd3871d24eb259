//! Waypost against its peers, as black boxes on loopback. `benches/run` is the way in.
//!
//! Machines are noisy, so every result is a ratio to a peer that took turns with Waypost in the same
//! run. A server and its stores share one core; this program, which makes the load, has another.

mod contender;
mod lab;
mod load;
mod options;
mod pipeline;
mod process;
mod report;
mod rows;
mod sample;
mod servers;
mod usage;
mod wait;
mod workload;

/// The click pipeline is no part of the library's interface, so its source is compiled in here.
#[path = "../../src"]
#[allow(dead_code, unused_imports, reason = "only the pipeline is used")]
mod product {
    pub mod busy;
    pub mod clicks;
    pub mod config;
    pub mod link;
    pub mod metrics;
    pub mod store;
}

use anyhow::{Context, Result, anyhow};
use clap::Parser;

use lab::Lab;
use options::Options;
use product::{busy, clicks, config, link, metrics, store};
use report::Report;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    rustls::crypto::aws_lc_rs::default_provider()
        .install_default()
        .map_err(|_| anyhow!("a TLS provider is already installed"))?;
    let options = Options::parse();
    if let Some(&[listen, site]) = options.bare_proxy.as_deref() {
        return servers::bare_proxy::serve(listen, site);
    }

    let lab = Lab::new(options)?;
    let mut report = Report::default();
    let outcome = lab.options.rows().iter().try_for_each(|row| {
        eprintln!("{row:?}");
        row.run(&lab, &mut report).with_context(|| format!("the row {row:?} does not count"))
    });
    // The rows before a failure are sound, and took minutes.
    println!("{lab}\n\n{report}");
    outcome
}
