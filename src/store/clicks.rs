//! Clicks are appended to a log, and folded into rows for each link later: updating a row for each
//! link every second would cost more than the redirects themselves.

mod batch;
mod log;
mod rows;

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tokio::task::block_in_place;

pub use batch::ClickBatch;
pub use log::{Click, Label, Labels};
pub use rows::{PARTS, SITES_PART, Subject, day_period};

use super::database::{Insert, Lane, Purpose, Rows, Statement, Transaction, each, only_row, sql};
use super::tally::{Counts, Slot, Tally};
use super::{Result, Store, now, time};
use crate::link::LinkId;
use rows::{Additions, part_of};

const SUBJECTS_PER_READ: usize = 500;
const PARTS_PER_READ: usize = 8;

fn lock(part: i64) -> Statement {
    sql!("UPDATE waypost_click_parts SET folded_at = $2 WHERE part = $1", part, now().as_microsecond())
}

fn select_log(parts: Vec<i64>) -> Statement {
    sql!("SELECT entries FROM waypost_click_log WHERE part = ANY($1)", parts)
}

fn parts_of(link_ids: impl Iterator<Item = LinkId>) -> Vec<i64> {
    Vec::from_iter(link_ids.map(part_of).collect::<BTreeSet<_>>())
}

fn blobs(rows: Rows) -> Result<Vec<Vec<u8>>> {
    rows.into_iter().map(|mut row| row.blob()).collect()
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
        let mut log = Insert::new("waypost_click_log", "part, writer, batch, entries");
        for (part, row) in (0..PARTS).zip(&batch.log).filter(|(_, row)| !row.is_empty()) {
            log.push([part.into(), writer.into(), number.into(), row.clone().into()]);
        }
        let mut transaction = self.begin(Purpose::Write).await?;
        if transaction.query(claim).await?.is_empty() {
            return transaction.commit(Vec::new()).await;
        }
        // The lock comes last, because every node needs it every second.
        transaction.run(log.statement("").into_iter().chain([lock(SITES_PART)]).collect()).await?;
        let statements = rows::merge(&mut *transaction, batch.sites.clone()).await?;
        transaction.commit(statements).await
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

    /// Moves one part of the log into the links' tallies and totals.
    pub async fn fold_clicks(&self, part: i64) -> Result<()> {
        let mut transaction = self.begin(Purpose::Write).await?;
        let drain = sql!("DELETE FROM waypost_click_log WHERE part = $1 RETURNING entries", part);
        let [_, log] = each(transaction.run(vec![lock(part), drain]).await?)?;
        let mut additions = Additions::new();
        log::sum(&blobs(log)?, |_| true, |link_id, tally| rows::add(&mut additions, Subject::link(link_id), tally))?;
        let statements = rows::merge(&mut *transaction, additions).await?;
        transaction.commit(statements).await
    }

    /// All saved clicks of these links, folded or not.
    pub async fn link_counts(&self, link_ids: &[LinkId]) -> Result<HashMap<LinkId, Counts>> {
        let mut counts: HashMap<LinkId, Counts> = link_ids.iter().map(|&id| (id, Counts::default())).collect();
        if counts.is_empty() {
            return Ok(counts);
        }
        let subjects: Vec<i64> = link_ids.iter().map(|&id| Subject::link(id).0).collect();
        let totals = sql!("SELECT subject, people, bots FROM waypost_totals WHERE subject = ANY($1)", subjects);
        let statements = vec![totals, select_log(parts_of(link_ids.iter().copied()))];
        let [totals, log] = each(self.database().await?.read(Lane::General, statements).await?)?;
        for mut row in totals {
            let link_id = Subject(row.int()?).link_id().unwrap_or_default();
            counts.insert(link_id, Counts { people: row.int()?.cast_unsigned(), bots: row.int()?.cast_unsigned() });
        }
        let add = |click: Click| {
            if let Some(counts) = counts.get_mut(&click.link_id) {
                *if click.visitor == 0 { &mut counts.bots } else { &mut counts.people } += 1;
            }
        };
        // A busy log is tens of megabytes.
        if !log.is_empty() {
            block_in_place(|| log::each(&blobs(log)?, add))?;
        }
        Ok(counts)
    }

    /// Reads that agree with each other, whatever is saved or folded meanwhile.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.begin(Purpose::Snapshot).await.map(Snapshot)
    }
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
        let is_wanted = |click: &Click| link_ids.contains(&click.link_id) && range.contains(&click.slot);
        self.read_log(parts_of(link_ids.iter().copied()), |log| {
            log::sum(log, is_wanted, |link_id, tally| take(Subject::link(link_id), &tally))
        })
        .await
    }

    /// People's clicks on a few links in a range. Counting a busy link's log is far quicker than tallying it.
    pub async fn people(&mut self, link_ids: Vec<LinkId>, range: &Range<Slot>) -> Result<HashMap<LinkId, u64>> {
        let mut people: HashMap<LinkId, u64> = link_ids.iter().map(|&id| (id, 0)).collect();
        let mut add = |link_id, clicks| people.get_mut(&link_id).into_iter().for_each(|people| *people += clicks);
        let subjects = link_ids.iter().map(|&id| Subject::link(id).0).collect();
        rows::read(&mut *self.0, subjects, range, &mut |subject, tally| {
            add(subject.link_id().unwrap_or_default(), tally.counts().people)
        })
        .await?;
        let count = |log: &[Vec<u8>]| {
            log::each(log, |click| add(click.link_id, u64::from(click.visitor != 0 && range.contains(&click.slot))))
        };
        self.read_log(parts_of(link_ids.into_iter()), count).await.map(|()| people)
    }

    async fn read_log(&mut self, parts: Vec<i64>, mut read: impl FnMut(&[Vec<u8>]) -> Result<()> + Send) -> Result<()> {
        for some in parts.chunks(PARTS_PER_READ) {
            let log = blobs(self.0.query(select_log(some.to_vec())).await?)?;
            if !log.is_empty() {
                block_in_place(|| read(&log))?;
            }
        }
        Ok(())
    }

    pub async fn end(self) -> Result<()> {
        self.0.commit(Vec::new()).await
    }
}
