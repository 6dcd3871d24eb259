//! Codes that come twice in one file. The first row keeps the code, so that a second run changes nothing, and a
//! dry run, which keeps no row in the store, gives what a real one would.
//!
//! Remembering every code would take more memory than all the rest. So the first reading of the file finds,
//! by a Bloom filter, the few that may come twice, and the second remembers only those.

use std::collections::hash_map::Entry;

use fastbloom::BloomFilter;
use foldhash::{HashMap, HashSet};
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::places::{Address, decoded};
use crate::manage::ImportedLink;
use crate::transfer::row::Row;

/// Rows of 100 bytes get 25 bits each, and the shortest a few.
const FILE_BYTES_PER_BIT: u64 = 4;
const FILTER_BITS: std::ops::RangeInclusive<u64> = 1 << 16..=1 << 28;
const FILTER_HASHES: u32 = 4;

pub struct Suspects {
    seen: BloomFilter,
    again: HashSet<u64>,
}

impl Suspects {
    pub fn for_bytes(bytes: u64) -> Self {
        let bits = (bytes / FILE_BYTES_PER_BIT).clamp(*FILTER_BITS.start(), *FILTER_BITS.end());
        Self { seen: BloomFilter::with_num_bits(bits as usize).hashes(FILTER_HASHES), again: HashSet::default() }
    }

    pub fn note(&mut self, row: &Row, address: &Address) {
        let mark = mark(row, address);
        if self.seen.insert_hash(mark) {
            self.again.insert(mark);
        }
    }
}

fn mark(row: &Row, address: &Address) -> u64 {
    match address.text.trim_start_matches('/') {
        _ if address.text.is_empty() => xxh3_64(row.target().as_bytes()),
        code if code.is_ascii() && !code.contains('%') => xxh3_64(code.as_bytes()),
        code => xxh3_64(decoded(code).nfc().collect::<String>().as_bytes()),
    }
}

pub struct Repeats {
    suspects: HashSet<u64>,
    /// By site and code.
    earlier: HashMap<u64, Earlier>,
}

struct Earlier {
    line: u64,
    /// The hash of its settings.
    asked: u64,
    clicks: u64,
}

impl From<Suspects> for Repeats {
    fn from(suspects: Suspects) -> Self {
        Self { suspects: suspects.again, earlier: HashMap::default() }
    }
}

impl Repeats {
    /// Whether an earlier row asked for the same. It fails if one asked for something else under one of these codes.
    pub fn check(&mut self, row: &Row, addresses: &[Address], links: &[ImportedLink]) -> Result<bool, String> {
        if !addresses.iter().any(|address| self.suspects.contains(&mark(row, address))) {
            return Ok(false);
        }
        let mut is_repeat = false;
        for ImportedLink { fields, past } in links {
            let bare = |code: &String| code.strip_prefix('/').unwrap_or(code).nfc().collect();
            let codes: Vec<String> =
                fields.custom_alias.iter().chain(fields.aliases.iter().flatten().flatten()).map(bare).collect();
            let settings = crate::manage::LinkFields { custom_alias: None, aliases: None, ..fields.clone() };
            let asked = xxh3_64(&serde_json::to_vec(&settings).expect("fields always serialise"));
            let (site, clicks) = (fields.site.as_deref().unwrap_or_default(), past.clicks.people);
            let places = codes.iter().map(|code| xxh3_64(format!("{site}/{code}").as_bytes()));
            for (index, place) in places.chain(codes.is_empty().then_some(asked)).enumerate() {
                match self.earlier.entry(place) {
                    Entry::Vacant(free) => drop(free.insert(Earlier { line: row.line, asked, clicks })),
                    Entry::Occupied(taken) => {
                        let Earlier { line, .. } = *taken.get();
                        if taken.get().asked != asked {
                            return Err(format!("line {line} has the same code for a different link; keep one"));
                        }
                        if clicks > 0 && clicks != taken.get().clicks {
                            return Err(format!(
                                "line {line} has the same link with another total of clicks; keep one"
                            ));
                        }
                        is_repeat |= index == 0;
                    }
                }
            }
        }
        Ok(is_repeat)
    }
}
