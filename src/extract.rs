//! Reads the parts of a request to the API or the dashboard. Every fault is a refusal that names its field.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::{DeserializeOwned, Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::manage::{Kind, Refusal, Result};

const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_mins(2);

/// The address of whoever sent a request. The listener adds it.
#[derive(Clone, Copy)]
pub struct Caller(pub std::net::IpAddr);

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        query(parts.uri.query().unwrap_or_default().as_bytes()).map(Self)
    }
}

pub fn query<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(text)))
        .map_err(invalid)
}

/// The one variable segment of a path, percent-decoded.
pub struct Segment(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let segment = Path::from_request_parts(parts, state).await;
        segment
            .map(|Path(text)| Self(text))
            .map_err(|_| Refusal::new(Kind::Invalid, "the path is not percent-encoded UTF-8"))
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>> {
    headers.get(name).map(|value| value.to_str().map_err(|_| Refusal::invalid(name, "must be ASCII"))).transpose()
}

/// Of a body that is a multipart form.
pub fn form_boundary(headers: &HeaderMap) -> Option<String> {
    multer::parse_boundary(headers.get(header::CONTENT_TYPE)?.to_str().ok()?).ok()
}

pub async fn bytes(body: Body, limit: usize) -> Result<Bytes> {
    match in_time(Limited::new(body, limit).collect()).await? {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large(limit)),
        Err(_) => Err(cut_short()),
    }
}

pub async fn in_time<T>(read: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(BODY_TIMEOUT, read).await.map_err(|_| cut_short())
}

fn cut_short() -> Refusal {
    Refusal::new(Kind::Invalid, "the body did not arrive whole")
}

/// Any `Content-Type` will do: without a key, which no browser adds by itself, nothing gets this far.
pub async fn json_body<T: DeserializeOwned>(body: Body) -> Result<T> {
    json(&bytes(body, MAX_BODY_BYTES).await?)
}

pub async fn optional_json_body<T: DeserializeOwned>(body: Body) -> Result<Option<T>> {
    let body = bytes(body, MAX_BODY_BYTES).await?;
    if body.is_empty() { Ok(None) } else { json(&body) }
}

/// The first `most` items of a JSON array, each read by itself so that one fault spoils no other.
pub fn json_items<T: DeserializeOwned>(text: &[u8], most: usize) -> Result<Vec<Result<T>>> {
    struct First(usize);
    impl<'de> Visitor<'de> for First {
        type Value = Vec<&'de RawValue>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let first =
                std::iter::from_fn(|| items.next_element().transpose()).take(self.0).collect::<Result<Vec<_>, _>>()?;
            while first.len() == self.0 && items.next_element::<IgnoredAny>()?.is_some() {}
            Ok(first)
        }
    }
    let mut reader = serde_json::Deserializer::from_slice(text);
    let items = reader
        .deserialize_seq(First(most))
        .and_then(|items| reader.end().map(|()| items))
        .map_err(|error| not_json(&error))?;
    let read =
        |item: &str| if item.len() > MAX_BODY_BYTES { Err(too_large(MAX_BODY_BYTES)) } else { json(item.as_bytes()) };
    Ok(items.into_iter().map(|item| read(item.get())).collect())
}

fn too_large(limit: usize) -> Refusal {
    Refusal::new(Kind::TooLarge, format_args!("the body is larger than {limit} bytes"))
}

fn not_json(error: &serde_json::Error) -> Refusal {
    Refusal::new(Kind::Invalid, format_args!("the body is not the JSON that this call takes: {error}"))
}

pub fn json<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(text);
    match serde_path_to_error::deserialize(&mut reader) {
        Ok(value) => reader.end().map(|()| value).map_err(|error| not_json(&error)),
        Err(error) if error.inner().is_data() => Err(invalid(error)),
        Err(error) => Err(not_json(error.inner())),
    }
}

fn invalid<E: std::fmt::Display>(error: serde_path_to_error::Error<E>) -> Refusal {
    match error.path().iter().next() {
        Some(field) => Refusal::invalid(&field.to_string(), format_args!("is not valid: {}", error.inner())),
        None => Refusal::new(Kind::Invalid, error.inner()),
    }
}
