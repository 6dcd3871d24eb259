//! Stores as wholes: checking and opening them, `waypost backup` and `waypost copy`.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rustix::fs::{Access, access};
use rustix::io::Errno;
use serde_json::json;

use crate::cli::Output;
use crate::config::{ConfigError, Settings, StoreSettings, StoreUrl};
use crate::store::{Store, StoreError};

/// SQLite would open such a file for reading without a word, and give the log beside it the same permissions.
pub fn require_writable(file: &Path) -> Result<(), ConfigError> {
    let folder = file.parent().map(|folder| if folder == "" { Path::new(".") } else { folder });
    for path in folder.into_iter().chain([file]) {
        if let Err(cause @ (Errno::ACCESS | Errno::ROFS)) = access(path, Access::WRITE_OK) {
            return Err(ConfigError::one("store.url", format_args!("{} cannot be written: {cause}", path.display())));
        }
    }
    Ok(())
}

/// `false` if the store is down: the site must still be served, and links follow when it is back.
pub async fn open_unless_down(store: &Store) -> Result<bool, StoreError> {
    match store.open().await {
        Err(error @ StoreError::Unavailable(_)) => {
            tracing::warn!(%error, "starting without the store");
            Ok(false)
        }
        opened => opened.map(|()| true),
    }
}

/// A mistyped path, or the default one from the wrong folder, would otherwise make an empty store, and copy that.
pub fn require_existing(settings: &Settings) -> anyhow::Result<()> {
    if let StoreUrl::Sqlite(path) = &settings.store.url {
        ensure!(path.exists(), "there is no store at {}", std::path::absolute(path)?.display());
    }
    Ok(())
}

fn existing_store(settings: &Settings) -> anyhow::Result<Store> {
    require_existing(settings)?;
    // It is only read, which may be all that a failing disk still allows.
    Ok(Store::new(&settings.store).map_err(|error| ConfigError::one("store.url", error))?)
}

pub async fn back_up(settings: &Settings, destination: &Path, output: Output) -> anyhow::Result<()> {
    if settings.store.url.is_postgres() {
        return Err(ConfigError::one(
            "store.url",
            "`backup` is for SQLite; use pg_dump, or `waypost copy --to sqlite://FILE`",
        )
        .into());
    }
    let store = existing_store(settings)?;
    let cannot_write = || format!("cannot write {}", destination.display());
    ensure!(!destination.exists(), "{} exists already; a backup overwrites nothing", destination.display());
    // Under another name until it is whole and synced, so that a failed backup cannot pass for one.
    let folder = std::path::absolute(destination)?.parent().context("the backup needs a file name")?.to_owned();
    let partial = tempfile::Builder::new().prefix(".waypost-backup").tempfile_in(&folder).with_context(cannot_write)?;
    store.back_up(partial.path()).await?;
    partial.as_file().sync_all()?;
    partial.persist_noclobber(destination).with_context(cannot_write)?;
    File::open(folder)?.sync_all()?;
    output.print(&json!({ "backup": destination }), |_| format!("Wrote {}", destination.display()))
}

pub async fn copy(settings: &Settings, to: String, output: Output) -> anyhow::Result<()> {
    let url = StoreUrl::try_from(to).map_err(|cause| ConfigError::one("--to", cause))?;
    let destination = Store::new(&StoreSettings { url, replicas: Vec::new(), ..settings.store.clone() });
    let destination = destination.map_err(|error| ConfigError::one("--to", error))?;
    let source = existing_store(settings)?;
    destination.open().await.context("--to")?;
    let progress = ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {human_pos} rows")?);
    let copied = source.copy_to(&destination, |rows| progress.inc(rows as u64)).await;
    progress.finish_and_clear();
    let links = copied?;
    output
        .print(&json!({ "links": links }), |_| format!("Copied {links} links, with their keys, history and statistics"))
}
