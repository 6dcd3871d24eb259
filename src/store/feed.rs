//! What a node reads in order to answer visitors: the change feed, lookups, and the scan of all keys.

use std::sync::LazyLock;

use super::database::{Lane, Row, only_row, sql};
use super::links::{COLUMNS, PREFIX, key_list};
use super::{Result, Stamp, Store, Stored};
use crate::link::{Key, LinkId};

#[derive(Clone, Copy)]
pub struct Head {
    pub store_id: i64,
    pub stamp: Stamp,
    /// Tombstones included.
    pub links: u64,
}

/// The last change of a link, from the feed or from the scan.
pub struct Change {
    pub stamp: Stamp,
    pub link_id: LinkId,
    pub key: Key,
    pub is_prefix: bool,
}

impl Change {
    fn read(mut row: Row) -> Result<Self> {
        Ok(Self {
            stamp: Stamp(row.int()?),
            link_id: row.int()?,
            key: Key::trusted(row.text()?),
            is_prefix: row.int()? & PREFIX != 0,
        })
    }
}

impl Store {
    pub async fn head(&self) -> Result<Head> {
        let mut row = only_row(self.query(Lane::Feed, sql!("SELECT store_id, stamp, links FROM waypost_head")).await?)?;
        Ok(Head { store_id: row.int()?, stamp: Stamp(row.int()?), links: row.int()?.unsigned_abs() })
    }

    /// Up to `limit` changes, oldest first. `None` if the history does not hold `position`: the
    /// store was restored, or is another one, or has pruned that far.
    pub async fn changes_after(&self, position: Stamp, limit: usize) -> Result<Option<Vec<Change>>> {
        let statement = sql!(
            "SELECT stamp, link_id, key, flags FROM waypost_history WHERE stamp >= $1 ORDER BY stamp LIMIT $2",
            position.0,
            limit as i64 + 1,
        );
        let mut changes = self.query(Lane::Feed, statement).await?.into_iter().map(Change::read);
        let holds_position = changes.next().transpose()?.is_some_and(|first| first.stamp == position);
        holds_position.then(|| changes.collect()).transpose()
    }

    /// Up to `limit` links with ids above `after`, in order of id.
    pub async fn scan(&self, after: LinkId, limit: usize) -> Result<Vec<Change>> {
        let statement = sql!(
            "SELECT stamp, id, key, flags FROM waypost_links WHERE id > $1 ORDER BY id LIMIT $2",
            after,
            limit as i64,
        );
        self.query(Lane::General, statement).await?.into_iter().map(Change::read).collect()
    }

    /// The keys of up to `limit` links with ids below `before`, and the lowest of those ids.
    pub async fn newest_keys(&self, before: LinkId, limit: usize) -> Result<(Vec<Key>, Option<LinkId>)> {
        let statement =
            sql!("SELECT id, key FROM waypost_links WHERE id < $1 ORDER BY id DESC LIMIT $2", before, limit as i64);
        let (mut keys, mut oldest) = (Vec::new(), None);
        for mut row in self.query(Lane::General, statement).await? {
            oldest = Some(row.int()?);
            keys.push(Key::trusted(row.text()?));
        }
        Ok((keys, oldest))
    }

    pub fn replicas(&self) -> usize {
        self.0.database.replicas()
    }

    /// The links of these keys from a replica or the primary, or `None` if it does not hold `position`.
    pub async fn lookup(&self, replica: Option<usize>, keys: &[&Key], position: Stamp) -> Result<Option<Vec<Stored>>> {
        // One statement, so that the links and the proof of position come from one snapshot.
        static SELECT: LazyLock<String> = LazyLock::new(|| {
            format!(
                "SELECT 1, {COLUMNS} FROM waypost_links l WHERE l.key = ANY($1) UNION ALL \
                 SELECT 0, 0, 0, 0, 0, 0, 0, '', '', '', '', '' FROM waypost_history WHERE stamp = $2"
            )
        });
        let statement = sql!(SELECT.as_str(), key_list(keys.iter().copied()), position.0);
        let (mut links, mut holds_position) = (Vec::with_capacity(keys.len()), false);
        for mut row in self.query(replica.map_or(Lane::Lookup, Lane::Replica), statement).await? {
            match row.int()? {
                0 => holds_position = true,
                _ => links.push(Stored::read(&mut row)?),
            }
        }
        Ok(holds_position.then_some(links))
    }
}
