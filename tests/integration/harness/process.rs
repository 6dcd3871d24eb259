//! A child process. It is killed when dropped, and a panic or an unexpected error in its log fails the test.

use std::fs::{self, File};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Value, eventually, wait_for};

pub struct Process {
    child: Child,
    output: TempDir,
    tolerated: Vec<&'static str>,
    pub may_panic: bool,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        // Files, unlike pipes, never fill up and stall the child.
        let output = TempDir::new().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file("stdout")).stderr(file("stderr")).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        Self { child, output, tolerated: Vec::new(), may_panic: false }
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(name)).unwrap()).into_owned()
    }

    /// Lets the log hold error lines with this text.
    pub fn tolerate(&mut self, text: &'static str) {
        self.tolerated.push(text);
    }

    #[track_caller]
    pub fn comes_to_log(&self, text: &str) {
        eventually(&format!("{text:?} in the log"), || self.stderr().contains(text));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Waits for a process that must stay alive meanwhile.
    pub fn wait_until_up(&mut self, is_up: impl Fn(&Self) -> bool) {
        eventually("a process to start", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the process ended at its start");
            is_up(self)
        });
    }

    pub fn exit(&mut self) -> ExitStatus {
        wait_for("a process to exit", || self.child.try_wait().unwrap())
    }

    pub(super) fn finish(mut self) -> Run {
        // A command's errors are its output, for the test to judge.
        self.tolerate("");
        Run { status: self.exit().code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        let log = self.stderr();
        if std::thread::panicking() {
            eprintln!("--- log of process {} ---\n{log}", self.child.id());
            return;
        }
        let is_fault = |line: &str| {
            line.contains("panicked at") && !self.may_panic
                || line.contains("ERROR") && !self.tolerated.iter().any(|text| line.contains(text))
        };
        assert!(!log.lines().any(is_fault), "a panic or an unexpected error in the log:\n{log}");
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    /// Either stream holds the text.
    #[track_caller]
    pub fn mentions(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?}: {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
