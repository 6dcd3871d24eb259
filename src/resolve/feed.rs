//! Follows the store's history, and corrects this node by it.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::Resolver;
use super::metrics::FEED_RESETS;
use crate::store::{Change, Head, Outage, Stamp};

/// How soon another node's write shows here. This node's own writes do not wait for it.
const POLL_EVERY: Duration = Duration::from_millis(50);
const RETRY_EVERY: Duration = Duration::from_millis(100);
pub const CHANGES_PER_POLL: usize = 5000;

/// After this long without news, a code may have been made that this node has not heard of.
const SILENT_AFTER: Duration = Duration::from_secs(5);

pub struct Feed {
    /// The last change that is wholly applied. 0 before the first poll.
    position: AtomicI64,
    store_id: AtomicI64,
    wake: Notify,
    polls_begun: AtomicU64,
    /// The number of the last poll that reached the end of the history.
    caught_up: watch::Sender<u64>,
    created: Instant,
    /// When that poll began, in milliseconds after `created`. A host proxy may take long to
    /// start its services, so until the feed runs this is in the future.
    caught_up_at: AtomicU64,
}

impl Default for Feed {
    fn default() -> Self {
        Self {
            position: 0.into(),
            store_id: 0.into(),
            wake: Notify::new(),
            polls_begun: 0.into(),
            caught_up: watch::Sender::new(0),
            created: Instant::now(),
            caught_up_at: u64::MAX.into(),
        }
    }
}

impl Feed {
    pub fn position(&self) -> Option<Stamp> {
        Some(Stamp(self.position.load(SeqCst))).filter(|position| position.0 != 0)
    }

    pub fn store_id(&self) -> i64 {
        self.store_id.load(SeqCst)
    }

    pub fn lag(&self) -> Duration {
        self.created.elapsed().saturating_sub(Duration::from_millis(self.caught_up_at.load(SeqCst)))
    }

    pub fn is_silent(&self) -> bool {
        self.lag() > SILENT_AFTER
    }
}

impl Resolver {
    /// Waits until this node shows everything that was committed before the call. It has no deadline.
    pub async fn catch_up(&self) {
        let earlier = self.feed.polls_begun.load(SeqCst);
        self.feed.wake.notify_one();
        self.feed.caught_up.subscribe().wait_for(|&poll| poll > earlier).await.ok();
    }

    pub async fn follow_feed(self: Arc<Self>) -> Infallible {
        self.feed.caught_up_at.fetch_min(self.feed.created.elapsed().as_millis() as u64, SeqCst);
        let mut outage = Outage::of("following the change feed");
        loop {
            self.forget_everything();
            let head = loop {
                match outage.note(self.store.head().await) {
                    Some(head) => break head,
                    None => sleep(RETRY_EVERY).await,
                }
            };
            self.stamps.fill(head.stamp);
            self.feed.store_id.store(head.store_id, SeqCst);
            self.feed.position.store(head.stamp.0, SeqCst);
            // One task runs both, so neither sees the other halfway through a step.
            tokio::select! {
                () = self.poll_until_lost(head, &mut outage) => {}
                never = self.keep_surveyed(head) => return never,
            }
            FEED_RESETS.inc();
            tracing::warn!("the store no longer holds what this node has seen, as after a restore; starting afresh");
        }
    }

    fn forget_everything(&self) {
        self.feed.position.store(0, SeqCst);
        self.filter.set(None);
        self.stamps.fill(Stamp(-1));
        self.memory.clear();
        self.primary.forget();
    }

    async fn poll_until_lost(self: &Arc<Self>, head: Head, outage: &mut Outage) {
        let (feed, mut position) = (&self.feed, head.stamp);
        loop {
            let (number, began) = (feed.polls_begun.fetch_add(1, SeqCst) + 1, feed.created.elapsed());
            let Some(polled) = outage.note(self.store.changes_after(position, CHANGES_PER_POLL).await) else {
                sleep(RETRY_EVERY).await;
                continue;
            };
            let Some(changes) = polled else { return };
            let is_at_end = changes.len() < CHANGES_PER_POLL;
            position = changes.last().map_or(position, |last| last.stamp);
            self.apply(changes, position);
            if is_at_end {
                feed.caught_up_at.store(began.as_millis() as u64, SeqCst);
                feed.caught_up.send_replace(number);
                timeout(POLL_EVERY, feed.wake.notified()).await.ok();
            }
        }
    }

    fn apply(self: &Arc<Self>, changes: Vec<Change>, position: Stamp) {
        let filter = self.filter.get();
        let mut were_cached = Vec::new();
        for change in changes {
            let hash = change.key.fixed_hash();
            if let Some(filter) = &filter {
                filter.insert(&change.key, hash, change.is_prefix);
            }
            self.stamps.raise(hash, change.stamp);
            if self.memory.forget(&change.key, hash) {
                were_cached.push(change.key);
            }
        }
        self.feed.position.store(position.0, SeqCst);
        // A link in use is read again now, so that it stays in memory through an outage.
        were_cached.iter().for_each(|key| self.refresh(key));
    }
}
