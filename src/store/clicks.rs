//! Clicks are appended to a log, and folded into rows for each link later: updating a row for each
//! link every second would cost more than the redirects themselves.

mod batch;
#[cfg(test)]
#[path = "../../tests/fuzz/clicks.rs"]
pub mod fuzz;
mod log;
mod recent;
mod rows;

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

pub use batch::{ClickBatch, OpenBatch};
pub use log::{Click, Label, Labels};
pub use rows::{PARTS, SITES_PART, Subject, day_period};

use super::database::{Insert, Lane, Purpose, Row, Rows, Statement, Transaction, each, only_row, sql};
use super::tally::{Counts, Slot, Tally};
use super::{Result, Store, now, time};
use crate::busy;
use crate::link::LinkId;
use log::LogRow;
use rows::{Additions, part_of};

const SUBJECTS_PER_READ: usize = 500;
const PARTS_PER_READ: usize = 8;

/// A log with no more bytes of counts, about a thousand clicks, is folded in a few milliseconds.
const SMALL_LOG_BYTES: i64 = 32 * 1024;

fn lock(part: i64) -> Statement {
    sql!("UPDATE waypost_click_parts SET folded_at = $2 WHERE part = $1", part, now().as_microsecond())
}

fn select_counts(parts: Vec<i64>) -> Statement {
    sql!("SELECT counts FROM waypost_click_log WHERE part = ANY($1)", parts)
}

fn parts_of(link_ids: impl Iterator<Item = LinkId>) -> Vec<i64> {
    Vec::from_iter(link_ids.map(part_of).collect::<BTreeSet<_>>())
}

fn log_rows(rows: Rows) -> Result<Vec<LogRow>> {
    rows.into_iter().map(|mut row| Ok(LogRow { counts: row.blob()?, details: row.blob()? })).collect()
}

fn count_log(rows: Rows, mut add: impl FnMut(LinkId, Slot, Counts)) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    // A busy log is many megabytes.
    busy::with(|| rows.into_iter().try_for_each(|mut row| log::count(&row.blob()?, &mut add)))
}

impl Store {
    /// The secret with which every node of this store hashes visitors.
    pub async fn visitor_key(&self) -> Result<[u8; 16]> {
        let secret =
            only_row(self.query(Lane::General, sql!("SELECT code_secret FROM waypost_head")).await?)?.blob()?;
        let digest = Sha256::new().chain_update(b"visitors").chain_update(secret).finalize();
        Ok(std::array::from_fn(|index| digest[index]))
    }

    /// Saves a writer's batch, unless that number, or a later one, is saved already.
    pub async fn save_clicks(&self, writer: i64, number: i64, batch: &ClickBatch) -> Result<()> {
        let claim = sql!(
            "INSERT INTO waypost_click_writers AS w VALUES ($1, $2, $3) ON CONFLICT (writer)
             DO UPDATE SET batch = excluded.batch, saved_at = excluded.saved_at WHERE w.batch < excluded.batch
             RETURNING batch",
            writer,
            number,
            now().as_microsecond(),
        );
        let mut log = Insert::new("waypost_click_log", "part, writer, batch, counts, details");
        for (part, row) in (0..PARTS).zip(&batch.log).filter(|(_, row)| !row.counts.is_empty()) {
            log.push([
                part.into(),
                writer.into(),
                number.into(),
                row.counts.clone().into(),
                row.details.clone().into(),
            ]);
        }
        let mut transaction = self.begin(Purpose::Write).await?;
        if transaction.query(claim).await?.is_empty() {
            return transaction.commit(Vec::new()).await;
        }
        // The lock comes last, because every node needs it every second.
        transaction.run(log.statement("").into_iter().chain([lock(SITES_PART)]).collect()).await?;
        let statement = rows::merge(&mut *transaction, batch.sites.clone()).await?;
        transaction.commit(Vec::from_iter(statement)).await
    }

    /// The parts of the log that hold clicks, and when each was last folded, longest ago first.
    pub async fn unfolded_parts(&self) -> Result<Vec<(i64, Timestamp)>> {
        let statement = sql!(
            "SELECT part, folded_at FROM waypost_click_parts p
             WHERE (SELECT part FROM waypost_click_log WHERE part = p.part LIMIT 1) IS NOT NULL ORDER BY folded_at, part"
        );
        let rows = self.query(Lane::General, statement).await?;
        rows.into_iter().map(|mut row| Ok((row.int()?, time(row.int()?)?))).collect()
    }

    /// Moves parts of the log, given in order, into the links' recent tallies and totals.
    pub async fn fold_clicks(&self, parts: Vec<i64>) -> Result<()> {
        let mut transaction = self.begin(Purpose::Write).await?;
        let mut statements: Vec<Statement> = parts.iter().copied().map(lock).collect();
        statements.push(sql!("DELETE FROM waypost_click_log WHERE part = ANY($1) RETURNING counts, details", parts));
        let log = log_rows(transaction.run(statements).await?.pop().unwrap_or_default())?;
        let mut additions = Additions::new();
        log::sum(&log, |_, _| true, |link_id, tally| rows::add(&mut additions, Subject::link(link_id), tally))?;
        let statements = recent::merge(&mut *transaction, additions).await?;
        transaction.commit(statements).await
    }

    /// Moves a part's recent tallies into their days, in small transactions.
    pub async fn settle_clicks(&self, part: i64) -> Result<()> {
        let [mut after, end] = Subject::bounds_of(part);
        while let Some(mut row) = self.query(Lane::General, recent::select_next(after, end)).await?.pop() {
            let (mut transaction, last) = (self.begin(Purpose::Write).await?, Subject(row.int()?));
            transaction.query(sql!("SELECT part FROM waypost_click_parts WHERE part = $1 FOR UPDATE", part)).await?;
            let statement = recent::settle(&mut *transaction, after, last).await?;
            transaction.commit(Vec::from_iter(statement)).await?;
            after = last;
        }
        Ok(())
    }

    /// For a reader who sorts by the folded totals, which are then exact on all but a busy store.
    pub async fn fold_if_small(&self) -> Result<()> {
        const ROW_BYTES: i64 = 16;
        let select = sql!(
            "SELECT part, length(counts) + $2 FROM waypost_click_log LIMIT $1",
            SMALL_LOG_BYTES / ROW_BYTES + 1,
            ROW_BYTES
        );
        let (mut parts, mut bytes) = (BTreeSet::new(), 0);
        for mut row in self.query(Lane::General, select).await? {
            parts.insert(row.int()?);
            bytes += row.int()?;
        }
        if (1..=SMALL_LOG_BYTES).contains(&bytes) { self.fold_clicks(Vec::from_iter(parts)).await } else { Ok(()) }
    }

    /// All saved clicks of these links, folded or not.
    pub async fn link_counts(&self, link_ids: &[LinkId]) -> Result<HashMap<LinkId, Counts>> {
        let mut counts: HashMap<LinkId, Counts> = link_ids.iter().map(|&id| (id, Counts::default())).collect();
        if counts.is_empty() {
            return Ok(counts);
        }
        let statements = vec![select_totals(link_ids), select_counts(parts_of(link_ids.iter().copied()))];
        let [totals, log] = each(self.database().await?.read(Lane::General, statements).await?)?;
        counts.extend(read_totals(totals)?);
        count_log(log, |link_id, _, more| counts.get_mut(&link_id).into_iter().for_each(|counts| counts.add(more)))?;
        Ok(counts)
    }

    /// Reads that agree with each other, whatever is saved or folded meanwhile.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.begin(Purpose::Snapshot).await.map(Snapshot)
    }
}

pub(super) fn select_totals(link_ids: &[LinkId]) -> Statement {
    let subjects: Vec<i64> = link_ids.iter().map(|&id| Subject::link(id).0).collect();
    sql!("SELECT subject, people, bots FROM waypost_totals WHERE subject = ANY($1)", subjects)
}

pub(super) fn read_totals(rows: Rows) -> Result<HashMap<LinkId, Counts>> {
    let total = |mut row: Row| {
        let link_id = Subject(row.int()?).link_id().unwrap_or_default();
        Ok((link_id, Counts { people: row.int()?.cast_unsigned(), bots: row.int()?.cast_unsigned() }))
    };
    rows.into_iter().map(total).collect()
}

pub struct Snapshot(pub(super) Box<dyn Transaction>);

impl Snapshot {
    /// Hands over tallies that together hold all saved clicks of the subjects in a range.
    pub async fn tallies(
        &mut self,
        subjects: &[Subject],
        range: &Range<Slot>,
        mut take: impl FnMut(Subject, &Tally) + Send,
    ) -> Result<()> {
        for some in subjects.chunks(SUBJECTS_PER_READ) {
            rows::read(&mut *self.0, some.iter().map(|subject| subject.0).collect(), range, &mut take).await?;
        }
        let link_ids: HashSet<LinkId> = subjects.iter().filter_map(|subject| subject.link_id()).collect();
        let is_wanted = |link_id, slot| link_ids.contains(&link_id) && range.contains(&slot);
        for parts in parts_of(link_ids.iter().copied()).chunks(PARTS_PER_READ) {
            let select = sql!("SELECT counts, details FROM waypost_click_log WHERE part = ANY($1)", parts.to_vec());
            let log = log_rows(self.0.query(select).await?)?;
            if !log.is_empty() {
                busy::with(|| log::sum(&log, is_wanted, |link_id, tally| take(Subject::link(link_id), &tally)))?;
            }
        }
        Ok(())
    }

    /// Hands over counts that together hold all saved clicks of some links in a range. It is far quicker than tallies.
    pub async fn counts(
        &mut self,
        link_ids: &[LinkId],
        range: &Range<Slot>,
        mut take: impl FnMut(LinkId, Slot, Counts) + Send,
    ) -> Result<()> {
        let wanted: HashSet<LinkId> = link_ids.iter().copied().collect();
        let mut add = |link_id, slot, counts| {
            if wanted.contains(&link_id) && range.contains(&slot) {
                take(link_id, slot, counts);
            }
        };
        rows::read_series(&mut *self.0, link_ids, range, &mut add).await?;
        count_log(self.0.query(select_counts(parts_of(link_ids.iter().copied()))).await?, add)
    }

    /// The clicks that are saved, and not yet in their links' totals.
    pub(super) async fn unfolded_counts(&mut self) -> Result<HashMap<LinkId, Counts>> {
        let mut counts = HashMap::<LinkId, Counts>::default();
        for parts in Vec::from_iter(0..PARTS).chunks(PARTS_PER_READ) {
            let log = self.0.query(select_counts(parts.to_vec())).await?;
            count_log(log, |link_id, _, more| counts.entry(link_id).or_default().add(more))?;
        }
        Ok(counts)
    }

    pub async fn end(self) -> Result<()> {
        self.0.commit(Vec::new()).await
    }
}
