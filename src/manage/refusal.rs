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

    /// Lays it to a field that its text does not begin with, such as `rules` for `rules[2].if.country`.
    pub fn within(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..self }
    }

    /// For the user of a form, who knows no field by its name.
    pub fn as_sentence(&self) -> String {
        let field = self.field.as_deref().unwrap_or_default();
        let mut text = match self.detail.split_once(' ') {
            Some((name, rest)) if !field.is_empty() && name.starts_with(field) => format!("{} {rest}", in_words(name)),
            _ => self.detail.clone(),
        };
        text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        text.replace(" with override_site (--override-site)", "").replace('`', "\"") + "."
    }

    pub fn no_match() -> Self {
        Self::new(Kind::NotFound, "no link matches this URL")
    }

    pub fn no_link(code: &str) -> Self {
        Self::new(Kind::NotFound, format_args!("there is no link with the code `{}`", code.escape_debug()))
    }
}

/// `rules[0].if.country` is "the country of rule 1".
fn in_words(name: &str) -> String {
    if let Some((list, (index, part))) =
        name.split_once("s[").and_then(|(list, rest)| Some((list, rest.split_once(']')?)))
    {
        let item = format!("{list} {}", index.parse().map_or(0, |index: usize| index + 1));
        return match part.rsplit('.').next() {
            Some("if" | "") | None => item,
            Some("long_url") => format!("the URL of {item}"),
            Some(part) => format!("the {part} of {item}"),
        };
    }
    let known = match name {
        "long_url" | "expired_url" => "this URL",
        "custom_alias" => "the code",
        "aliases" => "the second codes",
        "starts_at" => "the start",
        "expires_at" => "the expiry",
        "max_clicks" => "the click limit",
        "q" => "the search",
        "tz" => "the time zone",
        "from" => "the first day",
        "to" => "the last day",
        other => return format!("the {}", other.replace('_', " ")),
    };
    known.to_owned()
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
