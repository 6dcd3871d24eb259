//! What one transaction saves: clicks for the log, and their sites' tallies.

use compact_str::{CompactString, ToCompactString};
use foldhash::HashMap;

use super::log::{Click, Labels, Piece};
use super::rows::{self, Additions, PARTS, Subject, part_of};
use crate::store::tally::{Counts, Dimension, Slot, Tally, Visitors};

/// A site's top links are chosen from a sample of this many clicks a batch.
const TOP_LINK_SAMPLE: usize = 4096;

pub struct ClickBatch {
    /// By part.
    pub(super) log: Vec<Vec<u8>>,
    pub(super) sites: Additions,
    clicks: u64,
}

impl ClickBatch {
    /// Takes clicks by site.
    pub fn new<'a>(labels: &Labels, by_site: impl Iterator<Item = (&'a str, &'a [Click])>) -> Self {
        let (mut batch, mut pieces, mut seen) = (
            Self { log: Vec::new(), sites: Additions::new(), clicks: 0 },
            vec![Piece::default(); PARTS as usize],
            Vec::new(),
        );
        for (site, clicks) in by_site {
            clicks.iter().for_each(|click| pieces[part_of(click.link_id) as usize].push(click, labels));
            for of_slot in clicks.chunk_by(|a, b| a.slot == b.slot) {
                rows::add(&mut batch.sites, Subject::site(site), labels.tally(of_slot[0].slot, of_slot, &mut seen));
                batch.add_names(site, of_slot[0].slot, Dimension::TopLink, top_links(of_slot));
            }
            batch.clicks += clicks.len() as u64;
        }
        batch.log = pieces.into_iter().map(|piece| piece.pack(labels)).collect();
        batch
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

    pub fn absorb(&mut self, later: Self) {
        self.log.iter_mut().zip(later.log).for_each(|(row, piece)| row.extend(piece));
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
        self.log.iter().map(Vec::len).sum::<usize>() + self.sites.values().map(Tally::bytes).sum::<usize>()
    }
}

fn top_links(clicks: &[Click]) -> impl Iterator<Item = (CompactString, u64)> {
    let (step, mut sampled) = (clicks.len().div_ceil(TOP_LINK_SAMPLE), HashMap::<i64, u64>::default());
    for click in clicks.iter().step_by(step).filter(|click| click.visitor != 0) {
        *sampled.entry(click.link_id).or_default() += step as u64;
    }
    sampled.into_iter().map(|(link_id, clicks)| (link_id.to_compact_string(), clicks))
}
