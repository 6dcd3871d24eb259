//! Runs a statement in Postgres's spelling on SQLite.

use std::rc::Rc;

use rusqlite::types::{Value as Owned, ValueRef};
use rusqlite::{CachedStatement, Connection};

use crate::store::database::{Row, Rows, Statement, Value};
use crate::store::{Result, StoreError};

/// Its `VALUES` twin runs once for each position in the lists.
const FROM_LISTS: &str = "SELECT unnest(";

const SPELLINGS: [(&str, &str); 10] = [
    ("$", "?"),
    ("= ANY(", "IN rarray("),
    (FROM_LISTS, "VALUES ("),
    ("), unnest(", ", "),
    // A write transaction has locked the whole database already.
    (" FOR UPDATE", ""),
    // SQLite's LIKE ignores the case of ASCII letters.
    (" ILIKE ", " LIKE "),
    (" COLLATE \"C\"", ""),
    ("pg_class WHERE pg_table_is_visible(oid) AND relname", "sqlite_schema WHERE name"),
    // With no statistics, it must sometimes be told which index to take.
    ("/*sqlite", ""),
    ("sqlite*/", ""),
];

const TABLE_SPELLINGS: [(&str, &str); 4] = [
    ("BIGINT", "INTEGER"),
    ("BYTEA", "BLOB"),
    ("/* clustered */", "WITHOUT ROWID"),
    (" WITH (toast_tuple_target = 8160)", ""),
];

pub fn run(connection: &Connection, statement: Statement) -> Result<Rows> {
    let Statement { sql, params } = statement;
    let for_tables = if sql.contains("CREATE TABLE") { &TABLE_SPELLINGS[..] } else { &[] };
    let is_from_lists = sql.contains(FROM_LISTS);
    let text = SPELLINGS.iter().chain(for_tables).fold(sql, |text, (postgres, sqlite)| {
        if text.contains(postgres) { text.replace(postgres, sqlite).into() } else { text }
    });
    let mut prepared = connection.prepare_cached(&text)?;
    let mut rows = Vec::new();
    if is_from_lists {
        while_lists_last(&mut prepared, &params, &mut rows)?;
    } else {
        for (number, param) in (1..).zip(params) {
            bind(&mut prepared, number, param)?;
        }
        collect(&mut prepared, &mut rows)?;
    }
    Ok(rows)
}

fn while_lists_last(prepared: &mut CachedStatement<'_>, lists: &[Value], rows: &mut Rows) -> Result<()> {
    for position in 0.. {
        for (number, list) in (1..).zip(lists) {
            let bound = match list {
                Value::Ints(list) => {
                    list.get(position).map(|item| prepared.raw_bind_parameter::<usize, _>(number, item))
                }
                Value::Texts(list) => {
                    list.get(position).map(|item| prepared.raw_bind_parameter::<usize, _>(number, item))
                }
                Value::Blobs(list) => {
                    list.get(position).map(|item| prepared.raw_bind_parameter::<usize, _>(number, item))
                }
                _ => None,
            };
            let Some(bound) = bound else { return Ok(()) };
            bound?;
        }
        collect(prepared, rows)?;
    }
    Ok(())
}

fn bind(prepared: &mut CachedStatement<'_>, number: usize, param: Value) -> rusqlite::Result<()> {
    fn array<T: Into<Owned>>(list: Vec<T>) -> Rc<Vec<Owned>> {
        Rc::new(list.into_iter().map(T::into).collect())
    }
    match param {
        Value::Int(value) => prepared.raw_bind_parameter(number, value),
        Value::Text(value) => prepared.raw_bind_parameter(number, value),
        Value::Blob(value) => prepared.raw_bind_parameter(number, value),
        Value::Ints(list) => prepared.raw_bind_parameter(number, array(list)),
        Value::Texts(list) => prepared.raw_bind_parameter(number, array(list)),
        Value::Blobs(list) => prepared.raw_bind_parameter(number, array(list)),
    }
}

fn collect(prepared: &mut CachedStatement<'_>, rows: &mut Rows) -> Result<()> {
    let width = prepared.column_count();
    let mut results = prepared.raw_query();
    while let Some(row) = results.next()? {
        let mut values = Vec::with_capacity(width);
        for column in 0..width {
            values.push(match row.get_ref(column)? {
                ValueRef::Integer(value) => Value::Int(value),
                ValueRef::Text(value) => Value::Text(str::from_utf8(value).map_err(StoreError::damaged)?.to_owned()),
                ValueRef::Blob(value) => Value::Blob(value.to_vec()),
                ValueRef::Null | ValueRef::Real(_) => {
                    return Err(StoreError::damaged("a column is NULL or a fraction"));
                }
            });
        }
        rows.push(Row::new(values));
    }
    Ok(())
}
