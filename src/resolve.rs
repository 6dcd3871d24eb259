//! From a path to its link: memory, the approximate set of all keys, Redis, then the store.
//!
//! Nothing here expires by time. The change feed corrects memory, and these rules keep every tier
//! from bringing back what the feed has replaced:
//!
//! 1. The feed sets a key's stamp first, and then corrects memory.
//! 2. A lookup notes the stamp, and takes a Redis value only if it was written under that stamp.
//! 3. It takes rows only from a source that holds the node's position, and none newer than the stamp.
//! 4. It uses and keeps its result only if the stamp is unchanged, checked under the cache's lock.
//! 5. A poll that does not find its own position in the history starts afresh.
//! 6. A write is acknowledged once the feed has passed it: see [`Resolver::catch_up`].

mod batches;
mod feed;
mod filter;
#[cfg(test)]
#[path = "../tests/fuzz/resolve.rs"]
pub mod fuzz;
mod guards;
mod limiter;
mod lookup;
mod memory;
mod metrics;
mod primary;
mod redis;
mod replicas;
mod stamps;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

pub use self::guards::{Guards, HostLists};
pub use self::limiter::{Limit, Limiter, RetryAfter};
use self::metrics::Count;
pub use self::redis::{Duty, Redis};
use crate::config::{ConfigError, Settings};
use crate::link::{Key, Match, Routes, Site, candidates};
use crate::store::Store;
pub use crate::store::StoreError;

pub enum Outcome<T> {
    Found(T),
    NoLink,
    /// There may be a link: the store did not answer in time, or the feed has been silent.
    CannotSay,
}

pub struct Resolver {
    store: Store,
    redis: Option<Redis>,
    memory: memory::Memory,
    filter: filter::CurrentFilter,
    stamps: stamps::Stamps,
    feed: feed::Feed,
    lookups: lookup::Lookups,
    primary: primary::Primary,
    replicas: replicas::Replicas,
    lookup_timeout: Duration,
    filter_budget_bytes: usize,
    preloads: bool,
}

impl Resolver {
    /// Answers nothing until [`Self::follow_feed`] runs.
    pub fn new(settings: &Settings, store: Store) -> Result<Arc<Self>, ConfigError> {
        let redis = Redis::configured(settings, Duty::Lookups)?;
        let cache = &settings.cache;
        let resolver = Arc::new(Self {
            memory: memory::Memory::new(u64::from(cache.memory_mb) << 20),
            filter: filter::CurrentFilter::default(),
            stamps: stamps::Stamps::new(redis.is_some()),
            feed: feed::Feed::default(),
            lookups: lookup::Lookups::default(),
            primary: primary::Primary::default(),
            replicas: replicas::Replicas::new(store.replicas()),
            lookup_timeout: cache.lookup_timeout,
            filter_budget_bytes: (cache.filter_mb.get() as usize) << 20,
            // Reading a local file is cheap. A fleet that restarts should not read its whole store.
            preloads: cache.preload.unwrap_or(!settings.store.url.is_postgres() && redis.is_none()),
            store,
            redis,
        });
        metrics::watch(&resolver);
        Ok(resolver)
    }

    /// Says that this thread will soon [`Self::find`] a path. It is only a hint, which [`Self::get_ready`] takes up.
    #[inline]
    pub fn expect(&self, site: &Site, link_path: &[u8], key: &mut Key) {
        if let Some(likeliest) = candidates(link_path, false).next() {
            key.set(&site.name, &likeliest.spelling);
            self.memory.expect(key);
        }
    }

    #[inline]
    pub fn get_ready(&self) {
        self.memory.fetch_expected();
    }

    /// Finds what a [`Site::link_path`] matches, and hands it to `answer`, which must be quick.
    /// Where memory knows, this neither waits nor allocates: `key` is the caller's scratch space.
    #[inline]
    pub async fn find<T>(
        self: &Arc<Self>,
        site: &Site,
        link_path: &[u8],
        key: &mut Key,
        mut answer: impl FnMut(Match<'_>) -> T,
    ) -> Outcome<T> {
        let mut deadline = None;
        for candidate in candidates(link_path, self.filter.may_hold_prefixes()) {
            key.set(&site.name, &candidate.spelling);
            let hash = key.fixed_hash();
            if candidate.is_ancestor() && !self.filter.may_hold_prefix(key, hash) {
                continue;
            }
            let mut pick = |routes: Routes<'_>| candidate.pick(routes).map(&mut answer);
            let picked = if let Some(picked) = self.memory.read(key, hash, &mut pick) {
                Count::MemoryHit.add(1);
                picked
            } else if !self.filter.may_hold(hash) {
                Count::FilterHit.add(1);
                None
            } else {
                Count::FilterMiss.add(1);
                Count::MemoryMiss.add(1);
                let deadline = *deadline.get_or_insert_with(|| Instant::now() + self.lookup_timeout);
                // Boxed so that every connection's future does not carry room for it.
                let Some(packed) = Box::pin(self.fetch(key, deadline)).await else { return Outcome::CannotSay };
                pick(Routes(&packed))
            };
            if let Some(answer) = picked {
                return Outcome::Found(answer);
            }
        }
        if self.feed.is_silent() { Outcome::CannotSay } else { Outcome::NoLink }
    }
}
