//! Moves the write-ahead log into the database beside the writes. SQLite would do it within a commit, and every
//! other write would wait for the database's sync.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::pool::{KEEP_ROOM, Pool, Room, pages_in};
use super::{Session, TO_IMPORT, TO_READ, TO_WRITE};
use crate::store::Result;
use crate::store::database::{Rows, Transaction, only_row, sql};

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
        for pass in 0..=PASSES_BESIDE_WRITES {
            let mut row = only_row(checkpoint(&self.own, TO_READ, "NOOP").await?)?;
            let (_is_busy, pages, moved) = (row.int()?, row.int()?, row.int()?);
            if moved == pages || pages < pages_in(room.log_mb).cast_signed() {
                break;
            }
            if pass == PASSES_BESIDE_WRITES {
                // The log starts afresh only after a pass that no commit overtook.
                return checkpoint(&self.writer, room, "PASSIVE").await.map(drop);
            }
            checkpoint(&self.own, TO_READ, "PASSIVE").await?;
            // SQLite would leave the sync of every pass to that last one, which also reports its failure.
            let file = self.writer.file();
            tokio::task::spawn_blocking(move || file.map(File::sync_data)).await.ok();
        }
        Ok(())
    }
}

async fn checkpoint(pool: &Arc<Pool>, room: Room, mode: &str) -> Result<Rows> {
    let session: &mut dyn Transaction = &mut Session { lease: Some(pool.lease(room).await?), begin: None };
    session.query(sql!(format!("PRAGMA wal_checkpoint({mode})"))).await
}
