//! Speaking to an OpenID provider: discovery, redeeming a code, and checking the ID token.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use jsonwebtoken::jwk::{JwkSet, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::config::{OidcSettings, is_private_channel};
use crate::manage::{Kind, Refusal, Result, Token};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// OpenID Connect Core, section 2. A subject can become an owner's name, which the store indexes.
const MAX_SUBJECT_BYTES: usize = 255;
/// Anyone can begin a sign-on, and must not have the provider asked each time.
const DISCOVER_EVERY: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Providers(Mutex<Option<(Instant, Arc<Provider>)>>);

pub struct Provider {
    pub authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
    takes_basic: bool,
    client: Client,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

/// The cause can name inner hosts, so it is for the log.
fn failure(cause: anyhow::Error) -> Refusal {
    tracing::warn!(cause = format!("{cause:#}"), "a sign-on failed");
    Refusal::new(
        Kind::Unauthorized,
        "the provider did not confirm the sign-on; try again, or see the server's log for why",
    )
}

impl Providers {
    pub async fn get(&self, oidc: &OidcSettings) -> Result<Arc<Provider>> {
        if let Some((_, provider)) = self.0.lock().clone().filter(|(at, _)| at.elapsed() < DISCOVER_EVERY) {
            return Ok(provider);
        }
        let provider = Arc::new(Provider::discover(&oidc.issuer).await.context("discovery").map_err(failure)?);
        *self.0.lock() = Some((Instant::now(), provider.clone()));
        Ok(provider)
    }
}

impl Provider {
    async fn discover(issuer: &str) -> anyhow::Result<Self> {
        let client = Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?;
        let about: Value =
            ask(client.get(format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')))).await?;
        ensure!(
            about["issuer"] == issuer,
            "the provider calls itself {}, and not `admin.oidc.issuer`",
            about["issuer"]
        );
        let endpoint = |name: &str| {
            let url = about[name].as_str().and_then(|url| Url::parse(url).ok());
            url.filter(is_private_channel).with_context(|| format!("`{name}` is missing, or not https"))
        };
        let methods = about["token_endpoint_auth_methods_supported"].as_array();
        Ok(Self {
            authorization_endpoint: endpoint("authorization_endpoint")?,
            token_endpoint: endpoint("token_endpoint")?,
            jwks_uri: endpoint("jwks_uri")?,
            userinfo_endpoint: endpoint("userinfo_endpoint").ok(),
            takes_basic: methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic")),
            client,
        })
    }

    /// Those of the ID token, and where that lacks what the roles need, those of the UserInfo endpoint too.
    pub async fn claims(&self, oidc: &OidcSettings, callback: &str, attempt: &Token, code: &str) -> Result<Value> {
        let claims = async {
            let tokens = self.redeem(oidc, callback, attempt, code).await.context("redeeming the code")?;
            // Read for each sign-on, so that a rotated key is never missed.
            let keys = ask(self.client.get(self.jwks_uri.clone())).await.context("reading the provider's keys")?;
            let mut claims = verify(&tokens.id_token, &keys, oidc, attempt).context("the ID token")?;
            if let Some(url) = self.userinfo_endpoint.clone().filter(|_| !is_complete(&claims, oidc)) {
                let more = ask(self.client.get(url).bearer_auth(tokens.access_token)).await.context("UserInfo")?;
                claims = merge(claims, more)?;
            }
            Ok(claims)
        };
        claims.await.map_err(failure)
    }

    async fn redeem(&self, oidc: &OidcSettings, callback: &str, attempt: &Token, code: &str) -> anyhow::Result<Tokens> {
        let (verifier, mut request) = (attempt.proof("verifier"), self.client.post(self.token_endpoint.clone()));
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", callback),
            ("code_verifier", &verifier),
        ];
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        match &oidc.client_secret {
            Some(secret) if self.takes_basic => {
                request = request.basic_auth(encoded(&oidc.client_id), Some(encoded(secret)))
            }
            Some(secret) => form.extend([("client_id", &*oidc.client_id), ("client_secret", secret)]),
            None => form.push(("client_id", &oidc.client_id)),
        }
        let request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        ask(request.body(serde_urlencoded::to_string(form)?)).await
    }
}

async fn ask<T: DeserializeOwned>(request: RequestBuilder) -> anyhow::Result<T> {
    let (mut response, mut body) = (request.header(header::ACCEPT, "application/json").send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        ensure!(body.len() <= MAX_ANSWER_BYTES, "the answer is longer than {MAX_ANSWER_BYTES} bytes");
    }
    ensure!(response.status().is_success(), "{}: {:.300}", response.status(), body.escape_ascii().to_string());
    Ok(serde_json::from_slice(&body)?)
}

/// A provider may keep any claim for UserInfo, even `email_verified` beside an `email`.
fn is_complete(claims: &Value, oidc: &OidcSettings) -> bool {
    let needs_groups = oidc.roles.iter().any(|grant| !grant.groups.is_empty());
    let has_address = !claims["email"].is_null() && !claims["email_verified"].is_null();
    has_address && !(needs_groups && super::groups(claims, oidc).is_null())
}

/// OpenID Connect Core, section 3.1.3.7.
fn verify(id_token: &str, keys: &JwkSet, oidc: &OidcSettings, attempt: &Token) -> anyhow::Result<Value> {
    let head = jsonwebtoken::decode_header(id_token)?;
    ensure!(head.alg.family() != AlgorithmFamily::Hmac, "it is not signed with a public key");
    // Keys of different kinds or uses may share an id (RFC 7517, section 4.5).
    let key = (keys.keys.iter())
        .filter(|key| head.kid.is_none() || key.common.key_id == head.kid)
        .filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption))
        .filter_map(|key| DecodingKey::from_jwk(key).ok())
        .find(|key| key.family() == head.alg.family())
        .context("the provider does not list its key")?;
    let mut validation = Validation::new(head.alg);
    validation.set_issuer(&[&oidc.issuer]);
    validation.set_audience(&[&oidc.client_id]);
    validation.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
    let claims: Value = jsonwebtoken::decode(id_token, &key, &validation)?.claims;
    let subject = claims["sub"].as_str().unwrap_or_default();
    ensure!((1..=MAX_SUBJECT_BYTES).contains(&subject.len()), "its subject is empty or too long");
    let is_shared = claims["aud"].as_array().is_some_and(|audiences| audiences.len() > 1);
    let party = claims.get("azp");
    ensure!(party.map_or(!is_shared, |party| *party == oidc.client_id), "it was issued to another client");
    ensure!(attempt.is_proven("nonce", claims["nonce"].as_str().unwrap_or_default()), "it has another nonce");
    Ok(claims)
}

fn merge(claims: Value, more: Value) -> anyhow::Result<Value> {
    ensure!(more["sub"] == claims["sub"], "UserInfo is about someone else");
    let (Value::Object(mut claims), Value::Object(mut merged)) = (claims, more) else {
        bail!("claims are not an object")
    };
    // One source's word that an address is verified must not hold for the other's address.
    if claims.get("email").is_some_and(|address| merged.get("email") != Some(address)) {
        merged.remove("email_verified");
    }
    if !claims.contains_key("email") {
        claims.remove("email_verified");
    }
    merged.extend(claims);
    Ok(merged.into())
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
    use jsonwebtoken::jwk::Jwk;
    use jsonwebtoken::{Algorithm, EncodingKey, Header};
    use serde_json::json;

    use super::*;

    fn new_key() -> EncodingKey {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref())
    }

    #[test]
    fn an_id_token_must_be_the_providers_and_for_this_client_and_attempt() {
        let oidc = OidcSettings { issuer: "https://id.test".into(), client_id: "ours".into(), ..Default::default() };
        let (key, attempt, now) = (new_key(), Token::random(), jiff::Timestamp::now().as_second());
        let mut keys = [&new_key(), &key].map(|key| Jwk::from_encoding_key(key, Algorithm::ES256).unwrap());
        keys[0].common.public_key_use = Some(PublicKeyUse::Encryption);
        let keys = JwkSet { keys: keys.into() };
        let sound =
            json!({"iss": oidc.issuer, "aud": "ours", "sub": "1", "exp": now + 600, "nonce": attempt.proof("nonce")});
        let passes = |claims: &Value, key: &EncodingKey| {
            let token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), claims, key).unwrap();
            verify(&token, &keys, &oidc, &attempt).is_ok()
        };
        assert!(passes(&sound, &key) && !passes(&sound, &new_key()));
        for (claim, value) in [
            ("iss", json!("https://other.test")),
            ("aud", json!("theirs")),
            ("aud", json!(["ours", "theirs"])),
            ("azp", json!("theirs")),
            ("exp", json!(now - 600)),
            ("nonce", json!(Token::random().proof("nonce"))),
            ("nonce", Value::Null),
            ("sub", Value::Null),
            ("sub", json!("")),
            ("sub", json!("1".repeat(256))),
        ] {
            let mut claims = sound.clone();
            claims[claim] = value;
            assert!(!passes(&claims, &key), "{claims}");
        }
    }

    #[test]
    fn user_info_is_asked_only_for_what_the_roles_need() {
        let granting =
            |grant| serde_json::from_value(json!({"groups_claim": "realm.roles", "roles": [grant]})).unwrap();
        let by_address = granting(json!({"role": "admin", "addresses": ["@example.com"]}));
        let by_group = granting(json!({"role": "admin", "groups": ["ops"]}));
        let mut claims = json!({"email": "web@example.com"});
        assert!(!is_complete(&claims, &by_address));
        claims["email_verified"] = true.into();
        assert!(is_complete(&claims, &by_address) && !is_complete(&claims, &by_group));
        claims["realm"] = json!({"roles": []});
        assert!(is_complete(&claims, &by_group));
    }

    #[test]
    fn user_info_vouches_only_for_its_own_subject_and_address() {
        let token = json!({"sub": "1", "email": "claimed@example.com"});
        assert!(merge(token.clone(), json!({"sub": "2"})).is_err());
        let more = json!({"sub": "1", "email": "real@example.org", "email_verified": true});
        assert_eq!(merge(token.clone(), more).unwrap(), token);
        let more = json!({"sub": "1", "email": "claimed@example.com", "email_verified": false});
        assert_eq!(merge(json!({"sub": "1", "email_verified": true}), more.clone()).unwrap(), more);
    }
}
