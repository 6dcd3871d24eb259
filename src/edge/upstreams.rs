//! The servers behind each site: whose turn it is, and which are failing.

mod endpoint;
mod pool;
mod probe;
mod tunnel;

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use foldhash::HashMap;
use futures::FutureExt;
use futures::future::join_all;
use url::Url;

pub use endpoint::Endpoint;
pub use pool::Pool;
pub use tunnel::prepare_for_tunnel;

use crate::config::{ConfigError, Settings};
use crate::link::{Site, Sites};

const RESOLVE_EVERY: Duration = Duration::from_secs(2);
const LOOK_FOR_DUE_CHECKS_EVERY: Duration = Duration::from_millis(100);

pub struct Upstreams {
    pools: ArcSwap<Pools>,
    prober: probe::Prober,
}

/// By the name of the site.
pub struct Pools(HashMap<Arc<str>, Arc<Pool>>);

impl Pools {
    pub async fn new(settings: &Settings, sites: &Sites) -> Result<Self, ConfigError> {
        let pool = |site: &Site| Ok((site.name.clone(), Arc::new(Pool::new(settings, site)?)));
        let pools = Self(sites.iter().filter(|site| site.has_pages()).map(pool).collect::<Result<_, ConfigError>>()?);
        pools.resolve().await;
        Ok(pools)
    }

    async fn resolve(&self) {
        join_all(self.0.values().map(|pool| pool.resolve())).await;
    }
}

impl Upstreams {
    pub fn new(pools: Pools) -> Arc<Self> {
        Arc::new(Self { pools: ArcSwap::from_pointee(pools), prober: probe::Prober::default() })
    }

    /// Pingora panics if it cannot read the system's certificates, so a node does not leave that to the first
    /// check, which may come because no file descriptors are left.
    pub fn prepare_checks(&self) {
        if !self.pools.load().0.is_empty() {
            self.prober.connector();
        }
    }

    pub fn replace(&self, pools: Pools) {
        for (name, pool) in &pools.0 {
            self.pool(name).inspect(|before| pool.take_over_from(before));
        }
        self.pools.store(Arc::new(pools));
    }

    pub(super) fn pool(&self, site: &str) -> Option<Arc<Pool>> {
        self.pools.load().0.get(site).cloned()
    }

    pub async fn keep_resolving(self: Arc<Self>) -> Infallible {
        loop {
            tokio::time::sleep(RESOLVE_EVERY).await;
            self.pools.load_full().resolve().await;
        }
    }

    /// With a health path every address is asked for it. Without, only those that failed a visitor are tried again.
    pub async fn keep_checking(self: Arc<Self>) -> Infallible {
        loop {
            let pools = self.pools.load_full();
            endpoint::report_health(pools.0.values().map(|pool| (&*pool.site, pool.endpoints())));
            for pool in pools.0.values() {
                let wanted = |endpoint: &&Arc<Endpoint>| pool.settings.health_path.is_some() || endpoint.is_down();
                for endpoint in
                    pool.endpoints().iter().filter(wanted).filter(|endpoint| endpoint.begin_check(Instant::now()))
                {
                    let (this, pool, endpoint) = (self.clone(), pool.clone(), endpoint.clone());
                    tokio::spawn(async move {
                        // A check that never ended would leave the address down for good.
                        let health = AssertUnwindSafe(this.prober.health(&pool, &endpoint)).catch_unwind().await;
                        let health = health.unwrap_or_else(|_| Err("the check panicked".to_owned()));
                        endpoint.end_check(health, pool.settings.health_every)
                    });
                }
            }
            tokio::time::sleep(LOOK_FOR_DUE_CHECKS_EVERY).await;
        }
    }

    /// The status that a site gives a visitor for a path, or why it gives none.
    pub async fn status_of(&self, site: &Site, path: &str) -> Result<u16, String> {
        let pool = self.pool(&site.name).ok_or("the site has no upstream")?;
        self.first_answer(&pool, path, Vec::new()).await
    }

    /// The status with which some address of this one upstream answers for its health path, or else its root.
    pub async fn check(&self, site: &Site, upstream: &Url) -> Result<u16, String> {
        let pool = self.pool(&site.name).ok_or("the site has no upstream")?;
        let others = pool.endpoints().iter().filter(|endpoint| endpoint.url != *upstream).cloned().collect();
        let path = pool.settings.health_path.as_ref().map_or("/", |path| path.0.as_str());
        self.first_answer(&pool, path, others).await.map_err(|cause| format!("{upstream}: {cause}"))
    }

    async fn first_answer(&self, pool: &Pool, path: &str, mut tried: Vec<Arc<Endpoint>>) -> Result<u16, String> {
        let mut answer = Err("its name does not resolve".to_owned());
        while let Some(endpoint) = pool.pick(&tried).filter(|_| answer.is_err()) {
            answer = self.prober.status(pool, &endpoint, path).await;
            tried.push(endpoint);
        }
        answer
    }
}
