//! API keys. Only their hashes are kept.

use jiff::Timestamp;

use super::database::{Lane, Row, sql};
use super::{Result, Store, time};

pub struct StoredKey {
    pub name: String,
    pub role: String,
    pub created_at: Timestamp,
}

impl StoredKey {
    fn read(mut row: Row) -> Result<Self> {
        Ok(Self { name: row.text()?, role: row.text()?, created_at: time(row.int()?)? })
    }
}

impl Store {
    /// `false` if the name is taken.
    pub async fn add_key(&self, key: &StoredKey, hash: &[u8]) -> Result<bool> {
        let insert = sql!(
            "INSERT INTO waypost_keys VALUES ($1, $2, $3, $4) ON CONFLICT (name) DO NOTHING RETURNING name",
            key.name.as_str(),
            hash.to_vec(),
            key.role.as_str(),
            key.created_at.as_microsecond(),
        );
        Ok(!self.execute(insert).await?.is_empty())
    }

    pub async fn key_by_hash(&self, hash: &[u8]) -> Result<Option<StoredKey>> {
        let select = sql!("SELECT name, role, created_at FROM waypost_keys WHERE hash = $1", hash.to_vec());
        self.query(Lane::General, select).await?.into_iter().next().map(StoredKey::read).transpose()
    }

    pub async fn keys(&self) -> Result<Vec<StoredKey>> {
        let select = sql!("SELECT name, role, created_at FROM waypost_keys ORDER BY name");
        self.query(Lane::General, select).await?.into_iter().map(StoredKey::read).collect()
    }

    /// `false` if there is no such key.
    pub async fn remove_key(&self, name: &str) -> Result<bool> {
        Ok(!self.execute(sql!("DELETE FROM waypost_keys WHERE name = $1 RETURNING name", name)).await?.is_empty())
    }
}
