//! Postgres, durable as it comes, with room for the links in its buffers.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::lab::{Core, Lab};
use crate::process::{Process, free_address};

/// Postgres refuses to run as root.
const NOBODY: u32 = 65534;
const SETTINGS: [&str; 5] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "shared_buffers=2GB",
    "max_wal_size=8GB",
    "lc_messages=C",
];

/// The peers' own table, so that they leave Waypost's as it was.
pub const PEER_TABLE: &str = "peer_links";

pub struct Postgres {
    pub process: Process,
    pub url: String,
    directory: TempDir,
}

impl Postgres {
    /// Empty, or on a copy of what [`Self::stop_into`] left.
    pub fn start(lab: &Lab, model: Option<&Path>) -> Result<Self> {
        let (directory, address) = (lab.directory()?, free_address()?);
        let user = rustix::process::geteuid().is_root().then_some(NOBODY);
        std::os::unix::fs::chown(&directory, user, user)?;
        let data = directory.path().join("data");

        if let Some(model) = model {
            lab.copy(model, &data)?;
        } else {
            let mut initdb = lab.command_as(user, Core::Server, program("initdb")?);
            initdb.args(["--username=bench", "--auth=trust", "--locale=C.UTF-8", "--no-sync"]).arg(&data);
            Process::spawn("initdb", &mut initdb)?.finish()?;
        }

        let mut command = lab.command_as(user, Core::Server, program("postgres")?);
        command.arg("-D").arg(&data).args(["-p", &address.port().to_string()]);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let mut process = Process::spawn("Postgres", &mut command)?;
        process.await_output(|output| output.contains("ready to accept connections").then_some(()))?;
        Ok(Self { process, url: format!("postgres://bench@{address}/postgres?sslmode=disable"), directory })
    }

    pub fn stop_into(self, model: &Path) -> Result<()> {
        self.process.stop()?;
        Ok(fs::rename(self.directory.path().join("data"), model)?)
    }

    /// Gives a line for each row.
    pub fn sql(&self, lab: &Lab, statement: &str) -> Result<String> {
        let mut psql = lab.command(Core::Load, program("psql")?);
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", statement, &self.url]);
        Ok(Process::spawn("psql", &mut psql)?.finish()?.output.trim().to_owned())
    }

    /// Does now what a bulk load would otherwise set off during someone's turn.
    pub fn settle(&self, lab: &Lab) -> Result<()> {
        ["VACUUM ANALYZE", "CHECKPOINT"].iter().try_for_each(|statement| self.sql(lab, statement).map(drop))
    }

    /// Makes the peers' table anew, with the rows and indexes of Waypost's. Gives the times of COPY into it,
    /// and out of Waypost's.
    pub fn copy_links(&self, lab: &Lab) -> Result<[Duration; 2]> {
        let file = self.directory.path().join("links.copy");
        let file = file.display();
        let timed = |statement: String| {
            let start = Instant::now();
            self.sql(lab, &statement).map(|_| start.elapsed())
        };
        let out = timed(format!("COPY waypost_links TO '{file}'"))?;
        self.sql(
            lab,
            &format!(
                "SET client_min_messages = warning;
                DROP TABLE IF EXISTS {PEER_TABLE};
                CREATE TABLE {PEER_TABLE} (LIKE waypost_links INCLUDING ALL)"
            ),
        )?;
        let into = timed(format!("COPY {PEER_TABLE} FROM '{file}'"))?;
        self.settle(lab).map(|()| [into, out])
    }
}

/// From the newest version installed: Debian keeps the server's programs off the path.
pub fn program(name: &str) -> Result<PathBuf> {
    let root = Path::new("/usr/lib/postgresql");
    let versions = fs::read_dir(root).context("Postgres is not installed")?;
    let newest = versions
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok())
        .filter(|version| root.join(format!("{version}/bin/postgres")).exists())
        .max()
        .context("no Postgres server is installed")?;
    Ok(root.join(format!("{newest}/bin/{name}")))
}
