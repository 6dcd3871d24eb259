//! Everything that Waypost keeps, and the only SQL. It is written once, and runs on either engine.

mod clicks;
mod complaints;
mod copy;
mod database;
mod error;
mod export;
mod feed;
#[cfg(test)]
#[path = "../tests/fuzz/store.rs"]
pub mod fuzz;
mod group;
mod history;
mod housekeeping;
mod keys;
mod ledger;
mod links;
mod list;
mod migrate;
mod postgres;
mod previews;
mod search;
mod secrets;
mod sign_ins;
mod sqlite;
mod stamp;
mod stretch;
mod survey;
mod tally;
mod uses;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

pub use clicks::{Click, ClickBatch, Label, Labels, OpenBatch, PARTS, Snapshot, Subject};
use database::{Database, Lane, Purpose, Rows, Statement, Transaction, each, only_row};
pub use error::{Outage, Result, StoreError};
pub use export::{Counted, Export, Pick};
pub use feed::{Change, Head};
pub use group::{MAX_ROWS_PER_COMMIT, Write};
pub use history::Revision;
pub use keys::StoredKey;
pub use ledger::Ledger;
pub use links::Stored;
pub use list::{Cursor, Filter, Sort, State};
pub use previews::Preview;
pub use sign_ins::StoredSignIn;
pub use stamp::Stamp;
pub use stretch::Stretch;
pub use tally::{Counts, Dimension, SLOT_MILLISECONDS, Slot, Tally, Visitors, slot_of};

use crate::config::{StoreSettings, StoreUrl};
use crate::metrics::computed_gauge;

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    database: Box<dyn Database>,
    migrated: OnceCell<()>,
    writes: group::Queue,
    timeout: Duration,
    /// The runtime that it was made in, if any.
    home: Option<Handle>,
}

impl Store {
    /// Connects to nothing yet, so that a node can serve its site while the store is away.
    pub fn new(settings: &StoreSettings) -> Result<Self> {
        let database: Box<dyn Database> = match &settings.url {
            StoreUrl::Sqlite(path) => Box::new(sqlite::Sqlite::new(path, settings)),
            StoreUrl::Postgres(url) => Box::new(postgres::Postgres::new(url, settings)?),
        };
        Ok(Self(Arc::new(Shared {
            database,
            migrated: OnceCell::new(),
            writes: group::Queue::default(),
            timeout: settings.timeout,
            home: Handle::try_current().ok(),
        })))
    }

    /// Connects, and creates or migrates the tables. Every other call does this first.
    pub async fn open(&self) -> Result<()> {
        self.database().await.map(drop)
    }

    /// Connects and reads the format, and migrates nothing.
    pub async fn check(&self) -> Result<()> {
        migrate::is_current(&*self.0.database).await.map(drop)
    }

    /// Reads every page of a SQLite store.
    pub async fn check_pages(&self) -> Result<()> {
        let [rows] =
            each(self.0.database.read(Lane::General, vec![Statement::new("PRAGMA quick_check(1)", [])]).await?)?;
        match only_row(rows)?.text()?.lines().last().unwrap_or_default() {
            "ok" => Ok(()),
            fault => Err(StoreError::damaged(format_args!("{fault}; restore a backup"))),
        }
    }

    pub async fn check_replica(&self, index: usize) -> Result<()> {
        self.0.database.read(Lane::Replica(index), vec![Statement::new("SELECT 1", [])]).await.map(drop)
    }

    /// Registers the metrics of this store.
    pub fn report_health(&self) {
        let gauge = |name, help, pick: fn((u32, u32)) -> u32| {
            let shared = Arc::downgrade(&self.0);
            computed_gauge(name, help, move || {
                shared.upgrade().map_or(0, |shared| pick(shared.database.connections())).into()
            });
        };
        gauge("waypost_store_connections_in_use", "Of those for writes and reports.", |(in_use, _)| in_use);
        gauge("waypost_store_connections_max", "How many there may be for writes and reports.", |(_, most)| most);
        std::sync::LazyLock::force(&group::COMMIT_DURATION);
    }

    pub fn timeout(&self) -> Duration {
        self.0.timeout
    }

    async fn database(&self) -> Result<&dyn Database> {
        let database = &*self.0.database;
        if !self.0.migrated.initialized() {
            // Callers do not queue behind each other's timeouts, so each looks for itself.
            if !migrate::is_current(database).await? {
                self.0.migrated.get_or_try_init(|| migrate::run(database)).await?;
            }
            self.0.migrated.set(()).ok();
        }
        Ok(database)
    }

    async fn query(&self, lane: Lane, statement: Statement) -> Result<Rows> {
        let [rows] = each(self.database().await?.read(lane, vec![statement]).await?)?;
        Ok(rows)
    }

    async fn begin(&self, purpose: Purpose) -> Result<Box<dyn Transaction>> {
        self.database().await?.begin(purpose).await
    }

    /// One statement in a transaction of its own.
    async fn execute(&self, statement: Statement) -> Result<Rows> {
        let mut transaction = self.begin(Purpose::Write).await?;
        let rows = transaction.query(statement).await?;
        transaction.commit(Vec::new()).await?;
        Ok(rows)
    }
}

/// The time, to the microsecond that the store keeps.
pub fn now() -> Timestamp {
    Timestamp::from_microsecond(Timestamp::now().as_microsecond()).expect("the clock is within range")
}

fn time(microseconds: i64) -> Result<Timestamp> {
    Timestamp::from_microsecond(microseconds).map_err(StoreError::damaged)
}

fn microseconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}
