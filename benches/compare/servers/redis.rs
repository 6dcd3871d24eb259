//! Redis, without persistence.

use std::net::SocketAddr;

use anyhow::Result;
use tempfile::TempDir;

use crate::lab::{Core, Lab};
use crate::process::{Process, free_address};
use crate::workload::Link;

pub struct Redis {
    pub process: Process,
    pub address: SocketAddr,
    _directory: TempDir,
}

impl Redis {
    pub fn start(lab: &Lab) -> Result<Self> {
        let (directory, address) = (lab.directory()?, free_address()?);
        let mut command = lab.command(Core::Server, "redis-server");
        command.args(["--bind", &address.ip().to_string(), "--port", &address.port().to_string()]);
        command.args(["--save", "", "--loglevel", "warning", "--dir"]).arg(directory.path());
        let mut process = Process::spawn("Redis", &mut command)?;
        process.await_listening(address)?;
        Ok(Self { process, address, _directory: directory })
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// Keyed by path.
    pub fn set_targets(&self, links: &[Link]) -> Result<()> {
        let mut connection = self.connect()?;
        for batch in links.chunks(10_000) {
            let pairs: Vec<_> = batch.iter().map(|link| (&link.path, &link.target)).collect();
            redis::cmd("MSET").arg(pairs).exec(&mut connection)?;
        }
        Ok(())
    }

    /// How many INCR commands it has run.
    pub fn increments(&self) -> Result<u64> {
        let info: String = redis::cmd("INFO").arg("commandstats").query(&mut self.connect()?)?;
        let calls = info.lines().find_map(|line| line.strip_prefix("cmdstat_incr:calls=")?.split(',').next());
        Ok(calls.unwrap_or("0").parse()?)
    }

    fn connect(&self) -> Result<redis::Connection> {
        Ok(redis::Client::open(self.url())?.get_connection()?)
    }
}
