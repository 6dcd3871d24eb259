//! Sign-ins to the dashboard. One holds what was shown at the door, and no role: that is worked out for
//! each request, so a revoked key or a withdrawn grant ends it.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::keys::{Hash, hash};
use super::sign_on::Person;
use super::{Actor, Kind, Manager, Refusal, Result};
use crate::config::AdminSettings;
use crate::resolve::Limit;
use crate::store::{StoreError, StoredSignIn, now};

const REMEMBERED_SIGN_INS: usize = 10_000;
/// Use is written down once this part of the idle timeout has passed, and not with each request.
const IDLE_TIMEOUT_STEPS: u32 = 20;

/// The secret in a browser's cookie. All else that belongs to it is derived from it, so nodes share no key.
#[derive(Clone)]
pub struct Token(pub String);

impl Token {
    pub(super) fn random() -> Self {
        Self(URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
    }

    fn derive(&self, purpose: &str) -> Hash {
        hash(&format!("{purpose}\n{}", self.0))
    }

    fn stored(&self) -> Hash {
        self.derive("store")
    }

    /// Shows that its sender was given it by the holder of the token, and says nothing of the token.
    pub fn proof(&self, purpose: &str) -> String {
        URL_SAFE_NO_PAD.encode(self.derive(purpose))
    }

    pub fn is_proven(&self, purpose: &str, proof: &str) -> bool {
        self.proof(purpose).as_bytes().ct_eq(proof.as_bytes()).into()
    }

    /// Its own inverse. The key from the environment may be weak, so the store must not hold even its hash.
    fn mask(&self, key_hash: Hash) -> Hash {
        let mask = self.derive("mask");
        std::array::from_fn(|index| key_hash[index] ^ mask[index])
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Credential {
    MaskedKey(Hash),
    Person(Person),
}

/// Whom this node last found behind each token, and until when that sign-in was good.
pub struct KnownSignIns(Cache<Hash, (Timestamp, Actor)>);

impl Default for KnownSignIns {
    fn default() -> Self {
        Self(Cache::new(REMEMBERED_SIGN_INS))
    }
}

fn lapse(settings: &AdminSettings, created_at: Timestamp) -> Timestamp {
    (now() + settings.sign_in_idle_timeout).min(created_at + settings.sign_in_lifetime)
}

impl Manager {
    pub fn admin_settings(&self) -> AdminSettings {
        self.policy.load().admin.clone()
    }

    pub async fn begin_sign_in(&self, key: &str, from: IpAddr) -> Result<Token> {
        let (actor, token) = (self.sign_in(key, from).await?, Token::random());
        self.save_sign_in(&token, &actor, Credential::MaskedKey(token.mask(hash(key)))).await.map(|()| token)
    }

    pub(super) async fn save_sign_in(&self, token: &Token, actor: &Actor, credential: Credential) -> Result<()> {
        let (credential, created_at) = (serde_json::to_string(&credential).expect("it always serialises"), now());
        let sign_in = StoredSignIn { credential, created_at, lapses_at: lapse(&self.policy.load().admin, created_at) };
        self.store.add_sign_in(&token.stored(), &actor.name, sign_in).await?;
        tracing::info!(name = actor.name, role = actor.role.as_str(), "signed in to the dashboard");
        Ok(())
    }

    /// Called for each request, which it counts against the holder's rate.
    pub async fn resume_sign_in(&self, token: &Token) -> Result<Actor> {
        let Some((lapses_at, actor)) = self.signed_in(token).await? else {
            self.known_sign_ins.0.remove(&token.stored());
            return Err(Refusal::new(Kind::Unauthorized, "the sign-in has ended"));
        };
        self.known_sign_ins.0.insert(token.stored(), (lapses_at, actor.clone()));
        self.guards.limiter.take(Limit::KeyCalls, actor.subject(), 1).await?;
        Ok(actor)
    }

    /// Good only for telling an operator what is down, while the store cannot confirm it.
    pub fn last_known_sign_in(&self, token: &Token) -> Option<Actor> {
        self.known_sign_ins.0.get(&token.stored()).filter(|(lapses_at, _)| now() < *lapses_at).map(|(_, actor)| actor)
    }

    pub async fn end_sign_in(&self, token: &Token) -> Result<()> {
        self.known_sign_ins.0.remove(&token.stored());
        Ok(self.store.remove_sign_in(&token.stored()).await?)
    }

    async fn signed_in(&self, token: &Token) -> Result<Option<(Timestamp, Actor)>> {
        let (policy, stored) = (self.policy.load_full(), token.stored());
        let Some(sign_in) = self.store.sign_in(&stored).await? else { return Ok(None) };
        let lapses_at = lapse(&policy.admin, sign_in.created_at);
        if lapses_at.min(sign_in.lapses_at) <= now() {
            return Ok(None);
        }
        let actor = match serde_json::from_str(&sign_in.credential).map_err(StoreError::damaged)? {
            Credential::MaskedKey(masked) => self.holder_of(token.mask(masked)).await?,
            Credential::Person(person) => policy.admin.oidc.as_ref().and_then(|oidc| person.actor(oidc)),
        };
        if actor.is_some() && lapses_at > sign_in.lapses_at + policy.admin.sign_in_idle_timeout / IDLE_TIMEOUT_STEPS {
            let store = self.store.clone();
            tokio::spawn(async move { store.prolong_sign_in(&stored, lapses_at).await });
        }
        Ok(actor.map(|actor| (lapses_at, actor)))
    }
}
