//! What was fetched from links' targets, and when each is due again.

use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::{Insert, Lane, sql};
use super::links::json;
use super::{Result, Store, StoreError, microseconds, now};
use crate::link::LinkId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    /// Of the target that was fetched, which the link may no longer have.
    pub target_hash: u64,
    pub checked_at: Timestamp,
    pub title: Option<String>,
    pub image: Option<String>,
    /// Why the last check got no page.
    pub fault: Option<String>,
    pub failures: u32,
    pub is_dead: bool,
}

impl Preview {
    pub fn hash_of(target: &str) -> u64 {
        xxhash_rust::xxh3::xxh3_64(target.as_bytes())
    }

    pub fn is_of(&self, target: &str) -> bool {
        self.target_hash == Self::hash_of(target)
    }
}

impl Store {
    pub async fn previews(&self, link_ids: Vec<LinkId>) -> Result<HashMap<LinkId, Preview>> {
        let select =
            sql!("SELECT link_id, preview FROM waypost_previews WHERE link_id = ANY($1) AND preview <> ''", link_ids);
        let rows = self.query(Lane::General, select).await?.into_iter();
        rows.map(|mut row| Ok((row.int()?, serde_json::from_str(&row.text()?).map_err(StoreError::damaged)?))).collect()
    }

    /// Makes links due at `at`.
    pub async fn queue_previews(&self, link_ids: impl IntoIterator<Item = LinkId>, at: Timestamp) -> Result<()> {
        let mut due = Insert::new("waypost_previews", "link_id, due_at, dead, preview");
        for link_id in std::collections::BTreeSet::from_iter(link_ids) {
            due.push([link_id.into(), at.as_microsecond().into(), false.into(), "".into()]);
        }
        match due.statement("ON CONFLICT (link_id) DO UPDATE SET due_at = excluded.due_at") {
            Some(statement) => self.execute(statement).await.map(drop),
            None => Ok(()),
        }
    }

    /// Up to `limit` links that are due, latest first, which no other node gets for `term`. Each comes with
    /// the end of that term, by which [`Self::settle_preview`] tells that the link has not been queued again.
    pub async fn claim_previews(&self, limit: usize, term: Duration) -> Result<(Vec<LinkId>, i64)> {
        const DUE: &str = "SELECT link_id FROM waypost_previews WHERE due_at <= $1 ORDER BY due_at DESC LIMIT $2";
        let (now, limit) = (now().as_microsecond(), limit as i64);
        let until = now + microseconds(term);
        if self.query(Lane::General, sql!(DUE, now, limit)).await?.is_empty() {
            return Ok((Vec::new(), until));
        }
        let claim = format!(
            "UPDATE waypost_previews SET due_at = $3 WHERE link_id IN ({DUE}) AND due_at <= $1 RETURNING link_id"
        );
        let claimed = self.execute(sql!(claim, now, limit, until)).await?.into_iter().map(|mut row| row.int());
        Ok((claimed.collect::<Result<_>>()?, until))
    }

    /// Without a preview, the link has nothing to fetch, and leaves the queue.
    pub async fn settle_preview(
        &self,
        link_id: LinkId,
        claim: i64,
        outcome: Option<(&Preview, Duration)>,
    ) -> Result<()> {
        let statement = match outcome {
            None => sql!("DELETE FROM waypost_previews WHERE link_id = $1 AND due_at = $2", link_id, claim),
            Some((preview, pause)) => sql!(
                "UPDATE waypost_previews SET due_at = $3, dead = $4, preview = $5 WHERE link_id = $1 AND due_at = $2",
                link_id,
                claim,
                now().as_microsecond() + microseconds(pause),
                preview.is_dead,
                json(preview),
            ),
        };
        self.execute(statement).await.map(drop)
    }
}
