//! The one place where a refusal becomes a response.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Serialize;

use crate::manage::{Kind, Refusal};

const USUAL_WAIT_SECONDS: u64 = 5;

/// An RFC 9457 problem document.
#[derive(Serialize, utoipa::ToSchema, utoipa::IntoResponses)]
#[response(status = "default", content_type = "application/problem+json")]
pub struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// For people. Its wording may change.
    detail: String,
    code: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

pub fn status(kind: Kind) -> StatusCode {
    match kind {
        Kind::Invalid | Kind::RedirectLoop | Kind::TargetBlocked => StatusCode::BAD_REQUEST,
        Kind::Unauthorized => StatusCode::UNAUTHORIZED,
        Kind::Forbidden => StatusCode::FORBIDDEN,
        Kind::NotFound => StatusCode::NOT_FOUND,
        Kind::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Kind::CodeTaken | Kind::CodeReserved | Kind::HidesPage | Kind::NameTaken | Kind::IdempotencyConflict => {
            StatusCode::CONFLICT
        }
        Kind::PreconditionFailed => StatusCode::PRECONDITION_FAILED,
        Kind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Kind::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Kind::ReputationUnavailable | Kind::SiteUnavailable | Kind::StoreUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { kind, field, detail, .. }: Refusal) -> Self {
        let status = status(kind);
        Self {
            kind: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail,
            code: kind,
            field,
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, wait) = (status(self.kind), self.retry_after.map_or(USUAL_WAIT_SECONDS, |wait| wait.0));
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(cause = self.detail, "an API call failed");
        }
        // The dashboard makes a page of it.
        let cause = Extension(self.clone());
        let mut response =
            (status, cause, [(header::CONTENT_TYPE, "application/problem+json")], Json(Problem::from(self)))
                .into_response();
        match status {
            StatusCode::UNAUTHORIZED => {
                response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                response.headers_mut().insert(header::RETRY_AFTER, wait.into())
            }
            _ => None,
        };
        response
    }
}
