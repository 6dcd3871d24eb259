//! The embedded engine. Calls run on blocking threads; one connection writes, and others read beside it.

mod checkpoints;
mod dialect;
mod pool;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::ErrorCode;
use rustix::process::{FlockType, fcntl_getlk};

use super::database::{Database, Lane, Purpose, Rows, Statement, Transaction};
use super::{Result, StoreError};
use crate::config::StoreSettings;
use checkpoints::Checkpoints;
use pool::{Lease, Pool, Room};

const LOOKUP_CONNECTIONS: usize = 4;

/// The operating system caches the file too, so a page cache here saves only system calls.
const TO_READ: Room = Room { cache_mb: 1, ..TO_WRITE };
/// A long log lets a checkpoint write an index page once for many commits.
const TO_WRITE: Room = Room { cache_mb: 4, log_mb: 128 };
/// Holds the two scattered indexes of a million links, most of which each commit of an import changes.
const TO_IMPORT: Room = Room { cache_mb: 96, log_mb: 350 };
/// Its batches are small, which leaves their memory to the cache.
const TO_STRETCH: Room = Room { cache_mb: 192, ..TO_IMPORT };

const MOST_ROWS_PER_IMPORT: usize = 24_000;

pub struct Sqlite {
    lookups: Arc<Pool>,
    feed: Arc<Pool>,
    general: Arc<Pool>,
    writer: Arc<Pool>,
    checkpoints: Checkpoints,
}

impl Sqlite {
    pub fn new(path: &Path, settings: &StoreSettings) -> Self {
        let pool = |size| Pool::new(path, size, settings.timeout);
        let writer = pool(1);
        Self {
            lookups: pool(LOOKUP_CONNECTIONS),
            feed: pool(1),
            general: pool(settings.connections.get() as usize),
            checkpoints: Checkpoints::new(pool(1), writer.clone()),
            writer,
        }
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn read(&self, lane: Lane, statements: Vec<Statement>) -> Result<Vec<Rows>> {
        let pool = match lane {
            Lane::Lookup | Lane::Replica(_) => &self.lookups,
            Lane::Feed => &self.feed,
            Lane::General => &self.general,
        };
        let begin = (statements.len() > 1).then_some("BEGIN");
        Session { lease: Some(pool.lease(TO_READ).await?), begin }.run(statements).await
    }

    fn connections(&self) -> (u32, u32) {
        self.general.usage()
    }

    fn most_rows_per_import(&self) -> usize {
        MOST_ROWS_PER_IMPORT
    }

    async fn rest_between_imports(&self) -> Result<()> {
        self.checkpoints.look_between_imports().await
    }

    /// Every connection to a file in WAL mode keeps a lock on it, and a process does not see its own.
    fn is_alone(&self) -> bool {
        self.writer.file().is_some_and(|file| matches!(fcntl_getlk(file, &FlockType::WriteLock.into()), Ok(None)))
    }

    async fn begin(&self, purpose: Purpose) -> Result<Box<dyn Transaction>> {
        if purpose == Purpose::Write {
            self.checkpoints.look_in_the_background();
        }
        let (pool, room, begin) = match purpose {
            Purpose::Write | Purpose::Exclusive => (&self.writer, TO_WRITE, "BEGIN IMMEDIATE"),
            Purpose::Import => (&self.writer, TO_IMPORT, "BEGIN IMMEDIATE"),
            Purpose::Stretch => (&self.writer, TO_STRETCH, "BEGIN IMMEDIATE"),
            Purpose::Snapshot => (&self.general, TO_READ, "BEGIN"),
        };
        Ok(Box::new(Session { lease: Some(pool.lease(room).await?), begin: Some(begin) }))
    }
}

struct Session {
    /// Away while a call runs, and gone after one that failed or was dropped.
    lease: Option<Lease>,
    begin: Option<&'static str>,
}

#[async_trait]
impl Transaction for Session {
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Rows>> {
        let mut lease = self.lease.take().ok_or_else(|| StoreError::Failed("the transaction has ended".to_owned()))?;
        let begin = self.begin.take();
        let work = move || -> Result<_> {
            let connection = lease.connection()?;
            if let Some(begin) = begin {
                connection.prepare_cached(begin)?.execute([])?;
            }
            let results = statements.into_iter().map(|statement| dialect::run(connection, statement));
            Ok((results.collect::<Result<_>>()?, lease))
        };
        let (results, lease) = match tokio::task::spawn_blocking(work).await {
            // Only a runtime that is ending cancels it, which is no fault of the store.
            Err(error) if error.is_cancelled() => std::future::pending().await,
            joined => joined.map_err(|error| StoreError::Failed(error.to_string()))??,
        };
        self.lease = Some(lease);
        Ok(results)
    }

    async fn commit(mut self: Box<Self>, mut last: Vec<Statement>) -> Result<()> {
        last.push(Statement::new("COMMIT", []));
        self.run(last).await.map(drop)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::*;
        let cause = error.to_string();
        match error.sqlite_error_code() {
            Some(
                DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure | FileLockingProtocolFailed | OutOfMemory,
            ) => Self::Unavailable(cause),
            Some(CannotOpen | NotADatabase | PermissionDenied | ReadOnly) => Self::Misconfigured(cause),
            _ => Self::Failed(cause),
        }
    }
}
