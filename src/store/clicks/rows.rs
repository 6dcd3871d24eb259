//! Settled tallies. A subject, which is a link or a site, has a row for each UTC day with clicks. A day
//! with clicks in several slots has a row for each slot too, for ranges that begin or end within it.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::link::LinkId;
use crate::store::Result;
use crate::store::database::{Insert, Statement, Transaction, sql};
use crate::store::tally::{Counts, SLOTS_PER_DAY, Slot, Tally};

/// The click log is split by link, so that a fold or a report reads a small share of it.
pub const PARTS: i64 = 256;

/// Sites have no log, and this row of the parts is only their lock.
pub const SITES_PART: i64 = PARTS;

const PART_SHIFT: u32 = 55;

pub fn part_of(link_id: LinkId) -> i64 {
    link_id.rem_euclid(PARTS)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject(pub i64);

impl Subject {
    /// The part leads, so that one fold touches one run of pages.
    pub fn link(id: LinkId) -> Self {
        Self(part_of(id) << PART_SHIFT | id)
    }

    /// The same in SQL, for `waypost_links l`.
    pub fn link_in_sql() -> String {
        format!("(l.id % {PARTS}) * {} + l.id", 1_i64 << PART_SHIFT)
    }

    /// A part's links lie after the first, and up to the second.
    pub fn bounds_of(part: i64) -> [Self; 2] {
        [Self(part << PART_SHIFT), Self(part << PART_SHIFT | ((1 << PART_SHIFT) - 1))]
    }

    pub fn site(name: &str) -> Self {
        Self(-(xxhash_rust::xxh3::xxh3_64(name.as_bytes()) >> 2).cast_signed() - 1)
    }

    pub fn link_id(self) -> Option<LinkId> {
        (self.0 >= 0).then_some(self.0 % (1 << PART_SHIFT))
    }
}

/// A slot's row has the slot as its period, and a day's has this.
pub fn day_period(slot: Slot) -> i64 {
    -slot.div_euclid(SLOTS_PER_DAY) - 1
}

/// Tallies of one slot each.
pub type Additions = BTreeMap<(Subject, Slot), Tally>;

pub fn add(additions: &mut Additions, subject: Subject, tally: Tally) {
    let Some(&(slot, _)) = tally.series().first() else { return };
    match additions.entry((subject, slot)) {
        std::collections::btree_map::Entry::Occupied(earlier) => earlier.into_mut().merge(&tally),
        std::collections::btree_map::Entry::Vacant(place) => drop(place.insert(tally)),
    }
}

/// The statement that adds tallies to their subjects' rows. The caller holds the subjects' lock.
pub async fn merge(transaction: &mut dyn Transaction, additions: Additions) -> Result<Option<Statement>> {
    let mut subjects: Vec<i64> = additions.keys().map(|(subject, _)| subject.0).collect();
    subjects.dedup();
    let periods: std::collections::BTreeSet<i64> =
        additions.keys().flat_map(|&(_, slot)| [slot, day_period(slot)]).collect();
    let select = sql!(
        "SELECT subject, period, tally FROM waypost_tallies WHERE subject = ANY($1) AND period = ANY($2)",
        subjects,
        Vec::from_iter(periods),
    );
    let mut stored = foldhash::HashMap::default();
    for mut row in transaction.query(select).await? {
        stored.insert((Subject(row.int()?), row.int()?), row.blob()?);
    }

    let mut tallies = Insert::new("waypost_tallies", "subject, period, tally");
    let mut additions = additions.into_iter().peekable();
    while let Some(&((subject, _), _)) = additions.peek() {
        let mut rows = BTreeMap::<i64, Tally>::new();
        while let Some(((_, slot), added)) = additions.next_if(|((of, _), _)| *of == subject) {
            for period in [slot, day_period(slot)] {
                if let Some(packed) = stored.remove(&(subject, period)) {
                    rows.insert(period, Tally::unpack(&packed)?);
                }
            }
            add_to_rows(&mut rows, slot, added);
        }
        rows.into_iter()
            .for_each(|(period, tally)| tallies.push([subject.0.into(), period.into(), tally.pack().into()]));
    }
    Ok(tallies.statement("ON CONFLICT (subject, period) DO UPDATE SET tally = excluded.tally"))
}

fn add_to_rows(rows: &mut BTreeMap<i64, Tally>, slot: Slot, added: Tally) {
    let Some(mut day) = rows.remove(&day_period(slot)) else { return drop(rows.insert(day_period(slot), added)) };
    // Until now the day's row stood for its only slot too.
    if let &[(only, _)] = day.series()
        && only != slot
    {
        rows.insert(only, day.clone());
    }
    day.merge(&added);
    if day.series().len() > 1 {
        rows.entry(slot).or_default().merge(&added);
    }
    rows.insert(day_period(slot), day);
}

/// The subject, period and `column` of the rows that hold some subjects' folded clicks in a range: of the days that
/// it touches, and of recent slots.
fn select_folded(column: &str, subjects: Vec<i64>, range: &Range<Slot>) -> Statement {
    let select = |table, first, last| {
        format!(
            "SELECT subject, period, {column} FROM {table} WHERE subject = ANY($1) AND period BETWEEN {first} AND {last}"
        )
    };
    let text =
        [select("waypost_tallies", "$2", "$3"), select("waypost_recent_tallies", "$4", "$5")].join(" UNION ALL ");
    sql!(text, subjects, day_period(range.end - 1), day_period(range.start), range.start, range.end - 1)
}

/// Hands over tallies that together hold the subjects' folded clicks in a range.
pub async fn read(
    snapshot: &mut dyn Transaction,
    subjects: Vec<i64>,
    range: &Range<Slot>,
    take: &mut (impl FnMut(Subject, &Tally) + Send),
) -> Result<()> {
    const SELECT: &str =
        "SELECT subject, period, tally FROM waypost_tallies WHERE subject = ANY($1) AND period BETWEEN $2 AND $3";
    let last = range.end - 1;
    let mut straddling = BTreeMap::<i64, Vec<i64>>::new();
    for mut row in snapshot.query(select_folded("tally", subjects, range)).await? {
        let (subject, period, tally) = (row.int()?, row.int()?, Tally::unpack(&row.blob()?)?);
        match tally.series().iter().filter(|(slot, _)| range.contains(slot)).count() {
            0 => {}
            inside if inside == tally.series().len() => take(Subject(subject), &tally),
            _ => straddling.entry(period).or_default().push(subject),
        }
    }
    for (period, subjects) in straddling {
        let first_of_day = (-period - 1) * SLOTS_PER_DAY;
        let slots = sql!(SELECT, subjects, first_of_day.max(range.start), (first_of_day + SLOTS_PER_DAY - 1).min(last));
        for mut row in snapshot.query(slots).await? {
            let (subject, _period) = (row.int()?, row.int()?);
            take(Subject(subject), &Tally::unpack(&row.blob()?)?);
        }
    }
    Ok(())
}

/// Hands over the folded counts of links in a range, and some more of the UTC days that it touches.
pub async fn read_series(
    snapshot: &mut dyn Transaction,
    link_ids: &[LinkId],
    range: &Range<Slot>,
    take: &mut (impl FnMut(LinkId, Slot, Counts) + Send),
) -> Result<()> {
    let subjects = link_ids.iter().map(|&id| Subject::link(id).0).collect();
    let select = select_folded(&format!("substr(tally, 1, {})", Tally::MAX_SERIES_BYTES), subjects, range);
    for mut row in snapshot.query(select).await? {
        let (link_id, _period) = (Subject(row.int()?).link_id().unwrap_or_default(), row.int()?);
        Tally::unpack_series(&row.blob()?)?.into_iter().for_each(|(slot, counts)| take(link_id, slot, counts));
    }
    Ok(())
}
