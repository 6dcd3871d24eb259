//! The seam between Waypost's SQL and the engines that run it.
//!
//! Statements are written once, in Postgres's spelling, with `$n` parameters. Every integer is a
//! `BIGINT`, and no parameter, column or result is ever NULL. Lists appear in two forms only:
//! `= ANY($n)`, and `INSERT INTO t (..) SELECT unnest($1), unnest($2), ..` with a list a column.
//! `sqlite::dialect` lists the few other spellings that it translates.

use std::borrow::Cow;

use async_trait::async_trait;

use super::error::{Result, StoreError};

#[async_trait]
pub trait Database: Send + Sync {
    /// Runs read-only statements against one snapshot, and gives the rows of each.
    async fn read(&self, lane: Lane, statements: Vec<Statement>) -> Result<Vec<Rows>>;

    /// Starts a transaction on the primary. Dropping it rolls it back.
    async fn begin(&self, purpose: Purpose) -> Result<Box<dyn Transaction>>;

    /// Of [`Lane::General`]'s connections: how many are in use, and how many there may be.
    fn connections(&self) -> (u32, u32);

    /// Past this, a larger commit makes an import no quicker.
    fn most_rows_per_import(&self) -> usize;

    /// Does the upkeep that an import's commits have put off, most of it beside other writers.
    async fn rest_between_imports(&self) -> Result<()> {
        Ok(())
    }

    /// Whether it is certain that no other process has the store open.
    fn is_alone(&self) -> bool {
        false
    }

    /// How many replicas [`Lane::Replica`] can name.
    fn replicas(&self) -> usize {
        0
    }
}

#[async_trait]
pub trait Transaction: Send {
    /// Runs statements in order, in one round trip. After an error, only dropping is allowed.
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Rows>>;

    /// Runs the last statements and commits. `Ok` means that the commit is on disk.
    async fn commit(self: Box<Self>, last: Vec<Statement>) -> Result<()>;
}

/// Each lane has connections of its own, so that a slow report delays no visitor and no feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Lookup,
    Replica(usize),
    Feed,
    General,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A short write, under the store's timeout. Rows that it updates stay locked until it ends.
    Write,
    /// The same, for more rows than [`super::MAX_ROWS_PER_COMMIT`], and likely to be followed by its like.
    Import,
    /// A [`super::Stretch`].
    Stretch,
    /// A migration or a copy: one at a time across all nodes, and as long as it takes.
    Exclusive,
    /// Reads of one snapshot, for as long as they take.
    Snapshot,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub sql: Cow<'static, str>,
    pub params: Vec<Value>,
}

impl Statement {
    pub fn new(sql: impl Into<Cow<'static, str>>, params: impl Into<Vec<Value>>) -> Self {
        Self { sql: sql.into(), params: params.into() }
    }
}

/// A parameter or a result. Results are never lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Int(i64),
    Text(String),
    Blob(Vec<u8>),
    Ints(Vec<i64>),
    Texts(Vec<String>),
    Blobs(Vec<Vec<u8>>),
}

pub type Rows = Vec<Row>;

/// One result row, read from left to right.
#[derive(Debug)]
pub struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    pub fn into_values(self) -> Vec<Value> {
        self.0.collect()
    }

    pub fn int(&mut self) -> Result<i64> {
        match self.0.next() {
            Some(Value::Int(value)) => Ok(value),
            _ => Err(StoreError::damaged("a column is not an integer")),
        }
    }

    pub fn text(&mut self) -> Result<String> {
        match self.0.next() {
            Some(Value::Text(value)) => Ok(value),
            _ => Err(StoreError::damaged("a column is not text")),
        }
    }

    pub fn blob(&mut self) -> Result<Vec<u8>> {
        match self.0.next() {
            Some(Value::Blob(value)) => Ok(value),
            _ => Err(StoreError::damaged("a column is not a blob")),
        }
    }
}

macro_rules! into_value {
    ($($kind:ident: $type:ty),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$kind(value.into())
            }
        }
    )*};
}

into_value!(Int: i64, Int: bool, Text: String, Text: &str, Blob: Vec<u8>, Ints: Vec<i64>, Texts: Vec<String>);

/// A statement and its parameters.
macro_rules! sql {
    ($text:expr $(, $param:expr)* $(,)?) => {
        $crate::store::database::Statement::new($text, [$($crate::store::database::Value::from($param)),*])
    };
}
pub(super) use sql;

/// Gathers rows into the lists that one `INSERT .. unnest(..)` takes.
pub struct Insert {
    table: &'static str,
    names: &'static str,
    columns: Vec<Value>,
}

impl Insert {
    pub fn new(table: &'static str, names: &'static str) -> Self {
        Self { table, names, columns: Vec::new() }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Value>) {
        for (index, value) in row.into_iter().enumerate() {
            match (self.columns.get_mut(index), value) {
                (Some(Value::Ints(list)), Value::Int(value)) => list.push(value),
                (Some(Value::Texts(list)), Value::Text(value)) => list.push(value),
                (Some(Value::Blobs(list)), Value::Blob(value)) => list.push(value),
                (None, Value::Int(value)) => self.columns.push(Value::Ints(vec![value])),
                (None, Value::Text(value)) => self.columns.push(Value::Texts(vec![value])),
                (None, Value::Blob(value)) => self.columns.push(Value::Blobs(vec![value])),
                _ => unreachable!("each column of {} has one type", self.table),
            }
        }
    }

    /// `None` if there are no rows. `tail` is empty, or an `ON CONFLICT` clause.
    pub fn statement(self, tail: &str) -> Option<Statement> {
        let Self { table, names, columns } = self;
        // `FROM unnest(..)` would first copy each list into a table of its own.
        let lists: Vec<String> = (1..=columns.len()).map(|number| format!("unnest(${number})")).collect();
        let text = format!("INSERT INTO {table} ({names}) SELECT {} {tail}", lists.join(", "));
        (!columns.is_empty()).then(|| Statement::new(text, columns))
    }
}

/// The results of exactly `N` statements.
pub fn each<const N: usize>(results: Vec<Rows>) -> Result<[Rows; N]> {
    results.try_into().map_err(|_| StoreError::Failed("a statement gave no result".to_owned()))
}

pub fn only_row(rows: Rows) -> Result<Row> {
    rows.into_iter().next().ok_or_else(|| StoreError::damaged("a row that must exist is missing"))
}

impl dyn Transaction + '_ {
    pub async fn query(&mut self, statement: Statement) -> Result<Rows> {
        let [rows] = each(self.run(vec![statement]).await?)?;
        Ok(rows)
    }
}
