//! Listing and searching. Pages go by the last row's sort key, so writes between them skip nothing.

use serde::{Deserialize, Serialize};

use super::database::{Lane, Statement, Value};
use super::links::{COLUMNS, select_by_ids, tag_key};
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
    /// Neither disabled nor expired.
    Active,
    Disabled,
    Expired,
    /// Fetching found that its target is gone.
    Dead,
    Deleted,
}

#[derive(Default)]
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
    fn bind(&mut self, value: impl Into<Value>) -> String {
        self.params.push(value.into());
        format!("${}", self.params.len())
    }

    fn require(&mut self, left: &str, value: impl Into<Value>) {
        let param = self.bind(value);
        self.conditions.push(format!("{left} {param}"));
    }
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
        let statement = select(filter, sort, after, limit + 1);
        // These may read every link, which can take longer than a store is given to answer.
        let mut rows = if filter.terms.is_empty() && filter.state.is_none() && sort != Sort::Clicks {
            self.query(Lane::General, statement).await?
        } else {
            let mut snapshot = self.snapshot().await?;
            let rows = snapshot.0.query(statement).await?;
            snapshot.end().await.map(|()| rows)?
        };
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        let (mut links, mut last) = (Vec::with_capacity(rows.len()), None);
        for mut row in rows {
            links.push(Stored::read(&mut row)?);
            last = Some(match sort {
                Sort::Code => Cursor::Text(row.text()?, row.text()?),
                _ => Cursor::Number(row.int()?, row.int()?),
            });
        }
        Ok((links, last.filter(|_| has_more)))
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

/// The conditions, the tables, and the columns that give the order of age.
fn filtered(filter: &Filter<'_>, sort: Sort, has_cursor: bool) -> (Query, String, [&'static str; 2]) {
    let mut query = Query::default();
    // Options are JSON in which a quote within a text is escaped, so only the field itself matches.
    const IS_DISABLED: &str = "l.options LIKE '%\"disabled\":true%'";
    // Copies under second codes are never listed.
    query.conditions.push(format!("(l.flags & 9) = {}", u8::from(filter.state == Some(State::Deleted))));
    match filter.state {
        Some(State::Active) => {
            query.require(&format!("NOT {IS_DISABLED} AND l.expires_at NOT BETWEEN 1 AND"), now().as_microsecond())
        }
        Some(State::Disabled) => query.conditions.push(IS_DISABLED.to_owned()),
        Some(State::Expired) => query.require("l.expires_at <> 0 AND l.expires_at <=", now().as_microsecond()),
        Some(State::Dead) => {
            query.conditions.push("l.id IN (SELECT link_id FROM waypost_previews WHERE dead = 1)".to_owned())
        }
        Some(State::Deleted) | None => {}
    }
    let mut tables = "waypost_links l".to_owned();
    let mut by_age = ["l.created_at", "l.id"];
    match filter.tag {
        Some(tag) => {
            // SQLite takes a cross join's order as given.
            tables = "waypost_tags t CROSS JOIN waypost_links l".to_owned();
            by_age = ["t.created_at", "t.link_id"];
            query.conditions.push("l.id = t.link_id".to_owned());
            query.require("t.tag =", tag_key(filter.site, tag));
        }
        // A site's keys lie together, and `0` follows `/`.
        None if sort == Sort::Code => {
            if !has_cursor {
                query.require("l.key >=", format!("{}/", filter.site));
            }
            query.require("l.key <", format!("{}0", filter.site));
            query.require("l.site || '' =", filter.site);
        }
        None => query.require("l.site =", filter.site),
    }
    if let Some(owner) = filter.owner {
        query.require("l.owner =", owner);
    }
    for term in filter.terms {
        let (in_words, in_target) =
            (query.bind(pattern(&term.to_lowercase())), query.bind(pattern(&encode_for_header(term))));
        query
            .conditions
            .push(format!("(l.words LIKE {in_words} ESCAPE '!' OR l.long_url ILIKE {in_target} ESCAPE '!')"));
    }
    (query, tables, by_age)
}

fn select(filter: &Filter<'_>, sort: Sort, after: Option<Cursor>, limit: usize) -> Statement {
    let (mut query, mut tables, by_age) = filtered(filter, sort, after.is_some());
    let ([first, second], descends) = match sort {
        Sort::Newest => (by_age, true),
        Sort::Oldest => (by_age, false),
        Sort::Code => (["l.key", "l.code"], false),
        Sort::Clicks => {
            tables += &format!(" LEFT JOIN waypost_totals c ON c.subject = {}", Subject::link_in_sql());
            (["COALESCE(c.people, 0)", "l.id"], true)
        }
    };
    let (beyond, direction) = if descends { ("<", "DESC") } else { (">", "ASC") };
    if let Some(cursor) = after {
        let (a, b) = match cursor {
            Cursor::Number(a, b) => (query.bind(a), query.bind(b)),
            Cursor::Text(a, b) => (query.bind(a), query.bind(b)),
        };
        query.conditions.push(format!("({first}, {second}) {beyond} ({a}, {b})"));
    }
    let limit = query.bind(limit as i64);
    let text = format!(
        "SELECT {COLUMNS}, {first}, {second} FROM {tables} WHERE {} \
         ORDER BY {first} {direction}, {second} {direction} LIMIT {limit}",
        query.conditions.join(" AND "),
    );
    Statement::new(text, query.params)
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
