//! One side of a comparison: a server's turns under load, each checked against the clicks it saved.

use std::net::SocketAddr;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::load::{self, Protocol, Request};
use crate::sample::{Sample, quantile};
use crate::servers::Server;
use crate::{usage, wait};

/// Lets a server that was frozen catch up, at its own cost, before the load starts.
const THAW: Duration = Duration::from_millis(300);
/// Waypost saves clicks, and nginx flushes its log, once a second.
pub const SAVE: Duration = Duration::from_millis(1200);

pub struct Contender<'a> {
    server: &'a dyn Server,
    address: SocketAddr,
    protocol: Protocol<'a>,
    earlier_clicks: u64,
    redirects: u64,
}

impl<'a> Contender<'a> {
    pub fn new(server: &'a dyn Server, protocol: Protocol<'a>) -> Result<Self> {
        Ok(Self { server, address: server.address(), protocol, earlier_clicks: server.saved_clicks()?, redirects: 0 })
    }

    /// Aims the load at another of the server's listeners.
    pub fn at(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    /// Over all turns so far.
    pub fn redirects(&self) -> u64 {
        self.redirects
    }

    /// Sends the requests, and counts CPU until their clicks are saved.
    pub fn turn<'r>(&mut self, requests: impl Iterator<Item = Request<'r>>) -> Result<Sample> {
        let programs = self.server.programs();
        let before = usage::cpu(&programs)?;
        sleep(THAW);
        let outcome = load::run(self.address, self.protocol, requests)?;
        self.redirects += outcome.redirects;

        let mut saved = 0;
        let after = wait::until("the clicks to be saved", wait::BRIEF, Duration::ZERO, || {
            sleep(SAVE);
            // Read first: answering the question below is no part of a redirect.
            let cpu = usage::cpu(&programs)?;
            saved = self.server.saved_clicks()?.saturating_sub(self.earlier_clicks);
            ensure!(saved <= self.redirects, "too many clicks");
            Ok((saved == self.redirects).then_some(cpu))
        })
        .with_context(|| format!("{saved} clicks were saved for {} redirects", self.redirects))?;

        let requests = outcome.latencies.len() as f64;
        Ok(Sample {
            cpu: Some((after - before) / requests),
            rate: Some(requests / outcome.elapsed.as_secs_f64()),
            p99: quantile(0.99, outcome.latencies.iter().copied()),
            p999: quantile(0.999, outcome.latencies),
            peak_bytes: Some(usage::peak_bytes(&programs)?),
            ..Sample::default()
        })
    }
}
