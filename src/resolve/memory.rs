//! Links in memory, within a byte budget. Misses have a budget of their own, so that a scan of
//! missing codes cannot push links out.

use foldhash::fast::RandomState;
use parking_lot::RwLock;
use quick_cache::Weighter;
use quick_cache::unsync::{Cache, DefaultLifecycle};

use crate::link::{Key, Routes};

const SHARDS: usize = 64;

/// About 30,000 paths.
const MISS_BUDGET_BYTES: u64 = 4 << 20;

/// The cache's own tables, and the allocator's rounding, for one entry.
const ENTRY_OVERHEAD_BYTES: u64 = 64;

pub struct Memory {
    shards: Box<[Shard]>,
    budget: u64,
}

#[repr(align(128))]
struct Shard(RwLock<Caches>);

/// By the key's hash. An entry holds its key too, so keys that collide only take turns.
struct Caches {
    links: Cache<u64, Entry, ByBytes, RandomState>,
    misses: Cache<u64, Entry, ByBytes, RandomState>,
}

impl Memory {
    pub fn new(budget: u64) -> Self {
        let cache = |bytes: u64| {
            let bytes = bytes / SHARDS as u64;
            Cache::with(bytes, ByBytes, RandomState::default(), DefaultLifecycle::default())
        };
        let shard = |_| Shard(RwLock::new(Caches { links: cache(budget), misses: cache(MISS_BUDGET_BYTES) }));
        Self { shards: (0..SHARDS).map(shard).collect(), budget }
    }

    /// `None` if the key is unknown. A remembered miss has no routes.
    #[inline]
    pub fn read<T>(&self, key: &Key, hash: u64, read: impl FnOnce(Routes<'_>) -> T) -> Option<T> {
        let caches = self.shard(hash).read();
        let links = caches.links.get(&hash).and_then(|entry| entry.routes_of(key));
        links.or_else(|| caches.misses.get(&hash)?.routes_of(key)).map(read)
    }

    /// Keeps packed routes, or a miss if there are none, provided that `is_current` holds under the lock.
    pub fn keep_if(&self, key: &Key, hash: u64, packed: &[u8], is_current: impl FnOnce() -> bool) -> bool {
        let entry = Entry::new(key, packed);
        let mut caches = self.shard(hash).write();
        let is_current = is_current();
        if is_current {
            if packed.is_empty() { &mut caches.misses } else { &mut caches.links }.insert(hash, entry);
        }
        is_current
    }

    /// Whether the key had links in memory.
    pub fn forget(&self, hash: u64) -> bool {
        let mut caches = self.shard(hash).write();
        caches.misses.remove(&hash);
        caches.links.remove(&hash).is_some()
    }

    pub fn clear(&self) {
        for shard in &self.shards {
            let mut caches = shard.0.write();
            caches.links.clear();
            caches.misses.clear();
        }
    }

    pub fn bytes(&self) -> u64 {
        self.shards.iter().map(|shard| shard.0.read().links.weight()).sum()
    }

    pub fn keys(&self) -> usize {
        self.shards.iter().map(|shard| shard.0.read().links.len()).sum()
    }

    /// With a margin, since shards fill unevenly.
    pub fn has_room(&self) -> bool {
        self.bytes() < self.budget / 20 * 19
    }

    #[inline]
    fn shard(&self, hash: u64) -> &RwLock<Caches> {
        &self.shards[(hash >> 32) as usize % SHARDS].0
    }
}

/// The key, a NUL, which no key holds, and the packed routes, in one allocation.
struct Entry(Box<[u8]>);

impl Entry {
    fn new(key: &Key, packed: &[u8]) -> Self {
        Self([key.as_str().as_bytes(), b"\0", packed].concat().into())
    }

    #[inline]
    fn routes_of(&self, key: &Key) -> Option<Routes<'_>> {
        self.0.strip_prefix(key.as_str().as_bytes())?.strip_prefix(b"\0").map(Routes)
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<u64, Entry> for ByBytes {
    fn weight(&self, _hash: &u64, entry: &Entry) -> u64 {
        entry.0.len() as u64 + ENTRY_OVERHEAD_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(memory: &Memory, code: &str, packed: &[u8]) {
        let key = Key::new("s", code);
        memory.keep_if(&key, key.fixed_hash(), packed, || true);
    }

    #[test]
    fn links_stay_within_the_budget() {
        let memory = Memory::new(1 << 20);
        (0..20_000).for_each(|number| keep(&memory, &number.to_string(), &[0; 130]));
        assert!((1 << 19..=1 << 20).contains(&memory.bytes()), "{}", memory.bytes());
    }

    #[test]
    fn misses_push_out_no_link() {
        let memory = Memory::new(1 << 20);
        (0..1000).for_each(|number| keep(&memory, &number.to_string(), &[0; 130]));
        (0..100_000).for_each(|number| keep(&memory, &format!("missing{number}"), &[]));
        assert_eq!(memory.keys(), 1000);
    }
}
