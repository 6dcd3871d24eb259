//! Counts of clicks, and their stored forms. Tallies merge, and that is their only logic.

use serde::{Deserialize, Serialize};

use super::{Result, StoreError};
use crate::link::LinkId;

/// The click log is split by link, so that a fold or a report reads a small share of it.
pub const PARTS: i64 = 256;

pub fn part_of(link_id: LinkId) -> i64 {
    link_id.rem_euclid(PARTS)
}

pub fn hour_of(unix_milliseconds: i64) -> i64 {
    unix_milliseconds.div_euclid(3_600_000)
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

    pub fn all(self) -> u64 {
        self.people + self.bots
    }
}

/// The clicks of one link, or one site, in one hour.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub counts: Counts,
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.counts.add(other.counts);
    }

    pub(super) fn pack(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a tally always serialises")
    }

    pub(super) fn unpack(packed: &[u8]) -> Result<Self> {
        postcard::from_bytes(packed).map_err(StoreError::damaged)
    }
}

/// One log row. Its entries are in order of link and hour, and each holds its step from the one before.
#[derive(Clone, Default)]
pub struct LogRow {
    pub packed: Vec<u8>,
    last: (LinkId, i64),
}

impl LogRow {
    pub fn push(&mut self, link_id: LinkId, hour: i64, tally: &Tally) {
        let entry = (link_id - self.last.0, hour - self.last.1, tally);
        self.packed = postcard::to_extend(&entry, std::mem::take(&mut self.packed)).expect("a tally always serialises");
        self.last = (link_id, hour);
    }

    pub fn read(mut packed: &[u8], mut take: impl FnMut(LinkId, i64, Tally)) -> Result<()> {
        let (mut link_id, mut hour) = (0_i64, 0_i64);
        while !packed.is_empty() {
            let ((link_step, hour_step, tally), rest) =
                postcard::take_from_bytes(packed).map_err(StoreError::damaged)?;
            (link_id, hour, packed) = (link_id.wrapping_add(link_step), hour.wrapping_add(hour_step), rest);
            take(link_id, hour, tally);
        }
        Ok(())
    }
}
