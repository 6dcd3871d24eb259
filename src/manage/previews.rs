//! Fetches targets in the background, for their titles and images and to find those that have died.

mod addresses;
mod fetch;
mod page;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinSet;

use super::Manager;
use crate::config::{PreviewSettings, networks};
use crate::link::{Link, LinkId};
use crate::store::{Outage, Preview, Result, Stamp, Store, now};
use fetch::{Failure, Fetcher};

/// How far the history, and the links from before fetching was on, have been queued.
const PROGRESS: &str = "previews queued to";

const LOOK_EVERY: Duration = Duration::from_millis(500);
const LINKS_QUEUED_AT_A_TIME: usize = 2000;
/// With the pause between looks, this also keeps any one site from being hammered.
const FETCHES_AT_A_TIME: usize = 8;
const CLAIM_TERM: Duration = Duration::from_mins(2);

/// One failure may be a restart. This many, an hour apart, are a dead site.
const FAILURES_OF_THE_DEAD: u32 = 3;
const RETRY_FAILURE_AFTER: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Previewer {
    store: Store,
    fetcher: Arc<Fetcher>,
    check_every: Duration,
}

impl Previewer {
    pub fn new(manager: &Manager, settings: &PreviewSettings) -> reqwest::Result<Self> {
        let fetcher = Arc::new(Fetcher::new(networks(&settings.allowed_networks), manager.guards.clone())?);
        Ok(Self { store: manager.store.clone(), fetcher, check_every: settings.check_every })
    }

    pub async fn keep_fetching(self) -> Infallible {
        // Each check runs by itself, so that a slow target holds up no other.
        let (mut outage, mut checks) = (Outage::of("fetching previews"), JoinSet::<Result<()>>::new());
        loop {
            let look = async {
                while let Some(ended) = checks.try_join_next() {
                    ended.unwrap_or(Ok(()))?;
                }
                self.queue_new_work().await?;
                let (ids, claim) = self.store.claim_previews(FETCHES_AT_A_TIME - checks.len(), CLAIM_TERM).await?;
                for id in ids {
                    checks.spawn(self.clone().check(id, claim));
                }
                Result::Ok(())
            };
            outage.note(look.await);
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Nodes may both do a step, which only queues a link twice.
    async fn queue_new_work(&self) -> Result<()> {
        let saved =
            self.store.secrets(PROGRESS).await?.remove(PROGRESS).and_then(|text| serde_json::from_str(&text).ok());
        let (position, scanned): (Stamp, Option<LinkId>) = saved.unwrap_or_default();
        let progress = match self.store.changes_after(position, LINKS_QUEUED_AT_A_TIME).await? {
            None => (self.store.head().await?.stamp, Some(0)),
            Some(changes) => {
                self.store.queue_previews(changes.iter().map(|change| change.link_id), now()).await?;
                let older = match scanned {
                    Some(after) => self.store.scan(after, LINKS_QUEUED_AT_A_TIME).await?,
                    None => Vec::new(),
                };
                // Behind every link that someone has just made.
                self.store.queue_previews(older.iter().map(|link| link.link_id), Timestamp::UNIX_EPOCH).await?;
                (changes.last().map_or(position, |last| last.stamp), older.last().map(|last| last.link_id))
            }
        };
        if saved != Some(progress) {
            self.store.put_secret(PROGRESS, &serde_json::json!(progress).to_string(), None).await?;
        }
        Ok(())
    }

    async fn check(self, id: LinkId, claim: i64) -> Result<()> {
        let link = self.store.links_by_id(vec![id]).await?.pop().map(|stored| stored.link).filter(is_worth_fetching);
        let Some(link) = link else { return self.store.settle_preview(id, claim, None).await };
        let target = link.long_url.as_str();
        let last = self.store.previews(vec![id]).await?.remove(&id).filter(|last| last.is_of(target));
        let was_dead = last.as_ref().is_some_and(|last| last.is_dead);
        let (title, image, failures) = last.map_or((None, None, 0), |last| (last.title, last.image, last.failures));
        let unchanged = Preview {
            target_hash: Preview::hash_of(target),
            checked_at: now(),
            title,
            image,
            fault: None,
            failures: 0,
            is_dead: false,
        };

        let preview = match self.fetcher.fetch(target).await {
            Ok(page) => Preview { title: page.title, image: page.image, ..unchanged },
            Err(Failure::Unknown(cause)) => Preview { fault: Some(cause), ..unchanged },
            Err(Failure::Gone(cause)) => Preview { fault: Some(cause), is_dead: true, ..unchanged },
            Err(Failure::Down(cause)) => {
                let failures = failures + 1;
                let is_dead = was_dead || failures >= FAILURES_OF_THE_DEAD;
                Preview { fault: Some(cause), failures, is_dead, ..unchanged }
            }
        };
        let is_in_doubt = preview.failures > 0 && !preview.is_dead;
        let pause = if is_in_doubt { RETRY_FAILURE_AFTER.min(self.check_every) } else { self.check_every };
        self.store.settle_preview(id, claim, Some((&preview, pause))).await
    }
}

/// A guarded target may work only once, and its title is as secret as it is. A stranger may neither
/// aim a fetch nor put a title and an image on our pages.
fn is_worth_fetching(link: &Link) -> bool {
    let is_web = link.long_url.as_str().get(..4).is_some_and(|start| start.eq_ignore_ascii_case("http"));
    let is_pattern = link.options.prefix && link.long_url.as_str().contains(crate::link::PATH_PLACEHOLDER);
    is_web
        && !is_pattern
        && link.is_live(Timestamp::now())
        && link.options.copy_of.is_none()
        && !link.options.is_secret()
        && !link.options.is_anonymous
}
