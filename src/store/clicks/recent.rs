//! Links' tallies of the last hours, a row for each slot. A fold adds to these, which stay small, and not to
//! a day's row, which would cost more with each fold until midnight. They are settled into days later.

use super::rows::{self, Additions, Subject};
use crate::store::Result;
use crate::store::database::{Insert, Statement, Transaction, sql};
use crate::store::tally::{Counts, Tally};

/// About 50 ms of work.
const ROWS_SETTLED_AT_A_TIME: usize = 4000;

/// The statements that add tallies to their links' recent rows and totals. The caller holds the links' lock.
pub async fn merge(transaction: &mut dyn Transaction, mut additions: Additions) -> Result<Vec<Statement>> {
    let mut sums: Vec<(Subject, Counts)> = Vec::new();
    for ((subject, _), tally) in &additions {
        match sums.last_mut() {
            Some((last, sum)) if last == subject => sum.add(tally.counts()),
            _ => sums.push((*subject, tally.counts())),
        }
    }
    let select = sql!(
        "SELECT subject, period, tally FROM waypost_recent_tallies WHERE subject = ANY($1) AND period = ANY($2)",
        sums.iter().map(|(subject, _)| subject.0).collect::<Vec<_>>(),
        Vec::from_iter(additions.keys().map(|&(_, slot)| slot).collect::<std::collections::BTreeSet<_>>()),
    );
    for mut row in transaction.query(select).await? {
        if let Some(added) = additions.get_mut(&(Subject(row.int()?), row.int()?)) {
            let mut earlier = Tally::unpack(&row.blob()?)?;
            earlier.merge(added);
            *added = earlier;
        }
    }

    let mut tallies = Insert::new("waypost_recent_tallies", "subject, period, tally");
    for ((subject, slot), tally) in additions {
        tallies.push([subject.0.into(), slot.into(), tally.pack().into()]);
    }
    let mut totals = Insert::new("waypost_totals AS t", "subject, people, bots");
    for (subject, sum) in sums {
        totals.push([subject.0, sum.people.cast_signed(), sum.bots.cast_signed()].map(Into::into));
    }
    let statements = [
        tallies.statement("ON CONFLICT (subject, period) DO UPDATE SET tally = excluded.tally"),
        totals.statement(
            "ON CONFLICT (subject) DO UPDATE SET people = t.people + excluded.people, bots = t.bots + excluded.bots",
        ),
    ];
    Ok(statements.into_iter().flatten().collect())
}

/// The subjects of the next rows to settle, between two subjects.
pub fn select_next(after: Subject, last: Subject) -> Statement {
    sql!(
        "SELECT subject FROM waypost_recent_tallies WHERE subject > $1 AND subject <= $2 ORDER BY subject LIMIT $3",
        after.0,
        last.0,
        ROWS_SETTLED_AT_A_TIME as i64,
    )
}

/// Takes some links' recent rows, and gives the statement that adds them to their days. The caller holds their lock.
pub async fn settle(transaction: &mut dyn Transaction, after: Subject, last: Subject) -> Result<Option<Statement>> {
    let drain = sql!(
        "DELETE FROM waypost_recent_tallies WHERE subject > $1 AND subject <= $2 RETURNING subject, period, tally",
        after.0,
        last.0
    );
    let mut additions = Additions::new();
    for mut row in transaction.query(drain).await? {
        additions.insert((Subject(row.int()?), row.int()?), Tally::unpack(&row.blob()?)?);
    }
    rows::merge(transaction, additions).await
}
