//! API keys: making, revoking, and telling whose one is.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use jiff::{SignedDuration, Timestamp};
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::fields::one_line;
use super::{Actor, Kind, Manager, Refusal, Result, Role, codes};
use crate::link::{Alphabet, subscriber};
use crate::resolve::Limit;
use crate::store::{StoreError, StoredKey, now};

/// The owner of links made with the first key, or with the key from the environment.
const FIRST_ADMIN: &str = "admin";
const MAX_NAME_CHARS: usize = 100;

/// 238 bits, which no search can find from the hash, so a slow hash would add nothing.
const KEY_CHARACTERS: usize = 40;

/// How long a node believes a key without asking the store, and so how long a revocation takes.
const BELIEVE_FOR: Duration = Duration::from_millis(500);
const REMEMBERED_KEYS: usize = 10_000;
const LAST_USE_PRECISION: SignedDuration = SignedDuration::from_mins(1);

pub(super) type Hash = [u8; 32];

pub struct KnownKeys {
    from_environment: OnceLock<Hash>,
    /// Each with the moment until which it is believed.
    recent: Cache<Hash, (Instant, Actor)>,
    /// Keys that have worked from an address, which someone else's failures there do not lock out.
    proven: Cache<(Hash, u64), ()>,
}

impl Default for KnownKeys {
    fn default() -> Self {
        Self {
            from_environment: OnceLock::new(),
            recent: Cache::new(REMEMBERED_KEYS),
            proven: Cache::new(REMEMBERED_KEYS),
        }
    }
}

#[derive(Deserialize, utoipa::ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct KeyFields {
    /// Becomes the owner of the key's links
    #[arg(long)]
    pub name: String,
    #[arg(long)]
    pub role: Role,
    /// The only sites that it may use; by default, all
    #[arg(long = "site", value_name = "SITE")]
    #[serde(default)]
    pub sites: Vec<String>,
    /// By default, never
    #[arg(long, value_name = "TIME")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Serialize, utoipa::ToSchema)]
#[schema(as = Key)]
pub struct KeyView {
    pub name: String,
    pub role: Role,
    /// Empty: all.
    pub sites: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    /// To the minute.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_used_at: Option<Timestamp>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct NewKey {
    /// Shown this once.
    pub key: String,
    #[serde(flatten)]
    pub about: KeyView,
}

impl TryFrom<StoredKey> for KeyView {
    type Error = StoreError;

    fn try_from(key: StoredKey) -> Result<Self, StoreError> {
        let StoredKey { name, role, sites, created_at, expires_at, last_used_at } = key;
        Ok(Self {
            name,
            role: Role::from_str(&role, false).map_err(StoreError::damaged)?,
            sites,
            created_at,
            expires_at,
            last_used_at,
        })
    }
}

pub(super) fn hash(key: &str) -> Hash {
    Sha256::digest(key).into()
}

impl Manager {
    /// Takes an admin key that is not in the store.
    pub fn accept_admin_key(&self, key: &str) {
        self.known_keys.from_environment.get_or_init(|| hash(key));
    }

    /// Called for each request, which it counts against the key's rate.
    pub async fn sign_in(&self, key: &str, from: IpAddr) -> Result<Actor> {
        let (hash, from, limiter) = (hash(key), subscriber(from), &self.guards.limiter);
        let is_proven = self.known_keys.proven.get(&(hash, from)).is_some();
        if !is_proven {
            limiter.check_everywhere(Limit::FailedSignIns, from).await?;
        }
        let Some(actor) = self.holder_of(hash).await? else {
            limiter.take(Limit::FailedSignIns, from, 1).await?;
            return Err(Refusal::new(Kind::Unauthorized, "the key is unknown, expired or revoked"));
        };
        if !is_proven {
            self.known_keys.proven.insert((hash, from), ());
        }
        limiter.take(Limit::KeyCalls, actor.subject(), 1).await?;
        Ok(actor)
    }

    pub(super) async fn holder_of(&self, hash: Hash) -> Result<Option<Actor>> {
        if self.known_keys.from_environment.get() == Some(&hash) {
            return Ok(Some(Actor::admin(FIRST_ADMIN)));
        }
        let (asked_at, now) = (Instant::now(), now());
        if let Some((_, actor)) = self.known_keys.recent.get(&hash).filter(|(until, _)| asked_at < *until) {
            return Ok(Some(actor));
        }
        let stored = self.store.key_by_hash(&hash).await?.filter(|key| key.expires_at.is_none_or(|end| now < end));
        let Some(key) = stored.map(KeyView::try_from).transpose()? else { return Ok(None) };
        if key.last_used_at.is_none_or(|last| now.duration_since(last) > LAST_USE_PRECISION) {
            let store = self.store.clone();
            tokio::spawn(async move { store.note_key_use(&hash, now).await });
        }
        let left = key.expires_at.map_or(BELIEVE_FOR, |end| end.duration_since(now).unsigned_abs().min(BELIEVE_FOR));
        let actor = Actor { name: key.name, role: key.role, sites: key.sites };
        self.known_keys.recent.insert(hash, (asked_at + left, actor.clone()));
        Ok(Some(actor))
    }

    /// Makes an admin key if the store has no key at all. Of nodes that start together, one does.
    pub async fn create_first_key(&self) -> Result<Option<NewKey>> {
        if !self.store.keys().await?.is_empty() {
            return Ok(None);
        }
        let fields = KeyFields { name: FIRST_ADMIN.to_owned(), role: Role::Admin, sites: Vec::new(), expires_at: None };
        match self.create_key(&Actor::admin(FIRST_ADMIN), fields).await {
            Err(refusal) if refusal.kind == Kind::NameTaken => Ok(None),
            created => created.map(Some),
        }
    }

    pub async fn create_key(&self, actor: &Actor, fields: KeyFields) -> Result<NewKey> {
        actor.require_admin_of_all("manage keys")?;
        let KeyFields { name, role, sites, expires_at } = fields;
        let (name, policy) = (one_line("name", &name, MAX_NAME_CHARS)?, self.policy.load_full());
        if matches!(name.as_str(), "" | "." | "..") {
            return Err(Refusal::invalid("name", "is required"));
        }
        let in_sites = |refusal: Refusal| refusal.within("sites");
        sites.iter().try_for_each(|site| policy.site(Some(site)).map(drop)).map_err(in_sites)?;
        if expires_at.is_some_and(|end| end <= now()) {
            return Err(Refusal::invalid("expires_at", "must be in the future"));
        }
        let key = format!("wp_{}", codes::random(KEY_CHARACTERS, Alphabet::Base62));
        let stored = StoredKey {
            name,
            role: role.as_str().to_owned(),
            sites,
            created_at: now(),
            expires_at,
            last_used_at: None,
        };
        if !self.store.add_key(&stored, &hash(&key)).await? {
            return Err(Refusal::of_field(
                Kind::NameTaken,
                "name",
                format_args!("`{}` is taken; revoke that key first", stored.name),
            ));
        }
        Ok(NewKey { key, about: stored.try_into()? })
    }

    pub async fn keys(&self, actor: &Actor) -> Result<Vec<KeyView>> {
        actor.require_admin_of_all("manage keys")?;
        Ok(self.store.keys().await?.into_iter().map(KeyView::try_from).collect::<Result<_, _>>()?)
    }

    /// Its links stay, and go to the next key of the same name.
    pub async fn revoke_key(&self, actor: &Actor, name: &str) -> Result<()> {
        actor.require_admin_of_all("manage keys")?;
        let name = one_line("name", name, MAX_NAME_CHARS)?;
        if !self.store.remove_key(&name).await? {
            return Err(Refusal::new(Kind::NotFound, format_args!("there is no key named `{name}`")));
        }
        self.known_keys.recent.clear();
        Ok(())
    }
}
