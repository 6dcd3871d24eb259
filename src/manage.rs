//! Every use case that writes or reports, with its permission check. The API, the dashboard, the
//! command line and the importer only translate.

mod abuse;
mod actor;
mod census;
mod choices;
mod codes;
mod create;
mod edit;
mod export;
mod fields;
#[cfg(test)]
#[path = "../tests/fuzz/manage.rs"]
pub mod fuzz;
mod history;
mod housekeeping;
mod keys;
mod loops;
mod pages;
mod policy;
mod previews;
mod public;
mod qr;
mod read;
mod refusal;
mod report;
mod reputation;
mod save;
mod sign_ins;
mod sign_on;
mod status;
mod trial;
mod view;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use jiff::Timestamp;
use tokio::sync::Semaphore;

pub use abuse::{AbuseReport, Ruling};
pub use actor::Actor;
pub use choices::MAX_RULES;
pub use create::{Effect, ImportMode, ImportedLink, MAX_BULK, OnConflict, Past};
pub use edit::{BulkAction, BulkChange, Change};
pub use export::{ExportFilter, LinkRecord, Pages};
pub use fields::LinkFields;
pub use history::{Entry, History, HistoryQuery};
pub use keys::{KeyFields, KeyView, NewKey};
pub use pages::SiteProbe;
use policy::Policy;
pub use previews::Previewer;
pub use public::{PublicFields, PublicLink};
pub use qr::{QrFormat, QrQuery};
pub use read::{ListQuery, Page};
pub use refusal::{Kind, Refusal, Result};
pub use report::{Interval, Period, Report, ReportFormat, ReportQuery, Share};
pub use sign_ins::Token;
pub use status::{Condition, Finding, Inspector};
pub use trial::{Destination, Persona};
pub use view::LinkView;
pub use webhooks::Webhook;

use crate::config::{Role, Settings};
// What the use cases take and give, so that those who translate them need no other module.
pub use crate::link::{
    Code, Conditions, DEFAULT_SITE, PublicRequest, Rule, Site, Sites, Status, Target, Variant, decode_path,
};
use crate::link::{Key, Link};
use crate::resolve::{Guards, Resolver};
pub use crate::store::{Counts, MAX_ROWS_PER_COMMIT, Pick, Sort, State, Stretch};
use crate::store::{Store, StoreError, Stored, Write};

const HEAVY_READ_TIMEOUT: Duration = Duration::from_mins(1);

pub struct Manager {
    store: Store,
    /// This node's own, where it serves visitors.
    resolver: Option<Arc<Resolver>>,
    guards: Arc<Guards>,
    probe: Arc<dyn SiteProbe>,
    policy: ArcSwap<Policy>,
    known_keys: keys::KnownKeys,
    known_sign_ins: sign_ins::KnownSignIns,
    heavy_reads: Semaphore,
}

impl Manager {
    pub fn new(
        settings: &Settings,
        sites: Arc<Sites>,
        store: Store,
        resolver: Option<Arc<Resolver>>,
        guards: Arc<Guards>,
        probe: Arc<dyn SiteProbe>,
    ) -> Self {
        let policy = ArcSwap::new(Policy::new(settings, sites, guards.clone()));
        let heavy_reads = Semaphore::new(settings.store.connections.get().div_ceil(3) as usize);
        let (known_keys, known_sign_ins) = Default::default();
        Self { store, resolver, guards, probe, policy, known_keys, known_sign_ins, heavy_reads }
    }

    pub fn reload(&self, settings: &Settings, sites: Arc<Sites>) {
        self.policy.store(Policy::new(settings, sites, self.guards.clone()));
    }

    pub fn sites(&self) -> Arc<Sites> {
        self.policy.load().sites.clone()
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

    /// A link that is not deleted, by any of its exact codes.
    async fn existing(&self, site: &Site, typed: &str) -> Result<Stored> {
        Ok(self.named(site, typed, false).await?.0)
    }

    /// The link of an exact code, and that code if it is a second one.
    async fn named(&self, site: &Site, typed: &str, may_be_deleted: bool) -> Result<(Stored, Option<Code>)> {
        let code = Code::parse(typed).map_err(|_| Refusal::no_link(typed))?;
        let siblings = self.store.links_at(&[Key::new(&site.name, code.as_str())]).await?;
        let is_usable = |stored: &Stored| may_be_deleted || !stored.link.deleted;
        let found = siblings.into_iter().find(|stored| stored.link.code == code && is_usable(stored));
        let alias = found.as_ref().and_then(|found| found.link.options.copy_of.as_ref()).map(|_| code);
        let link = self.original_of(found).await?.filter(is_usable);
        link.map(|link| (link, alias)).ok_or_else(|| Refusal::no_link(typed))
    }

    async fn original_of(&self, found: Option<Stored>) -> Result<Option<Stored>> {
        match found.as_ref().and_then(|found| found.link.options.copy_of.as_ref()) {
            Some((id, _)) => Ok(self.store.links_by_id(vec![*id]).await?.pop()),
            None => Ok(found),
        }
    }
}

/// Equal for links with the same site, owner, target and options. A link that was given a lifetime
/// is compared by that, since its date differs with each request.
fn fingerprint(link: &Link, lifetime: Option<jiff::SignedDuration>) -> i64 {
    if link.deleted || link.options.disabled || link.options.is_secret() || link.options.is_anonymous {
        return 0;
    }
    let mut options = link.options.clone();
    options.expires_at = options.expires_at.filter(|_| lifetime.is_none());
    options.tags.sort();
    let facts = (&link.site, &link.owner, &link.long_url, options, lifetime.map(|lifetime| lifetime.as_secs()));
    xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&facts).expect("links always serialise")).cast_signed() | 1
}

fn ago(duration: Duration) -> Timestamp {
    Timestamp::now().saturating_sub(duration).unwrap_or(Timestamp::MIN)
}
