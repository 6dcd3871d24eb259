//! A store of a test's own, and the ways in which it can fail.

use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::Connection;
use tempfile::TempDir;

use super::PATIENCE;

#[derive(Clone)]
pub struct Store(Arc<TempDir>);

impl Store {
    pub fn sqlite() -> Self {
        Self(Arc::new(TempDir::new().unwrap()))
    }

    pub fn url(&self) -> String {
        format!("sqlite://{}", self.file().display())
    }

    pub fn execute(&self, sql: &str) {
        self.connect().execute_batch(sql).unwrap();
    }

    pub fn number(&self, query: &str) -> i64 {
        self.connect().query_row(query, [], |row| row.get(0)).unwrap()
    }

    /// Holds the write lock meanwhile, so that every write stalls.
    pub fn while_locked(&self, meanwhile: impl FnOnce()) {
        let connection = self.connect();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        meanwhile();
        connection.execute_batch("ROLLBACK").unwrap();
    }

    /// Fails reads too. No lock stops a reader of a write-ahead log, so the tables go by other names meanwhile.
    pub fn while_unreadable(&self, meanwhile: impl FnOnce()) {
        let connection = self.connect();
        let query = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
        let mut query = connection.prepare(query).unwrap();
        let tables: Vec<String> = query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        let rename = |from: &str, to: &str| {
            let each = tables.iter().map(|name| format!("ALTER TABLE {from}{name} RENAME TO {to}{name};"));
            self.execute(&format!("BEGIN IMMEDIATE; {} COMMIT", each.collect::<String>()));
        };
        rename("", "away_");
        meanwhile();
        rename("away_", "");
    }

    fn file(&self) -> PathBuf {
        self.0.path().join("waypost.db")
    }

    fn connect(&self) -> Connection {
        let connection = Connection::open(self.file()).unwrap();
        connection.busy_timeout(PATIENCE).unwrap();
        connection
    }
}
