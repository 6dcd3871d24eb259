//! The mark of one change.

use serde::{Deserialize, Serialize};

const TAG_BITS: u32 = 24;

/// A revision, and below it a random tag. Stamps are in commit order. A store that was restored
/// gives the same revisions again, and the tag tells them from those that it lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp(pub i64);

impl Stamp {
    /// The stamp of an empty store.
    pub(super) fn first() -> Self {
        Self::tagged(1)
    }

    pub(super) fn next(self) -> Self {
        Self::tagged(self.revision() + 1)
    }

    pub fn revision(self) -> i64 {
        self.0 >> TAG_BITS
    }

    /// The stamps that a revision can have.
    pub(super) fn range_of(revision: i64) -> Option<std::ops::Range<Self>> {
        let first = |revision: i64| revision.checked_mul(1 << TAG_BITS).map(Self);
        Some(first(revision)?..first(revision + 1)?)
    }

    fn tagged(revision: i64) -> Self {
        Self(revision << TAG_BITS | rand::random_range(0..1 << TAG_BITS))
    }
}
