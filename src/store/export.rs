//! Reading every link that passes a filter, with its counts, from one snapshot.

use foldhash::HashMap;

use super::clicks::{read_totals, select_totals};
use super::database::{Statement, each, only_row, sql};
use super::links::{COLUMNS, DELETED, UNLISTED};
use super::list::passing;
use super::{Counts, Filter, Result, Snapshot, Store, Stored, Subject};
use crate::link::LinkId;

const LINKS_PER_PAGE: usize = 1000;

pub struct Counted {
    pub stored: Stored,
    pub clicks: Counts,
    /// Redirects that count against `max_clicks`.
    pub uses: u64,
}

/// An order for a few links out of all.
#[derive(Clone, Copy)]
pub enum Pick {
    MostClicked,
    LeastClicked,
    Newest,
    Random,
}

pub struct Export {
    snapshot: Snapshot,
    /// A few minutes of clicks, read once for all pages.
    unfolded: HashMap<LinkId, Counts>,
}

impl Store {
    pub async fn export(&self) -> Result<Export> {
        let mut snapshot = self.snapshot().await?;
        Ok(Export { unfolded: snapshot.unfolded_counts().await?, snapshot })
    }
}

impl Export {
    /// The name of the next site that has links, or deleted ones.
    pub async fn site_after(&mut self, name: &str, of_deleted: bool) -> Result<Option<String>> {
        let flags = if of_deleted { DELETED } else { 0 };
        let text = format!(
            "SELECT site FROM waypost_links WHERE (flags & {UNLISTED}) = {flags} AND site > $1 ORDER BY site LIMIT 1"
        );
        self.snapshot.0.query(sql!(text, name)).await?.pop().map(|mut row| row.text()).transpose()
    }

    /// Oldest first, after a time of creation and id, which moves on.
    pub async fn page(&mut self, filter: &Filter<'_>, after: &mut (i64, LinkId)) -> Result<Option<Vec<Counted>>> {
        let (source, mut params, [age, id]) = passing(filter);
        params.extend([after.0.into(), after.1.into()]);
        let (first, second) = (params.len() - 1, params.len());
        let text = format!(
            "SELECT {COLUMNS} FROM {source} AND ({age}, {id}) > (${first}, ${second}) \
             ORDER BY {age}, {id} LIMIT {LINKS_PER_PAGE}"
        );
        let links = self.counted(Statement::new(text, params)).await?;
        let Some(last) = links.last().map(|counted| &counted.stored.link) else { return Ok(None) };
        *after = (last.created_at.as_microsecond(), last.id);
        Ok(Some(links))
    }

    /// An order by clicks goes by the folded totals.
    pub async fn some(&mut self, filter: &Filter<'_>, pick: Pick, skipped: u32, limit: u32) -> Result<Vec<Counted>> {
        let ((source, mut params, [age, id]), people) = (passing(filter), folded_people());
        let order = match pick {
            Pick::MostClicked => format!("{people} DESC, l.id"),
            Pick::LeastClicked => format!("{people}, l.id"),
            Pick::Newest => format!("{age} DESC, {id} DESC"),
            Pick::Random => "random()".to_owned(),
        };
        params.extend([i64::from(limit).into(), i64::from(skipped).into()]);
        let (limit, offset) = (params.len() - 1, params.len());
        let text = format!("SELECT {COLUMNS} FROM {source} ORDER BY {order} LIMIT ${limit} OFFSET ${offset}");
        self.counted(Statement::new(text, params)).await
    }

    /// How many links there are, and people's clicks on them.
    pub async fn sums(&mut self, filter: &Filter<'_>) -> Result<(u64, u64)> {
        let (source, params, _) = passing(filter);
        let text = format!("SELECT count(*), CAST(COALESCE(sum({}), 0) AS BIGINT) FROM {source}", folded_people());
        let all = Statement::new(text, params.clone());
        let text = format!("SELECT l.id FROM {source} AND l.id = ANY(${})", params.len() + 1);
        let ids: Vec<LinkId> = self.unfolded.keys().copied().collect();
        let [all, clicked] =
            each(self.snapshot.0.run(vec![all, Statement::new(text, [params, vec![ids.into()]].concat())]).await?)?;
        let mut all = only_row(all)?;
        let (links, mut clicks) = (all.int()?.cast_unsigned(), all.int()?.cast_unsigned());
        for mut row in clicked {
            clicks += self.unfolded.get(&row.int()?).map_or(0, |counts| counts.people);
        }
        Ok((links, clicks))
    }

    pub async fn end(self) -> Result<()> {
        self.snapshot.end().await
    }

    async fn counted(&mut self, select: Statement) -> Result<Vec<Counted>> {
        let links = Stored::read_all(self.snapshot.0.query(select).await?)?;
        let ids: Vec<LinkId> = links.iter().map(|stored| stored.link.id).collect();
        let statements =
            vec![select_totals(&ids), sql!("SELECT link_id, uses FROM waypost_uses WHERE link_id = ANY($1)", ids)];
        let [total_rows, use_rows] = each(self.snapshot.0.run(statements).await?)?;
        let (mut totals, mut uses) = (read_totals(total_rows)?, HashMap::default());
        for mut row in use_rows {
            uses.insert(row.int()?, row.int()?.cast_unsigned());
        }
        let count = |stored: Stored| {
            let id = stored.link.id;
            let mut clicks: Counts = totals.remove(&id).unwrap_or_default();
            clicks.add(self.unfolded.get(&id).copied().unwrap_or_default());
            Counted { stored, clicks, uses: uses.remove(&id).unwrap_or_default() }
        };
        Ok(links.into_iter().map(count).collect())
    }
}

fn folded_people() -> String {
    format!("COALESCE((SELECT people FROM waypost_totals WHERE subject = {}), 0)", Subject::link_in_sql())
}
