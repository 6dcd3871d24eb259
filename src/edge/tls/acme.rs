//! Gets and renews certificates by ACME's HTTP challenge. Nodes share the account, the certificates
//! and the pending challenges, so one orders, any can answer the authority, and all serve the result.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use arc_swap::ArcSwap;
use async_trait::async_trait;
use instant_acme::{
    Account, AccountBuilder, AuthorizationStatus, ChallengeType, Identifier, NewAccount, NewOrder, OrderStatus,
    RetryPolicy,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::Certificates;
use super::pem::Identity;
use crate::config::AcmeSettings;

pub const CHALLENGE_PATH: &[u8] = b"/.well-known/acme-challenge/";

const LOOK_EVERY: Duration = Duration::from_secs(2);
const ORDER_TIMEOUT: Duration = Duration::from_secs(90);

/// Visitors can ask for challenges at will, so a node reads them at most this often.
const CHALLENGES_FRESH_FOR: Duration = Duration::from_millis(250);

/// Authorities allow few failures an hour. Each pause is three times the last.
const FIRST_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(3);

const CLOCKS_AGREE_WITHIN: Duration = Duration::from_hours(1);
const UNKNOWN_ACCOUNT: &str = "urn:ietf:params:acme:error:accountDoesNotExist";

/// Named texts that all nodes share.
#[async_trait]
pub trait CertificateStorage: Send + Sync {
    /// The entries whose names begin so and that have not lapsed.
    async fn read(&self, prefix: &str) -> Result<BTreeMap<String, String>>;
    /// `None` keeps it for good.
    async fn write(&self, name: &str, text: &str, lasts: Option<Duration>) -> Result<()>;
    /// Writes an entry unless there is one that has not lapsed, and says whether it did.
    /// One that lasts far beyond `longest` does not count.
    async fn claim(&self, name: &str, lasts: Duration, longest: Duration) -> Result<bool>;
}

pub struct Acme {
    settings: AcmeSettings,
    hosts: ArcSwap<Vec<String>>,
    was_reloaded: AtomicBool,
    storage: Arc<dyn CertificateStorage>,
    certificates: Arc<Certificates>,
    challenges: tokio::sync::Mutex<Option<(Instant, BTreeMap<String, String>)>>,
}

#[derive(Serialize, Deserialize)]
struct Issued {
    /// Authorities date certificates back, so this is the only true age.
    at: Timestamp,
    key_and_chain: String,
}

impl Acme {
    pub fn new(
        settings: AcmeSettings,
        hosts: Vec<String>,
        storage: Arc<dyn CertificateStorage>,
        certificates: Arc<Certificates>,
    ) -> Arc<Self> {
        let (hosts, was_reloaded) = (ArcSwap::from_pointee(hosts), false.into());
        Arc::new(Self { settings, hosts, was_reloaded, storage, certificates, challenges: None.into() })
    }

    /// Also ends a long pause, since whoever reloads may have mended its cause.
    pub fn reload(&self, hosts: Vec<String>) {
        self.hosts.store(Arc::new(hosts));
        self.was_reloaded.store(true, Relaxed);
    }

    /// A test authority's account and certificates are kept apart from a real one's.
    fn name(&self, kind: &str, item: &str) -> String {
        format!("{} {kind} {item}", self.settings.directory)
    }

    /// The answer to a challenge that some node has pending. Any other path is the site's.
    pub async fn challenge(&self, path: &[u8]) -> Option<String> {
        let token = str::from_utf8(path.strip_prefix(CHALLENGE_PATH)?).ok()?;
        let mut challenges = self.challenges.lock().await;
        if challenges.as_ref().is_none_or(|(read_at, _)| read_at.elapsed() > CHALLENGES_FRESH_FOR) {
            let pending = timeout(Duration::from_secs(1), self.storage.read(&self.name("challenge", ""))).await;
            *challenges = Some((Instant::now(), pending.ok().and_then(Result::ok).unwrap_or_default()));
        }
        challenges.as_ref()?.1.get(&self.name("challenge", token)).cloned()
    }

    /// Serves what the storage holds, and gives the hosts whose certificates are missing or due.
    pub async fn load(&self) -> Result<Vec<String>> {
        let stored = self.storage.read(&self.name("certificate", "")).await?;
        let (mut identities, mut due) = (BTreeMap::new(), Vec::new());
        let known = self.certificates.sources.lock().from_acme.clone();
        for host in self.hosts.load_full().iter() {
            let issued =
                stored.get(&self.name("certificate", host)).and_then(|text| serde_json::from_str::<Issued>(text).ok());
            let parsed =
                issued.and_then(|issued| Some((issued.at, Identity::parse(issued.key_and_chain.as_bytes()).ok()?)));
            if parsed.as_ref().is_none_or(|(at, identity)| self.is_due(*at, identity)) {
                due.push(host.clone());
            }
            let identity = parsed.map(|(_, identity)| Arc::new(identity)).or_else(|| known.get(host).cloned());
            identities.extend(identity.map(|identity| (host.clone(), identity)));
        }
        self.certificates.change(|sources| sources.from_acme = identities);
        Ok(due)
    }

    fn is_due(&self, issued_at: Timestamp, identity: &Identity) -> bool {
        let now = Timestamp::now();
        // A date that a wrong clock gave must not put the renewal off.
        let issued_at = if issued_at > now + CLOCKS_AGREE_WITHIN { identity.starts_at } else { issued_at };
        let usual = identity.expires_at.duration_since(issued_at).unsigned_abs() * 2 / 3;
        let age = now.duration_since(issued_at);
        age.is_positive() && age.unsigned_abs() >= self.settings.renew_after.map_or(usual, |set| set.min(usual))
    }

    pub async fn keep_current(self: Arc<Self>) -> Infallible {
        let mut is_first_look = true;
        loop {
            let longest = if self.was_reloaded.swap(false, Relaxed) { ORDER_TIMEOUT } else { LONGEST_PAUSE };
            // The feed already reports a store that is away.
            for host in self.load().await.unwrap_or_default() {
                let turn = self.name("turn", &host);
                if !self.storage.claim(&turn, ORDER_TIMEOUT + LOOK_EVERY, longest).await.unwrap_or(false) {
                    if is_first_look && matches!(self.entry(&self.name("pause", &host)).await, Ok(Some(_))) {
                        tracing::warn!(host, "orders are paused after a failure; a reload ends a long pause");
                    }
                    continue;
                }
                let renewed = timeout(ORDER_TIMEOUT, self.renew(&host)).await.context("the authority took too long");
                let rest = match renewed.flatten() {
                    Ok(()) => LOOK_EVERY,
                    Err(error) => {
                        let pause = self.next_pause(&host).await;
                        tracing::warn!(host, error = format!("{error:#}"), retry_in = ?pause, "could not get a certificate");
                        pause
                    }
                };
                self.storage.write(&turn, "", Some(rest)).await.ok();
            }
            is_first_look = false;
            sleep(LOOK_EVERY).await;
        }
    }

    /// The last one is in the storage, since the authority counts the failures of all nodes together.
    async fn next_pause(&self, host: &str) -> Duration {
        let name = self.name("pause", host);
        let last = self.entry(&name).await.ok().flatten().and_then(|seconds| seconds.parse().ok());
        let pause = last.map_or(FIRST_PAUSE, |last| Duration::from_secs(last).saturating_mul(3).min(LONGEST_PAUSE));
        self.storage.write(&name, &pause.as_secs().to_string(), Some(pause + LONGEST_PAUSE)).await.ok();
        pause
    }

    async fn entry(&self, name: &str) -> Result<Option<String>> {
        Ok(self.storage.read(name).await?.remove(name))
    }

    async fn renew(&self, host: &str) -> Result<()> {
        // Another node may have finished since this one looked.
        if !self.load().await?.iter().any(|due| due == host) {
            return Ok(());
        }
        let issued = Issued { key_and_chain: self.order(host).await?, at: Timestamp::now() };
        // Stored, it would replace a sound one, and be ordered again without a pause.
        Identity::parse(issued.key_and_chain.as_bytes()).map_err(|cause| anyhow!("the authority's answer: {cause}"))?;
        self.storage.write(&self.name("certificate", host), &serde_json::to_string(&issued)?, None).await?;
        tracing::info!(host, "got a certificate");
        self.load().await.map(drop)
    }

    async fn order(&self, host: &str) -> Result<String> {
        let names = [Identifier::Dns(host.to_owned())];
        let mut order = match self.account().await?.new_order(&NewOrder::new(&names)).await {
            // The authority was set up anew at the same address.
            Err(instant_acme::Error::Api(problem)) if problem.r#type.as_deref() == Some(UNKNOWN_ACCOUNT) => {
                self.new_account().await?.new_order(&NewOrder::new(&names)).await?
            }
            order => order?,
        };
        let mut authorizations = order.authorizations();
        while let Some(authorization) = authorizations.next().await {
            let mut authorization = authorization?;
            if authorization.status != AuthorizationStatus::Pending {
                continue;
            }
            let mut challenge =
                authorization.challenge(ChallengeType::Http01).context("the authority offers no HTTP challenge")?;
            let name = self.name("challenge", &challenge.token);
            self.storage.write(&name, challenge.key_authorization().as_str(), Some(ORDER_TIMEOUT)).await?;
            sleep(CHALLENGES_FRESH_FOR * 2).await;
            challenge.set_ready().await?;
        }

        let patience = RetryPolicy::new().timeout(ORDER_TIMEOUT);
        if order.poll_ready(&patience).await? != OrderStatus::Ready {
            let mut authorizations = order.authorizations();
            let mut authorization = authorizations.next().await.context("the order failed")??;
            let problem =
                authorization.refresh().await?.challenges.iter().find_map(|challenge| challenge.error.as_ref());
            bail!(
                "the authority could not validate the host: {}",
                problem.map(ToString::to_string).unwrap_or_default()
            );
        }
        let key = order.finalize().await?;
        Ok(format!("{key}\n{}", order.poll_certificate(&patience).await?))
    }

    async fn account(&self) -> Result<Account> {
        match self.entry(&self.name("account", "")).await? {
            Some(credentials) => Ok(self.client()?.from_credentials(serde_json::from_str(&credentials)?).await?),
            None => self.new_account().await,
        }
    }

    async fn new_account(&self) -> Result<Account> {
        let contact = self.settings.email.as_ref().map(|email| format!("mailto:{email}"));
        let contact = contact.as_deref();
        let new =
            NewAccount { contact: contact.as_slice(), terms_of_service_agreed: true, only_return_existing: false };
        let (account, credentials) = self.client()?.create(&new, self.settings.directory.clone(), None).await?;
        self.storage.write(&self.name("account", ""), &serde_json::to_string(&credentials)?, None).await?;
        Ok(account)
    }

    fn client(&self) -> Result<AccountBuilder> {
        Ok(self.settings.ca_file.as_ref().map_or_else(Account::builder, Account::builder_with_root)?)
    }
}
