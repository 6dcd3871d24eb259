//! Every use case that writes or reports, with its permission check. The API, the command line and
//! the importer only translate.

mod actor;
mod codes;
mod create;
mod edit;
mod fields;
mod housekeeping;
mod keys;
mod loops;
mod pages;
mod read;
mod refusal;
mod report;
mod view;
mod webhooks;

use std::sync::Arc;

use arc_swap::ArcSwap;
use jiff::Timestamp;
use tokio::sync::Semaphore;

pub use actor::{Actor, Role};
pub use create::{Effect, ImportMode, MAX_BULK, OnConflict};
pub use fields::LinkFields;
pub use keys::{KeyView, NewKey};
pub use pages::SiteProbe;
pub use read::{ListQuery, Page};
pub use refusal::{Kind, Refusal, Result};
pub use report::{Report, ReportFormat, ReportQuery};
pub use view::LinkView;
pub use webhooks::Webhook;

use crate::config::{CodeSettings, LinkSettings, Settings};
use crate::link::{Code, DEFAULT_SITE, Link, Site, Sites};
use crate::resolve::Resolver;
pub use crate::store::{MAX_ROWS_PER_COMMIT, Sort};
use crate::store::{Store, StoreError, Stored, Write};

const HEAVY_READ_TIMEOUT: std::time::Duration = std::time::Duration::from_mins(1);

pub struct Manager {
    store: Store,
    /// This node's own, where it serves visitors.
    resolver: Option<Arc<Resolver>>,
    probe: Arc<dyn SiteProbe>,
    policy: ArcSwap<Policy>,
    sign_ins: keys::SignIns,
    heavy_reads: Semaphore,
}

/// The settings that a reload replaces.
struct Policy {
    sites: Arc<Sites>,
    links: LinkSettings,
    codes: CodeSettings,
}

impl Policy {
    fn new(settings: &Settings, sites: Arc<Sites>) -> Arc<Self> {
        Arc::new(Self { sites, links: settings.links.clone(), codes: settings.codes.clone() })
    }

    fn site(&self, name: Option<&str>) -> Result<&Site> {
        self.sites.named(name.unwrap_or(DEFAULT_SITE)).ok_or_else(|| {
            let names: Vec<&str> = self.sites.iter().map(|site| &*site.name).collect();
            Refusal::invalid("site", format_args!("must be one of: {}", names.join(", ")))
        })
    }
}

impl Manager {
    pub fn new(
        settings: &Settings,
        sites: Arc<Sites>,
        store: Store,
        resolver: Option<Arc<Resolver>>,
        probe: Arc<dyn SiteProbe>,
    ) -> Self {
        Self {
            heavy_reads: Semaphore::new(settings.store.connections.get().div_ceil(3) as usize),
            store,
            resolver,
            probe,
            policy: ArcSwap::new(Policy::new(settings, sites)),
            sign_ins: keys::SignIns::default(),
        }
    }

    pub fn reload(&self, settings: &Settings, sites: Arc<Sites>) {
        self.policy.store(Policy::new(settings, sites));
    }

    pub fn sites(&self) -> Arc<Sites> {
        self.policy.load().sites.clone()
    }

    /// Fails with the names of the sites if there is none of this name.
    pub fn require_site(&self, name: Option<&str>) -> Result<()> {
        self.policy.load().site(name).map(drop)
    }

    /// Returns once the write is on disk and this node's visitors see it.
    async fn write<W: Write>(&self, write: W) -> Result<W::Output> {
        let output = self.store.write(write).await?;
        if let Some(resolver) = &self.resolver {
            let unconfirmed =
                |_| StoreError::Unavailable("the change was saved, but could not be read back".to_owned());
            tokio::time::timeout(self.store.timeout(), resolver.catch_up()).await.map_err(unconfirmed)?;
        }
        Ok(output)
    }

    /// Reports and searches take turns on a third of the connections, so that writes, clicks and sign-ins always find one.
    async fn heavy_read<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        let in_turn = async {
            let _turn = self.heavy_reads.acquire().await;
            read.await
        };
        let too_slow = |_| StoreError::Unavailable(format!("the query took over {HEAVY_READ_TIMEOUT:?}"));
        tokio::time::timeout(HEAVY_READ_TIMEOUT, in_turn).await.map_err(too_slow)?
    }

    /// A link that is not deleted, by its exact code.
    async fn existing(&self, site: &Site, typed: &str) -> Result<Stored> {
        let code = Code::parse(typed).map_err(|_| Refusal::no_link(typed))?;
        let siblings = self.store.links_at(&[crate::link::Key::new(&site.name, code.as_str())]).await?;
        siblings
            .into_iter()
            .find(|stored| stored.link.code == code && !stored.link.deleted)
            .ok_or_else(|| Refusal::no_link(typed))
    }
}

/// Equal for links with the same site, owner, target and options. A link that was given a lifetime
/// is compared by that, since its date differs with each request.
fn fingerprint(link: &Link, lifetime: Option<jiff::SignedDuration>) -> i64 {
    if link.deleted || link.options.disabled {
        return 0;
    }
    let mut options = link.options.clone();
    options.expires_at = options.expires_at.filter(|_| lifetime.is_none());
    options.tags.sort();
    let facts = (&link.site, &link.owner, &link.long_url, options, lifetime.map(|lifetime| lifetime.as_secs()));
    xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&facts).expect("links always serialise")).cast_signed() | 1
}

fn ago(duration: std::time::Duration) -> Timestamp {
    Timestamp::now().saturating_sub(duration).unwrap_or(Timestamp::MIN)
}
