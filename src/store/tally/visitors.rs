//! Counts distinct visitors without keeping them: a HyperLogLog with a standard error of 0.8%.
//!
//! The libraries' small forms keep most of each hash, from which an IPv4 address could be found
//! by trying them all. This one keeps a register and a rank: 16 bits on average.

use serde::{Deserialize, Serialize};

const REGISTER_BITS: u32 = 14;
const REGISTERS: usize = 1 << REGISTER_BITS;
const RANK_BITS: u32 = 5;
/// Enough for several hundred million visitors.
const MAX_RANK: u32 = 18;

/// Up to about here a list of marks is smaller than the registers, and more exact.
const MAX_MARKS: usize = 4096;

/// All that is kept of one visitor. Never 0.
pub type Mark = u32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Visitors {
    /// In order.
    Marks(Vec<Mark>),
    Registers(#[serde(with = "serde_bytes")] Vec<u8>),
}

impl Default for Visitors {
    fn default() -> Self {
        Self::Marks(Vec::new())
    }
}

impl Visitors {
    pub fn mark(hash: u64) -> Mark {
        let rank = ((hash >> REGISTER_BITS).trailing_zeros() + 1).min(MAX_RANK);
        (hash as u32 % REGISTERS as u32) << RANK_BITS | rank
    }

    pub fn of(mut marks: Vec<Mark>) -> Self {
        if marks.len() > MAX_MARKS {
            let mut registers = vec![0; REGISTERS];
            raise(&mut registers, &marks);
            if registers.iter().filter(|&&rank| rank > 0).count() > MAX_MARKS {
                return Self::Registers(registers);
            }
        }
        marks.sort_unstable();
        marks.dedup();
        Self::Marks(marks)
    }

    pub fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Marks(ours), Self::Marks(theirs)) if theirs.iter().all(|mark| ours.binary_search(mark).is_ok()) => {}
            (Self::Marks(ours), Self::Marks(theirs)) => *self = Self::of([&ours[..], theirs].concat()),
            (Self::Registers(ours), Self::Marks(theirs)) => raise(ours, theirs),
            (Self::Registers(ours), Self::Registers(theirs)) => {
                ours.iter_mut().zip(theirs).for_each(|(our, their)| *our = (*our).max(*their))
            }
            (Self::Marks(_), Self::Registers(_)) => {
                let ours = std::mem::replace(self, other.clone());
                self.merge(&ours);
            }
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        match self {
            Self::Marks(marks) => marks.is_sorted_by(|a, b| a < b),
            Self::Registers(registers) => registers.len() == REGISTERS,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Marks(marks) => size_of_val(&marks[..]),
            Self::Registers(registers) => registers.len(),
        }
    }

    pub fn estimate(&self) -> u64 {
        let size = REGISTERS as f64;
        let estimate = match self {
            // Two visitors share a mark once in three times the number of registers.
            Self::Marks(marks) => -3.0 * size * (1.0 - marks.len() as f64 / (3.0 * size)).ln(),
            // Ertl's estimator, which weighs the empty registers so that no range needs a correction.
            Self::Registers(registers) => {
                let empty = registers.iter().filter(|&&rank| rank == 0).count() as f64 / size;
                let filled: f64 =
                    registers.iter().filter(|&&rank| rank > 0).map(|&rank| 0.5_f64.powi(rank.into())).sum();
                let weight_of_empty =
                    empty + (1..32).map(|step| empty.powf(2_f64.powi(step)) * 2_f64.powi(step - 1)).sum::<f64>();
                size * size / (2.0 * std::f64::consts::LN_2) / (size * weight_of_empty + filled)
            }
        };
        estimate.round() as u64
    }
}

fn raise(registers: &mut [u8], marks: &[Mark]) {
    for mark in marks {
        if let Some(register) = registers.get_mut((mark >> RANK_BITS) as usize) {
            *register = (*register).max((mark % (1 << RANK_BITS)) as u8);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visitors(numbers: std::ops::Range<u64>) -> Visitors {
        Visitors::of(numbers.map(|number| Visitors::mark(xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes()))).collect())
    }

    #[test]
    fn overlapping_parts_merge_to_within_three_standard_errors() {
        for count in [0, 1, 10, 300, 4000, 6000, 40_000, 300_000] {
            let mut merged = visitors(0..count / 100);
            merged.merge(&visitors(count / 3..count));
            merged.merge(&visitors(0..count / 2));
            assert!(merged.estimate().abs_diff(count) as f64 <= count as f64 * 0.025, "{count}: {}", merged.estimate());
        }
    }
}
