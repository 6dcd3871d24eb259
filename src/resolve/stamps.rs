//! For each slot of keys, the stamp of the last change that the feed brought.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use crate::store::Stamp;

/// A change retires the Redis values of every key in its slot, so with Redis there are many: 8 MB.
const SLOTS_WITH_REDIS: usize = 1 << 20;
/// Without, a change only makes a lookup that is under way start again.
const SLOTS: usize = 1 << 15;

pub struct Stamps(Box<[AtomicI64]>);

impl Stamps {
    pub fn new(has_redis: bool) -> Self {
        Self((0..if has_redis { SLOTS_WITH_REDIS } else { SLOTS }).map(|_| AtomicI64::new(0)).collect())
    }

    /// An empty table of the same size.
    pub fn blank(&self) -> Self {
        Self::from_words(std::iter::repeat_n(0, self.0.len()))
    }

    pub fn from_words(words: impl Iterator<Item = u64>) -> Self {
        Self(words.map(|word| AtomicI64::new(word.cast_signed())).collect())
    }

    pub fn words(&self) -> impl ExactSizeIterator<Item = u64> {
        self.0.iter().map(|slot| slot.load(SeqCst).cast_unsigned())
    }

    pub fn get(&self, hash: u64) -> Stamp {
        Stamp(self.slot(hash).load(SeqCst))
    }

    pub fn raise(&self, hash: u64, stamp: Stamp) {
        self.slot(hash).fetch_max(stamp.0, SeqCst);
    }

    pub fn fill(&self, stamp: Stamp) {
        self.0.iter().for_each(|slot| slot.store(stamp.0, SeqCst));
    }

    /// Slots begin at the node's position. This lowers those that have not changed since to their
    /// true last stamp, on which all nodes agree.
    pub fn settle(&self, began_at: Stamp, surveyed: &Self) {
        for (slot, last) in self.0.iter().zip(surveyed.words().map(u64::cast_signed)) {
            if last < began_at.0 {
                slot.compare_exchange(began_at.0, last, SeqCst, SeqCst).ok();
            }
        }
    }

    fn slot(&self, hash: u64) -> &AtomicI64 {
        &self.0[hash as usize & (self.0.len() - 1)]
    }
}
