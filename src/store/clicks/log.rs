//! Single clicks, as they wait in the log to be folded, and their sum into tallies.
//!
//! Making a tally for each link every second would cost more than the redirects. A click is a dozen
//! bytes here, and tallies are made once for several minutes of them.

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use smallvec::SmallVec;

use super::rows::PARTS;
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

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, label: Label) -> Option<&(Dimension, CompactString)> {
        self.names.get(usize::from(label).checked_sub(1)?)
    }

    /// Sums clicks of one slot. `seen` is scratch space, which is left as it was found.
    pub(super) fn tally(&self, slot: Slot, clicks: &[Click], seen: &mut Vec<u64>) -> Tally {
        seen.resize(self.names.len() + 1, 0);
        let (mut marks, mut used) = (Vec::with_capacity(clicks.len()), SmallVec::<[Label; 64]>::new());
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

/// The clicks of one part, in pieces that each hold one slot. Rows are joined by joining their columns.
#[derive(Clone, Default)]
pub struct LogRow {
    /// Each piece is its slot, its part, and its [`Entry`]s in order of link.
    pub counts: Vec<u8>,
    /// Each piece is the names that it uses, and then the visitor and labels of each person's click.
    pub details: Vec<u8>,
}

/// How far the link's id lies past the one before, in steps of [`PARTS`], and its people and bots.
type Entry = (u64, u32, u32);
type Names<'a> = Vec<(Dimension, &'a str)>;

#[inline]
fn append(bytes: &mut Vec<u8>, value: &impl Serialize) {
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).expect("clicks always serialise");
}

#[inline]
fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(StoreError::damaged)?;
    *bytes = rest;
    Ok(value)
}

impl LogRow {
    pub fn pack(clicks: &mut [Click], labels: &Labels) -> Self {
        clicks.sort_unstable_by_key(|click| (click.slot, click.link_id));
        let mut row = Self::default();
        for of_slot in clicks.chunk_by(|a, b| a.slot == b.slot) {
            // A piece numbers its own labels, so that it need hold only those names.
            let (mut own_labels, mut names) = (vec![0; labels.len() + 1], Names::new());
            let mut own_label = |label: Label| {
                let own = &mut own_labels[usize::from(label)];
                if *own == 0
                    && let Some((dimension, name)) = labels.name(label)
                {
                    names.push((*dimension, name));
                    *own = names.len() as Label;
                }
                *own
            };
            let (mut entries, mut people) =
                (Vec::with_capacity(of_slot.len() * 4), Vec::with_capacity(of_slot.len() * 9));
            let part = of_slot[0].link_id % PARTS;
            let mut last = part;
            for of_link in of_slot.chunk_by(|a, b| a.link_id == b.link_id) {
                let step = (of_link[0].link_id - std::mem::replace(&mut last, of_link[0].link_id)) / PARTS;
                let mut entry: Entry = (step.cast_unsigned(), 0, of_link.len() as u32);
                for click in of_link.iter().filter(|click| click.visitor != 0) {
                    (entry.1, entry.2) = (entry.1 + 1, entry.2 - 1);
                    let mut labels = click.labels;
                    labels.iter_mut().for_each(|label| *label = own_label(*label));
                    append(&mut people, &(click.visitor, labels));
                }
                append(&mut entries, &entry);
            }
            append(&mut row.counts, &(of_slot[0].slot, part, Bytes::new(&entries)));
            append(&mut row.details, &(names, Bytes::new(&people)));
        }
        row
    }

    pub fn append(&mut self, later: Self) {
        self.counts.extend(later.counts);
        self.details.extend(later.details);
    }
}

/// Reads the next piece of a row's counts.
#[inline]
fn read_piece(counts: &mut &[u8], mut each: impl FnMut(LinkId, Slot, Counts) -> Result<()>) -> Result<()> {
    let (slot, mut link_id, mut entries): (Slot, LinkId, &[u8]) = take(counts)?;
    while !entries.is_empty() {
        let (step, people, bots): Entry = take(&mut entries)?;
        link_id = link_id.wrapping_add(step.cast_signed().wrapping_mul(PARTS));
        each(link_id, slot, Counts { people: people.into(), bots: bots.into() })?;
    }
    Ok(())
}

/// Goes through a row's counts.
pub fn count(mut counts: &[u8], mut add: impl FnMut(LinkId, Slot, Counts)) -> Result<()> {
    while !counts.is_empty() {
        read_piece(&mut counts, |link_id, slot, counts| {
            add(link_id, slot, counts);
            Ok(())
        })?;
    }
    Ok(())
}

/// Sums the wanted clicks of log rows into a tally for each link and slot. One may come in several parts.
pub fn sum(
    rows: &[LogRow],
    is_wanted: impl Fn(LinkId, Slot) -> bool,
    mut add: impl FnMut(LinkId, Tally),
) -> Result<()> {
    let (mut labels, mut held, mut seen) = (Labels::default(), Vec::<Click>::new(), Vec::new());
    // Only counted: a few damaged bytes can claim billions.
    let mut bots = HashMap::<(LinkId, Slot), u64>::default();
    let mut hand_over = |labels: &mut Labels, held: &mut Vec<Click>| {
        held.sort_unstable_by_key(|click| (click.link_id, click.slot));
        for alike in held.chunk_by(|a, b| (a.link_id, a.slot) == (b.link_id, b.slot)) {
            add(alike[0].link_id, labels.tally(alike[0].slot, alike, &mut seen));
        }
        held.clear();
        *labels = Labels::default();
    };
    for row in rows {
        let (mut counts, mut details) = (&row.counts[..], &row.details[..]);
        while !counts.is_empty() {
            let (first, (names, mut people)): (_, (Names<'_>, &[u8])) = (held.len(), take(&mut details)?);
            read_piece(&mut counts, |link_id, slot, counts| {
                let is_wanted = is_wanted(link_id, slot);
                for _ in 0..counts.people {
                    let (visitor, labels) = take(&mut people)?;
                    if visitor == 0 {
                        return Err(StoreError::damaged("a person's click has no visitor"));
                    }
                    held.extend(is_wanted.then_some(Click { link_id, slot, visitor, labels }));
                }
                if is_wanted && counts.bots > 0 {
                    *bots.entry((link_id, slot)).or_default() += counts.bots;
                }
                Ok(())
            })?;
            if held.len() > first {
                let shared =
                    names.iter().map(|&(dimension, name)| labels.label_within(Label::MAX.into(), dimension, name));
                let shared: Vec<Label> = std::iter::once(0).chain(shared).collect();
                let translate = |own: Label| shared.get(usize::from(own)).copied().unwrap_or(0);
                held[first..]
                    .iter_mut()
                    .flat_map(|click| &mut click.labels)
                    .for_each(|label| *label = translate(*label));
            }
            if held.len() >= CLICKS_SUMMED_AT_A_TIME || labels.len() >= Labels::ROOM {
                hand_over(&mut labels, &mut held);
            }
        }
    }
    hand_over(&mut labels, &mut held);
    for ((link_id, slot), bots) in bots {
        add(link_id, Tally::new(slot, Counts { people: 0, bots }, Visitors::default(), std::iter::empty()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summed(entry: Entry, people: &[u8]) -> Result<Counts> {
        let (mut row, mut total) = (LogRow::default(), Counts::default());
        append(&mut row.counts, &(0, 1, Bytes::new(&postcard::to_stdvec(&entry).unwrap())));
        append(&mut row.details, &(Names::new(), Bytes::new(people)));
        sum(&[row], |_, _| true, |_, tally| total.add(tally.counts())).map(|()| total)
    }

    #[test]
    fn bots_take_no_memory() {
        assert_eq!(summed((0, 0, u32::MAX), &[]).unwrap(), Counts { people: 0, bots: u32::MAX.into() });
    }

    #[test]
    fn a_person_without_a_mark_does_not_pass_for_a_bot() {
        assert_eq!(summed((0, 1, 0), &[1, 0, 0, 0, 0, 0, 0]).unwrap(), Counts { people: 1, bots: 0 });
        assert!(summed((0, 1, 0), &[0; 7]).is_err());
    }
}
