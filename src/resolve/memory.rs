//! Links in memory, within a byte budget. Misses have a budget of their own, so that a scan of
//! missing codes cannot push links out.

mod table;

use std::hash::BuildHasher;
use std::hint::black_box;

use foldhash::fast::RandomState;
use parking_lot::RwLock;
use smallvec::SmallVec;

use crate::link::{Key, Routes};
use table::Table;

/// Enough that growing one's hash table holds its readers up for only a millisecond or two.
const SHARDS: usize = 64;

/// About 60,000 paths.
const MISS_BUDGET_BYTES: u64 = 2 << 20;

/// About as many waits for memory as a processor can overlap.
const FETCHED_TOGETHER: usize = 32;

/// Where a key would be: the hash for its shard, and that for the shard's table.
#[derive(Clone, Copy)]
pub struct Hint(u64, u64);

pub struct Memory {
    shards: Box<[Shard]>,
    budget: u64,
    /// Seeded, because visitors choose the keys of misses.
    hasher: RandomState,
}

#[repr(align(128))]
struct Shard(RwLock<Tables>);

struct Tables {
    links: Table,
    misses: Table,
}

impl Tables {
    fn new(budget: u64, hasher: &RandomState) -> Self {
        let [links, misses] =
            [budget, MISS_BUDGET_BYTES].map(|bytes| Table::new(bytes / SHARDS as u64, hasher.clone()));
        Self { links, misses }
    }
}

impl Memory {
    pub fn new(budget: u64) -> Self {
        let hasher = RandomState::default();
        Self { shards: (0..SHARDS).map(|_| Shard(RwLock::new(Tables::new(budget, &hasher)))).collect(), budget, hasher }
    }

    #[inline]
    pub fn hint(&self, key: &Key) -> Hint {
        Hint(key.fixed_hash(), self.hasher.hash_one(table::name_of(key)))
    }

    /// Brings entries into the processor's cache. One at a time, each of the less visited links would wait
    /// for memory three times over; side by side, the waits overlap.
    #[inline]
    pub fn fetch_ahead(&self, hints: &[Hint]) {
        for some in hints.chunks(FETCHED_TOGETHER) {
            // Taking a lock waits for every read before it, so all are taken first.
            let locked: SmallVec<[_; FETCHED_TOGETHER]> =
                some.iter().filter_map(|&Hint(shard, hash)| Some((self.shard(shard).try_read()?, hash))).collect();
            let entries: SmallVec<[_; FETCHED_TOGETHER]> =
                locked.iter().map(|(tables, hash)| tables.links.likely(*hash)).collect();
            let lines = |entry: &&[u8]| [0, 64, 128, 150].map(|at| entry.get(at).copied().unwrap_or_default());
            entries.iter().map(lines).for_each(|bytes| _ = black_box(bytes));
        }
    }

    /// `None` if the key is unknown. A remembered miss has no routes.
    #[inline]
    pub fn read<T>(&self, key: &Key, hash: u64, read: impl FnOnce(Routes<'_>) -> T) -> Option<T> {
        let tables = self.shard(hash).read();
        tables.links.get(key).or_else(|| tables.misses.get(key)).map(Routes).map(read)
    }

    /// Keeps packed routes, or a miss if there are none, provided that `is_current` holds under the lock.
    pub fn keep_if(&self, key: &Key, hash: u64, packed: &[u8], is_current: impl FnOnce() -> bool) -> bool {
        let mut tables = self.shard(hash).write();
        let is_current = is_current();
        if is_current {
            if packed.is_empty() { &mut tables.misses } else { &mut tables.links }.insert(key, packed);
        }
        is_current
    }

    /// Whether the key had links in memory.
    pub fn forget(&self, key: &Key, hash: u64) -> bool {
        let mut tables = self.shard(hash).write();
        tables.misses.remove(key);
        tables.links.remove(key)
    }

    pub fn clear(&self) {
        self.shards.iter().for_each(|shard| *shard.0.write() = Tables::new(self.budget, &self.hasher));
    }

    pub fn bytes(&self) -> u64 {
        self.shards.iter().map(|shard| shard.0.read().links.bytes()).sum()
    }

    pub fn keys(&self) -> usize {
        self.shards.iter().map(|shard| shard.0.read().links.len()).sum()
    }

    /// With a margin, since shards fill unevenly.
    pub fn has_room(&self) -> bool {
        self.bytes() < self.budget / 20 * 19
    }

    #[inline]
    fn shard(&self, hash: u64) -> &RwLock<Tables> {
        &self.shards[(hash >> 32) as usize % SHARDS].0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(memory: &Memory, code: &str, packed: &[u8]) {
        let key = Key::new("s", code);
        memory.keep_if(&key, key.fixed_hash(), packed, || true);
    }

    fn read(memory: &Memory, code: &str) -> Option<Vec<u8>> {
        let key = Key::new("s", code);
        memory.read(&key, key.fixed_hash(), |routes| routes.0.to_vec())
    }

    #[test]
    fn links_in_use_outlast_a_scan_of_many_others_within_the_budget() {
        let (memory, in_use) = (Memory::new(1 << 20), (0..20).map(|number| format!("hot{number}")));
        in_use.clone().for_each(|code| keep(&memory, &code, code.as_bytes()));
        for number in 0..20_000 {
            in_use.clone().for_each(|code| assert_eq!(read(&memory, &code), Some(code.into_bytes())));
            keep(&memory, &number.to_string(), &[0; 130]);
        }
        assert!((1 << 19..=1 << 20).contains(&memory.bytes()), "{}", memory.bytes());
    }

    #[test]
    fn misses_push_out_no_link() {
        let memory = Memory::new(1 << 20);
        (0..1000).for_each(|number| keep(&memory, &number.to_string(), &[0; 130]));
        (0..100_000).for_each(|number| keep(&memory, &format!("missing{number}"), &[]));
        assert_eq!(memory.keys(), 1000);
    }

    #[test]
    fn a_key_is_not_taken_for_a_longer_one_or_for_another_sites() {
        let memory = Memory::new(1 << 20);
        let keys = [("default", "s/a"), ("s", "a"), ("default", "a"), ("default", "ab")]
            .map(|(site, code)| Key::new(site, code));
        for (value, key) in (1..).zip(&keys) {
            assert!(memory.read(key, 0, |_| ()).is_none());
            memory.keep_if(key, 0, &[value], || true);
        }
        assert!(memory.forget(&keys[2], 0));
        assert_eq!(keys.map(|key| memory.read(&key, 0, |routes| routes.0[0])), [Some(1), Some(2), None, Some(4)]);
    }
}
