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

use smallvec::SmallVec;
use tokio::time::Instant;

pub use self::guards::{Guards, HostLists};
pub use self::limiter::{Limit, Limiter, RetryAfter};
pub use self::memory::Hint;
use self::metrics::Count;
pub use self::redis::{Duty, Redis};
use crate::config::{ConfigError, Settings};
use crate::link::{Candidate, Key, MAX_PREFIX_DEPTH, Match, Routes, Site, candidates};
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

    /// For [`Self::get_ready`]. `key` is the caller's scratch space, here and below.
    #[inline]
    pub fn hint(&self, site: &Site, link_path: &[u8], key: &mut Key) -> Option<Hint> {
        key.set(&site.name, &candidates(link_path, false).next()?.spelling);
        Some(self.memory.hint(key))
    }

    /// Makes it quicker to find several paths next.
    #[inline]
    pub fn get_ready(&self, hints: &[Hint]) {
        self.memory.fetch_ahead(hints);
    }

    /// Finds what a [`Site::link_path`] matches, and hands it to `answer`, which must be quick.
    pub async fn find<T>(
        self: &Arc<Self>,
        site: &Site,
        link_path: &[u8],
        key: &mut Key,
        mut answer: impl FnMut(Match<'_>) -> T,
    ) -> Outcome<T> {
        let mut deadline = None;
        for candidate in candidates(link_path, self.filter.may_hold_prefixes()) {
            let picked = if let Some((picked, hit)) = self.recall(site, &candidate, key, &mut answer) {
                hit.inspect(|hit| hit.add(1));
                picked
            } else {
                Count::FilterMiss.add(1);
                Count::MemoryMiss.add(1);
                let deadline = *deadline.get_or_insert_with(|| Instant::now() + self.lookup_timeout);
                let Some(packed) = self.fetch(key, deadline).await else { return Outcome::CannotSay };
                candidate.pick(Routes(&packed)).map(&mut answer)
            };
            if let Some(answer) = picked {
                return Outcome::Found(answer);
            }
        }
        self.no_link()
    }

    /// As [`Self::find`], without a wait or an allocation. `None`, with nothing counted, if this node does not know.
    #[inline]
    pub fn find_at_once<T>(
        &self,
        site: &Site,
        link_path: &[u8],
        key: &mut Key,
        mut answer: impl FnMut(Match<'_>) -> T,
    ) -> Option<Outcome<T>> {
        let (mut hits, mut found) = (SmallVec::<[Count; 1 + MAX_PREFIX_DEPTH]>::new(), None);
        for candidate in candidates(link_path, self.filter.may_hold_prefixes()) {
            let hit;
            (found, hit) = self.recall(site, &candidate, key, &mut answer)?;
            if let Some(hit) = hit {
                hits.push(hit);
            }
            if found.is_some() {
                break;
            }
        }
        hits.iter().for_each(|hit| hit.add(1));
        Some(found.map_or_else(|| self.no_link(), Outcome::Found))
    }

    /// What a candidate picks, and the tier that knew. `None` if `key` has to be fetched.
    #[inline]
    fn recall<T>(
        &self,
        site: &Site,
        candidate: &Candidate<'_>,
        key: &mut Key,
        answer: impl FnOnce(Match<'_>) -> T,
    ) -> Option<(Option<T>, Option<Count>)> {
        key.set(&site.name, &candidate.spelling);
        let hash = key.fixed_hash();
        if candidate.is_ancestor() && !self.filter.may_hold_prefix(key, hash) {
            return Some((None, None));
        }
        match self.memory.read(key, hash, |routes| candidate.pick(routes).map(answer)) {
            Some(picked) => Some((picked, Some(Count::MemoryHit))),
            None => (!self.filter.may_hold(hash)).then_some((None, Some(Count::FilterHit))),
        }
    }

    fn no_link<T>(&self) -> Outcome<T> {
        if self.feed.is_silent() { Outcome::CannotSay } else { Outcome::NoLink }
    }
}
