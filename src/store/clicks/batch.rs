//! What one transaction saves: clicks for the log, and their sites' tallies.

use compact_str::{CompactString, ToCompactString};
use foldhash::HashMap;

use super::log::{Click, Labels, LogRow};
use super::rows::{self, Additions, PARTS, Subject, part_of};
use crate::store::tally::{Counts, Dimension, Slot, Tally, Visitors};

/// A site's top links are chosen from a sample of this many clicks at a time.
const TOP_LINK_SAMPLE: usize = 1024;

/// In 4 MB.
const MAX_OPEN_CLICKS: u64 = 1 << 17;
/// Far short of the room for labels, so that a flood of referrers takes no more of it for being gathered.
const MAX_OPEN_LABELS: usize = 2048;

/// Clicks that are classified but not yet packed. The more are packed together, the less each takes.
#[derive(Default)]
pub struct OpenBatch {
    pub labels: Labels,
    by_part: Vec<Vec<Click>>,
    sites: Additions,
    clicks: u64,
}

impl OpenBatch {
    pub fn add(&mut self, site: &str, clicks: &[Click]) {
        self.by_part.resize_with(PARTS as usize, Vec::new);
        clicks.iter().for_each(|click| self.by_part[part_of(click.link_id) as usize].push(*click));
        for of_slot in clicks.chunk_by(|a, b| a.slot == b.slot) {
            let slot = of_slot[0].slot;
            rows::add(&mut self.sites, Subject::site(site), self.labels.tally(slot, of_slot, &mut Vec::new()));
            self.add_names(site, slot, Dimension::TopLink, top_links(of_slot));
        }
        self.clicks += clicks.len() as u64;
    }

    pub fn add_names(
        &mut self,
        site: &str,
        slot: Slot,
        dimension: Dimension,
        names: impl Iterator<Item = (CompactString, u64)>,
    ) {
        let tally = Tally::new(
            slot,
            Counts::default(),
            Visitors::default(),
            names.map(|(name, count)| (dimension, name, count)),
        );
        rows::add(&mut self.sites, Subject::site(site), tally);
    }

    pub fn clicks(&self) -> u64 {
        self.clicks
    }

    pub fn is_full(&self) -> bool {
        self.clicks >= MAX_OPEN_CLICKS || self.labels.len() >= MAX_OPEN_LABELS
    }

    /// Leaves this one empty, with room for as many clicks again.
    pub fn pack(&mut self) -> ClickBatch {
        let Self { labels, mut by_part, sites, clicks } = std::mem::take(self);
        let mut log = vec![LogRow::default(); PARTS as usize];
        for (row, clicks) in log.iter_mut().zip(&mut by_part) {
            *row = LogRow::pack(clicks, &labels);
            clicks.shrink_to(2 * clicks.len());
            clicks.clear();
        }
        self.by_part = by_part;
        ClickBatch { log, sites, clicks }
    }
}

pub struct ClickBatch {
    /// By part.
    pub(super) log: Vec<LogRow>,
    pub(super) sites: Additions,
    clicks: u64,
}

impl ClickBatch {
    pub fn absorb(&mut self, later: Self) {
        self.log.iter_mut().zip(later.log).for_each(|(row, more)| row.append(more));
        later.sites.into_iter().for_each(|((site, _), tally)| rows::add(&mut self.sites, site, tally));
        self.clicks += later.clicks;
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    pub fn clicks(&self) -> u64 {
        self.clicks
    }

    pub fn bytes(&self) -> usize {
        let log = self.log.iter().map(|row| row.counts.len() + row.details.len());
        log.chain(self.sites.values().map(Tally::bytes)).sum()
    }
}

fn top_links(clicks: &[Click]) -> impl Iterator<Item = (CompactString, u64)> {
    let (step, mut sampled) = (clicks.len().div_ceil(TOP_LINK_SAMPLE), HashMap::<i64, u64>::default());
    for click in clicks.iter().step_by(step).filter(|click| click.visitor != 0) {
        *sampled.entry(click.link_id).or_default() += step as u64;
    }
    sampled.into_iter().map(|(link_id, clicks)| (link_id.to_compact_string(), clicks))
}
