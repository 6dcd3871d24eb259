//! Transactions, and the settings that each purpose runs under.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::connection::{Batch, State};
use super::failure::{Failure, Kind};
use super::pool::Lease;
use super::values::{self, Results};
use crate::store::database::{Purpose, Rows, Statement, Transaction, Value};
use crate::store::error::Result;

/// The key of the advisory lock behind [`Purpose::Exclusive`]. Every version must use the same.
const EXCLUSIVE_LOCK: i64 = i64::from_be_bytes(*b"\0waypost");

/// The SQL that starts each kind of transaction.
pub struct Openings {
    pub read: String,
    write: String,
    exclusive: String,
    snapshot: String,
}

impl Openings {
    pub fn new(timeout: Duration) -> Self {
        // `BEGIN` stands alone: if it failed over an option, what is pipelined behind it would run
        // outside any transaction.
        let reading = "BEGIN; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";
        // Every level but `off` syncs, and the choice among them is the operator's.
        let writing = "BEGIN; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; \
            SELECT set_config('synchronous_commit', 'on', true) \
            WHERE current_setting('synchronous_commit') = 'off'";
        // The server gives up a little before we do, so that it is the one to say why.
        let tenths = |tenths: u128| (timeout.as_millis() * tenths / 10).clamp(1, i32::MAX as u128);
        let bounded = limits(tenths(9), tenths(8), tenths(10));
        let unbounded = limits(0, 0, 0);
        // Until a table is first analysed, the planner would read all of it for a long list of keys. The scans
        // that remain are of tiny tables, and their penalty must not get them compiled.
        let by_index = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off";
        Self {
            read: format!("{reading}; {bounded}"),
            write: format!("{writing}; {bounded}; {by_index}"),
            exclusive: format!("{writing}; {unbounded}"),
            snapshot: format!("{reading}; {unbounded}"),
        }
    }

    fn of(&self, purpose: Purpose) -> &str {
        match purpose {
            Purpose::Write | Purpose::Import | Purpose::Stretch => &self.write,
            Purpose::Exclusive => &self.exclusive,
            Purpose::Snapshot => &self.snapshot,
        }
    }
}

fn limits(statement_ms: u128, lock_ms: u128, idle_ms: u128) -> String {
    format!(
        "SET LOCAL statement_timeout = {statement_ms}; SET LOCAL lock_timeout = {lock_ms}; \
         SET LOCAL idle_in_transaction_session_timeout = {idle_ms}"
    )
}

pub struct PostgresTransaction {
    lease: Lease,
    purpose: Purpose,
    openings: Arc<Openings>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unsent,
    Open,
    /// A call failed or was dropped. Postgres would answer `COMMIT` by rolling back, with no error.
    Spoiled,
}

impl PostgresTransaction {
    pub fn new(lease: Lease, purpose: Purpose, openings: Arc<Openings>) -> Self {
        Self { lease, purpose, openings, progress: Progress::Unsent }
    }

    async fn send(&mut self, statements: &[Statement], commit: bool) -> Result<Results, Failure> {
        let opening = match std::mem::replace(&mut self.progress, Progress::Spoiled) {
            Progress::Unsent => Some(self.openings.of(self.purpose)),
            Progress::Open => None,
            Progress::Spoiled => return Err(Failure::new(Kind::Failed, "the transaction has already failed")),
        };
        let batch = Batch { opening, statements, commit, during: State::Writing };
        let results = match self.purpose {
            Purpose::Write | Purpose::Import | Purpose::Stretch if opening.is_some() => self.lease.start(batch).await?,
            Purpose::Write | Purpose::Import | Purpose::Stretch => self.lease.send(batch).await?,
            Purpose::Exclusive | Purpose::Snapshot => {
                let batch = Batch { opening: None, during: State::Cancellable, ..batch };
                if opening.is_some() {
                    // Sent ahead, so that no cancellation can strike `BEGIN`.
                    self.lease.start(Batch { opening, statements: &[], commit: false, ..batch }).await?;
                }
                if opening.is_some() && self.purpose == Purpose::Exclusive {
                    let lock = [Statement::new("SELECT pg_advisory_xact_lock($1)", [Value::Int(EXCLUSIVE_LOCK)])];
                    self.lease.send_patiently(Batch { statements: &lock, commit: false, ..batch }).await?;
                }
                self.lease.send_patiently(batch).await?
            }
        };
        self.progress = Progress::Open;
        Ok(results)
    }
}

#[async_trait]
impl Transaction for PostgresTransaction {
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Rows>> {
        values::decode(self.send(&statements, false).await?)
    }

    async fn commit(mut self: Box<Self>, last: Vec<Statement>) -> Result<()> {
        self.send(&last, true).await?;
        Ok(())
    }
}
