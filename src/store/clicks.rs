//! Clicks are appended to a log, and folded into rows for each link later: updating a row for each
//! link every second would cost more than the redirects themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::database::{Insert, Lane, Purpose, Row, Rows, Value, each, sql};
use super::tally::{LogRow, PARTS, part_of};
use super::{Counts, Result, Store, StoreError, Tally, now, time};
use crate::link::LinkId;

/// What one transaction saves. It does not change between attempts.
pub struct ClickBatch {
    log: Vec<LogRow>,
    /// In order, so that nodes lock these rows in the same order.
    sites: BTreeMap<(Arc<str>, i64), Tally>,
}

impl ClickBatch {
    /// Takes tallies by site, then by link and hour.
    pub fn new(tallies: impl IntoIterator<Item = (Arc<str>, HashMap<(LinkId, i64), Tally>)>) -> Self {
        let mut sites = BTreeMap::new();
        let mut parts = vec![Vec::new(); PARTS as usize];
        for (site, links) in tallies {
            let mut hours = BTreeMap::<i64, Tally>::new();
            for ((link_id, hour), tally) in links {
                hours.entry(hour).or_default().merge(&tally);
                parts[part_of(link_id) as usize].push(((link_id, hour), tally));
            }
            sites.extend(hours.into_iter().map(|(hour, tally)| ((site.clone(), hour), tally)));
        }
        let pack = |mut entries: Vec<((LinkId, i64), Tally)>| {
            entries.sort_unstable_by_key(|(place, _)| *place);
            let mut row = LogRow::default();
            entries.iter().for_each(|((link_id, hour), tally)| row.push(*link_id, *hour, tally));
            row
        };
        Self { log: parts.into_iter().map(pack).collect(), sites }
    }

    pub fn clicks(&self) -> u64 {
        self.sites.values().map(|tally| tally.counts.all()).sum()
    }
}

impl Store {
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
        let mut lock_hours = Insert::new("waypost_site_hours AS h", "site, hour, tally");
        for (site, hour) in batch.sites.keys() {
            lock_hours.push([(**site).into(), (*hour).into(), Tally::default().pack().into()]);
        }
        let lock_hours =
            lock_hours.statement("ON CONFLICT (site, hour) DO UPDATE SET tally = h.tally RETURNING site, hour, tally");
        let Some(lock_hours) = lock_hours else { return Ok(()) };

        let mut transaction = self.begin(Purpose::Write).await?;
        let [claimed, saved_hours] = each(transaction.run(vec![claim, lock_hours]).await?)?;
        if claimed.is_empty() {
            return transaction.commit(Vec::new()).await;
        }

        let mut hours = Insert::new("waypost_site_hours", "site, hour, tally");
        let mut site_counts = BTreeMap::<String, Counts>::new();
        for mut row in saved_hours {
            let (site, hour, mut tally) = (row.text()?, row.int()?, Tally::unpack(&row.blob()?)?);
            let added = &batch.sites[&(site.as_str().into(), hour)];
            tally.merge(added);
            hours.push([site.as_str().into(), hour.into(), tally.pack().into()]);
            site_counts.entry(site).or_default().add(added.counts);
        }
        let mut totals = Insert::new("waypost_site_totals AS t", "site, people, bots");
        for (site, counts) in site_counts {
            totals.push([site.into()].into_iter().chain(count_values(counts)));
        }
        let mut log = Insert::new("waypost_click_log", "part, writer, batch, entries");
        for (part, row) in (0..PARTS).zip(&batch.log).filter(|(_, row)| !row.packed.is_empty()) {
            log.push([part.into(), writer.into(), number.into(), row.packed.clone().into()]);
        }
        let statements = [
            hours.statement("ON CONFLICT (site, hour) DO UPDATE SET tally = excluded.tally"),
            totals.statement(&add_counts("site")),
            log.statement(""),
        ];
        transaction.commit(statements.into_iter().flatten().collect()).await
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

    /// Moves one part of the log into the links' hours and totals.
    pub async fn fold_clicks(&self, part: i64) -> Result<()> {
        let mut transaction = self.begin(Purpose::Write).await?;
        let lock = sql!("UPDATE waypost_click_parts SET folded_at = $2 WHERE part = $1", part, now().as_microsecond());
        let drain = sql!("DELETE FROM waypost_click_log WHERE part = $1 RETURNING entries", part);
        let [_, log] = each(transaction.run(vec![lock, drain]).await?)?;
        let mut tallies = HashMap::<(LinkId, i64), Tally>::default();
        read_log(log, |link_id, hour, tally| tallies.entry((link_id, hour)).or_default().merge(&tally))?;
        let mut tallies: Vec<_> = tallies.into_iter().collect();
        tallies.sort_unstable_by_key(|(place, _)| *place);

        let mut totals = Insert::new("waypost_link_totals AS t", "part, link_id, people, bots");
        let mut link_ids = Vec::new();
        for of_link in tallies.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            let (link_id, mut counts) = (of_link[0].0.0, Counts::default());
            of_link.iter().for_each(|(_, tally)| counts.add(tally.counts));
            totals.push([part.into(), link_id.into()].into_iter().chain(count_values(counts)));
            link_ids.push(link_id);
        }
        let earlier = sql!(
            "SELECT link_id, hour, tally FROM waypost_link_hours WHERE part = $1 AND link_id = ANY($2) AND hour >= $3",
            part,
            link_ids,
            tallies.iter().map(|((_, hour), _)| *hour).min().unwrap_or_default(),
        );
        for mut row in transaction.query(earlier).await? {
            if let Ok(index) = tallies.binary_search_by_key(&(row.int()?, row.int()?), |(place, _)| *place) {
                tallies[index].1.merge(&Tally::unpack(&row.blob()?)?);
            }
        }
        let mut hours = Insert::new("waypost_link_hours", "part, link_id, hour, tally");
        for ((link_id, hour), tally) in tallies {
            hours.push([part.into(), link_id.into(), hour.into(), tally.pack().into()]);
        }
        let statements = [
            hours.statement("ON CONFLICT (part, link_id, hour) DO UPDATE SET tally = excluded.tally"),
            totals.statement(&add_counts("part, link_id")),
        ];
        transaction.commit(statements.into_iter().flatten().collect()).await
    }

    /// All saved clicks of these links, folded or not.
    pub async fn link_counts(&self, link_ids: &[LinkId]) -> Result<HashMap<LinkId, Counts>> {
        let mut counts: HashMap<LinkId, Counts> = link_ids.iter().map(|&id| (id, Counts::default())).collect();
        if counts.is_empty() {
            return Ok(counts);
        }
        let parts: Vec<i64> = link_ids.iter().map(|&id| part_of(id)).collect::<BTreeSet<_>>().into_iter().collect();
        let totals = format!(
            "SELECT t.link_id, t.people, t.bots FROM waypost_links l CROSS JOIN waypost_link_totals t
             WHERE l.id = ANY($1) AND t.part = l.id % {PARTS} AND t.link_id = l.id"
        );
        let statements = vec![
            sql!(totals, link_ids.to_vec()),
            sql!("SELECT entries FROM waypost_click_log WHERE part = ANY($1)", parts),
        ];
        let [totals, log] = each(self.database().await?.read(Lane::General, statements).await?)?;
        for mut row in totals {
            counts.insert(row.int()?, read_counts(&mut row)?);
        }
        // A busy log is tens of megabytes.
        let add_log = move || {
            read_log(log, |link_id, _, tally| {
                if let Some(counts) = counts.get_mut(&link_id) {
                    counts.add(tally.counts);
                }
            })?;
            Ok(counts)
        };
        tokio::task::spawn_blocking(add_log).await.map_err(|error| StoreError::Failed(error.to_string()))?
    }

    pub async fn site_counts(&self, site: &str) -> Result<Counts> {
        let rows = self
            .query(Lane::General, sql!("SELECT people, bots FROM waypost_site_totals WHERE site = $1", site))
            .await?;
        rows.into_iter().next().map_or(Ok(Counts::default()), |mut row| read_counts(&mut row))
    }
}

fn read_log(rows: Rows, mut take: impl FnMut(LinkId, i64, Tally)) -> Result<()> {
    rows.into_iter().try_for_each(|mut row| LogRow::read(&row.blob()?, &mut take))
}

fn count_values(counts: Counts) -> [Value; 2] {
    [counts.people, counts.bots].map(|count| Value::Int(count.cast_signed()))
}

fn read_counts(row: &mut Row) -> Result<Counts> {
    Ok(Counts { people: row.int()?.cast_unsigned(), bots: row.int()?.cast_unsigned() })
}

fn add_counts(key: &str) -> String {
    format!("ON CONFLICT ({key}) DO UPDATE SET people = t.people + excluded.people, bots = t.bots + excluded.bots")
}
