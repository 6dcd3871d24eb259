//! `waypost import`.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;
use clap::error::ErrorKind;
use indicatif::{ProgressBar, ProgressStyle};

use super::Output;
use crate::manage::{Actor, Manager};
use crate::transfer::{self, ImportError, ImportOptions, Layout, Outcome, Results, ResultsFormat, Summary};

/// Of refusals for `--json`, before they go to a temporary file.
const HELD_BYTES: usize = 1 << 20;

#[derive(Args)]
pub struct Import {
    /// The file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    options: ImportOptions,
    /// Write each row to this CSV file, with its short URL or its fault
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the refused rows to this file as they are, to mend and import again
    #[arg(long, value_name = "FILE")]
    refused: Option<PathBuf>,
}

impl Import {
    pub async fn run(mut self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        let input = open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        let mut files = Vec::new();
        for (path, format) in [(&self.output, ResultsFormat::Rows), (&self.refused, ResultsFormat::Refused)] {
            files.extend(
                path.as_deref().map(|path| create(path, &input)).transpose()?.map(|file| Results::new(format, file)),
            );
        }
        let file = seekable(input).await.with_context(|| format!("cannot read {}", self.file.display()))?;
        if self.file.ends_with("_redirects") {
            self.options.layout.get_or_insert(Layout::Netlify);
        }

        let mut json =
            output.is_json.then(|| Results::new(ResultsFormat::Summary, tempfile::spooled_tempfile(HELD_BYTES)));
        let progress = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} rows, {eta} left")?);
        let mut first_refusal = None;
        let on_row = |outcome: &Outcome<'_>| {
            if outcome.done == 1 {
                progress.set_length(outcome.total);
            }
            progress.inc(1);
            if let Err(reason) = outcome.result {
                let refusal = format!("line {}: {reason}", outcome.row.line);
                match &mut json {
                    Some(json) => json.add(outcome)?,
                    // Whether anyone still reads these must not decide how far the import gets.
                    None => drop(progress.suspend(|| io::stderr().write_all(format!("{refusal}\n").as_bytes()))),
                }
                first_refusal.get_or_insert(refusal);
            }
            files.iter_mut().try_for_each(|file| file.add(outcome))
        };
        let is_dry_run = self.options.dry_run;
        // That file must never give the short URL of a link that a crash has undone.
        self.options.may_stretch = self.output.is_none();
        let imported = transfer::import(manager, actor, file, self.options, on_row).await;
        progress.finish_and_clear();
        let summary = imported.inspect_err(exit_if_misused)?;
        files.into_iter().try_for_each(|file| file.finish(&summary).map(drop))?;

        match json {
            Some(json) => {
                let mut json = json.finish(&summary)?;
                json.rewind().and_then(|()| io::copy(&mut json, &mut io::stdout()))?;
            }
            None => {
                summary.notes.iter().for_each(|note| eprintln!("note: {note}"));
                output.print(&summary, |summary| describe(summary, is_dry_run))?;
            }
        }
        match first_refusal {
            Some(first) => bail!("refused {} of the rows, the first at {first}", summary.refused),
            None => Ok(()),
        }
    }
}

/// Some options can be judged only once the settings or the file are read.
fn exit_if_misused(error: &ImportError) {
    if let ImportError::Refused(refusal) = error
        && refusal.field.as_ref().is_some_and(|field| field != "site")
    {
        clap::Error::raw(ErrorKind::InvalidValue, format_args!("--{refusal}\n")).exit();
    }
}

fn describe(Summary { created, updated, unchanged, refused, .. }: &Summary, is_dry_run: bool) -> String {
    let note = if is_dry_run { " (a dry run: nothing was changed)" } else { "" };
    format!("{created} created, {updated} updated, {unchanged} unchanged, {refused} refused{note}")
}

fn open(path: &Path) -> io::Result<File> {
    if path == "-" { Ok(io::stdin().as_fd().try_clone_to_owned()?.into()) } else { File::open(path) }
}

/// A pipe is copied first, and so is a file of which someone has read a part.
async fn seekable(mut input: File) -> anyhow::Result<File> {
    ensure!(!input.metadata()?.is_dir(), "it is a folder");
    if input.metadata()?.is_file() && input.stream_position()? == 0 {
        return Ok(input);
    }
    Ok(transfer::receive(transfer::chunks_of(input)).await?)
}

fn create(path: &Path, input: &File) -> anyhow::Result<File> {
    let input = input.metadata()?;
    let is_the_input = path.metadata().is_ok_and(|it| (it.dev(), it.ino()) == (input.dev(), input.ino()));
    ensure!(!is_the_input, "writing {} would overwrite the file that is being imported", path.display());
    File::create(path).with_context(|| format!("cannot write {}", path.display()))
}
