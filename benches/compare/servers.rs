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

use anyhow::Result;

use crate::process::Process;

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
}
