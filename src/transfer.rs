//! Files to rows, and rows to links.

mod columns;
mod lines;
mod rows;
mod sheets;

use std::io::Read;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::link::Status;
use crate::manage::{Actor, Effect, ImportMode, Kind, LinkFields, MAX_ROWS_PER_COMMIT, Manager, OnConflict, Refusal};
pub use rows::Row;
pub use sheets::{Sheet, report_csv, report_rows};

#[derive(Clone)]
pub struct ImportOptions {
    pub site: Option<String>,
    pub status: Option<Status>,
    pub overrides_site: bool,
    pub mode: ImportMode,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub refused: Vec<RefusedRow>,
}

#[derive(Serialize)]
pub struct RefusedRow {
    pub line: u64,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read the file: {0}")]
    Read(#[from] std::io::Error),
    #[error("{0}")]
    Layout(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("stopped at line {line}: {cause}. The rows before it are imported; run the import again to finish")]
    Stopped { line: u64, cause: Refusal },
}

/// Imports a list in flat memory, and tells `on_row` each row's short URL or fault.
pub async fn import(
    manager: &Manager,
    actor: &Actor,
    file: impl Read + Send + 'static,
    options: ImportOptions,
    mut on_row: impl FnMut(&Row, Result<&str, &str>) -> std::io::Result<()>,
) -> Result<Report, ImportError> {
    manager.require_site(options.site.as_deref())?;
    let (sites, mode) = (manager.sites(), options.mode);
    // The next batch is read while this one is written.
    let (sender, mut batches) = mpsc::channel(1);
    let reading = tokio::task::spawn_blocking(move || read_batches(file, &sites, &options, &sender));

    let (mut report, mut rehearsal) = (Report::default(), Rehearsal::default());
    while let Some((rows, fields)) = batches.recv().await {
        let line = rows.first().map_or(0, |row: &Row| row.line);
        let results =
            manager.import(actor, fields, mode).await.map_err(|cause| ImportError::Stopped { line, cause })?;
        for (row, mut result) in rows.iter().zip(results) {
            if mode.is_dry_run {
                result = result.and_then(|(effect, short_url)| {
                    Ok((rehearsal.correct(effect, row, &short_url, mode.on_conflict)?, short_url))
                });
            }
            match result {
                Ok((effect, short_url)) => {
                    *report.count_of(effect) += 1;
                    // The code that a dry run generates is not the one that a real run will.
                    on_row(row, Ok(if mode.is_dry_run && row.source.is_empty() { "" } else { &short_url }))?;
                }
                Err(refusal) => {
                    let reason = reason(refusal);
                    on_row(row, Err(&reason))?;
                    report.refused.push(RefusedRow { line: row.line, reason });
                }
            }
        }
    }
    reading.await.map_err(std::io::Error::other)??;
    Ok(report)
}

type Batch = (Vec<Row>, Vec<Result<LinkFields, Refusal>>);

fn read_batches(
    file: impl Read,
    sites: &Arc<crate::link::Sites>,
    options: &ImportOptions,
    batches: &mpsc::Sender<Batch>,
) -> Result<(), ImportError> {
    let mut rows = rows::read(file)?;
    loop {
        let batch = rows.by_ref().take(MAX_ROWS_PER_COMMIT).collect::<Result<Vec<Row>, _>>()?;
        let fields = batch.iter().map(|row| row.fields(sites, options)).collect();
        if batch.is_empty() || batches.blocking_send((batch, fields)).is_err() {
            return Ok(());
        }
    }
}

/// A file has columns, not the API's field names.
fn reason(refusal: Refusal) -> String {
    let column = match refusal.field.as_deref() {
        Some(field @ "custom_alias") => Some((field, "the code")),
        Some(field @ "long_url") => Some((field, "the target")),
        _ => None,
    };
    column.map_or_else(|| refusal.detail.clone(), |(field, name)| refusal.detail.replacen(field, name, 1))
}

impl Report {
    fn count_of(&mut self, effect: Effect) -> &mut u64 {
        match effect {
            Effect::Created => &mut self.created,
            Effect::Updated => &mut self.updated,
            Effect::Unchanged => &mut self.unchanged,
        }
    }
}

/// A dry run keeps no batch, so this remembers, by hash, what its earlier rows would have made.
#[derive(Default)]
struct Rehearsal(HashMap<u64, u64>);

impl Rehearsal {
    fn correct(
        &mut self,
        effect: Effect,
        row: &Row,
        short_url: &str,
        on_conflict: OnConflict,
    ) -> Result<Effect, Refusal> {
        let hash = |text: &str| xxhash_rust::xxh3::xxh3_64(text.as_bytes());
        let target = hash(&row.target);
        let link = if row.source.is_empty() { !target } else { hash(short_url) };
        match (self.0.get(&link), on_conflict) {
            (Some(&earlier), _) if earlier == target => return Ok(Effect::Unchanged),
            (Some(_), OnConflict::Refuse) => {
                return Err(Refusal::new(Kind::CodeTaken, "the code is taken by an earlier row"));
            }
            _ => {}
        }
        Ok(if self.0.insert(link, target).is_some() { Effect::Updated } else { effect })
    }
}
