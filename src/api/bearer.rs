//! Finds who is calling, from the key in `Authorization`.

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;

use super::Api;
use crate::extract::Caller;
use crate::manage::{Actor, Kind, Refusal, Result};

impl FromRequestParts<Api> for Actor {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let credentials =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        match credentials {
            Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => {
                let Caller(from) = parts
                    .extensions
                    .get()
                    .copied()
                    .ok_or_else(|| Refusal::new(Kind::Internal, "the caller is unknown"))?;
                api.manager.sign_in(key.trim(), from).await
            }
            _ => Err(Refusal::new(Kind::Unauthorized, "send a key as `Authorization: Bearer KEY`")),
        }
    }
}
