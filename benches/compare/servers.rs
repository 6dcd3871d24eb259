//! Waypost, its stores and its peers, each a private instance on loopback.

pub mod admin;
pub mod bare_proxy;
pub mod nginx;
pub mod pgbench;
pub mod postgres;
pub mod redis;
pub mod store;
pub mod waypost;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;

use crate::process::Process;
use crate::usage::{self, Cpu};
use crate::wait;

/// The share of a core under which a server has no more work in hand.
const IDLE: f64 = 0.1;

/// Something that takes HTTP load.
pub trait Server {
    fn address(&self) -> SocketAddr;

    fn process(&self) -> &Process;

    fn stores(&self) -> Vec<&Process> {
        Vec::new()
    }

    fn saved_clicks(&self) -> Result<u64>;

    /// Whose CPU and memory count.
    fn programs(&self) -> Vec<&Process> {
        [vec![self.process()], self.stores()].concat()
    }

    fn await_idle(&self) -> Result<()> {
        let used = || usage::cpu(&self.programs()).map(Cpu::total);
        wait::until("a server to be idle", wait::LONG, Duration::ZERO, || {
            let (before, window) = (used()?, Duration::from_secs(1));
            std::thread::sleep(window);
            Ok((used()? - before < IDLE * window.as_secs_f64()).then_some(()))
        })
    }
}
