//! Looks up what memory does not know, in Redis and then the store. Visitors of one key share one
//! lookup, and lookups of different keys share one round trip.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};

use super::batches::Batches;
use super::metrics::{Count, REPLICA_READS, STORE_READS};
use super::replicas::{REST_WHEN_BEHIND, REST_WHEN_FAILED};
use super::{Redis, Resolver};
use crate::link::{Key, Route, Routes};
use crate::store::{Result, Stamp, StoreError, Stored};

const MAX_KEYS_UNDER_WAY: usize = 50_000;

type Waiting = Arc<Mutex<HashMap<Key, SmallVec<[oneshot::Sender<Reply>; 1]>>>>;

#[derive(Default)]
pub struct Lookups {
    waiting: Waiting,
    for_redis: Batches<Lookup>,
    for_store: Batches<Lookup>,
}

#[derive(Clone)]
enum Reply {
    /// Packed routes; none for a miss.
    Routes(Bytes),
    /// The feed changed the key's slot meanwhile.
    AskAgain,
    /// The store and this node's feed are not at the same point.
    AwaitFeed,
}

/// A key, and the stamp that its slot had before the tier was asked.
struct Noted {
    key: Key,
    hash: u64,
    stamp: Stamp,
}

/// A lookup that visitors wait for. Dropping it unanswered tells them that it failed.
struct Lookup {
    noted: Noted,
    waiting: Option<Waiting>,
}

impl Drop for Lookup {
    fn drop(&mut self) {
        if let Some(waiting) = &self.waiting {
            waiting.lock().remove(&self.noted.key);
        }
    }
}

impl Resolver {
    /// The packed routes of a key, or `None` if the tiers cannot say by the deadline.
    pub(super) async fn fetch(self: &Arc<Self>, key: &Key, deadline: Instant) -> Option<Bytes> {
        let ask = async {
            loop {
                let (sender, reply) = oneshot::channel();
                self.begin_lookup(key, Some(sender));
                match reply.await.ok()? {
                    Reply::Routes(packed) => return Some(packed),
                    Reply::AskAgain => {}
                    Reply::AwaitFeed => self.catch_up().await,
                }
            }
        };
        timeout_at(deadline, ask).await.ok()?
    }

    /// Brings a key into memory, with nobody waiting.
    pub(super) fn refresh(self: &Arc<Self>, key: &Key) {
        self.begin_lookup(key, None);
    }

    /// Brings keys into memory from the store, outside the visitors' queues and metrics.
    pub(super) async fn load(&self, keys: Vec<Key>) -> Result<()> {
        let noted: Vec<Noted> = keys.into_iter().map(|key| self.note(key)).collect();
        for (noted, reply) in noted.iter().zip(self.read_store(&noted.iter().collect::<Vec<_>>()).await?) {
            self.keep(noted, reply);
        }
        Ok(())
    }

    fn note(&self, key: Key) -> Noted {
        let hash = key.fixed_hash();
        Noted { key, hash, stamp: self.stamps.get(hash) }
    }

    fn begin_lookup(self: &Arc<Self>, key: &Key, waiter: Option<oneshot::Sender<Reply>>) {
        let noted = self.note(key.clone());
        {
            let mut waiting = self.lookups.waiting.lock();
            // A lookup may have ended since the caller looked.
            if let Some(packed) = self.memory.read(key, noted.hash, |routes| Bytes::copy_from_slice(routes.0)) {
                waiter.map(|waiter| waiter.send(Reply::Routes(packed)));
                return;
            }
            let is_full = waiting.len() >= MAX_KEYS_UNDER_WAY;
            match waiting.entry(key.clone()) {
                Entry::Occupied(under_way) => return under_way.into_mut().extend(waiter),
                Entry::Vacant(_) if is_full => return Count::StoreError.add(1),
                Entry::Vacant(new) => new.insert(waiter.into_iter().collect()),
            };
        }
        let lookup = Lookup { noted, waiting: Some(self.lookups.waiting.clone()) };
        if self.usable_redis().is_none() {
            return self.queue_for_store([lookup]);
        }
        if let Some(mut worker) = self.lookups.for_redis.add([lookup]) {
            let this = self.clone();
            tokio::spawn(async move {
                while let Some(batch) = worker.next().await {
                    this.ask_redis(batch).await;
                }
            });
        }
    }

    fn queue_for_store(self: &Arc<Self>, lookups: impl IntoIterator<Item = Lookup>) {
        if let Some(mut worker) = self.lookups.for_store.add(lookups) {
            let this = self.clone();
            tokio::spawn(async move {
                while let Some(batch) = worker.next().await {
                    this.ask_store(batch).await;
                }
            });
        }
    }

    /// Until the survey has settled the stamps, this node's would match no other's.
    fn usable_redis(&self) -> Option<&Redis> {
        self.redis.as_ref().filter(|_| self.filter.is_ready())
    }

    fn redis_key(&self, key: &Key) -> String {
        format!("{:x}.{}:{}", self.feed.store_id(), Routes::FORMAT, key.as_str())
    }

    async fn ask_redis(self: &Arc<Self>, batch: Vec<Lookup>) {
        let Some(redis) = self.usable_redis() else { return self.queue_for_store(batch) };
        let keys: Vec<String> = batch.iter().map(|lookup| self.redis_key(&lookup.noted.key)).collect();
        let Some(values) = redis.get(&keys).await else {
            Count::RedisError.add(batch.len());
            return self.queue_for_store(batch);
        };
        let mut missed = Vec::new();
        for (lookup, value) in batch.into_iter().zip(values) {
            let stamp = lookup.noted.stamp.0.to_be_bytes();
            let packed =
                value.filter(|value| value.starts_with(&stamp)).map(|value| Bytes::from(value).slice(stamp.len()..));
            match packed.filter(|packed| Routes(packed).is_sound()) {
                Some(packed) => self.finish(lookup, Reply::Routes(packed)),
                None => missed.push(lookup),
            }
        }
        Count::RedisHit.add(keys.len() - missed.len());
        Count::RedisMiss.add(missed.len());
        self.queue_for_store(missed);
    }

    async fn ask_store(&self, mut batch: Vec<Lookup>) {
        batch.iter_mut().for_each(|lookup| lookup.noted.stamp = self.stamps.get(lookup.noted.hash));
        STORE_READS.inc();
        let replies = match self.read_store(&batch.iter().map(|lookup| &lookup.noted).collect::<Vec<_>>()).await {
            Ok(replies) => replies,
            Err(error) => {
                tracing::debug!(%error, "a lookup failed");
                return Count::StoreError.add(batch.len());
            }
        };
        let (redis, mut for_redis) = (self.usable_redis(), Vec::new());
        for (lookup, reply) in batch.into_iter().zip(replies) {
            let noted = &lookup.noted;
            match &reply {
                Reply::Routes(packed) if packed.is_empty() => Count::StoreMiss.add(1),
                Reply::Routes(packed) => {
                    Count::StoreHit.add(1);
                    if redis.is_some() && self.is_current(noted) {
                        for_redis
                            .push((self.redis_key(&noted.key), [&noted.stamp.0.to_be_bytes()[..], packed].concat()));
                    }
                }
                _ => {}
            }
            self.finish(lookup, reply);
        }
        if let Some(redis) = redis.filter(|_| !for_redis.is_empty()) {
            redis.put(for_redis);
        }
    }

    /// A reply for each key, in order.
    async fn read_store(&self, batch: &[&Noted]) -> Result<Vec<Reply>> {
        // The feed raises stamps before it moves its position, so a stamp can be ahead of it.
        let position =
            self.feed.position().map(|position| batch.iter().map(|noted| noted.stamp).fold(position, Stamp::max));
        let keys: Vec<&Key> = batch.iter().map(|noted| &noted.key).collect();
        let links = match position {
            Some(position) => self.read_any_source(&keys, position).await?,
            None if self.feed.is_silent() => return Err(silent()),
            None => None,
        };
        let Some(links) = links else { return Ok(vec![Reply::AwaitFeed; batch.len()]) };

        let mut by_key = HashMap::<Key, (Stamp, Vec<u8>)>::default();
        for stored in &links {
            let (newest, packed) = by_key.entry(stored.link.key()).or_default();
            *newest = stored.stamp.max(*newest);
            Route::from(&stored.link).pack_onto(packed);
        }
        let reply = |noted: &&Noted| match by_key.get(&noted.key) {
            Some((newest, _)) if *newest > noted.stamp => Reply::AwaitFeed,
            Some((_, packed)) => Reply::Routes(Bytes::copy_from_slice(packed)),
            None => Reply::Routes(Bytes::new()),
        };
        Ok(batch.iter().map(reply).collect())
    }

    async fn read_any_source(&self, keys: &[&Key], position: Stamp) -> Result<Option<Vec<Stored>>> {
        if let Some(index) = self.replicas.pick() {
            // The rest of a visitor's wait is left for the primary.
            match timeout(self.lookup_timeout / 2, self.store.lookup(Some(index), keys, position)).await {
                Ok(Ok(Some(links))) => {
                    REPLICA_READS.inc();
                    return Ok(Some(links));
                }
                Ok(Ok(None)) => self.replicas.rest(index, REST_WHEN_BEHIND),
                Ok(Err(_)) | Err(_) => self.replicas.rest(index, REST_WHEN_FAILED),
            }
        }
        // A primary that has not answered the feed for seconds will not answer a visitor in time.
        if self.feed.is_silent() {
            return Err(silent());
        }
        self.store.lookup(None, keys, position).await
    }

    fn is_current(&self, noted: &Noted) -> bool {
        self.stamps.get(noted.hash) == noted.stamp
    }

    /// Keeps routes in memory, or turns them into a reply that says why they may not be used.
    fn keep(&self, noted: &Noted, reply: Reply) -> Reply {
        match reply {
            Reply::Routes(packed)
                if !self.memory.keep_if(&noted.key, noted.hash, &packed, || self.is_current(noted)) =>
            {
                Reply::AskAgain
            }
            reply => reply,
        }
    }

    fn finish(&self, mut lookup: Lookup, reply: Reply) {
        // Under one lock, so that no visitor joins after the stamp was checked, or starts a second lookup.
        let mut waiting = self.lookups.waiting.lock();
        let reply = self.keep(&lookup.noted, reply);
        let waiters = waiting.remove(&lookup.noted.key);
        drop(waiting);
        lookup.waiting = None;
        for waiter in waiters.into_iter().flatten() {
            waiter.send(reply.clone()).ok();
        }
    }
}

fn silent() -> StoreError {
    StoreError::Unavailable("the change feed is silent".to_owned())
}
