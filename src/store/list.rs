//! Listing and searching. Pages go by the last row's sort key, so writes between them skip nothing.

mod seek;

use serde::{Deserialize, Serialize};

use super::database::{Lane, Row, Rows, Statement, Value};
use super::links::{COLUMNS, DELETED, DISABLED, UNLISTED, select_by_ids, tag_key};
use super::{Result, Snapshot, Store, Stored, Subject, now};
use crate::link::{LinkId, encode_for_header};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    #[default]
    #[serde(alias = "-created_at")]
    Newest,
    #[serde(alias = "created_at")]
    Oldest,
    Code,
    /// Most clicked first.
    #[serde(alias = "-clicks")]
    Clicks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Started, and neither disabled nor expired.
    Active,
    /// Not yet started.
    Scheduled,
    Disabled,
    Expired,
    /// Fetching found that its target is gone.
    Dead,
    Deleted,
}

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// Unset: all that are not deleted.
    pub state: Option<State>,
    pub site: &'a str,
    pub owner: Option<&'a str>,
    pub tag: Option<&'a str>,
    /// Each must stand in the code, title, tags or target, in any case.
    pub terms: &'a [&'a str],
}

/// The sort key of the last link of a page.
#[derive(Serialize, Deserialize)]
pub enum Cursor {
    Number(i64, LinkId),
    Text(String, String),
}

#[derive(Default)]
struct Query {
    conditions: Vec<String>,
    params: Vec<Value>,
}

impl Query {
    fn searching(terms: &[&str]) -> Self {
        let mut query = Self::default();
        for term in terms {
            let [in_words, in_target] = spellings(term).map(|text| query.bind(pattern(&text)));
            query.conditions.push(format!(
                "(l.words LIKE {in_words} ESCAPE '!' OR l.long_url COLLATE \"C\" ILIKE {in_target} ESCAPE '!')"
            ));
        }
        query
    }

    fn bind(&mut self, value: impl Into<Value>) -> String {
        self.params.push(value.into());
        format!("${}", self.params.len())
    }

    fn require(&mut self, left: &str, value: impl Into<Value>) {
        let param = self.bind(value);
        self.conditions.push(format!("{left} {param}"));
    }

    /// Requires the filter's state and owner.
    fn narrow(&mut self, filter: &Filter<'_>) {
        let (flags, now) = (if filter.state == Some(State::Deleted) { DELETED } else { 0 }, now().as_microsecond());
        self.conditions.push(format!("(l.flags & {UNLISTED}) = {flags}"));
        match filter.state {
            Some(State::Scheduled) => self.require("l.starts_at <> 0 AND l.starts_at >", now),
            Some(State::Active) => {
                self.require("l.starts_at <=", now);
                self.require(&format!("(l.flags & {DISABLED}) = 0 AND l.expires_at NOT BETWEEN 1 AND"), now)
            }
            Some(State::Disabled) => self.conditions.push(format!("(l.flags & {}) = {DISABLED}", UNLISTED | DISABLED)),
            Some(State::Expired) => self.require("l.expires_at <> 0 AND l.expires_at <=", now),
            Some(State::Dead) => {
                self.conditions.push("l.id IN (SELECT link_id FROM waypost_previews WHERE dead = 1)".to_owned())
            }
            Some(State::Deleted) | None => {}
        }
        if let Some(owner) = filter.owner {
            self.require("l.owner =", owner);
        }
    }
}

/// One page of a list.
struct Wanted<'a> {
    filter: &'a Filter<'a>,
    sort: Sort,
    after: Option<Cursor>,
    limit: usize,
}

struct Listed {
    stored: Stored,
    cursor: Cursor,
}

impl Store {
    /// Up to `limit` links, and where the next page begins if there is one.
    pub async fn list(
        &self,
        filter: &Filter<'_>,
        sort: Sort,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<(Vec<Stored>, Option<Cursor>)> {
        let wanted = Wanted { filter, sort, after, limit: limit + 1 };
        let has_an_index = match (sort, filter.owner, filter.tag) {
            (Sort::Clicks, ..) | (Sort::Code, Some(_), _) | (_, Some(_), Some(_)) => false,
            _ => filter.terms.is_empty() && filter.state.is_none(),
        };
        let mut page = if has_an_index {
            wanted.read(self.query(Lane::General, wanted.select(None)).await?)?
        } else {
            // At worst these read every link, which can take longer than a store is given to answer.
            let mut snapshot = self.snapshot().await?;
            let page = seek::Seeker::page(&mut snapshot, &wanted).await?;
            snapshot.end().await.map(|()| page)?
        };
        let has_more = page.len() > limit;
        page.truncate(limit);
        let (links, mut cursors): (Vec<_>, Vec<_>) = page.into_iter().map(|it| (it.stored, it.cursor)).unzip();
        Ok((links, cursors.pop().filter(|_| has_more)))
    }
}

impl Snapshot {
    /// Of every link that passes the filter.
    pub async fn link_ids(&mut self, filter: &Filter<'_>) -> Result<Vec<LinkId>> {
        let (query, tables, _) = filtered(filter, Sort::Newest, false);
        let select =
            Statement::new(format!("SELECT l.id FROM {tables} WHERE {}", query.conditions.join(" AND ")), query.params);
        self.0.query(select).await?.into_iter().map(|mut row| row.int()).collect()
    }

    pub async fn links(&mut self, ids: Vec<LinkId>) -> Result<Vec<Stored>> {
        Stored::read_all(self.0.query(select_by_ids(ids)).await?)
    }
}

const BY_AGE: [&str; 2] = ["l.created_at", "l.id"];

/// The conditions, the tables, and the columns that give the order of age.
fn filtered(filter: &Filter<'_>, sort: Sort, has_cursor: bool) -> (Query, String, [&'static str; 2]) {
    let mut query = Query::searching(filter.terms);
    query.narrow(filter);
    if let Some(tag) = filter.tag {
        query.require("l.id = t.link_id AND t.tag =", tag_key(filter.site, tag));
        // SQLite takes a cross join's order as given.
        return (query, "waypost_tags t CROSS JOIN waypost_links l".to_owned(), ["t.created_at", "t.link_id"]);
    }
    let index = match filter.state {
        // A site's keys lie together, and `0` follows `/`.
        _ if sort == Sort::Code => {
            // With a cursor, the index must begin at that and not at this. A test of the site itself would
            // make Postgres expect so few rows that it sorts them all.
            query.require(if has_cursor { "l.key || '' >=" } else { "l.key >=" }, format!("{}/", filter.site));
            query.require("l.key <", format!("{}0", filter.site));
            return (query, "waypost_links l".to_owned(), BY_AGE);
        }
        Some(State::Deleted) => "INDEXED BY waypost_links_deleted",
        Some(State::Disabled) => "INDEXED BY waypost_links_disabled",
        Some(State::Scheduled) => "INDEXED BY waypost_links_starting",
        Some(State::Expired) => "INDEXED BY waypost_links_expiring",
        Some(State::Dead) => "NOT INDEXED",
        Some(State::Active) | None => "",
    };
    query.require("l.site =", filter.site);
    (query, format!("waypost_links l /*sqlite {index} sqlite*/"), BY_AGE)
}

/// As [`filtered`], for reading given links by their ids.
fn among(filter: &Filter<'_>, ids: Vec<LinkId>) -> (Query, String, [&'static str; 2]) {
    let mut query = Query::searching(filter.terms);
    query.narrow(filter);
    let ids = query.bind(ids);
    query.require(&format!("l.id = ANY({ids}) AND l.site || '' ="), filter.site);
    if let Some(tag) = filter.tag {
        let tag = query.bind(tag_key(filter.site, tag));
        query.conditions.push(format!(
            "EXISTS (SELECT 1 FROM waypost_tags t WHERE t.tag = {tag} AND t.created_at = l.created_at AND t.link_id = l.id)"
        ));
    }
    (query, "waypost_links l /*sqlite NOT INDEXED sqlite*/".to_owned(), BY_AGE)
}

impl Wanted<'_> {
    /// From among some links, or else from all.
    fn select(&self, ids: Option<Vec<LinkId>>) -> Statement {
        let (mut query, mut tables, by_age) = match ids {
            Some(ids) => among(self.filter, ids),
            None => filtered(self.filter, self.sort, self.after.is_some()),
        };
        let ([first, second], descends) = match self.sort {
            Sort::Newest => (by_age, true),
            Sort::Oldest => (by_age, false),
            Sort::Code => (["l.key", "l.code"], false),
            Sort::Clicks => {
                let subject = Subject::link_in_sql();
                tables += &format!(" LEFT JOIN waypost_totals c ON c.subject = {subject} AND c.people > 0");
                (["COALESCE(c.people, 0)", "COALESCE(c.subject, l.id)"], true)
            }
        };
        let (beyond, direction) = if descends { ("<", "DESC") } else { (">", "ASC") };
        if let Some(cursor) = &self.after {
            let (a, b) = match cursor {
                Cursor::Number(a, b) => (query.bind(*a), query.bind(*b)),
                Cursor::Text(a, b) => (query.bind(a.as_str()), query.bind(b.as_str())),
            };
            query.conditions.push(format!("({first}, {second}) {beyond} ({a}, {b})"));
        }
        let limit = query.bind(self.limit as i64);
        let text = format!(
            "SELECT {COLUMNS}, {first}, {second} FROM {tables} WHERE {} \
             ORDER BY {first} {direction}, {second} {direction} LIMIT {limit}",
            query.conditions.join(" AND "),
        );
        Statement::new(text, query.params)
    }

    fn read(&self, rows: Rows) -> Result<Vec<Listed>> {
        let listed = |mut row: Row| {
            let stored = Stored::read(&mut row)?;
            let cursor = match self.sort {
                Sort::Code => Cursor::Text(row.text()?, row.text()?),
                _ => Cursor::Number(row.int()?, row.int()?),
            };
            Ok(Listed { stored, cursor })
        };
        rows.into_iter().map(listed).collect()
    }
}

/// A term as it would stand in a link's words, and in its target.
fn spellings(term: &str) -> [String; 2] {
    [term.to_lowercase(), encode_for_header(term).into_owned()]
}

fn pattern(term: &str) -> String {
    format!("%{}%", term.replace('!', "!!").replace('%', "!%").replace('_', "!_"))
}

impl Cursor {
    /// Whether a cursor that came back from a client can be used with this order.
    pub fn suits(&self, sort: Sort) -> bool {
        match self {
            Self::Number(..) => sort != Sort::Code,
            Self::Text(key, code) => sort == Sort::Code && !key.contains('\0') && !code.contains('\0'),
        }
    }
}

/// The filter as `tables WHERE conditions`, with its parameters and the columns that give the order of age.
pub(super) fn passing(filter: &Filter<'_>) -> (String, Vec<Value>, [&'static str; 2]) {
    let (query, tables, by_age) = filtered(filter, Sort::Oldest, false);
    (format!("{tables} WHERE {}", query.conditions.join(" AND ")), query.params, by_age)
}
