//! Every link that a key may see, page by page, for an export.

use std::time::Duration;

use serde::Serialize;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;

use super::read::terms_and_tag;
use super::{Actor, Kind, LinkView, Manager, Refusal, Result, Role, State};
use crate::link::Sites;
use crate::resolve::RetryAfter;
use crate::store::{Counted, Export, Filter};

/// Each holds one of the store's connections for as long as its reader takes.
static EXPORTS: Semaphore = Semaphore::const_new(2);
const WAIT_FOR_A_TURN: Duration = Duration::from_secs(30);
/// An open snapshot keeps the store from clearing away old rows.
const READER_PATIENCE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct ExportFilter {
    /// Unset: every site that the key may use.
    pub site: Option<String>,
    pub q: Option<String>,
    pub tag: Option<String>,
    pub state: Option<State>,
}

/// A link with all that it takes to make it again.
#[derive(Serialize)]
pub struct LinkRecord {
    #[serde(flatten)]
    pub link: LinkView,
    pub bot_count: u64,
    /// Redirects that count against `max_clicks`.
    pub uses: u64,
    pub generated: bool,
    pub is_anonymous: bool,
    /// Disabled by an admin, so that its owner cannot change it.
    pub is_held: bool,
    /// For admins only, since a hash can be guessed at without limit.
    pub password_hash: Option<String>,
}

impl LinkRecord {
    fn new(sites: &Sites, actor: &Actor, Counted { stored, clicks, uses }: Counted) -> Self {
        let (link, site) = (&stored.link, sites.named(&stored.link.site));
        let mut record = Self {
            bot_count: clicks.bots,
            uses,
            generated: link.generated,
            is_anonymous: link.options.is_anonymous,
            is_held: link.options.is_held,
            password_hash: link.options.password_hash.clone().filter(|_| actor.role == Role::Admin),
            link: LinkView::new(site.unwrap_or(sites.for_host(b"")), stored, clicks.people, None),
        };
        if site.is_none() {
            record.link.short_url.clear();
        }
        record
    }
}

/// The pages of an export. Dropping it ends the export.
pub struct Pages {
    pages: mpsc::Receiver<Vec<LinkRecord>>,
    reading: JoinHandle<Result<()>>,
}

impl Pages {
    /// `None` only once every link has been given.
    pub async fn next(mut self) -> Result<Option<(Vec<LinkRecord>, Self)>> {
        match self.pages.recv().await {
            Some(page) => Ok(Some((page, self))),
            None => self.reading.await.map_err(|error| Refusal::new(Kind::Internal, error))?.map(|()| None),
        }
    }
}

impl Manager {
    /// Site by site and oldest first, as the links were at one moment.
    pub async fn export(&self, actor: &Actor, wanted: ExportFilter) -> Result<Pages> {
        let (policy, actor) = (self.policy.load_full(), actor.clone());
        wanted.site.iter().try_for_each(|site| policy.site_for(&actor, Some(site)).map(drop))?;
        terms_and_tag(wanted.q.as_deref(), wanted.tag.as_deref())?;
        let turn = tokio::time::timeout(WAIT_FOR_A_TURN, EXPORTS.acquire()).await;
        let turn = turn.map_err(|_| RetryAfter(WAIT_FOR_A_TURN.as_secs()))?;
        let export = self.store.export().await?;

        let (sender, pages) = mpsc::channel(1);
        let reading = tokio::spawn(async move {
            let _turn = turn;
            send_pages(export, &policy.sites, &actor, &wanted, &sender).await
        });
        Ok(Pages { pages, reading })
    }
}

/// Goes by the sites in the store, so that a configuration which lacks one loses no link.
async fn send_pages(
    mut export: Export,
    sites: &Sites,
    actor: &Actor,
    wanted: &ExportFilter,
    pages: &mpsc::Sender<Vec<LinkRecord>>,
) -> Result<()> {
    let (terms, tag) = terms_and_tag(wanted.q.as_deref(), wanted.tag.as_deref())?;
    let unread = |_| Refusal::new(Kind::Invalid, format_args!("the export was not read for {READER_PATIENCE:?}"));
    let mut site = String::new();
    while let Some(next) = export.site_after(&site, wanted.state == Some(State::Deleted)).await? {
        site = next;
        if !actor.may_use(&site) || wanted.site.as_ref().is_some_and(|wanted| *wanted != site) {
            continue;
        }
        let filter = Filter { state: wanted.state, site: &site, owner: actor.sees_only(), tag, terms: &terms };
        let mut after = (i64::MIN, 0);
        while let Some(page) = export.page(&filter, &mut after).await? {
            // Housekeeping leaves nothing of a link that expired long ago but its code.
            let whole = page.into_iter().filter(|counted| !counted.stored.link.long_url.as_str().is_empty());
            let records = whole.map(|counted| LinkRecord::new(sites, actor, counted)).collect();
            pages.send_timeout(records, READER_PATIENCE).await.map_err(unread)?;
        }
    }
    Ok(export.end().await?)
}
