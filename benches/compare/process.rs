//! A child process that is stopped when dropped, and whose failures quote its output.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::{usage, wait};

/// Fine enough to time a start or an import by.
const POLL: Duration = Duration::from_millis(1);

pub struct Process {
    name: &'static str,
    child: Child,
    output: NamedTempFile,
    started: Instant,
}

/// A process that ended well.
pub struct Finished {
    pub output: String,
    pub elapsed: Duration,
    pub peak_bytes: f64,
}

impl Process {
    pub fn spawn(name: &'static str, command: &mut Command) -> Result<Self> {
        let output = NamedTempFile::new()?;
        command.stdin(Stdio::null()).stdout(output.as_file().try_clone()?).stderr(output.as_file().try_clone()?);
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name, child, output, started })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    /// Waits until `find` finds something in the output.
    pub fn await_output<T>(&mut self, find: impl Fn(&str) -> Option<T>) -> Result<T> {
        wait::until(self.name, wait::LONG, POLL, || {
            if let Some(status) = self.child.try_wait()? {
                bail!(self.failure(status)?);
            }
            Ok(find(&self.output()?))
        })
    }

    pub fn await_listening(&mut self, address: SocketAddr) -> Result<()> {
        self.await_output(|_| TcpStream::connect(address).ok().map(drop))
    }

    /// Runs `work` with this process frozen, so that its background jobs take nothing from a peer.
    pub fn frozen<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.signal(Signal::STOP)?;
        let outcome = work();
        self.signal(Signal::CONT)?;
        outcome
    }

    pub fn finish(mut self) -> Result<Finished> {
        let mut peak_bytes = 0.0;
        let status = wait::until(self.name, wait::LONG, POLL, || {
            // The figure vanishes with the process, so the last one seen stands.
            peak_bytes = usage::high_water(self.id()).unwrap_or(peak_bytes);
            Ok(self.child.try_wait()?)
        })?;
        let elapsed = self.age();
        ensure!(status.success(), self.failure(status)?);
        Ok(Finished { output: self.output()?, elapsed, peak_bytes })
    }

    pub fn reload(&self) -> Result<()> {
        self.signal(Signal::HUP)
    }

    pub fn stop(self) -> Result<()> {
        self.interrupt()?;
        self.finish().map(drop)
    }

    /// Every server here takes SIGINT for a prompt, clean stop.
    fn interrupt(&self) -> Result<()> {
        self.signal(Signal::INT)?;
        self.signal(Signal::CONT)
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    fn output(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&std::fs::read(&self.output)?).into_owned())
    }

    fn failure(&self, status: ExitStatus) -> Result<String> {
        Ok(format!("{} ended with {status}:\n{}", self.name, self.output()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let stopped = self
                .interrupt()
                .and_then(|()| wait::until(self.name, wait::BRIEF, POLL, || Ok(self.child.try_wait()?)));
            if stopped.is_err() && self.child.kill().is_ok() {
                self.child.wait().ok();
            }
        }
        // A server's complaints explain a failed or slow row.
        let output = self.output().unwrap_or_default();
        let complaints = output.lines().filter(|line| COMPLAINTS.iter().any(|word| line.contains(word)));
        complaints.take(10).for_each(|line| eprintln!("  {}: {line}", self.name));
    }
}

const COMPLAINTS: [&str; 6] = ["panicked", "ERROR", " WARN ", "[error]", "[warn]", "[alert]"];

/// For servers that cannot be told to pick a port themselves.
pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
