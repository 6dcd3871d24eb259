//! Another maker's server in a folder of its own, which can be killed, stalled and started again.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, geteuid, kill_process};
use tempfile::TempDir;

use super::process::Process;
use super::{Signal, eventually};

/// Postgres and PgBouncer refuse to run as root.
const NOBODY: u32 = 65534;

pub struct Daemon {
    process: Option<Process>,
    folder: TempDir,
}

impl Daemon {
    pub(super) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        hand_over(folder.path());
        Self { process: None, folder }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file that only the server can read, as it demands of keys.
    pub(super) fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        hand_over(&path);
    }

    /// A command that runs as the server's user, in its folder.
    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // Debian keeps PgBouncer off an ordinary user's PATH.
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
        command.env_clear().env("PATH", path).current_dir(&self.folder);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub(super) fn start(&mut self, command: &mut Command, is_up: impl Fn() -> bool) {
        assert!(self.process.is_none(), "it runs already");
        let process = self.process.insert(Process::spawn(command));
        process.tolerate("");
        process.wait_until_up(|_| is_up());
    }

    pub fn log(&self) -> String {
        self.process.as_ref().unwrap().stderr()
    }

    pub fn stall(&self) {
        self.signal_all(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal_all(Signal::CONT);
    }

    pub(super) fn kill(&mut self) {
        let children = self.signal_all(Signal::KILL);
        self.process = None;
        eventually("a server's children to end", || children.iter().all(|&child| parent_of(child).is_none()));
    }

    /// Signals the server and its children, which it gives. Those of Postgres leave its process group.
    fn signal_all(&self, signal: Signal) -> Vec<Pid> {
        let Some(process) = &self.process else { return Vec::new() };
        // While it is stopped it neither forks nor reaps, so the list is whole and no id in it is reused.
        let _ = kill_process(process.id(), Signal::STOP);
        let all = fs::read_dir("/proc").unwrap().flatten();
        let all = all.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        let children: Vec<_> = all.filter(|&pid| parent_of(pid) == Some(process.id())).collect();
        for &pid in children.iter().chain([&process.id()]) {
            let _ = kill_process(pid, signal);
        }
        children
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// `None` for a process that has ended.
fn parent_of(pid: Pid) -> Option<Pid> {
    let status = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state != "Z")?;
    Pid::from_raw(fields.next()?.parse().ok()?)
}

/// Runs a tool to its end, which must be a success.
#[track_caller]
pub(super) fn run_tool(command: &mut Command) {
    Process::spawn(command).finish().exits(0);
}
