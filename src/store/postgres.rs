//! Postgres behind [`Database`].
//!
//! Nothing outlives a transaction on the server (no named statement, no session setting), so a
//! pooler in transaction mode may stand between.

mod cancel;
mod connection;
mod failure;
mod pool;
mod server;
mod tls;
mod transaction;
mod url;
mod values;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use self::connection::{Batch, State};
use self::pool::Pool;
use self::server::Server;
use self::transaction::{Openings, PostgresTransaction};
use self::url::{Access, Url};
use super::database::{Database, Lane, Purpose, Rows, Statement, Transaction};
use super::error::{Result, StoreError};
use crate::config::{StoreSettings, StoreUrl};

/// Lookups are batched, so a few queries in flight keep up with the edge.
const LOOKUP_CONNECTIONS: u32 = 4;

const MOST_ROWS_PER_IMPORT: usize = 4000;

pub struct Postgres {
    lookup: Pool,
    feed: Pool,
    general: Pool,
    replicas: Vec<Pool>,
    openings: Arc<Openings>,
}

impl Postgres {
    /// Checks the URLs and reads the certificates that they name. Connects to nothing.
    pub fn new(url: &str, settings: &StoreSettings) -> Result<Self> {
        let timeout = settings.timeout;
        if timeout.is_zero() {
            return Err(StoreError::Misconfigured("store.timeout must be above zero".into()));
        }
        let primary = server("store.url", url, Some(Access::ReadWrite), timeout)?;
        let replicas = settings.replicas.iter().enumerate().map(|(index, url)| {
            let setting = format!("store.replicas[{index}]");
            match url {
                StoreUrl::Postgres(url) => Ok(Pool::new(server(&setting, url, None, timeout)?, LOOKUP_CONNECTIONS)),
                StoreUrl::Sqlite(_) => Err(StoreError::Misconfigured(format!("{setting}: expected postgres://..."))),
            }
        });
        Ok(Self {
            lookup: Pool::new(primary.clone(), LOOKUP_CONNECTIONS),
            feed: Pool::new(primary.clone(), 1),
            general: Pool::new(primary, settings.connections.get()),
            replicas: replicas.collect::<Result<_>>()?,
            openings: Arc::new(Openings::new(timeout)),
        })
    }

    fn pool(&self, lane: Lane) -> Result<&Pool> {
        match lane {
            Lane::Lookup => Ok(&self.lookup),
            Lane::Feed => Ok(&self.feed),
            Lane::General => Ok(&self.general),
            Lane::Replica(index) => {
                self.replicas.get(index).ok_or_else(|| StoreError::Failed(format!("there is no replica {index}")))
            }
        }
    }
}

/// `access` overrides what the URL asks for.
fn server(setting: &str, url: &str, access: Option<Access>, timeout: Duration) -> Result<Arc<Server>> {
    Url::parse(url)
        .and_then(|url| Server::new(Url { access: access.unwrap_or(url.access), ..url }, timeout))
        .map(Arc::new)
        .map_err(|cause| StoreError::Misconfigured(format!("{setting}: {cause}")))
}

#[async_trait]
impl Database for Postgres {
    async fn read(&self, lane: Lane, statements: Vec<Statement>) -> Result<Vec<Rows>> {
        let several = statements.len() > 1;
        let batch = Batch {
            opening: several.then_some(&self.openings.read),
            statements: &statements,
            commit: several,
            during: State::Cancellable,
        };
        let results = self.pool(lane)?.lease().await?.start(batch).await?;
        values::decode(results)
    }

    async fn begin(&self, purpose: Purpose) -> Result<Box<dyn Transaction>> {
        let lease = self.general.lease().await?;
        Ok(Box::new(PostgresTransaction::new(lease, purpose, self.openings.clone())))
    }

    fn most_rows_per_import(&self) -> usize {
        MOST_ROWS_PER_IMPORT
    }

    fn connections(&self) -> (u32, u32) {
        self.general.usage()
    }

    fn replicas(&self) -> usize {
        self.replicas.len()
    }
}
