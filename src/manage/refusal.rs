//! Why a use case did not happen, in words that say what to do.

use std::fmt::Display;

use serde::Serialize;

use crate::store::StoreError;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    pub kind: Kind,
    pub field: Option<String>,
    pub detail: String,
}

/// Stable: programs act on these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Invalid,
    RedirectLoop,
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
    SiteUnavailable,
    StoreUnavailable,
    Internal,
}

impl Refusal {
    pub fn new(kind: Kind, detail: impl Display) -> Self {
        Self { kind, field: None, detail: detail.to_string() }
    }

    pub fn of_field(kind: Kind, field: &str, cause: impl Display) -> Self {
        Self { kind, field: Some(field.to_owned()), detail: format!("{field} {cause}") }
    }

    pub fn invalid(field: &str, cause: impl Display) -> Self {
        Self::of_field(Kind::Invalid, field, cause)
    }

    pub fn forbidden(detail: impl Display) -> Self {
        Self::new(Kind::Forbidden, detail)
    }

    pub fn no_link(code: &str) -> Self {
        Self::new(Kind::NotFound, format_args!("there is no link with the code `{}`", code.escape_debug()))
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::new(if matches!(error, StoreError::Failed(_)) { Kind::Internal } else { Kind::StoreUnavailable }, error)
    }
}
