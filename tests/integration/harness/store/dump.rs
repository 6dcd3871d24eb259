//! A whole store as one compressed file: SQLite's own file, or an archive of `pg_dump`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Place, Store, file_in};
use crate::harness::daemon::run_tool;
use crate::harness::postgres::program;

impl Store {
    /// Where in a folder its kind is kept.
    pub fn dump_in(&self, folder: &Path) -> PathBuf {
        folder.join(match &*self.0 {
            Place::Folder(_) => "sqlite.gz",
            Place::Database(_) => "postgres.dump",
        })
    }

    /// No node may be running.
    pub fn dump(&self, folder: &Path) {
        let dump = self.dump_in(folder);
        match &*self.0 {
            Place::Folder(own) => {
                self.execute("PRAGMA wal_checkpoint(TRUNCATE)");
                gzip("-9n", &file_in(own), &dump);
            }
            Place::Database(_) => {
                run_tool(Command::new(program("pg_dump")).args(["-Fc", "-Z9", "-d", &self.url(), "-f"]).arg(dump));
            }
        }
    }

    /// Into a store that has never been opened.
    pub fn load(&self, folder: &Path) {
        let dump = self.dump_in(folder);
        match &*self.0 {
            Place::Folder(own) => gzip("-d", &dump, &file_in(own)),
            Place::Database(_) => {
                run_tool(Command::new(program("pg_restore")).args(["-1", "-d", &self.url()]).arg(dump))
            }
        }
    }
}

fn gzip(options: &str, from: &Path, to: &Path) {
    let output = Command::new("gzip").arg(options).stdin(File::open(from).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", output.stderr.escape_ascii());
    fs::write(to, output.stdout).unwrap();
}
