//! Brings a store to this release's format, in one transaction that one node runs at a time.

use super::clicks::SITES_PART;
use super::database::{Database, Insert, Lane, Purpose, Rows, Statement, each, only_row, sql};
use super::{Result, Stamp, StoreError, now};

/// The script at index `n` turns format `n` into `n + 1`.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
const FORMAT: i64 = MIGRATIONS.len() as i64;

const FIND_META: &str = "SELECT count(*) FROM pg_class WHERE pg_table_is_visible(oid) AND relname = 'waypost_meta'";
const READ_FORMAT: &str = "SELECT value FROM waypost_meta WHERE name = 'format'";

/// Takes no lock, and needs no right to create tables.
pub async fn is_current(database: &dyn Database) -> Result<bool> {
    let [tables] = each(database.read(Lane::General, vec![sql!(FIND_META)]).await?)?;
    if only_row(tables)?.int()? == 0 {
        return Ok(false);
    }
    let [rows] = each(database.read(Lane::General, vec![sql!(READ_FORMAT)]).await?)?;
    Ok(format(rows)? == FORMAT)
}

pub async fn run(database: &dyn Database) -> Result<()> {
    let mut transaction = database.begin(Purpose::Exclusive).await?;
    let create = sql!("CREATE TABLE IF NOT EXISTS waypost_meta (name TEXT PRIMARY KEY, value BIGINT NOT NULL)");
    let [_, rows] = each(transaction.run(vec![create, sql!(READ_FORMAT)]).await?)?;
    let found = format(rows)?;

    let scripts = MIGRATIONS.iter().skip(usize::try_from(found).map_err(StoreError::damaged)?);
    let mut statements: Vec<Statement> =
        scripts.flat_map(|script| script.split_terminator(";\n")).map(|text| sql!(text)).collect();
    if found == 0 {
        statements.extend(first_rows());
    }
    statements.push(set_meta("format", FORMAT));
    transaction.commit(statements).await
}

pub fn set_meta(name: &str, value: i64) -> Statement {
    sql!(
        "INSERT INTO waypost_meta VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        name,
        value
    )
}

fn format(rows: Rows) -> Result<i64> {
    let found = rows.into_iter().next().map_or(Ok(0), |mut row| row.int())?;
    if found > FORMAT {
        return Err(StoreError::Newer { found, supported: FORMAT });
    }
    Ok(found)
}

fn first_rows() -> impl Iterator<Item = Statement> {
    let stamp = Stamp::first();
    let (store_id, code_secret) = (rand::random_range(1..i64::MAX), rand::random::<[u8; 32]>().to_vec());
    let mut parts = Insert::new("waypost_click_parts", "part, folded_at");
    (0..=SITES_PART).for_each(|part| parts.push([part.into(), 0.into()]));
    [
        sql!("INSERT INTO waypost_head VALUES ($1, $2, 0, 0, 0, $3)", store_id, stamp.0, code_secret),
        sql!("INSERT INTO waypost_history VALUES ($1, $2, 0, 0, '', '', '')", stamp.0, now().as_microsecond()),
        set_meta("next_sweep", 0),
        set_meta("statistics_swept_to", i64::MIN),
    ]
    .into_iter()
    .chain(parts.statement(""))
}
