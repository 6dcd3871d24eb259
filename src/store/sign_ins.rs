//! Sign-ins to the dashboard. Only the hashes of their tokens are kept.

use jiff::Timestamp;

use super::database::{Lane, Purpose, sql};
use super::{Result, Store, time};

/// Room for a team that shares one key.
const MAX_FOR_ONE_NAME: i64 = 200;

pub struct StoredSignIn {
    pub credential: String,
    pub created_at: Timestamp,
    pub lapses_at: Timestamp,
}

impl Store {
    /// Ends the oldest of this name if there are too many.
    pub async fn add_sign_in(&self, hash: &[u8], name: &str, sign_in: StoredSignIn) -> Result<()> {
        let insert = sql!(
            "INSERT INTO waypost_sign_ins VALUES ($1, $2, $3, $4, $5)",
            hash.to_vec(),
            name,
            sign_in.credential,
            sign_in.created_at.as_microsecond(),
            sign_in.lapses_at.as_microsecond(),
        );
        let trim = sql!(
            "DELETE FROM waypost_sign_ins WHERE name = $1 AND created_at <=
             (SELECT created_at FROM waypost_sign_ins WHERE name = $1 ORDER BY created_at DESC LIMIT 1 OFFSET $2)",
            name,
            MAX_FOR_ONE_NAME,
        );
        self.begin(Purpose::Write).await?.commit(vec![insert, trim]).await
    }

    pub async fn sign_in(&self, hash: &[u8]) -> Result<Option<StoredSignIn>> {
        let select =
            sql!("SELECT credential, created_at, lapses_at FROM waypost_sign_ins WHERE hash = $1", hash.to_vec());
        let Some(mut row) = self.query(Lane::General, select).await?.pop() else { return Ok(None) };
        Ok(Some(StoredSignIn { credential: row.text()?, created_at: time(row.int()?)?, lapses_at: time(row.int()?)? }))
    }

    pub async fn prolong_sign_in(&self, hash: &[u8], until: Timestamp) -> Result<()> {
        let update =
            sql!("UPDATE waypost_sign_ins SET lapses_at = $2 WHERE hash = $1", hash.to_vec(), until.as_microsecond());
        self.execute(update).await.map(drop)
    }

    pub async fn remove_sign_in(&self, hash: &[u8]) -> Result<()> {
        self.execute(sql!("DELETE FROM waypost_sign_ins WHERE hash = $1", hash.to_vec())).await.map(drop)
    }
}
