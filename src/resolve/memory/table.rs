//! Bytes by key within a budget, evicted by the CLOCK rule.
//!
//! A cache library adds some 60 bytes and one more miss of the processor's cache to each link. A
//! bare hash table of pointers adds about 20, which is what halves nginx's memory.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::link::{DEFAULT_SITE, Key};

/// The table's own share at its emptiest, and the allocator's rounding, for one entry.
const ENTRY_OVERHEAD_BYTES: u64 = 64;

pub struct Table {
    /// Each is its name, a NUL, which no key holds, and its value.
    entries: HashTable<Box<[u8]>>,
    /// By bucket: whether its entry has been read since the hand last passed.
    was_read: Vec<AtomicBool>,
    hand: usize,
    bytes: u64,
    budget: u64,
    /// Seeded, because visitors choose the keys of misses.
    hasher: RandomState,
}

/// Most keys are the default site's, and begin with their slash alone.
#[inline]
fn name_of(key: &Key) -> &[u8] {
    let key = key.as_str().as_bytes();
    key.strip_prefix(DEFAULT_SITE.as_bytes()).filter(|rest| rest.starts_with(b"/")).unwrap_or(key)
}

#[inline]
fn value_of<'a>(entry: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    entry.strip_prefix(name)?.strip_prefix(b"\0")
}

fn weight(entry: &[u8]) -> u64 {
    entry.len() as u64 + ENTRY_OVERHEAD_BYTES
}

impl Table {
    pub fn new(budget: u64) -> Self {
        Self {
            entries: HashTable::new(),
            was_read: Vec::new(),
            hand: 0,
            bytes: 0,
            budget,
            hasher: RandomState::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    #[inline]
    fn bucket_of(&self, name: &[u8]) -> Option<usize> {
        self.entries.find_bucket_index(self.hasher.hash_one(name), |entry| value_of(entry, name).is_some())
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<&[u8]> {
        let name = name_of(key);
        let bucket = self.bucket_of(name)?;
        // Only a load for a hot link, so that threads do not take its cache line from each other.
        if !self.was_read[bucket].load(Relaxed) {
            self.was_read[bucket].store(true, Relaxed);
        }
        self.entries.get_bucket(bucket).map(|entry| &entry[name.len() + 1..])
    }

    pub fn remove(&mut self, key: &Key) -> bool {
        self.bucket_of(name_of(key)).inspect(|&bucket| self.empty(bucket)).is_some()
    }

    /// A new entry counts as unread, so what is visited once goes before what is in use.
    pub fn insert(&mut self, key: &Key, value: &[u8]) {
        self.remove(key);
        let name = name_of(key);
        let entry: Box<[u8]> = [name, b"\0", value].concat().into();
        if weight(&entry) > self.budget {
            return;
        }
        while self.bytes + weight(&entry) > self.budget {
            self.hand = (self.hand + 1) % self.was_read.len();
            if !std::mem::take(self.was_read[self.hand].get_mut()) {
                self.empty(self.hand);
            }
        }
        self.bytes += weight(&entry);

        let will_move_entries = self.entries.len() == self.entries.capacity();
        let hash = |entry: &[u8]| self.hasher.hash_one(&entry[..memchr::memchr(0, entry).unwrap_or(0)]);
        let bucket = self.entries.insert_unique(hash(&entry), entry, |entry| hash(entry)).bucket_index();
        // The marks are then of other entries, so each gets one more round.
        if will_move_entries {
            self.was_read = (0..self.entries.num_buckets()).map(|_| true.into()).collect();
        }
        *self.was_read[bucket].get_mut() = false;
    }

    fn empty(&mut self, bucket: usize) {
        if let Ok(entry) = self.entries.get_bucket_entry(bucket) {
            self.bytes -= weight(&entry.remove().0);
        }
    }
}
