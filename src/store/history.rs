//! A link's past. Each change keeps the link as it was before, so the past is read backwards from the present.

use jiff::Timestamp;

use super::database::{Row, sql};
use super::links::select_by_keys;
use super::{Result, Snapshot, Stamp, StoreError, Stored, time};
use crate::link::{Key, LinkId};

/// One change of a link.
pub struct Revision {
    pub changed_at: Timestamp,
    pub actor: String,
    pub after: Stored,
    /// `None` for a new code, and where housekeeping has erased the link.
    pub before: Option<Stored>,
}

fn read_before(row: &mut Row) -> Result<Option<Stored>> {
    let text = row.text()?;
    (!text.is_empty()).then(|| serde_json::from_str(&text).map_err(StoreError::damaged)).transpose()
}

impl Snapshot {
    /// The change that left a link as it is in `after`, unless the history has been pruned that far.
    pub async fn revision(&mut self, after: Stored) -> Result<Option<Revision>> {
        let select = sql!("SELECT changed_at, actor, previous FROM waypost_history WHERE stamp = $1", after.stamp.0);
        let Some(mut row) = self.0.query(select).await?.pop() else { return Ok(None) };
        Ok(Some(Revision { changed_at: time(row.int()?)?, actor: row.text()?, before: read_before(&mut row)?, after }))
    }

    /// The change of a link that has this revision.
    pub async fn numbered(&mut self, key: &Key, link_id: LinkId, revision: i64) -> Result<Option<Revision>> {
        let Some(stamps) = Stamp::range_of(revision) else { return Ok(None) };
        let select = sql!(
            "SELECT stamp FROM waypost_history WHERE stamp >= $1 AND stamp < $2 AND link_id = $3",
            stamps.start.0,
            stamps.end.0,
            link_id
        );
        let Some(mut row) = self.0.query(select).await?.pop() else { return Ok(None) };
        self.revision_at(key, link_id, Stamp(row.int()?)).await
    }

    /// A change that the feed named. `None` if its link has since been erased.
    pub async fn revision_at(&mut self, key: &Key, link_id: LinkId, stamp: Stamp) -> Result<Option<Revision>> {
        // What the change made is what the link's next change found, or else what is there now.
        let next = sql!(
            "SELECT previous FROM waypost_history WHERE link_id = $1 AND stamp > $2 AND previous <> '' ORDER BY stamp LIMIT 1",
            link_id,
            stamp.0,
        );
        let mut states = Stored::read_all(self.0.query(select_by_keys([key])).await?)?;
        if states.iter().all(|state| state.stamp != stamp) {
            states.extend(self.0.query(next).await?.pop().map(|mut row| read_before(&mut row)).transpose()?.flatten());
        }
        // A code that was taken again went on under another id.
        while let Some(state) = states.pop() {
            let (is_wanted, is_later) = (state.stamp == stamp, state.stamp > stamp);
            match self.revision(state).await? {
                found if is_wanted => return Ok(found),
                Some(revision) if is_later => states.extend(revision.before),
                _ => {}
            }
        }
        Ok(None)
    }
}
