//! `waypost import`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use super::Output;
use crate::link::Status;
use crate::manage::{Actor, ImportMode, Manager, OnConflict};
use crate::transfer::{self, ImportOptions, Row, Sheet};

#[derive(Args)]
pub struct Import {
    /// The list, or - for standard input
    file: PathBuf,
    /// A site other than the default
    #[arg(long)]
    site: Option<String>,
    /// Report what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// What to do with a code that leads elsewhere already
    #[arg(long, value_enum, default_value_t)]
    on_conflict: OnConflict,
    /// Take codes even if they are reserved, or hide pages of the site
    #[arg(long)]
    override_site: bool,
    /// 301, 302 (the default), 307 or 308
    #[arg(long, value_parser = super::links::status)]
    status: Option<Status>,
    /// Write each row to this CSV file, with its short URL or its fault
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Import {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        let (file, progress) = open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        let mut results = self.output.as_deref().map(|path| self.create_results(path)).transpose()?;
        let on_row = |row: &Row, result: Result<&str, &str>| {
            let Some(results) = &mut results else { return Ok(()) };
            let cells = [
                &row.line.to_string(),
                &row.source,
                &row.target,
                result.unwrap_or_default(),
                result.err().unwrap_or_default(),
            ];
            Ok(results.row(&cells)?)
        };
        let mode = ImportMode { on_conflict: self.on_conflict, is_dry_run: self.dry_run };
        let options = ImportOptions { site: self.site, status: self.status, overrides_site: self.override_site, mode };
        let imported = transfer::import(manager, actor, progress.wrap_read(file), options, on_row).await;
        progress.finish_and_clear();
        let report = imported?;
        results.map(Sheet::finish).transpose()?;

        if !output.is_json {
            report.refused.iter().for_each(|row| eprintln!("line {}: {}", row.line, row.reason));
        }
        let note = if self.dry_run { " (a dry run: nothing was changed)" } else { "" };
        output.print(&report, |it| {
            format!(
                "{} created, {} updated, {} unchanged, {} refused{note}",
                it.created,
                it.updated,
                it.unchanged,
                it.refused.len()
            )
        })?;
        ensure!(report.refused.is_empty(), "some rows were refused");
        Ok(())
    }

    fn create_results(&self, path: &Path) -> anyhow::Result<Sheet<File>> {
        let is_the_input =
            path.canonicalize().is_ok_and(|path| self.file.canonicalize().is_ok_and(|input| input == path));
        ensure!(!is_the_input, "--output would overwrite the file that is being imported");
        let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Sheet::new(file, &["line", "code", "url", "short_url", "fault"])?)
    }
}

fn open(path: &Path) -> anyhow::Result<(Box<dyn Read + Send>, ProgressBar)> {
    if path == "-" {
        return Ok((
            Box::new(std::io::stdin()),
            ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {bytes}")?),
        ));
    }
    let file = File::open(path)?;
    let progress = ProgressBar::new(file.metadata()?.len());
    Ok((Box::new(file), progress.with_style(ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left")?)))
}
