//! A wall clock that a test can move under running nodes, through libfaketime.

use std::fs;

use jiff::Timestamp;
use tempfile::TempDir;

use super::*;

pub struct Clock(TempDir);

impl Clock {
    pub fn at(time: Timestamp) -> Self {
        let clock = Self(TempDir::new().unwrap());
        clock.set(time);
        clock
    }

    /// Holds the seconds by which it is ahead, with their sign.
    pub fn file(&self) -> String {
        self.0.path().join("offset").display().to_string()
    }

    /// It runs on from there.
    pub fn set(&self, time: Timestamp) {
        self.set_ahead(time.as_second() - Timestamp::now().as_second());
    }

    pub fn set_ahead(&self, seconds: i64) {
        // A node must never read half a file.
        let draft = self.0.path().join("draft");
        fs::write(&draft, format!("{seconds:+}\n")).unwrap();
        fs::rename(draft, self.file()).unwrap();
    }

    /// Timeouts stay real, since the monotonic clock is left alone.
    pub fn rules(&self, setup: Setup) -> Setup {
        (setup.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"))
            .env("FAKETIME_TIMESTAMP_FILE", &self.file())
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .env("FAKETIME_DISABLE_SHM", "1")
    }
}
