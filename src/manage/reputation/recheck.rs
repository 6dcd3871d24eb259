//! Asks again about the targets of live links, since a page can turn bad after its link was made.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Reputation, URLS_PER_REQUEST};
use crate::link::{Link, LinkId, host_of};
use crate::manage::{Actor, Change, Manager, view};
use crate::store::{Outage, Result, Stored, now};

const ACTOR: &str = "safe-browsing";
const TURN: &str = "reputation turn";
const PROGRESS: &str = "reputation checked to";

/// Between pages of links, for the whole fleet: the service has a daily quota, which new links need too.
const PAUSE: Duration = Duration::from_secs(20);
/// Each failure in a row doubles the pause, to about an hour and a half.
const MOST_DOUBLINGS: u32 = 8;

/// One walk through all the links.
#[derive(Default, Serialize, Deserialize)]
struct Round {
    began: Timestamp,
    /// `None` once it is over.
    after: Option<LinkId>,
}

impl Manager {
    pub async fn keep_rechecking(self: Arc<Self>) -> Infallible {
        let (mut outage, mut failures) = (Outage::of("checking targets again"), 0);
        loop {
            let (policy, mut pause) = (self.policy.load_full(), PAUSE);
            if let Some(service) = &policy.reputation {
                pause = pause.min(service.settings.recheck_every);
                outage.note(self.recheck_a_page(service, pause, &mut failures).await);
            }
            tokio::time::sleep(pause * (1 << failures.min(MOST_DOUBLINGS))).await;
        }
    }

    async fn recheck_a_page(&self, service: &Reputation, pause: Duration, failures: &mut u32) -> Result<()> {
        let saved = self.store.secrets(PROGRESS).await?.remove(PROGRESS);
        let (began, after) = match saved.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default() {
            Round { began, after: Some(after) } => (began, after),
            Round { began, .. } if now().duration_since(began).unsigned_abs() < service.settings.recheck_every => {
                return Ok(());
            }
            _ => (now(), 0),
        };
        if !self.store.claim_turn(TURN, pause, pause).await? {
            return Ok(());
        }
        let ids: Vec<_> = self.store.scan(after, URLS_PER_REQUEST).await?.iter().map(|link| link.link_id).collect();
        let next = Round { began, after: ids.get(URLS_PER_REQUEST - 1).copied() };
        let mut links = self.store.links_by_id(ids).await?;
        links.retain(|stored| stored.link.options.copy_of.is_none());
        let targets: BTreeSet<_> = links.iter().flat_map(|stored| targets_in_use(&stored.link)).collect();
        let threats = match service.threats(&Vec::from_iter(targets)).await {
            Ok(threats) => threats,
            Err(cause) => {
                tracing::warn!(cause, "the reputation check of existing links failed, and will be tried again");
                *failures += 1;
                return Ok(());
            }
        };
        *failures = 0;
        for stored in &links {
            if let Some(kind) = targets_in_use(&stored.link).find_map(|target| threats.get(target)) {
                self.act_on_listing(stored, kind).await?;
            }
        }
        self.store.put_secret(PROGRESS, &serde_json::json!(next).to_string(), None).await
    }

    /// A listing can be wrong, and a key holder's link may be in print, so that one is left to an admin.
    async fn act_on_listing(&self, Stored { link, stamp, .. }: &Stored, kind: &str) -> Result<()> {
        let (reason, code) = (format!("Safe Browsing lists a target as {kind}"), link.code.as_str());
        if !self.store.has_complaint(link.id, &reason).await? {
            tracing::warn!(site = link.site, code, "{reason}");
            self.store.add_complaint(link.id, &reason).await?;
        }
        // It may have been mended while the service was asked.
        let as_checked = view::etag(*stamp);
        if link.options.is_anonymous
            && let Err(refusal) =
                self.change(&Actor::admin(ACTOR), Some(&link.site), code, Change::take_down(), Some(&as_checked)).await
        {
            tracing::warn!(site = link.site, code, %refusal, "a listed link could not be turned off");
        }
        Ok(())
    }
}

/// A link that is gone still leads to its `expired_url`.
fn targets_in_use(link: &Link) -> impl Iterator<Item = &str> {
    let is_live = link.is_live(now());
    let in_use = link.targets().filter(move |(field, _)| !link.deleted && (is_live || *field == "expired_url"));
    in_use.map(|(_, target)| target.as_str()).filter(|target| host_of(target).is_some())
}
