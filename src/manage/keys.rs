//! API keys: making, revoking, and telling whose one is.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::fields::one_line;
use super::{Actor, Kind, Manager, Refusal, Result, Role, codes};
use crate::link::Alphabet;
use crate::store::{StoreError, StoredKey};

/// The owner of links made with the first key, or with the key from the environment.
const FIRST_ADMIN: &str = "admin";
const MAX_NAME_CHARS: usize = 100;

/// 238 bits, which no search can find from the hash, so a slow hash would add nothing.
const KEY_CHARACTERS: usize = 40;

/// How long a node believes a key without asking the store, and so how long a revocation takes.
const BELIEVE_FOR: Duration = Duration::from_millis(500);

type Hash = [u8; 32];

#[derive(Default)]
pub struct SignIns {
    from_environment: OnceLock<Hash>,
    recent: Mutex<HashMap<Hash, (Instant, Actor)>>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Key)]
pub struct KeyView {
    pub name: String,
    pub role: Role,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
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
        Ok(Self {
            role: Role::from_str(&key.role, false).map_err(StoreError::damaged)?,
            name: key.name,
            created_at: key.created_at,
        })
    }
}

fn hash(key: &str) -> Hash {
    Sha256::digest(key).into()
}

impl Manager {
    /// Takes an admin key that is not in the store.
    pub fn accept_admin_key(&self, key: &str) {
        self.sign_ins.from_environment.get_or_init(|| hash(key));
    }

    pub async fn sign_in(&self, key: &str) -> Result<Actor> {
        let (hash, asked_at) = (hash(key), Instant::now());
        if self.sign_ins.from_environment.get() == Some(&hash) {
            return Ok(Actor::admin(FIRST_ADMIN));
        }
        if let Some((_, actor)) =
            self.sign_ins.recent.lock().get(&hash).filter(|(seen, _)| seen.elapsed() < BELIEVE_FOR)
        {
            return Ok(actor.clone());
        }
        let stored = self.store.key_by_hash(&hash).await?;
        let key = KeyView::try_from(
            stored.ok_or_else(|| Refusal::new(Kind::Unauthorized, "the key is unknown or revoked"))?,
        )?;
        let actor = Actor { name: key.name, role: key.role };
        let mut recent = self.sign_ins.recent.lock();
        recent.retain(|_, (seen, _)| seen.elapsed() < BELIEVE_FOR);
        recent.insert(hash, (asked_at, actor.clone()));
        Ok(actor)
    }

    /// Makes an admin key if the store has no key at all. Of nodes that start together, one does.
    pub async fn create_first_key(&self) -> Result<Option<NewKey>> {
        if !self.store.keys().await?.is_empty() {
            return Ok(None);
        }
        match self.create_key(&Actor::admin(FIRST_ADMIN), FIRST_ADMIN, Role::Admin).await {
            Err(refusal) if refusal.kind == Kind::NameTaken => Ok(None),
            created => created.map(Some),
        }
    }

    pub async fn create_key(&self, actor: &Actor, name: &str, role: Role) -> Result<NewKey> {
        actor.require_admin("manage keys")?;
        let name = one_line("name", name, MAX_NAME_CHARS)?;
        if matches!(name.as_str(), "" | "." | "..") {
            return Err(Refusal::invalid("name", "is required"));
        }
        let key = format!("wp_{}", codes::random(KEY_CHARACTERS, Alphabet::Base62));
        let stored = StoredKey { name, role: role.as_str().to_owned(), created_at: crate::store::now() };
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
        actor.require_admin("manage keys")?;
        Ok(self.store.keys().await?.into_iter().map(KeyView::try_from).collect::<Result<_, _>>()?)
    }

    /// Its links stay, and go to the next key of the same name.
    pub async fn revoke_key(&self, actor: &Actor, name: &str) -> Result<()> {
        actor.require_admin("manage keys")?;
        let name = one_line("name", name, MAX_NAME_CHARS)?;
        if !self.store.remove_key(&name).await? {
            return Err(Refusal::new(Kind::NotFound, format_args!("there is no key named `{name}`")));
        }
        self.sign_ins.recent.lock().clear();
        Ok(())
    }
}
