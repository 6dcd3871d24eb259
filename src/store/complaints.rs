//! Visitors' reports of abuse, until an admin has acted on them.

use jiff::Timestamp;

use super::database::{Lane, sql};
use super::links::{COLUMNS, DELETED};
use super::{Result, Store, Stored, now, time};
use crate::link::LinkId;

/// More say nothing new, and anyone can send them.
const MAX_FOR_ONE_LINK: i64 = 20;

pub struct Complaint {
    pub about: Stored,
    pub made_at: Timestamp,
    pub reason: String,
}

impl Store {
    pub async fn add_complaint(&self, link_id: LinkId, reason: &str) -> Result<()> {
        let insert = sql!(
            "INSERT INTO waypost_complaints SELECT $1, $2, $3
             WHERE (SELECT count(*) FROM waypost_complaints WHERE link_id = $1) < $4 ON CONFLICT DO NOTHING",
            link_id,
            now().as_microsecond(),
            reason,
            MAX_FOR_ONE_LINK,
        );
        self.execute(insert).await.map(drop)
    }

    pub async fn has_complaint(&self, link_id: LinkId, reason: &str) -> Result<bool> {
        let select = sql!("SELECT link_id FROM waypost_complaints WHERE link_id = $1 AND reason = $2", link_id, reason);
        Ok(!self.query(Lane::General, select).await?.is_empty())
    }

    /// The oldest, about links of a site that are not deleted.
    pub async fn complaints(&self, site: &str, limit: usize) -> Result<Vec<Complaint>> {
        let text = format!(
            "SELECT {COLUMNS}, c.made_at, c.reason FROM waypost_complaints c CROSS JOIN waypost_links l
             WHERE l.id = c.link_id AND l.site = $1 AND (l.flags & {DELETED}) = 0 ORDER BY c.made_at LIMIT $2"
        );
        let rows = self.query(Lane::General, sql!(text, site, limit as i64)).await?.into_iter();
        rows.map(|mut row| {
            Ok(Complaint { about: Stored::read(&mut row)?, made_at: time(row.int()?)?, reason: row.text()? })
        })
        .collect()
    }

    pub async fn remove_complaints(&self, link_id: LinkId) -> Result<()> {
        self.execute(sql!("DELETE FROM waypost_complaints WHERE link_id = $1", link_id)).await.map(drop)
    }
}
