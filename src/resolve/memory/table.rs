//! Bytes by key within a budget, evicted by the CLOCK rule.
//!
//! A cache library adds some 80 bytes and two more misses of the processor's cache to each link. Here
//! entries lie end to end in a queue of chunks, and a hash table holds four bytes for each.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::link::{DEFAULT_SITE, Key};

/// A chunk's number, a bit that says whether the entry has been read, and where in the chunk it begins.
type Place = u32;
const WAS_READ: Place = 1 << 15;
const MAX_CHUNK_BYTES: usize = WAS_READ as usize;

/// An entry is its length, its name, a NUL, which no key holds, and its value.
const LENGTH_BYTES: usize = size_of::<u32>();

pub struct Table {
    places: HashTable<AtomicU32>,
    chunks: Chunks,
    /// Of the entries that have a place.
    live_bytes: usize,
    budget: usize,
    hasher: RandomState,
}

/// Oldest first.
struct Chunks {
    queue: VecDeque<Vec<u8>>,
    first_number: u16,
    usual_bytes: usize,
    bytes: usize,
}

impl Chunks {
    #[inline]
    fn entry(&self, place: Place) -> &[u8] {
        first_entry(self.bytes_from(place))
    }

    #[inline]
    fn bytes_from(&self, place: Place) -> &[u8] {
        let chunk = &self.queue[usize::from(((place >> 16) as u16).wrapping_sub(self.first_number))];
        &chunk[(place % WAS_READ) as usize..]
    }

    fn append(&mut self, parts: &[&[u8]]) -> Place {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        let needed = LENGTH_BYTES + length;
        if self.queue.back().is_none_or(|last| last.len() + needed > self.usual_bytes) {
            self.bytes += self.queue.push_back_mut(Vec::with_capacity(needed.max(self.usual_bytes))).capacity();
        }
        let position = self.queue.len() - 1;
        let last = &mut self.queue[position];
        let place = Place::from(self.first_number.wrapping_add(position as u16)) << 16 | last.len() as Place;
        last.extend_from_slice(&(length as u32).to_ne_bytes());
        parts.iter().for_each(|part| last.extend_from_slice(part));
        place
    }

    /// With the place of its first entry.
    fn take_oldest(&mut self) -> Option<(Place, Vec<u8>)> {
        let (place, chunk) = (Place::from(self.first_number) << 16, self.queue.pop_front()?);
        (self.first_number, self.bytes) = (self.first_number.wrapping_add(1), self.bytes - chunk.capacity());
        Some((place, chunk))
    }
}

#[inline]
fn first_entry(bytes: &[u8]) -> &[u8] {
    let (length, rest) = bytes.split_first_chunk::<LENGTH_BYTES>().expect("an entry begins with its length");
    &rest[..u32::from_ne_bytes(*length) as usize]
}

/// Most keys are the default site's, and begin with their slash alone.
#[inline]
pub fn name_of(key: &Key) -> &[u8] {
    let key = key.as_str().as_bytes();
    key.strip_prefix(DEFAULT_SITE.as_bytes()).filter(|rest| rest.starts_with(b"/")).unwrap_or(key)
}

fn name_in(entry: &[u8]) -> &[u8] {
    &entry[..memchr::memchr(0, entry).unwrap_or(0)]
}

#[inline]
fn value_of<'a>(entry: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    entry.strip_prefix(name)?.strip_prefix(b"\0")
}

impl Table {
    pub fn new(budget: u64, hasher: RandomState) -> Self {
        // Chunks are half full at worst, and their numbers must not wrap onto each other.
        let budget = budget.min((MAX_CHUNK_BYTES << 15) as u64) as usize;
        let usual_bytes = (budget / 16).min(MAX_CHUNK_BYTES);
        let chunks = Chunks { queue: VecDeque::new(), first_number: 0, usual_bytes, bytes: 0 };
        Self { places: HashTable::new(), chunks, live_bytes: 0, budget, hasher }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn bytes(&self) -> u64 {
        (self.chunks.bytes + self.places.allocation_size()) as u64
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<&[u8]> {
        let name = name_of(key);
        self.places.iter_hash(self.hasher.hash_one(name)).find_map(|slot| {
            let place = slot.load(Relaxed);
            let value = value_of(self.chunks.entry(place), name)?;
            // Only a load for a hot link, so that threads do not take its cache line from each other.
            if place & WAS_READ == 0 {
                slot.store(place | WAS_READ, Relaxed);
            }
            Some(value)
        })
    }

    /// The bytes from where the entry of a name's hash most likely begins. None of them is read.
    #[inline]
    pub fn likely(&self, hash: u64) -> &[u8] {
        self.places.iter_hash(hash).next().map_or(&[], |slot| self.chunks.bytes_from(slot.load(Relaxed)))
    }

    pub fn remove(&mut self, key: &Key) -> bool {
        let name = name_of(key);
        let is_it = |slot: &AtomicU32| value_of(self.chunks.entry(slot.load(Relaxed)), name).is_some();
        let Ok(found) = self.places.find_entry(self.hasher.hash_one(name), is_it) else { return false };
        self.live_bytes -= LENGTH_BYTES + self.chunks.entry(found.remove().0.into_inner()).len();
        true
    }

    /// A new entry counts as unread, so what is visited once goes before what is in use.
    pub fn insert(&mut self, key: &Key, value: &[u8]) {
        self.remove(key);
        let name = name_of(key);
        let length = LENGTH_BYTES + name.len() + 1 + value.len();
        if length > self.budget / 2 {
            return;
        }
        let place = self.chunks.append(&[name, b"\0", value]);
        self.live_bytes += length;
        let hash = |slot: &AtomicU32| self.hasher.hash_one(name_in(self.chunks.entry(slot.load(Relaxed))));
        self.places.insert_unique(self.hasher.hash_one(name), place.into(), hash);

        // Edits leave gaps, which should not fill a budget that the links do not.
        if self.chunks.bytes > 3 * (self.live_bytes + self.chunks.usual_bytes) {
            self.recycle_oldest(false);
        }
        while self.bytes() > self.budget as u64 && self.recycle_oldest(true) {}
    }

    /// Frees the oldest chunk. Its entries go to the back of the queue, but for unread ones if it `evicts`.
    fn recycle_oldest(&mut self, evicts: bool) -> bool {
        let Some((first_place, chunk)) = self.chunks.take_oldest() else { return false };
        let mut start = 0;
        while start < chunk.len() {
            let (entry, place) = (first_entry(&chunk[start..]), first_place | start as Place);
            start += LENGTH_BYTES + entry.len();
            let is_it = |slot: &AtomicU32| slot.load(Relaxed) & !WAS_READ == place;
            let Ok(mut found) = self.places.find_entry(self.hasher.hash_one(name_in(entry)), is_it) else { continue };
            if evicts && *found.get_mut().get_mut() & WAS_READ == 0 {
                found.remove();
                self.live_bytes -= LENGTH_BYTES + entry.len();
            } else {
                *found.get_mut() = self.chunks.append(&[entry]).into();
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_gives_the_last_value_or_none_and_evicts_only_when_it_must() {
        for (budget, evicts) in [(20_000, true), (10 << 20, false)] {
            let (mut rng, mut table) = (SmallRng::seed_from_u64(1), Table::new(budget, RandomState::default()));
            let mut truth = std::collections::HashMap::new();
            for step in 0..100_000_u32 {
                let code = rng.random_range(0..300).to_string();
                let key = Key::new("s", &code);
                let (found, expected) = (table.get(&key), truth.get(&code).map(Vec::as_slice));
                assert!(found == expected || evicts && found.is_none(), "at step {step}");
                if rng.random_ratio(1, 10) {
                    table.remove(&key);
                    truth.remove(&code);
                } else {
                    let repeats = if rng.random_ratio(1, 200) { 10_000 } else { rng.random_range(0..60) };
                    let value = step.to_ne_bytes().repeat(repeats);
                    table.insert(&key, &value);
                    truth.insert(code, value);
                }
                assert!(table.bytes() <= budget.min(2 << 20), "{} at step {step}", table.bytes());
            }
        }
    }
}
