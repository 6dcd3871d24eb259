//! One transaction for many batches of an import, while no other process has the store open.
//!
//! A commit writes every index page that it has touched, and in a large SQLite store each row touches
//! two of its own. Only commits that grow with the store keep the cost of a row from growing with it.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::database::{Purpose, Transaction};
use super::{Ledger, Result, Store, StoreError, Write};

/// A transaction ends when it holds one link in this many. A process that arrives waits for that much to be synced.
const SHARE_OF_LINKS: u64 = 10;
/// Bounds the work that a crash undoes.
const LONGEST: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Dropping it undoes its uncommitted writes, and so does an error. The process must make no other write meanwhile.
#[derive(Default)]
pub struct Stretch {
    state: Arc<Mutex<State>>,
    /// The caller's name for its next write, such as a line.
    pub mark: u64,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    /// The mark of the first write that is not committed.
    unsaved_from: Option<u64>,
    /// Of a commit that nobody was waiting for.
    failure: Option<StoreError>,
}

struct Open {
    transaction: Box<dyn Transaction>,
    began: Instant,
    rows: u64,
}

impl State {
    async fn commit(&mut self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let Some(open) = self.open.take() else { return Ok(()) };
        open.transaction.commit(Vec::new()).await.inspect_err(|error| self.failure = Some(error.clone()))?;
        self.unsaved_from = None;
        Ok(())
    }
}

impl Stretch {
    pub async fn commit(&self) -> Result<()> {
        self.state.lock().await.commit().await
    }

    /// The mark of the first write that is not on disk, or has been undone.
    pub async fn unsaved_from(&self) -> Option<u64> {
        self.state.lock().await.unsaved_from
    }
}

impl Store {
    /// As [`Self::write`], but the commit may come later.
    pub async fn write_in<W: Write>(&self, stretch: &Stretch, mut write: W) -> Result<W::Output> {
        let (database, mut state) = (self.database().await?, stretch.state.lock().await);
        state.failure.clone().map_or(Ok(()), Err)?;
        let Open { transaction, began, rows } = match state.open.take() {
            Some(open) => open,
            None if database.is_alone() => {
                let (transaction, began) = (database.begin(Purpose::Stretch).await?, Instant::now());
                tokio::spawn(self.clone().end_in_time(Arc::downgrade(&stretch.state), began));
                state.unsaved_from = Some(stretch.mark);
                Open { transaction, began, rows: 0 }
            }
            None => return self.write(write).await,
        };
        let (mut ledger, rows) = (Ledger::within(transaction).await?, rows + write.rows() as u64);
        let output = ledger.enter(&mut write).await?;
        let is_full = rows >= (ledger.link_count() / SHARE_OF_LINKS).max(database.most_rows_per_import() as u64);
        let (mut transaction, statements) = ledger.close();
        transaction.run(statements).await?;
        state.open = Some(Open { transaction, began, rows });
        if is_full {
            state.commit().await?;
        }
        Ok(output)
    }

    /// A task of its own, since the import may be waiting for the site, or for someone to read its output.
    async fn end_in_time(self, state: Weak<Mutex<State>>, began: Instant) {
        while let Some(state) = state.upgrade() {
            let mut state = state.lock_owned().await;
            if state.open.as_ref().is_none_or(|open| open.began != began) {
                return;
            }
            if began.elapsed() > LONGEST || !self.0.database.is_alone() {
                return drop(state.commit().await);
            }
            drop(state);
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
