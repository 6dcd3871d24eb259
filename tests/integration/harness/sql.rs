//! A blocking connection to Postgres.

use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::PATIENCE;

pub(super) struct Sql {
    client: Client,
    runtime: Runtime,
}

impl Sql {
    pub fn connect(url: &str) -> Result<Self, tokio_postgres::Error> {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let (client, connection) = runtime.block_on(tokio_postgres::connect(url, NoTls))?;
        runtime.spawn(connection);
        Ok(Self { client, runtime })
    }

    /// Runs statements, and gives the first column of their rows.
    pub fn run(&self, sql: &str) -> Vec<String> {
        let answer = self.runtime.block_on(async { timeout(PATIENCE, self.client.simple_query(sql)).await });
        let messages = answer.unwrap().unwrap_or_else(|error| panic!("{sql}: {error:?}"));
        let first = |message| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
            _ => None,
        };
        messages.into_iter().filter_map(first).collect()
    }
}
