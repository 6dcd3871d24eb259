//! Copying a whole store, from one snapshot, while it is in use.

use std::path::Path;

use super::database::{Insert, Lane, Purpose, Statement, Transaction, Value, only_row, sql};
use super::links::ALL_COLUMNS;
use super::{Result, Store, StoreError};

const ROWS_PER_PAGE: usize = 2000;

/// Each table, its columns, and how many of the first are its primary key. The saved survey and
/// the search index are left behind: a node makes them again.
const TABLES: [(&str, &str, usize); 18] = [
    ("waypost_meta", "name, value", 1),
    ("waypost_head", "store_id, stamp, last_link_id, links, code_counter, code_secret", 1),
    ("waypost_links", ALL_COLUMNS, 1),
    ("waypost_tags", "tag, created_at, link_id", 3),
    ("waypost_history", "stamp, changed_at, link_id, flags, key, actor, previous", 1),
    ("waypost_keys", "name, hash, role, sites, created_at, expires_at, last_used_at", 1),
    ("waypost_sign_ins", "hash, name, credential, created_at, lapses_at", 1),
    ("waypost_secrets", "name, text, lapses_at", 1),
    ("waypost_receipts", "name, created_at, receipt", 1),
    ("waypost_uses", "link_id, uses", 1),
    ("waypost_previews", "link_id, due_at, dead, preview", 1),
    ("waypost_complaints", "link_id, made_at, reason", 2),
    ("waypost_click_writers", "writer, batch, saved_at", 1),
    ("waypost_click_log", "part, writer, batch, counts, details", 3),
    ("waypost_click_parts", "part, folded_at", 1),
    ("waypost_tallies", "subject, period, tally", 2),
    ("waypost_recent_tallies", "subject, period, tally", 2),
    ("waypost_totals", "subject, people, bots", 1),
];

impl Store {
    /// Copies everything in one transaction, so that a failed copy leaves `destination` empty.
    /// Reports each page of rows to `progress`, and gives the number of links and tombstones.
    pub async fn copy_to(&self, destination: &Self, mut progress: impl FnMut(usize)) -> Result<u64> {
        let mut source = self.begin(Purpose::Snapshot).await?;
        let mut copy = destination.begin(Purpose::Exclusive).await?;
        let held = sql!("SELECT links + (SELECT count(*) FROM waypost_keys) FROM waypost_head FOR UPDATE");
        if only_row(copy.query(held).await?)?.int()? > 0 {
            return Err(StoreError::Misconfigured("the destination is not empty: it holds links or keys".to_owned()));
        }
        for (table, columns, key_width) in TABLES {
            copy.query(sql!(format!("DELETE FROM {table}"))).await?;
            let mut after = Vec::new();
            loop {
                let (page, rows) = read_page(&mut *source, (table, columns, key_width), &mut after).await?;
                let Some(insert) = page.statement("") else { break };
                copy.query(insert).await?;
                progress(rows);
            }
        }
        let links = only_row(source.query(sql!("SELECT links FROM waypost_head")).await?)?.int()?;
        copy.commit(Vec::new()).await?;
        Ok(links.unsigned_abs())
    }

    /// Writes a SQLite store into an empty file.
    pub async fn back_up(&self, empty_file: &Path) -> Result<()> {
        let path =
            empty_file.to_str().ok_or_else(|| StoreError::Misconfigured("the file name is not UTF-8".to_owned()))?;
        self.query(Lane::General, sql!("VACUUM INTO $1", path)).await.map(drop)
    }
}

/// The rows that follow the primary key `after`, which moves on to the last of them.
async fn read_page(
    source: &mut dyn Transaction,
    (table, columns, key_width): (&'static str, &'static str, usize),
    after: &mut Vec<Value>,
) -> Result<(Insert, usize)> {
    let key = columns.split(", ").take(key_width).collect::<Vec<_>>().join(", ");
    let params = (1..=key_width).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ");
    let condition = if after.is_empty() { String::new() } else { format!("WHERE ({key}) > ({params})") };
    let text = format!("SELECT {columns} FROM {table} {condition} ORDER BY {key} LIMIT {ROWS_PER_PAGE}");
    let rows = source.query(Statement::new(text, after.clone())).await?;
    let (mut page, count) = (Insert::new(table, columns), rows.len());
    for row in rows {
        let values = row.into_values();
        *after = values[..key_width].to_vec();
        page.push(values);
    }
    Ok((page, count))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{StoreSettings, StoreUrl};

    #[tokio::test]
    async fn every_column_of_the_schema_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let settings = StoreSettings { url: StoreUrl::Sqlite(folder.path().join("a.db")), ..StoreSettings::default() };
        let schema = sql!(
            "SELECT t.name, (SELECT group_concat(name, ', ') FROM pragma_table_info(t.name)) FROM sqlite_schema t
             WHERE type = 'table' AND name <> 'waypost_survey' AND name NOT LIKE 'waypost_search%' ORDER BY rowid"
        );
        let rows = Store::new(&settings).unwrap().query(Lane::General, schema).await.unwrap();
        let found: Vec<_> = rows.into_iter().map(|mut row| (row.text().unwrap(), row.text().unwrap())).collect();
        assert_eq!(found, TABLES.map(|(table, columns, _)| (table.to_owned(), columns.to_owned())));
    }
}
