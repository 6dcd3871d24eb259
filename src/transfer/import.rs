//! Runs an import: hands batches of rows to `manage`, and tells what became of each row.

mod batches;

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::mem::take;
use std::time::Instant;

use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::ImportOptions;
use super::meaning::Meaning;
use super::read::List;
use super::row::{Form, Row, quoted};
use crate::manage::{Actor, Effect, ImportMode, Kind, Manager, Refusal, Stretch};
use batches::{Batch, Batches};

/// Each takes a thread, and a workbook's shared texts take memory.
static IMPORTS: Semaphore = Semaphore::const_new(2);

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{0}")]
    Io(#[from] io::Error),
    /// Of the file as a whole, or of an option. Nothing was imported.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("stopped at line {line}: {cause}. The rows before it are imported; run the import again to finish")]
    Stopped { line: u64, cause: Refusal },
}

impl ImportError {
    pub(super) fn layout(cause: impl Display) -> Self {
        Refusal::new(Kind::Invalid, cause).into()
    }

    pub(super) fn option(name: &str, cause: impl Display) -> Self {
        Refusal::invalid(name, cause).into()
    }

    pub(super) fn too_large(cause: impl Display) -> Self {
        Refusal::new(Kind::TooLarge, cause).into()
    }
}

impl From<ImportError> for Refusal {
    fn from(error: ImportError) -> Self {
        match error {
            ImportError::Io(error) => Self::new(Kind::Internal, error),
            ImportError::Refused(refusal) => refusal,
            ImportError::Stopped { ref cause, .. } => Self { detail: error.to_string(), ..cause.clone() },
        }
    }
}

/// Counts of rows.
#[derive(Clone, Default, Serialize)]
pub struct Summary {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    #[serde(skip)]
    pub refused: u64,
    /// What was imported otherwise than the file has it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// What became of one row.
pub struct Outcome<'a> {
    pub row: &'a Row,
    /// Its effect and short URL, or why it is refused. A dry run gives no short URL for a code yet to be generated.
    pub result: Result<(Effect, &'a str), &'a str>,
    /// The rows up to this one, and in the whole file.
    pub done: u64,
    pub total: u64,
    /// The row's text is now UTF-8, which the file was not.
    pub is_decoded: bool,
}

/// Imports a file of any layout in flat memory, and tells `on_row` of each row once it is committed, unless the
/// options say otherwise. Dropping the future stops the import between two commits.
/// [`receive`](super::receive) makes a file of an upload.
pub async fn import(
    manager: &Manager,
    actor: &Actor,
    file: File,
    options: ImportOptions,
    mut on_row: impl FnMut(&Outcome<'_>) -> io::Result<()>,
) -> Result<Summary, ImportError> {
    manager.require_import(actor, options.site.as_deref(), options.override_site)?;
    let ImportOptions { on_conflict, dry_run: is_dry_run, may_stretch, .. } = options;
    let (sites, is_decoded) = (manager.sites(), options.encoding.is_some());
    let turn = IMPORTS.acquire().await;
    let survey = move || {
        let mut list = List::open(file, &options)?;
        Meaning::of(&mut list, sites, &options).map(|meaning| (list, meaning, turn))
    };
    let (list, mut meaning, _turn) = spawn_blocking(survey).await.map_err(io::Error::other)??;
    let (total, unknown_columns) = (meaning.rows, take(&mut meaning.unknown_columns));
    let mut batches = Batches::read(list, meaning, manager.most_rows_per_import());

    let (mut summary, mut done, mut without_password) = (Summary::default(), 0, 0);
    let mut stretch = Stretch::default();
    while let Some(Batch { rows, links, .. }) = batches.next().await {
        if !is_dry_run && stretch.unsaved_from().await.is_none() {
            manager.rest_between_imports().await;
        }
        stretch.mark = rows.first().map_or(0, |(row, _)| row.line);
        let (mode, began) =
            (ImportMode { on_conflict, is_dry_run, stretch: may_stretch.then_some(&stretch) }, Instant::now());
        let made = match manager.import(actor, links, mode).await {
            Ok(made) => made,
            Err(cause) => return Err(stopped(&stretch, cause).await),
        };
        batches.adapt(began.elapsed(), stretch.unsaved_from().await.is_some());
        let mut made = made.into_iter();
        for (row, asked) in rows {
            let result = asked.and_then(|asked| {
                let (effect, short_url) = joint(made.by_ref().take(asked.links).collect()).map_err(reason)?;
                let effect = if asked.is_repeat && is_dry_run { Effect::Unchanged } else { effect };
                without_password += u64::from(asked.lacks_password && effect == Effect::Created);
                Ok((effect, short_url))
            });
            let result = result.map_err(|reason| match row.form {
                Form::Item(number) => format!("item {number}: {reason}"),
                _ => reason,
            });
            *match result {
                Ok((Effect::Created, _)) => &mut summary.created,
                Ok((Effect::Updated, _)) => &mut summary.updated,
                Ok((Effect::Unchanged, _)) => &mut summary.unchanged,
                Err(_) => &mut summary.refused,
            } += 1;
            done += 1;
            let is_made_up = is_dry_run && row.source().is_empty();
            let result = result.as_ref().map(|(effect, url)| (*effect, if is_made_up { "" } else { url.as_str() }));
            let outcome = Outcome { row: &row, result: result.map_err(String::as_str), done, total, is_decoded };
            if let Err(error) = on_row(&outcome) {
                return commit(&stretch).await.and(Err(error.into()));
            }
        }
    }
    commit(&stretch).await?;
    batches.end().await?;
    Ok(Summary { notes: notes(&unknown_columns, without_password), ..summary })
}

async fn commit(stretch: &Stretch) -> Result<(), ImportError> {
    match stretch.commit().await {
        Ok(()) => Ok(()),
        Err(error) => Err(stopped(stretch, error.into()).await),
    }
}

/// Keeps what can be kept of the rows before the fault.
async fn stopped(stretch: &Stretch, cause: Refusal) -> ImportError {
    stretch.commit().await.ok();
    ImportError::Stopped { line: stretch.unsaved_from().await.unwrap_or(stretch.mark), cause }
}

/// A row with codes on several sites is refused if any of its links is.
fn joint(links: Vec<Result<(Effect, String), Refusal>>) -> Result<(Effect, String), Refusal> {
    let mut links = links.into_iter();
    let first = links.next().ok_or_else(|| Refusal::new(Kind::Internal, "a row gave no link"))??;
    links.try_fold(first, |(effect, url), next| {
        Ok((if effect == Effect::Unchanged { next?.0 } else { next.map(|_| effect)? }, url))
    })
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

fn notes(unknown_columns: &[String], without_password: u64) -> Vec<String> {
    let names = unknown_columns.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let columns = format!("columns that are not kept: {names}; --column NAME=FIELD says what one holds");
    let passwords = format!("links that arrive disabled, since their passwords cannot come along: {without_password}");
    [(!names.is_empty()).then_some(columns), (without_password > 0).then_some(passwords)]
        .into_iter()
        .flatten()
        .collect()
}
