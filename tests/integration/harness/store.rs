//! A store of a test's own, and the ways in which it can fail.

mod dump;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rusqlite::Connection;
use tempfile::TempDir;

use super::postgres::url_of;
use super::sql::Sql;
use super::{PATIENCE, Postgres, Server};

#[derive(Clone)]
pub struct Store(Arc<Place>);

enum Place {
    Folder(TempDir),
    /// On the server that the tests share.
    Database(String),
}

impl Drop for Place {
    fn drop(&mut self) {
        if let (Self::Database(name), false) = (self, std::thread::panicking()) {
            Postgres::shared().sql(&format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}

impl Store {
    pub fn sqlite() -> Self {
        Self(Arc::new(Place::Folder(TempDir::new().unwrap())))
    }

    pub fn postgres() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("links{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Postgres::shared().sql(&format!("CREATE DATABASE {name} OWNER waypost"));
        Self(Arc::new(Place::Database(name)))
    }

    pub fn url(&self) -> String {
        match &*self.0 {
            Place::Folder(folder) => format!("sqlite://{}", file_in(folder).display()),
            Place::Database(name) => url_of(&Postgres::shared().address().to_string(), name),
        }
    }

    pub fn execute(&self, sql: &str) {
        match &*self.0 {
            Place::Folder(folder) => open(folder).execute_batch(sql).unwrap(),
            Place::Database(name) => drop(connect(name).run(sql)),
        }
    }

    pub fn number(&self, query: &str) -> i64 {
        match &*self.0 {
            Place::Folder(folder) => open(folder).query_row(query, [], |row| row.get(0)).unwrap(),
            Place::Database(name) => connect(name).run(query)[0].parse().unwrap(),
        }
    }

    /// Holds the write lock meanwhile, so that every write of links or clicks stalls.
    pub fn while_locked(&self, meanwhile: impl FnOnce()) {
        match &*self.0 {
            Place::Folder(folder) => {
                let connection = open(folder);
                connection.execute_batch("BEGIN IMMEDIATE").unwrap();
                meanwhile();
                connection.execute_batch("ROLLBACK").unwrap();
            }
            Place::Database(name) => {
                let connection = connect(name);
                connection.run("BEGIN; LOCK waypost_head, waypost_click_writers IN EXCLUSIVE MODE");
                meanwhile();
                connection.run("ROLLBACK");
            }
        }
    }

    /// Fails reads too.
    pub fn while_unreadable(&self, meanwhile: impl FnOnce()) {
        match &*self.0 {
            // No lock stops a reader of a write-ahead log, so the tables go by other names meanwhile.
            Place::Folder(folder) => {
                let connection = open(folder);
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
            Place::Database(name) => {
                let server = Postgres::shared();
                server.sql(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false"));
                let end = format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'");
                super::eventually("its connections to end", || server.sql(&end).is_empty());
                meanwhile();
                server.sql(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true"));
            }
        }
    }
}

fn file_in(folder: &TempDir) -> PathBuf {
    folder.path().join("waypost.db")
}

fn open(folder: &TempDir) -> Connection {
    let connection = Connection::open(file_in(folder)).unwrap();
    connection.busy_timeout(PATIENCE).unwrap();
    connection
}

fn connect(database: &str) -> Sql {
    Sql::connect(&Postgres::shared().superuser(database)).unwrap()
}
