//! Sign-on with OpenID Connect: the code flow with PKCE, and from a person's claims to a role.
//!
//! An attempt is a token in the browser's cookie. Its state, nonce and verifier are derived from that,
//! so any node can finish it, and a stranger who begins one costs the store nothing.

mod provider;

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::keys::hash;
use super::sign_ins::Credential;
use super::{Actor, Kind, Manager, Policy, Refusal, Result, Token};
use crate::config::{Grant, OidcSettings};
use crate::link::subscriber;
use crate::resolve::Limit;
pub(super) use provider::Providers;

/// What the provider vouched for at the sign-in.
#[derive(Serialize, Deserialize)]
pub(super) struct Person {
    issuer: String,
    subject: String,
    /// Verified, and in lower case.
    address: Option<String>,
    /// Only those that some grant names.
    groups: Vec<String>,
}

fn groups<'a>(claims: &'a Value, oidc: &OidcSettings) -> &'a Value {
    claims
        .get(&oidc.groups_claim)
        .unwrap_or_else(|| oidc.groups_claim.split('.').fold(claims, |value, key| &value[key]))
}

impl Person {
    fn new(claims: &Value, oidc: &OidcSettings) -> Self {
        let is_verified = match &claims["email_verified"] {
            Value::Null => oidc.trust_addresses,
            stated => *stated == true || *stated == "true",
        };
        let claim = groups(claims, oidc);
        let groups = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        let is_named = |group: &&str| oidc.roles.iter().flat_map(|grant| &grant.groups).any(|name| name == group);
        let address = claims["email"].as_str().filter(|address| is_verified && address.contains('@'));
        Self {
            issuer: oidc.issuer.clone(),
            subject: claims["sub"].as_str().unwrap_or_default().to_owned(),
            address: address.map(str::to_ascii_lowercase),
            groups: groups.iter().filter_map(Value::as_str).filter(is_named).map(str::to_owned).collect(),
        }
    }

    /// Names that people choose for themselves are never used: one could be that of a key, whose links it would own.
    fn name(&self) -> String {
        self.address.clone().unwrap_or_else(|| format!("oidc:{}", self.subject)).replace(char::is_control, "\u{fffd}")
    }

    fn fits(&self, grant: &Grant) -> bool {
        let covers = |listed: &String| {
            self.address.as_ref().is_some_and(|address| {
                let domain = &address[address.rfind('@').unwrap_or(0)..];
                listed.eq_ignore_ascii_case(address) || listed.eq_ignore_ascii_case(domain)
            })
        };
        grant.groups.iter().any(|group| self.groups.contains(group)) || grant.addresses.iter().any(covers)
    }

    pub(super) fn actor(&self, oidc: &OidcSettings) -> Option<Actor> {
        let grant = oidc.roles.iter().find(|grant| self.issuer == oidc.issuer && self.fits(grant))?;
        Some(Actor { name: self.name(), role: grant.role, sites: grant.sites.clone() })
    }
}

impl Policy {
    /// With the address to which the provider sends people back.
    fn oidc(&self) -> Result<(&OidcSettings, String)> {
        let both = self.admin.oidc.as_ref().zip(self.admin.public_url.as_ref());
        both.map(|(oidc, url)| (oidc, format!("{}sign-on/callback", url.0)))
            .ok_or_else(|| Refusal::new(Kind::NotFound, "single sign-on is not set up here"))
    }
}

impl Manager {
    /// Gives the attempt, and where to send its browser.
    pub async fn begin_sign_on(&self, from: IpAddr) -> Result<(Token, Url)> {
        let (policy, attempt) = (self.policy.load_full(), Token::random());
        let (oidc, callback) = policy.oidc()?;
        let mut url = self.counting_failure(from, policy.providers.get(oidc)).await?.authorization_endpoint.clone();
        let scopes = oidc.scopes.iter().map(String::as_str).filter(|scope| *scope != "openid");
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &oidc.client_id),
            ("redirect_uri", &callback),
            ("scope", &std::iter::once("openid").chain(scopes).collect::<Vec<_>>().join(" ")),
            ("state", &attempt.proof("state")),
            ("nonce", &attempt.proof("nonce")),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(hash(&attempt.proof("verifier")))),
            ("code_challenge_method", "S256"),
        ]);
        Ok((attempt, url))
    }

    /// Takes the `state` and `code` with which the provider sent the browser back.
    pub async fn finish_sign_on(&self, attempt: &Token, state: &str, code: &str, from: IpAddr) -> Result<Token> {
        self.counting_failure(from, self.sign_on(attempt, state, code)).await
    }

    async fn counting_failure<T>(&self, from: IpAddr, step: impl Future<Output = Result<T>>) -> Result<T> {
        let (limiter, from) = (&self.guards.limiter, subscriber(from));
        limiter.check_everywhere(Limit::FailedSignIns, from).await?;
        let outcome = step.await;
        if outcome.is_err() {
            limiter.take(Limit::FailedSignIns, from, 1).await?;
        }
        outcome
    }

    async fn sign_on(&self, attempt: &Token, state: &str, code: &str) -> Result<Token> {
        let policy = self.policy.load_full();
        let (oidc, callback) = policy.oidc()?;
        if attempt.0.is_empty() || !attempt.is_proven("state", state) {
            return Err(Refusal::new(Kind::Unauthorized, "this sign-on took too long, or began in another browser"));
        }
        let claims = policy.providers.get(oidc).await?.claims(oidc, &callback, attempt, code).await?;
        let (person, token) = (Person::new(&claims, oidc), Token::random());
        let actor = person.actor(oidc).ok_or_else(|| {
            Refusal::forbidden(format_args!("no role has been given to {}; ask an admin for one", person.name()))
        })?;
        self.save_sign_in(&token, &actor, Credential::Person(person)).await.map(|()| token)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::Role;

    #[test]
    fn claims_give_the_first_role_that_fits_or_none() {
        let roles = json!([{"role": "admin", "groups": ["ops"]}, {"role": "viewer", "addresses": ["@example.com"]}]);
        let oidc = serde_json::from_value(json!({"groups_claim": "realm.roles", "roles": roles})).unwrap();
        let actor = |claims| Person::new(&claims, &oidc).actor(&oidc).map(|actor| (actor.name, actor.role));
        let verified = |address| actor(json!({"sub": "1", "email": address, "email_verified": true}));

        assert_eq!(actor(json!({"sub": "admin", "realm": {"roles": "ops"}})), Some(("oidc:admin".into(), Role::Admin)));
        assert_eq!(verified("Web@Example.com"), Some(("web@example.com".into(), Role::Viewer)));
        for address in ["web@notexample.com", "web@sub.example.com", "web@example.com@example.org", "example.com"] {
            assert_eq!(verified(address), None, "{address}");
        }
        assert_eq!(actor(json!({"sub": "1", "email": "web@example.com", "groups": ["ops"]})), None);
    }
}
