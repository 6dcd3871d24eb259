//! Named texts that nodes share, such as certificates. An entry may lapse.

use std::collections::BTreeMap;
use std::time::Duration;

use super::database::{Lane, sql};
use super::{Result, Store, microseconds, now};

const UPSERT: &str = "INSERT INTO waypost_secrets AS s VALUES ($1, $2, $3)
    ON CONFLICT (name) DO UPDATE SET text = excluded.text, lapses_at = excluded.lapses_at";

fn after(lasts: Duration) -> i64 {
    now().as_microsecond().saturating_add(microseconds(lasts))
}

impl Store {
    pub async fn secrets(&self, prefix: &str) -> Result<BTreeMap<String, String>> {
        let select = sql!(
            "SELECT name, text FROM waypost_secrets WHERE name >= $1 AND name < $2 AND lapses_at > $3",
            prefix,
            format!("{prefix}{}", char::MAX),
            now().as_microsecond(),
        );
        self.query(Lane::General, select).await?.into_iter().map(|mut row| Ok((row.text()?, row.text()?))).collect()
    }

    pub async fn put_secret(&self, name: &str, text: &str, lasts: Option<Duration>) -> Result<()> {
        self.execute(sql!(UPSERT, name, text, after(lasts.unwrap_or(Duration::MAX)))).await.map(drop)
    }

    /// Writes an entry unless there is one with another text that has not lapsed, and says whether it did.
    pub async fn claim_secret(&self, name: &str, text: &str, lasts: Duration) -> Result<bool> {
        self.claim(name, text, lasts, lasts).await
    }

    /// Gives one caller at a time the turn at a job. Its holder may put the next off for up to `longest`.
    pub async fn claim_turn(&self, name: &str, lasts: Duration, longest: Duration) -> Result<bool> {
        self.claim(name, &rand::random::<u64>().to_string(), lasts, longest).await
    }

    /// An entry that lasts far beyond `longest` was written by a wrong clock, and must not hold the job up.
    async fn claim(&self, name: &str, text: &str, lasts: Duration, longest: Duration) -> Result<bool> {
        let claim = sql!(
            format!("{UPSERT} WHERE s.lapses_at <= $4 OR s.lapses_at > $5 OR s.text = excluded.text RETURNING name"),
            name,
            text,
            after(lasts),
            now().as_microsecond(),
            after(longest.saturating_mul(2)),
        );
        Ok(!self.execute(claim).await?.is_empty())
    }
}
