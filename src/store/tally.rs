//! What is known of some clicks. Tallies merge, and that is their only logic.

mod visitors;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

pub use visitors::{Mark, Visitors};

use super::{Result, StoreError};

/// A quarter of an hour since 1970. Every time zone's days begin at the start of one.
pub type Slot = i64;

pub const SLOT_MILLISECONDS: i64 = 15 * 60 * 1000;
pub const SLOTS_PER_DAY: i64 = 96;

/// The fewest names that a tally keeps of any dimension.
const ROOM: usize = 200;

/// More than any row can have counted, and so few that sums do not overflow.
const MAX_CLICKS: u64 = 1 << 48;

pub fn slot_of(unix_milliseconds: i64) -> Slot {
    unix_milliseconds.div_euclid(SLOT_MILLISECONDS)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub people: u64,
    pub bots: u64,
}

impl Counts {
    pub fn add(&mut self, other: Self) {
        self.people += other.people;
        self.bots += other.bots;
    }
}

/// What people's clicks are broken down by. Stored by position, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Dimension {
    Referrer,
    Country,
    Device,
    Browser,
    System,
    Variant,
    /// Of a site: link ids, with estimates that only choose the candidates for its top links.
    TopLink,
    /// Of a site: paths that got a 404.
    MissedPath,
}

impl Dimension {
    /// How many names a tally keeps.
    fn room(self) -> usize {
        match self {
            Self::Country => 300,
            _ => ROOM,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Share {
    dimension: Dimension,
    name: CompactString,
    /// Certain.
    clicks: u64,
    /// The most that it may have had besides, while there was no room for it.
    doubt: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// In order. It comes first, so that it can be read by itself.
    series: Vec<(Slot, Counts)>,
    pub visitors: Visitors,
    /// In order of dimension and name.
    shares: Vec<Share>,
    /// For each dimension that has overflowed, the most clicks that a name without a share may have had.
    /// A newcomer starts with that doubt, so that a busy name wins a place in a full tally.
    floors: Vec<(Dimension, u64)>,
}

impl Tally {
    /// Of a packed day.
    pub(super) const MAX_SERIES_BYTES: i64 = 1 + SLOTS_PER_DAY * 20;

    /// Each name is given once.
    pub fn new(
        slot: Slot,
        counts: Counts,
        visitors: Visitors,
        names: impl Iterator<Item = (Dimension, CompactString, u64)>,
    ) -> Self {
        let mut shares = Vec::with_capacity(names.size_hint().1.unwrap_or_default());
        shares.extend(names.map(|(dimension, name, clicks)| Share { dimension, name, clicks, doubt: 0 }));
        shares.sort_unstable_by(|a, b| a.place().cmp(&b.place()));
        let mut tally = Self { series: vec![(slot, counts)], visitors, shares, floors: Vec::new() };
        tally.trim();
        tally
    }

    pub fn merge(&mut self, other: &Self) {
        for &(slot, counts) in &other.series {
            match self.series.binary_search_by_key(&slot, |(slot, _)| *slot) {
                Ok(index) => self.series[index].1.add(counts),
                Err(index) => self.series.insert(index, (slot, counts)),
            }
        }
        self.visitors.merge(&other.visitors);

        if !other.floors.is_empty() {
            self.shares.iter_mut().for_each(|share| share.doubt += other.floor(share.dimension));
        }
        for theirs in &other.shares {
            match self.shares.binary_search_by(|ours| ours.place().cmp(&theirs.place())) {
                Ok(index) => {
                    let ours = &mut self.shares[index];
                    ours.clicks += theirs.clicks;
                    ours.doubt = (ours.doubt + theirs.doubt).saturating_sub(other.floor(theirs.dimension));
                }
                Err(index) => self
                    .shares
                    .insert(index, Share { doubt: theirs.doubt + self.floor(theirs.dimension), ..theirs.clone() }),
            }
        }
        for &(dimension, floor) in &other.floors {
            self.set_floor(dimension, self.floor(dimension) + floor);
        }
        self.trim();
    }

    pub fn series(&self) -> &[(Slot, Counts)] {
        &self.series
    }

    pub fn counts(&self) -> Counts {
        let mut total = Counts::default();
        self.series.iter().for_each(|(_, counts)| total.add(*counts));
        total
    }

    /// The names of a dimension with their certain clicks, most first.
    pub fn shares(&self, dimension: Dimension) -> Vec<(&str, u64)> {
        let of_dimension = self.shares.iter().filter(|share| share.dimension == dimension);
        let mut shares: Vec<_> = of_dimension.map(|share| (share.name.as_str(), share.clicks)).collect();
        shares.sort_by_key(|(_, clicks)| std::cmp::Reverse(*clicks));
        shares
    }

    /// Roughly, in memory.
    pub(super) fn bytes(&self) -> usize {
        let shares = self.shares.iter().map(|share| size_of::<Share>() + share.name.len());
        size_of::<Self>() + self.visitors.bytes() + shares.sum::<usize>()
    }

    fn floor(&self, dimension: Dimension) -> u64 {
        self.floors.iter().find(|(of, _)| *of == dimension).map_or(0, |(_, floor)| *floor)
    }

    fn set_floor(&mut self, dimension: Dimension, floor: u64) {
        self.floors.retain(|(of, _)| *of != dimension);
        self.floors.push((dimension, floor));
    }

    /// Drops the names with the fewest possible clicks. It leaves some room, so that it is seldom needed.
    fn trim(&mut self) {
        if self.shares.len() <= ROOM {
            return;
        }
        let mut start = 0;
        while let Some(dimension) = self.shares.get(start).map(|share| share.dimension) {
            let mut end = self.shares.partition_point(|share| share.dimension <= dimension);
            if end - start > dimension.room() {
                let kept = dimension.room() * 3 / 4;
                let shares = &mut self.shares[start..end];
                shares.select_nth_unstable_by_key(kept, |share| {
                    std::cmp::Reverse((share.clicks + share.doubt, share.clicks))
                });
                let floor = shares[kept].clicks + shares[kept].doubt;
                shares[..kept].sort_unstable_by(|a, b| a.name.cmp(&b.name));
                self.shares.drain(start + kept..end);
                self.set_floor(dimension, floor.max(self.floor(dimension)));
                end = start + kept;
            }
            start = end;
        }
    }

    pub(super) fn pack(&self) -> Vec<u8> {
        postcard::to_extend(self, Vec::with_capacity(self.visitors.bytes() + 32 + 20 * self.shares.len()))
            .expect("a tally always serialises")
    }

    pub(super) fn unpack(packed: &[u8]) -> Result<Self> {
        let tally: Self = postcard::from_bytes(packed).map_err(StoreError::damaged)?;
        tally.is_sound().then_some(tally).ok_or_else(|| StoreError::damaged("a tally is out of order or range"))
    }

    /// Whether it holds what merging relies on.
    fn is_sound(&self) -> bool {
        self.series.is_sorted_by(|a, b| a.0 < b.0)
            && self.series.iter().all(|(_, counts)| counts.people.max(counts.bots) < MAX_CLICKS)
            && self.shares.is_sorted_by(|a, b| a.place() < b.place())
            && self.shares.iter().all(|share| share.clicks.max(share.doubt) < MAX_CLICKS)
            && self.floors.iter().all(|&(_, floor)| floor < MAX_CLICKS)
            && self.visitors.is_sound()
    }

    /// From the beginning of a packed tally.
    pub(super) fn unpack_series(packed: &[u8]) -> Result<Vec<(Slot, Counts)>> {
        postcard::from_bytes(packed).map_err(StoreError::damaged)
    }
}

impl Share {
    fn place(&self) -> (Dimension, &str) {
        (self.dimension, &self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn referred(names: impl Iterator<Item = (String, u64)>) -> Tally {
        Tally::new(
            0,
            Counts::default(),
            Visitors::default(),
            names.map(|(name, clicks)| (Dimension::Referrer, name.into(), clicks)),
        )
    }

    #[test]
    fn what_would_break_a_merge_is_refused() {
        let damages: [fn(&mut Tally); 7] = [
            |tally| tally.series.push((-1, Counts::default())),
            |tally| tally.series[0].1.bots = u64::MAX,
            |tally| tally.shares[0].dimension = Dimension::Country,
            |tally| tally.shares[0].doubt = u64::MAX,
            |tally| tally.floors.push((Dimension::Referrer, u64::MAX)),
            |tally| tally.visitors = Visitors::Marks(vec![2, 1]),
            |tally| tally.visitors = Visitors::Registers(vec![1]),
        ];
        for (number, damage) in damages.iter().enumerate() {
            let mut tally = referred((0..3).map(|number| (number.to_string(), 1)));
            assert!(Tally::unpack(&tally.pack()).is_ok());
            damage(&mut tally);
            assert!(Tally::unpack(&tally.pack()).is_err(), "damage {number}");
        }
    }

    #[test]
    fn a_steady_newcomer_wins_a_place_in_a_flood_and_is_never_overcounted() {
        let mut tally = referred((0..200).map(|number| (format!("early{number}"), 5)));
        for round in 0..300 {
            let junk = (0..20).map(|number| (format!("junk{round}.{number}"), 1));
            tally.merge(&referred(junk.chain([("steady".to_owned(), 1)])));
        }
        let shares = tally.shares(Dimension::Referrer);
        assert!(shares.len() <= 200);
        assert!(matches!(shares[0], ("steady", 250..=300)), "{:?}", shares[0]);
    }
}
