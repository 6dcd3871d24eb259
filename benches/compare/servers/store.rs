//! A store of Waypost's, on either engine.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::postgres::Postgres;
use super::waypost::Setup;
use crate::lab::{Core, Lab};
use crate::process::{Finished, Process};
use crate::workload::{self, Link};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Engine {
    Sqlite,
    Postgres,
}

pub const ENGINES: [Engine; 2] = [Engine::Sqlite, Engine::Postgres];

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "Postgres",
        })
    }
}

pub struct Store {
    postgres: Option<Postgres>,
    directory: TempDir,
}

impl Store {
    pub fn empty(lab: &Lab, engine: Engine) -> Result<Self> {
        Self::open(lab, engine, None)
    }

    /// As a node leaves it once it has indexed the links. Rows share the work of filling it.
    pub fn filled(lab: &Lab, engine: Engine, links: &[Link]) -> Result<Self> {
        let model = lab.options.scratch.join(format!("{engine}-{}-{}", links.len(), lab.seed));
        if !model.exists() {
            let store = Self::empty(lab, engine)?;
            let Finished { elapsed, peak_bytes, .. } = store.import(lab, links)?;
            eprintln!("  {} links went into {engine} in {elapsed:.1?} and {:.0} MB", links.len(), peak_bytes / 1e6);
            Setup::on(&store).with("cache.preload", false).start(lab)?.process.stop()?;
            match store.postgres {
                Some(postgres) => postgres.settle(lab).and_then(|()| postgres.stop_into(&model))?,
                None => std::fs::rename(store.directory.keep(), &model)?,
            }
        }
        Self::open(lab, engine, Some(&model))
    }

    fn open(lab: &Lab, engine: Engine, model: Option<&Path>) -> Result<Self> {
        let directory = lab.directory()?;
        let postgres = match engine {
            Engine::Sqlite => model.map_or(Ok(()), |model| lab.copy(model, directory.path())).map(|()| None)?,
            Engine::Postgres => Some(Postgres::start(lab, model)?),
        };
        Ok(Self { postgres, directory })
    }

    pub fn settle(&self, lab: &Lab) -> Result<()> {
        self.postgres.iter().try_for_each(|postgres| postgres.settle(lab))
    }

    pub fn url(&self) -> String {
        let file = format!("sqlite://{}/waypost.db", self.directory.path().display());
        self.postgres.as_ref().map_or(file, |postgres| postgres.url.clone())
    }

    /// Dropping the process stops it.
    pub fn begin_import(&self, lab: &Lab, links: &[Link]) -> Result<(Process, TempDir)> {
        let folder = lab.directory()?;
        let file = folder.path().join("links.csv");
        workload::write(&file, links, |link| format!("{},{}", link.code(), link.target))?;
        let mut command = self.waypost(lab, Core::Server);
        Ok((Process::spawn("waypost import", command.arg("import").arg(file).arg("--json"))?, folder))
    }

    pub fn export(&self, lab: &Lab, links: usize) -> Result<Finished> {
        let export = self.command(lab, &["export"])?;
        ensure!(export.output.lines().count() == links, "the export does not have {links} lines");
        Ok(export)
    }

    pub fn import(&self, lab: &Lab, links: &[Link]) -> Result<Finished> {
        let (import, _folder) = self.begin_import(lab, links)?;
        let import = import.finish()?;
        // Progress may stand before and after the summary.
        let summary = &import.output[import.output.find('{').context("the import printed no summary")?..];
        let summary = serde_json::Deserializer::from_str(summary).into_iter::<serde_json::Value>().next();
        let created = summary.transpose()?.is_some_and(|summary| summary["created"] == links.len());
        ensure!(created, "the import did not create {} links: {:.500}", links.len(), import.output);
        Ok(import)
    }

    pub fn command(&self, lab: &Lab, arguments: &[&str]) -> Result<Finished> {
        Process::spawn("a command of Waypost's", self.waypost(lab, Core::Server).args(arguments))?.finish()
    }

    /// The binary, set to use this store.
    pub fn waypost(&self, lab: &Lab, core: Core) -> Command {
        let mut command = lab.command(core, &lab.options.waypost);
        command.current_dir(&self.directory).env("WAYPOST_STORE__URL", self.url()).env("WAYPOST_THREADS", "1");
        command
    }

    pub fn postgres(&self) -> Result<&Postgres> {
        self.postgres.as_ref().context("the store is not Postgres")
    }

    pub fn process(&self) -> Option<&Process> {
        self.postgres.as_ref().map(|postgres| &postgres.process)
    }
}
