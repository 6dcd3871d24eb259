//! Sends each change of a link to webhooks, in order and at least once, signed as Standard Webhooks says.
//!
//! The history is the queue. The store keeps how far each webhook has got, and which node has its
//! turn, so any node carries on where another stopped.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::{IntCounterVec, IntGaugeVec};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::sleep;

use super::Manager;
use super::history::Entry;
use crate::config::WebhookSettings;
use crate::store::{Change, Outage, Result, Revision, Stamp, Store};

const PROGRESS: &str = "webhook progress ";

const LOOK_EVERY: Duration = Duration::from_millis(500);
const CHANGES_PER_TURN: usize = 200;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// No delivery begins this late in a turn, so the turn outlasts it.
const LAST_START: Duration = Duration::from_secs(3);
const TURN: Duration = Duration::from_secs(15);

/// A failed delivery is tried for ever, after pauses that double.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

/// A webhook that no node has looked after for this long was removed, and holds the history back no more.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(24 * 30);
const REMIND_EVERY: Duration = Duration::from_hours(24);

static DELIVERIES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Attempts to deliver a change, by the webhook's position in the configuration.";
    prometheus::register_int_counter_vec!("waypost_webhook_deliveries_total", help, &["webhook", "result"])
        .expect("a valid metric")
});
static BACKLOG: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    prometheus::register_int_gauge_vec!("waypost_webhook_backlog", "Changes that wait to be delivered.", &["webhook"])
        .expect("a valid metric")
});

/// The history must be kept from here on.
pub async fn least_progress(store: &Store) -> Result<Option<Stamp>> {
    Ok(store.secrets(PROGRESS).await?.values().filter_map(|stamp| stamp.parse().ok()).map(Stamp).min())
}

#[derive(Clone)]
pub struct Webhook {
    manager: Arc<Manager>,
    settings: WebhookSettings,
    /// Names it in logs and metrics, since a URL can hold a token.
    position: String,
    id: String,
    /// The stored progress lapses if the clock jumps far ahead, and is then put back from this.
    last_known: Arc<Mutex<Option<Stamp>>>,
    client: reqwest::Client,
}

impl Webhook {
    pub fn new(manager: Arc<Manager>, position: usize, settings: WebhookSettings) -> reqwest::Result<Self> {
        let client = reqwest::Client::builder().timeout(ANSWER_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            manager,
            position: position.to_string(),
            id: STANDARD.encode(&Sha256::digest(settings.url.0.as_str())[..12]),
            last_known: Arc::default(),
            client: client.user_agent(concat!("Waypost/", env!("CARGO_PKG_VERSION"))).build()?,
            settings,
        })
    }

    /// The last change that was delivered. A new webhook begins at the present.
    pub async fn progress(&self) -> Result<Stamp> {
        let (store, name) = (&self.manager.store, format!("{PROGRESS}{}", self.id));
        loop {
            if let Some(stamp) = store.secrets(&name).await?.get(&name).and_then(|stamp| stamp.parse().ok()) {
                return Ok(*self.last_known.lock().insert(Stamp(stamp)));
            }
            let start = *self.last_known.lock();
            let start = start.unwrap_or(store.head().await?.stamp);
            store.claim_secret(&name, &start.0.to_string(), FORGOTTEN_AFTER).await?;
        }
    }

    pub async fn keep_delivering(self) -> Infallible {
        for result in ["ok", "error"] {
            DELIVERIES.with_label_values(&[self.position.as_str(), result]);
        }
        let (mut outage, mut pause, mut last_turn) =
            (Outage::of("reading changes for a webhook"), None, None::<Instant>);
        loop {
            let look = async {
                let backlog = self.manager.store.head().await?.stamp.revision() - self.progress().await?.revision();
                BACKLOG.with_label_values(&[&self.position]).set(backlog.max(0));
                if backlog == 0 && last_turn.is_some_and(|turn| turn.elapsed() < REMIND_EVERY) {
                    return Ok(false);
                }
                last_turn = Some(Instant::now());
                self.take_turn(&mut pause).await
            };
            if outage.note(look.await) != Some(true) {
                sleep(LOOK_EVERY).await;
            }
        }
    }

    /// Whether this node had the turn, and all went well.
    async fn take_turn(&self, pause: &mut Option<Duration>) -> Result<bool> {
        let (store, turn, began) = (&self.manager.store, format!("webhook turn {}", self.id), Instant::now());
        if !store.claim_turn(&turn, TURN, LONGEST_PAUSE).await? {
            return Ok(false);
        }
        let mut progress = self.progress().await?;
        let changes = store.changes_after(progress, CHANGES_PER_TURN).await?;
        if changes.is_none() {
            tracing::warn!(webhook = self.position, "the history no longer holds the changes that were not delivered");
            progress = store.head().await?.stamp;
        }
        for change in changes.iter().flatten().take_while(|_| began.elapsed() < LAST_START) {
            if let Err(cause) = self.deliver(change).await? {
                let next = pause.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last * 2));
                if pause.replace(next).is_none() {
                    tracing::warn!(webhook = self.position, cause, "a webhook fails, and will be tried again");
                }
                break;
            }
            (progress, *pause) = (change.stamp, None);
        }
        store.put_secret(&format!("{PROGRESS}{}", self.id), &progress.0.to_string(), Some(FORGOTTEN_AFTER)).await?;
        // The pause is every node's.
        store.put_secret(&turn, "", Some(pause.unwrap_or_default())).await?;
        Ok(pause.is_none())
    }

    async fn deliver(&self, change: &Change) -> Result<Result<(), String>> {
        let mut snapshot = self.manager.store.snapshot().await?;
        let revision = snapshot.revision_at(&change.key, change.link_id, change.stamp).await?;
        snapshot.end().await?;
        // A link that has been erased, or whose site is gone, has nothing to tell.
        let Some(body) = revision.and_then(|revision| self.body(revision)) else { return Ok(Ok(())) };

        let (id, now) = (format!("msg_{:x}_{:x}", change.link_id, change.stamp.0), Timestamp::now().as_second());
        let signer = Hmac::<Sha256>::new_from_slice(&self.settings.secret.0).expect("HMAC takes a key of any length");
        let signature = signer.chain_update(format!("{id}.{now}.{body}")).finalize().into_bytes();
        let request = (self.client.post(self.settings.url.0.clone()))
            .header("Content-Type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", format!("v1,{}", STANDARD.encode(signature)));
        let result = match request.body(body).send().await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(format!("status {}", response.status().as_u16())),
            Err(error) => Err(format!("{:#}", anyhow::Error::from(error.without_url()))),
        };
        DELIVERIES.with_label_values(&[self.position.as_str(), if result.is_ok() { "ok" } else { "error" }]).inc();
        Ok(result)
    }

    fn body(&self, revision: Revision) -> Option<String> {
        // A second code's own row says nothing that its link's change does not.
        let sites = Some(self.manager.sites()).filter(|_| revision.after.link.options.copy_of.is_none())?;
        let entry = Entry::new(sites.named(&revision.after.link.site)?, revision);
        let kind = format!("link.{}", entry.action);
        Some(json!({ "type": kind, "timestamp": entry.at, "actor": entry.actor, "data": entry.link }).to_string())
    }
}
