//! What a visit needs that no cache may hold: a password's hash, a count of uses, a fetched preview.

use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use super::Resolver;
use crate::link::{Key, LinkId};
use crate::store::{Preview, Result, StoreError};

/// Visitors share these connections with writes, and must not be able to take them all.
const CALLS_AT_A_TIME: usize = 2;
const REMEMBERED_USED_UP: usize = 10_000;

pub struct Primary {
    turns: Semaphore,
    /// Apart, so that a flood of previews delays no redirect.
    preview_turn: Semaphore,
    /// By link and limit. Uses only grow, so this needs no correction but after a restore.
    used_up: Cache<(LinkId, u64), ()>,
}

impl Default for Primary {
    fn default() -> Self {
        Self {
            turns: Semaphore::new(CALLS_AT_A_TIME),
            preview_turn: Semaphore::new(1),
            used_up: Cache::new(REMEMBERED_USED_UP),
        }
    }
}

impl Primary {
    pub fn forget(&self) {
        self.used_up.clear();
    }
}

impl Resolver {
    async fn in_turn<T>(&self, turns: &Semaphore, call: impl Future<Output = Result<T>>) -> Result<T> {
        let unavailable = || StoreError::Unavailable("the primary is silent or busy".to_owned());
        if self.feed.is_silent() {
            return Err(unavailable());
        }
        let _turn = tokio::time::timeout(self.store.timeout(), turns.acquire()).await.map_err(|_| unavailable())?;
        call.await
    }

    /// Takes one of a link's `max_clicks`, if one is left. It is never retried: after an error, one may be gone.
    pub async fn spend_use(&self, link_id: LinkId, max_clicks: u64) -> Result<bool> {
        self.unless_used_up(link_id, max_clicks, self.store.spend_use(link_id, max_clicks)).await
    }

    pub async fn has_use_left(&self, link_id: LinkId, max_clicks: u64) -> Result<bool> {
        self.unless_used_up(link_id, max_clicks, async { Ok(self.store.uses(link_id).await? < max_clicks) }).await
    }

    async fn unless_used_up(
        &self,
        link_id: LinkId,
        max_clicks: u64,
        has_use: impl Future<Output = Result<bool>>,
    ) -> Result<bool> {
        let is_known = || self.primary.used_up.contains_key(&(link_id, max_clicks));
        let has_use =
            !is_known() && self.in_turn(&self.primary.turns, async { Ok(!is_known() && has_use.await?) }).await?;
        if !has_use {
            self.primary.used_up.insert((link_id, max_clicks), ());
        }
        Ok(has_use)
    }

    /// `None` if the link is gone, or has no password any more.
    pub async fn password_hash(&self, site: &str, code: &str) -> Result<Option<String>> {
        let siblings = self.in_turn(&self.primary.turns, self.store.links_at(&[Key::new(site, code)])).await?;
        let link =
            siblings.into_iter().map(|stored| stored.link).find(|link| link.code.as_str() == code && !link.deleted);
        Ok(link.and_then(|link| link.options.password_hash))
    }

    pub async fn preview(&self, link_id: LinkId, target: &str) -> Option<Preview> {
        let read = self.in_turn(&self.primary.preview_turn, self.store.previews(vec![link_id]));
        let mut previews = tokio::time::timeout(self.lookup_timeout, read).await.ok()?.ok()?;
        previews.remove(&link_id).filter(|preview| preview.is_of(target))
    }
}
