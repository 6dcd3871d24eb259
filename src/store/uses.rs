//! How often links with `max_clicks` have been used.

use super::database::{Lane, sql};
use super::{Result, Store};
use crate::link::LinkId;

impl Store {
    /// Counts one use, unless there have been `max_clicks`. The row's lock puts all nodes in one line.
    pub async fn spend_use(&self, link_id: LinkId, max_clicks: u64) -> Result<bool> {
        let spend = sql!(
            "INSERT INTO waypost_uses AS u VALUES ($1, 1) ON CONFLICT (link_id) DO UPDATE SET uses = u.uses + 1
             WHERE u.uses < $2 RETURNING uses",
            link_id,
            max_clicks.cast_signed(),
        );
        Ok(!self.execute(spend).await?.is_empty())
    }

    pub async fn uses(&self, link_id: LinkId) -> Result<u64> {
        let mut rows =
            self.query(Lane::General, sql!("SELECT uses FROM waypost_uses WHERE link_id = $1", link_id)).await?;
        rows.pop().map_or(Ok(0), |mut row| row.int().map(i64::cast_unsigned))
    }
}
