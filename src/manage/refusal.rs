//! Why a use case did not happen, in words that say what to do.

use std::fmt::Display;

use serde::Serialize;

use crate::resolve::RetryAfter;
use crate::store::StoreError;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    pub kind: Kind,
    pub field: Option<String>,
    pub detail: String,
    pub retry_after: Option<RetryAfter>,
}

/// Stable: programs act on these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Invalid,
    RedirectLoop,
    TargetBlocked,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    CodeTaken,
    CodeReserved,
    HidesPage,
    NameTaken,
    IdempotencyConflict,
    PreconditionFailed,
    TooLarge,
    RateLimited,
    ReputationUnavailable,
    SiteUnavailable,
    StoreUnavailable,
    Internal,
}

impl Refusal {
    pub fn new(kind: Kind, detail: impl Display) -> Self {
        Self { kind, field: None, detail: detail.to_string(), retry_after: None }
    }

    pub fn of_field(kind: Kind, field: &str, cause: impl Display) -> Self {
        Self { field: Some(field.to_owned()), ..Self::new(kind, format_args!("{field} {cause}")) }
    }

    pub fn invalid(field: &str, cause: impl Display) -> Self {
        Self::of_field(Kind::Invalid, field, cause)
    }

    pub fn forbidden(detail: impl Display) -> Self {
        Self::new(Kind::Forbidden, detail)
    }

    pub fn no_match() -> Self {
        Self::new(Kind::NotFound, "no link matches this URL")
    }

    pub fn no_link(code: &str) -> Self {
        Self::new(Kind::NotFound, format_args!("there is no link with the code `{}`", code.escape_debug()))
    }
}

impl From<RetryAfter> for Refusal {
    fn from(wait: RetryAfter) -> Self {
        Self {
            retry_after: Some(wait),
            ..Self::new(Kind::RateLimited, format_args!("too many for now; try again in {} seconds", wait.0))
        }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::new(if matches!(error, StoreError::Failed(_)) { Kind::Internal } else { Kind::StoreUnavailable }, error)
    }
}
