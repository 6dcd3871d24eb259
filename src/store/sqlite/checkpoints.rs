//! Moves the write-ahead log into the database beside the writes. SQLite would do it within a commit, and every
//! other write would wait for the database's sync.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::pool::{KEEP_ROOM, Pool, Room, pages_in};
use super::{Session, TO_IMPORT, TO_READ, TO_WRITE};
use crate::store::database::{Transaction, only_row, sql};
use crate::store::{Result, StoreError};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Each moves what was written during the last, and so is shorter.
const PASSES_BESIDE_WRITES: usize = 3;

#[derive(Clone)]
pub struct Checkpoints {
    own: Arc<Pool>,
    writer: Arc<Pool>,
    /// Locked while a checkpoint runs.
    next_look: Arc<Mutex<Instant>>,
}

impl Checkpoints {
    pub fn new(own: Arc<Pool>, writer: Arc<Pool>) -> Self {
        Self { own, writer, next_look: Arc::new(Mutex::new(Instant::now() + LOOK_EVERY)) }
    }

    /// A failure only leaves the work to a later look.
    pub fn look_in_the_background(&self) {
        let next_look = self.next_look.clone().try_lock_owned().ok();
        if let Some(mut next_look) = next_look.filter(|next_look| **next_look <= Instant::now()) {
            let this = self.clone();
            tokio::spawn(async move {
                this.make_if_due(TO_WRITE).await.ok();
                *next_look = Instant::now() + LOOK_EVERY;
            });
        }
    }

    /// The small writes between an import's commits leave its longer log alone.
    pub async fn look_between_imports(&self) -> Result<()> {
        let mut next_look = self.next_look.lock().await;
        self.make_if_due(TO_IMPORT).await?;
        *next_look = Instant::now() + KEEP_ROOM;
        Ok(())
    }

    async fn make_if_due(&self, room: Room) -> Result<()> {
        let mut log = checkpoint(&self.own, TO_READ, "NOOP").await?;
        if log.moved == log.pages || log.pages < pages_in(room.log_mb).cast_signed() {
            return Ok(());
        }
        for _ in 0..PASSES_BESIDE_WRITES {
            let moved_before = log.moved;
            log = checkpoint(&self.own, TO_READ, "PASSIVE").await?;
            // A reader, or another process's checkpoint, is in the way.
            if log.moved <= moved_before {
                return Ok(());
            }
            let pool = self.own.clone();
            spawn_blocking(move || sync(&pool)).await.map_err(|error| StoreError::Failed(error.to_string()))??;
        }
        // The log starts afresh only after a pass that no commit overtook.
        checkpoint(&self.writer, room, "PASSIVE").await.map(drop)
    }
}

struct Log {
    pages: i64,
    moved: i64,
}

async fn checkpoint(pool: &Arc<Pool>, room: Room, mode: &str) -> Result<Log> {
    let session: &mut dyn Transaction = &mut Session { lease: Some(pool.lease(room).await?), begin: None };
    let mut row = only_row(session.query(sql!(format!("PRAGMA wal_checkpoint({mode})"))).await?)?;
    let (_is_busy, pages, moved) = (row.int()?, row.int()?, row.int()?);
    Ok(Log { pages, moved })
}

/// SQLite would leave the sync of every pass to the last one.
fn sync(pool: &Pool) -> Result<()> {
    let Some(Err(error)) = pool.file().map(File::sync_data) else { return Ok(()) };
    // The kernel has dropped pages that SQLite takes for moved. A reader that never ends keeps them in the log,
    // from which the next process to open the store moves them again.
    let reader =
        pool.connect().and_then(|reader| Ok(reader.execute_batch("BEGIN; PRAGMA schema_version").map(|()| reader)?));
    tracing::error!("cannot sync the store: {error}. Its -wal file grows until all its processes are restarted");
    reader.map(std::mem::forget)
}
