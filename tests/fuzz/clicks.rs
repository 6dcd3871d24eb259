//! Rows of the click log.

use std::collections::BTreeMap;

use super::log::{self, Click, Labels, LogRow};
use crate::link::LinkId;
use crate::store::{Counts, Dimension, Slot, Tally, Visitors};

pub fn rows() -> Vec<Vec<u8>> {
    let row = LogRow::pack(&mut clicks(b"a few clicks, by people and by bots\0\0\0\0\0\0\0"), &labels());
    vec![[&[row.counts.len() as u8], &row.counts[..], &row.details].concat()]
}

fn labels() -> Labels {
    let mut labels = Labels::default();
    for (dimension, name) in [(Dimension::Referrer, "a.example"), (Dimension::Country, "DE")] {
        labels.label(dimension, name);
    }
    labels
}

fn clicks(bytes: &[u8]) -> Vec<Click> {
    let click = |&[link, slot, visitor, label]: &[u8; 4]| Click {
        link_id: 1 + i64::from(link) * super::PARTS,
        slot: (slot % 3).into(),
        visitor: if visitor == 0 { 0 } else { Visitors::mark(visitor.into()) },
        labels: [if visitor == 0 { 0 } else { (label % 3).into() }, 0, 0, 0, 0, 0],
    };
    bytes.as_chunks().0.iter().map(click).collect()
}

/// A row's counts, if it can be summed. Its two readers must agree.
fn read(row: LogRow) -> Option<BTreeMap<(LinkId, Slot), Counts>> {
    let [mut counted, mut summed] = [(); 2].map(|()| BTreeMap::<_, Counts>::new());
    log::count(&row.counts, |link, slot, counts| counted.entry((link, slot)).or_default().add(counts)).ok()?;
    let add = |link, tally: Tally| {
        assert!(Tally::unpack(&tally.pack()).is_ok(), "a fold would store what cannot be read");
        summed.entry((link, tally.series()[0].0)).or_default().add(tally.counts());
    };
    log::sum(&[row], |_, _| true, add).ok()?;
    counted.retain(|_, counts| *counts != Counts::default());
    assert_eq!(summed, counted);
    Some(summed)
}

/// The input is taken as clicks to pack, and then as a row, whose first byte is the length of its counts.
pub fn click_log(input: &[u8]) {
    let (mut clicks, mut expected) = (clicks(&input[..input.len().min(64)]), BTreeMap::<_, Counts>::new());
    for click in &clicks {
        let counts = Counts { people: (click.visitor != 0).into(), bots: (click.visitor == 0).into() };
        expected.entry((click.link_id, click.slot)).or_default().add(counts);
    }
    assert_eq!(read(LogRow::pack(&mut clicks, &labels())), Some(expected));

    if let [length, rest @ ..] = input
        && let Some((counts, details)) = rest.split_at_checked((*length).into())
    {
        read(LogRow { counts: counts.to_vec(), details: details.to_vec() });
    }
}
