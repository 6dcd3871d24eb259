//! Parameters and results, to and from Postgres's types.

use tokio_postgres::types::{FromSql, ToSql, Type};

use crate::store::database::{Row, Rows, Value};
use crate::store::error::{Result, StoreError};

/// The rows of each statement, as the driver gives them.
pub type Results = Vec<Vec<tokio_postgres::Row>>;

pub fn parameter(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Int(value) => (value, Type::INT8),
        Value::Text(value) => (value, Type::TEXT),
        Value::Blob(value) => (value, Type::BYTEA),
        Value::Ints(values) => (values, Type::INT8_ARRAY),
        Value::Texts(values) => (values, Type::TEXT_ARRAY),
        Value::Blobs(values) => (values, Type::BYTEA_ARRAY),
    }
}

pub fn decode(results: Results) -> Result<Vec<Rows>> {
    results.into_iter().map(|rows| rows.iter().map(decode_row).collect()).collect()
}

fn decode_row(row: &tokio_postgres::Row) -> Result<Row> {
    let mut values = Vec::with_capacity(row.len());
    for (index, column) in row.columns().iter().enumerate() {
        values.push(match *column.type_() {
            Type::INT8 => Value::Int(get(row, index)?),
            Type::INT4 => Value::Int(get::<i32>(row, index)?.into()),
            Type::INT2 => Value::Int(get::<i16>(row, index)?.into()),
            Type::BOOL => Value::Int(get::<bool>(row, index)?.into()),
            Type::TEXT | Type::VARCHAR | Type::NAME => Value::Text(get(row, index)?),
            Type::BYTEA => Value::Blob(get(row, index)?),
            Type::VOID => continue,
            ref other => {
                return Err(StoreError::damaged(format!("column `{}` has type {other}", column.name())));
            }
        });
    }
    Ok(Row::new(values))
}

fn get<'a, T: FromSql<'a>>(row: &'a tokio_postgres::Row, index: usize) -> Result<T> {
    row.try_get(index)
        .map_err(|_| StoreError::damaged(format!("column `{}` is NULL or malformed", row.columns()[index].name())))
}
