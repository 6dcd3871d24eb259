//! What every row shares: the options, the links, the two cores and room on disk.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tempfile::TempDir;

use crate::options::Options;
use crate::process::Process;
use crate::sample::Sample;
use crate::workload::{self, Link, Visitors};

#[derive(Clone, Copy)]
pub enum Core {
    Server,
    Load,
    Both,
}

pub struct Lab {
    pub options: Options,
    pub links: Vec<Link>,
    pub visitors: Visitors,
    pub seed: u64,
    rng: RefCell<SmallRng>,
    cores: [usize; 2],
}

impl Lab {
    /// Also pins this process to the load's core.
    pub fn new(mut options: Options) -> Result<Self> {
        options.waypost = options.waypost.canonicalize().context("--waypost")?;
        options.scratch = options.scratch.canonicalize().context("--scratch")?;

        let allowed = sched_getaffinity(None)?;
        let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
        let &[server, .., load] = cores.as_slice() else { bail!("the benchmark needs two cores") };
        let mut own = CpuSet::new();
        own.set(load);
        sched_setaffinity(None, &own)?;

        let seed = options.seed.unwrap_or_else(rand::random);
        let mut rng = SmallRng::seed_from_u64(seed);
        let links = workload::links(options.links as usize, &mut rng);
        Ok(Self { options, links, visitors: Visitors::new(), seed, rng: rng.into(), cores: [server, load] })
    }

    /// A new stream of the run's seed.
    pub fn rng(&self) -> SmallRng {
        SmallRng::from_rng(&mut *self.rng.borrow_mut())
    }

    /// Open to all, because nginx and Postgres give up root.
    pub fn directory(&self) -> Result<TempDir> {
        let directory = TempDir::with_prefix_in("waypost-bench-", &self.options.scratch)?;
        fs::set_permissions(&directory, Permissions::from_mode(0o755))?;
        Ok(directory)
    }

    /// Makes a folder like another, on disk by the time it returns.
    pub fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        let mut command = self.command(Core::Load, "cp");
        Process::spawn("cp", command.args(["--archive", "--no-target-directory"]).args([from, to]))?.finish()?;
        Process::spawn("sync", self.command(Core::Load, "sync").arg("--file-system").arg(to))?.finish().map(drop)
    }

    pub fn command(&self, core: Core, program: impl AsRef<OsStr>) -> Command {
        self.command_as(None, core, program)
    }

    /// A pinned command that ends with this process, however that ends. `user` is also its group.
    pub fn command_as(&self, user: Option<u32>, core: Core, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("setpriv");
        if let Some(user) = user {
            command.args([format!("--reuid={user}"), format!("--regid={user}")]).arg("--clear-groups");
        }
        command.args(["--pdeathsig=INT", "taskset", "--cpu-list"]);
        let [server, load] = self.cores.map(|core| core.to_string());
        let cores = match core {
            Core::Server => server,
            Core::Load => load,
            Core::Both => format!("{server},{load}"),
        };
        command.arg(cores).arg(program).current_dir("/");
        // The caller's own settings must not steer a server, least of all to a real store.
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(|name| name.starts_with("WAYPOST_") || name.starts_with("PG")) {
                command.env_remove(name);
            }
        }
        command
    }

    /// Cuts `work` off when a turn has passed since its first item.
    pub fn for_a_turn<I: Iterator>(&self, work: I) -> impl Iterator<Item = I::Item> + use<I> {
        let length = Duration::from_secs(self.options.seconds);
        let mut start = None;
        work.take_while(move |_| start.get_or_insert_with(Instant::now).elapsed() < length)
    }

    /// Runs the rounds, in each of which every side takes a turn, and gives each side's samples.
    pub fn rounds<const SIDES: usize>(
        &self,
        mut round: impl FnMut() -> Result<[Sample; SIDES]>,
    ) -> Result<[Vec<Sample>; SIDES]> {
        let mut sides = [const { Vec::new() }; SIDES];
        for number in 1..=self.options.rounds {
            let samples = round().with_context(|| format!("in round {number}"))?;
            eprintln!("  round {number}: {}", samples.map(|sample| sample.to_string()).join("  against  "));
            sides.iter_mut().zip(samples).for_each(|(side, sample)| side.push(sample));
        }
        Ok(sides)
    }
}

impl fmt::Display for Lab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { links, rounds, seconds, .. } = self.options;
        write!(f, "`--links {links} --rounds {rounds} --seconds {seconds} --seed {}`", self.seed)
    }
}
