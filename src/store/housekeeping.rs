//! Removing what is past its retention. Each call is one small transaction, and says whether more is left.

use std::time::Duration;

use jiff::Timestamp;

use super::clicks::day_period;
use super::database::{Lane, Purpose, only_row, sql};
use super::links::COLUMNS;
use super::migrate::set_meta;
use super::tally::{SLOTS_PER_DAY, slot_of};
use super::{Result, Stamp, Store, Stored, microseconds, now};

const ROWS_PER_BATCH: i64 = 1000;

/// A process that has saved nothing for this long is gone, and will retry no batch.
const CLICK_WRITER_RETENTION: Duration = Duration::from_hours(24 * 90);

/// A claim that was slow to reach the store finds others that were made meanwhile, and are no sign of a wrong clock.
const SLOWEST_CLAIM: Duration = Duration::from_mins(1);

impl Store {
    /// Gives one node at a time the right to sweep, for `term`.
    pub async fn claim_sweep(&self, term: Duration) -> Result<bool> {
        let (now, term) = (now().as_microsecond(), microseconds(term));
        // A claim far ahead comes from a wrong clock, or a longer term in an earlier configuration.
        let claim = sql!(
            "UPDATE waypost_meta SET value = $2 WHERE name = 'next_sweep' AND (value <= $1 OR value > $3) RETURNING value",
            now,
            now + term,
            now + 2 * term + microseconds(SLOWEST_CLAIM),
        );
        Ok(!self.execute(claim).await?.is_empty())
    }

    pub async fn expired_before(&self, end: Timestamp) -> Result<Vec<Stored>> {
        let text = format!(
            "SELECT {COLUMNS} FROM waypost_links l WHERE l.expires_at <> 0 AND l.expires_at < $1 ORDER BY l.expires_at LIMIT $2"
        );
        Stored::read_all(self.query(Lane::General, sql!(text, end.as_microsecond(), ROWS_PER_BATCH)).await?)
    }

    /// Removes from the old end only, so that a node that finds its position has missed nothing.
    pub async fn prune_history(&self, before: Timestamp, needed_from: Option<Stamp>) -> Result<bool> {
        let oldest = sql!("SELECT stamp, changed_at FROM waypost_history ORDER BY stamp LIMIT $1", ROWS_PER_BATCH);
        // A row goes only once its successor is old too: until then, nodes may stand on it.
        let (mut first_kept, mut old_rows) = (0, 0);
        for mut row in self.query(Lane::General, oldest).await? {
            let stamp = row.int()?;
            if row.int()? >= before.as_microsecond() || needed_from.is_some_and(|needed| stamp > needed.0) {
                break;
            }
            (first_kept, old_rows) = (stamp, old_rows + 1);
        }
        if old_rows > 1 {
            self.execute(sql!("DELETE FROM waypost_history WHERE stamp < $1", first_kept)).await?;
        }
        Ok(old_rows == ROWS_PER_BATCH)
    }

    pub async fn prune_receipts(&self, before: Timestamp) -> Result<bool> {
        self.prune("waypost_receipts", "name", "created_at", before.as_microsecond()).await
    }

    pub async fn prune_secrets(&self) -> Result<bool> {
        self.prune("waypost_secrets", "name", "lapses_at", now().as_microsecond()).await
    }

    pub async fn prune_sign_ins(&self) -> Result<bool> {
        self.prune("waypost_sign_ins", "hash", "lapses_at", now().as_microsecond()).await
    }

    pub async fn prune_click_writers(&self) -> Result<bool> {
        let before = now().as_microsecond() - microseconds(CLICK_WRITER_RETENTION);
        self.prune("waypost_click_writers", "writer", "saved_at", before).await
    }

    /// Removes whole UTC days. Tallies are in order of subject, not of age, so this walks on from where the last call stopped.
    pub async fn prune_tallies(&self, before: Timestamp) -> Result<bool> {
        let mut transaction = self.begin(Purpose::Write).await?;
        let cursor = sql!("SELECT value FROM waypost_meta WHERE name = 'statistics_swept_to'");
        let after = only_row(transaction.query(cursor).await?)?.int()?;
        let next = sql!(
            "SELECT subject FROM waypost_tallies WHERE subject > $1 ORDER BY subject LIMIT $2",
            after,
            ROWS_PER_BATCH
        );
        let last = transaction.query(next).await?.pop().map_or(Ok(i64::MIN), |mut row| row.int())?;
        let first_kept = slot_of(before.as_millisecond()) / SLOTS_PER_DAY * SLOTS_PER_DAY;
        let delete = sql!(
            "DELETE FROM waypost_tallies WHERE subject > $1 AND subject <= $2 AND period > $3 AND period < $4",
            after,
            last,
            day_period(first_kept),
            first_kept,
        );
        transaction.commit(vec![delete, set_meta("statistics_swept_to", last)]).await?;
        Ok(last != i64::MIN)
    }

    async fn prune(&self, table: &str, key: &str, age: &str, before: i64) -> Result<bool> {
        let text = format!(
            "DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {age} < $1 LIMIT $2) RETURNING 1"
        );
        Ok(self.execute(sql!(text, before, ROWS_PER_BATCH)).await?.len() as i64 == ROWS_PER_BATCH)
    }
}
