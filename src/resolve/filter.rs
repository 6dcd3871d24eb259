//! The approximate set of all keys. Its "no" is certain, so the site's pages wait for no store.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use arc_swap::ArcSwapOption;
use fastbloom::AtomicBloomFilter;
use serde::{Deserialize, Serialize};

use crate::link::{Key, MAX_PREFIX_DEPTH};

/// A new set errs on one path in 1,100. It is rebuilt when it has grown to one in 120.
const BITS_PER_KEY_WHEN_NEW: usize = 15;
const BITS_PER_KEY_WHEN_FULL: usize = 10;
const MAX_HASHES: u32 = 7;

/// Spares a small store a run of rebuilds as it grows, for 1 MB.
const MIN_KEYS: usize = 550_000;

pub struct Filter {
    bloom: AtomicBloomFilter,
    keys: AtomicUsize,
    /// A bit for each depth at which some prefix link stands.
    prefix_depths: AtomicU32,
}

/// All of a [`Filter`] but its bits.
#[derive(Serialize, Deserialize)]
pub struct Shape {
    pub words: usize,
    hashes: u32,
    keys: usize,
    prefix_depths: u32,
    /// Shows whether the library that reads the bits places keys as the one that wrote them did.
    sample: Vec<u64>,
}

impl Filter {
    pub fn new(expected_keys: usize, budget_bytes: usize) -> Self {
        let keys = expected_keys.max(MIN_KEYS);
        let bits = (keys * BITS_PER_KEY_WHEN_NEW).min(budget_bytes * 8);
        let hashes = fastbloom::optimal_hashes(bits, keys).clamp(1, MAX_HASHES);
        Self { bloom: AtomicBloomFilter::with_num_bits(bits).hashes(hashes), keys: 0.into(), prefix_depths: 0.into() }
    }

    pub fn insert(&self, key: &Key, hash: u64, is_prefix: bool) {
        let mut added = usize::from(!self.bloom.insert_hash(hash));
        if is_prefix {
            added += usize::from(!self.bloom.insert_hash(prefix_mark(hash)));
            self.prefix_depths.fetch_or(depth_bit(key), SeqCst);
        }
        self.keys.fetch_add(added, SeqCst);
    }

    /// Counting inserts falls short in a crowded set, where many new keys look old.
    pub fn holds_at_least(&self, keys: usize) {
        self.keys.fetch_max(keys, SeqCst);
    }

    pub fn keys(&self) -> usize {
        self.keys.load(SeqCst)
    }

    pub fn bytes(&self) -> usize {
        self.bloom.num_bits() / 8
    }

    pub fn is_full(&self) -> bool {
        self.keys() * BITS_PER_KEY_WHEN_FULL > self.bloom.num_bits()
    }

    pub fn false_positive_ratio(&self) -> f64 {
        self.bloom.expected_false_pos(self.keys())
    }

    pub fn shape(&self) -> Shape {
        Shape {
            words: self.bloom.as_slice().len(),
            hashes: self.bloom.num_hashes(),
            keys: self.keys(),
            prefix_depths: self.prefix_depths.load(SeqCst),
            sample: sample(),
        }
    }

    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.bloom.iter()
    }

    pub fn from_words(shape: Shape, words: Vec<u64>) -> Option<Self> {
        (shape.sample == sample() && words.len() == shape.words && !words.is_empty()).then(|| Self {
            bloom: AtomicBloomFilter::from_vec(words).hashes(shape.hashes),
            keys: shape.keys.into(),
            prefix_depths: shape.prefix_depths.into(),
        })
    }
}

fn sample() -> Vec<u64> {
    let bloom = AtomicBloomFilter::with_num_bits(192).hashes(MAX_HASHES);
    bloom.insert_hash(prefix_mark(Key::new("site", "code").fixed_hash()));
    bloom.iter().collect()
}

fn prefix_mark(hash: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&hash.to_le_bytes())
}

fn depth_bit(key: &Key) -> u32 {
    1 << key.depth().min(MAX_PREFIX_DEPTH + 1)
}

/// The set in use. Until there is one, every key may exist.
#[derive(Default)]
pub struct CurrentFilter(ArcSwapOption<Filter>);

impl CurrentFilter {
    pub fn get(&self) -> Option<Arc<Filter>> {
        self.0.load_full()
    }

    pub fn is_ready(&self) -> bool {
        self.0.load().is_some()
    }

    pub fn set(&self, filter: Option<Filter>) {
        self.0.store(filter.map(Arc::new));
    }

    pub fn may_hold(&self, hash: u64) -> bool {
        self.may(|filter| filter.bloom.contains_hash(hash))
    }

    #[inline]
    pub fn may_hold_prefixes(&self) -> bool {
        self.may(|filter| filter.prefix_depths.load(SeqCst) != 0)
    }

    pub fn may_hold_prefix(&self, key: &Key, hash: u64) -> bool {
        self.may(|filter| {
            filter.prefix_depths.load(SeqCst) & depth_bit(key) != 0 && filter.bloom.contains_hash(prefix_mark(hash))
        })
    }

    #[inline]
    fn may(&self, ask: impl FnOnce(&Filter) -> bool) -> bool {
        self.0.load().as_deref().is_none_or(ask)
    }
}
