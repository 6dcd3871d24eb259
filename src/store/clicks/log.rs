//! Single clicks, as they wait in the log to be folded, and their sum into tallies.
//!
//! Making a tally for each link every second would cost more than the redirects. A click is a dozen
//! bytes here, and tallies are made once for several minutes of them.

use compact_str::CompactString;
use foldhash::HashMap;

use crate::link::LinkId;
use crate::store::tally::{Counts, Dimension, Mark, Slot, Tally, Visitors};
use crate::store::{Result, StoreError};

/// Bounds the memory of summing a long log.
const CLICKS_SUMMED_AT_A_TIME: usize = 1 << 17;

/// The position of a name in [`Labels`]. 0 is none, which reports show under `other`.
pub type Label = u16;

#[derive(Clone, Copy)]
pub struct Click {
    pub link_id: LinkId,
    pub slot: Slot,
    /// 0 for a bot, which has no labels either.
    pub visitor: Mark,
    pub labels: [Label; 6],
}

#[derive(Default)]
pub struct Labels {
    names: Vec<(Dimension, CompactString)>,
    positions: HashMap<(Dimension, CompactString), Label>,
}

impl Labels {
    /// Leaves room for those of one more batch, when a log is read.
    const ROOM: usize = Label::MAX as usize / 2;

    /// Visitors can invent referrers, and a flood of them must leave labels for the other dimensions.
    pub fn label(&mut self, dimension: Dimension, name: &str) -> Label {
        let room = if dimension == Dimension::Referrer { Self::ROOM / 4 * 3 } else { Self::ROOM };
        self.label_within(room, dimension, name)
    }

    fn label_within(&mut self, room: usize, dimension: Dimension, name: &str) -> Label {
        let name = (dimension, CompactString::from(name));
        if let Some(&label) = self.positions.get(&name) {
            return label;
        }
        if self.names.len() >= room {
            return 0;
        }
        self.names.push(name.clone());
        *self.positions.entry(name).or_insert(self.names.len() as Label)
    }

    pub fn name(&self, label: Label) -> Option<&(Dimension, CompactString)> {
        self.names.get(usize::from(label).checked_sub(1)?)
    }

    /// Sums clicks of one slot. `seen` is scratch space, which is left as it was found.
    pub(super) fn tally(&self, slot: Slot, clicks: &[Click], seen: &mut Vec<u64>) -> Tally {
        seen.resize(self.names.len() + 1, 0);
        let (mut marks, mut used) = (Vec::with_capacity(clicks.len()), Vec::with_capacity(8));
        for click in clicks.iter().filter(|click| click.visitor != 0) {
            marks.push(click.visitor);
            for label in click.labels {
                let count = &mut seen[usize::from(label)];
                used.extend((*count == 0).then_some(label));
                *count += 1;
            }
        }
        let counts = Counts { people: marks.len() as u64, bots: (clicks.len() - marks.len()) as u64 };
        let shares = used.into_iter().filter_map(|label| {
            let clicks = std::mem::take(&mut seen[usize::from(label)]);
            self.name(label).map(|(dimension, name)| (*dimension, name.clone(), clicks))
        });
        Tally::new(slot, counts, Visitors::of(marks), shares)
    }
}

/// A piece of a log row: the names that it uses, then its clicks. Rows are pieces end to end.
#[derive(Clone, Default)]
pub struct Piece {
    /// This piece's label for each of the batch's.
    own_labels: Vec<Label>,
    used: Vec<Label>,
    clicks: Vec<u8>,
    last: (LinkId, Slot),
}

impl Piece {
    #[inline]
    pub fn push(&mut self, click: &Click, labels: &Labels) {
        self.own_labels.resize(labels.names.len() + 1, 0);
        let own_labels = click.labels.map(|label| {
            let own = &mut self.own_labels[usize::from(label)];
            if *own == 0 && label != 0 {
                self.used.push(label);
                *own = self.used.len() as Label;
            }
            *own
        });
        let entry = (click.link_id - self.last.0, click.slot - self.last.1, click.visitor, own_labels);
        self.clicks.extend_from_slice(postcard::to_slice(&entry, &mut [0; 48]).expect("a click fits"));
        self.last = (click.link_id, click.slot);
    }

    /// Empty if it has no click.
    pub fn pack(self, labels: &Labels) -> Vec<u8> {
        if self.clicks.is_empty() {
            return Vec::new();
        }
        let names: Vec<_> = self.used.iter().filter_map(|&label| labels.name(label)).collect();
        let packed = Vec::with_capacity(self.clicks.len() + names.len() * 24);
        postcard::to_extend(&(names, serde_bytes::Bytes::new(&self.clicks)), packed).expect("a piece always serialises")
    }
}

type Names<'a> = Vec<(Dimension, &'a str)>;

/// Hands each piece's names and clicks to `take`. The clicks' labels are positions in those names.
fn read(mut row: &[u8], mut take: impl FnMut(&Names<'_>, &mut dyn Iterator<Item = Click>)) -> Result<()> {
    while !row.is_empty() {
        let ((names, mut packed), rest): ((Names<'_>, &[u8]), _) =
            postcard::take_from_bytes(row).map_err(StoreError::damaged)?;
        let (mut link_id, mut slot) = (0_i64, 0_i64);
        let mut clicks = std::iter::from_fn(|| {
            let ((link_step, slot_step, visitor, labels), rest) = postcard::take_from_bytes(packed).ok()?;
            (link_id, slot, packed) = (link_id.wrapping_add(link_step), slot.wrapping_add(slot_step), rest);
            Some(Click { link_id, slot, visitor, labels })
        });
        take(&names, &mut clicks);
        if !packed.is_empty() {
            return Err(StoreError::damaged("a row of the click log is cut short"));
        }
        row = rest;
    }
    Ok(())
}

pub fn each(rows: &[Vec<u8>], mut take: impl FnMut(Click)) -> Result<()> {
    rows.iter().try_for_each(|row| read(row, |_, clicks| clicks.for_each(&mut take)))
}

/// Sums the wanted clicks of log rows into a tally for each link and slot. One may come in several parts.
pub fn sum(rows: &[Vec<u8>], is_wanted: impl Fn(&Click) -> bool, mut take: impl FnMut(LinkId, Tally)) -> Result<()> {
    let (mut labels, mut held, mut seen) = (Labels::default(), Vec::<Click>::new(), Vec::new());
    let mut hand_over = |labels: &mut Labels, held: &mut Vec<Click>| {
        held.sort_unstable_by_key(|click| (click.link_id, click.slot));
        for alike in held.chunk_by(|a, b| (a.link_id, a.slot) == (b.link_id, b.slot)) {
            take(alike[0].link_id, labels.tally(alike[0].slot, alike, &mut seen));
        }
        held.clear();
        *labels = Labels::default();
    };
    for row in rows {
        read(row, |names, clicks| {
            let first = held.len();
            held.extend(clicks.filter(&is_wanted));
            if held.len() > first {
                let shared: Vec<Label> = names
                    .iter()
                    .map(|&(dimension, name)| labels.label_within(Label::MAX.into(), dimension, name))
                    .collect();
                let translate = |own: Label| {
                    usize::from(own).checked_sub(1).and_then(|index| shared.get(index)).copied().unwrap_or(0)
                };
                held[first..].iter_mut().for_each(|click| click.labels = click.labels.map(translate));
            }
            if held.len() >= CLICKS_SUMMED_AT_A_TIME || labels.names.len() >= Labels::ROOM {
                hand_over(&mut labels, &mut held);
            }
        })?;
    }
    hand_over(&mut labels, &mut held);
    Ok(())
}
