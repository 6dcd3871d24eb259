//! API keys. Only their hashes are kept.

use jiff::Timestamp;

use super::database::{Lane, Row, sql};
use super::links::json;
use super::{Result, Store, StoreError, time};

const COLUMNS: &str = "name, role, sites, created_at, expires_at, last_used_at";

pub struct StoredKey {
    pub name: String,
    pub role: String,
    /// Empty: all.
    pub sites: Vec<String>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub last_used_at: Option<Timestamp>,
}

impl StoredKey {
    fn read(mut row: Row) -> Result<Self> {
        let unless_zero = |microseconds| (microseconds != 0).then(|| time(microseconds)).transpose();
        Ok(Self {
            name: row.text()?,
            role: row.text()?,
            sites: serde_json::from_str(&row.text()?).map_err(StoreError::damaged)?,
            created_at: time(row.int()?)?,
            expires_at: unless_zero(row.int()?)?,
            last_used_at: unless_zero(row.int()?)?,
        })
    }
}

impl Store {
    /// `false` if the name is taken.
    pub async fn add_key(&self, key: &StoredKey, hash: &[u8]) -> Result<bool> {
        let insert = sql!(
            format!(
                "INSERT INTO waypost_keys ({COLUMNS}, hash) VALUES ($1, $2, $3, $4, $5, 0, $6) ON CONFLICT (name) DO NOTHING RETURNING name"
            ),
            key.name.as_str(),
            key.role.as_str(),
            json(&key.sites),
            key.created_at.as_microsecond(),
            key.expires_at.map_or(0, Timestamp::as_microsecond),
            hash.to_vec(),
        );
        Ok(!self.execute(insert).await?.is_empty())
    }

    pub async fn key_by_hash(&self, hash: &[u8]) -> Result<Option<StoredKey>> {
        let select = sql!(format!("SELECT {COLUMNS} FROM waypost_keys WHERE hash = $1"), hash.to_vec());
        self.query(Lane::General, select).await?.pop().map(StoredKey::read).transpose()
    }

    pub async fn note_key_use(&self, hash: &[u8], at: Timestamp) -> Result<()> {
        self.execute(sql!(
            "UPDATE waypost_keys SET last_used_at = $2 WHERE hash = $1",
            hash.to_vec(),
            at.as_microsecond()
        ))
        .await
        .map(drop)
    }

    pub async fn keys(&self) -> Result<Vec<StoredKey>> {
        let select = sql!(format!("SELECT {COLUMNS} FROM waypost_keys ORDER BY name"));
        self.query(Lane::General, select).await?.into_iter().map(StoredKey::read).collect()
    }

    /// `false` if there is no such key.
    pub async fn remove_key(&self, name: &str) -> Result<bool> {
        Ok(!self.execute(sql!("DELETE FROM waypost_keys WHERE name = $1 RETURNING name", name)).await?.is_empty())
    }
}
