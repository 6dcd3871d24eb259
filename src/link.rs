//! What a link is, which link a path means, and what a visit is answered. No I/O.

mod code;
mod decide;
mod location;
mod matching;
mod route;
mod site;
mod target;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use code::{Alphabet, Code, Key, is_wordless};
pub use decide::{Answer, Visit, decide, leaves_to_site};
pub use matching::{MAX_PREFIX_DEPTH, Match, candidates, decode_path};
pub use route::{Route, Routes};
pub use site::{DEFAULT_SITE, Site, Sites, host_name};
pub use target::{PATH_PLACEHOLDER, Scheme, Target, encode_for_header};

/// Grows with time, and is never given twice, not even by a store that was restored.
pub type LinkId = i64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub id: LinkId,
    pub site: String,
    pub code: Code,
    /// Generated codes are matched in their own case only, so that they stay hard to guess.
    pub generated: bool,
    /// A deleted link stays as a tombstone, which keeps its code taken.
    pub deleted: bool,
    pub owner: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub long_url: Target,
    pub options: Options,
}

impl Link {
    pub fn key(&self) -> Key {
        Key::new(&self.site, self.code.as_str())
    }

    /// Whether a visit now would be sent to the target.
    pub fn is_live(&self, now: Timestamp) -> bool {
        !self.deleted && !self.options.disabled && self.options.expires_at.is_none_or(|end| now < end)
    }
}

/// What an owner sets besides the target. Stored as JSON, with the defaults left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub starts_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub expired_url: Option<Target>,
    #[serde(skip_serializing_if = "is_default")]
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_seconds: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub drop_query: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u16", into = "u16")]
pub enum Status {
    MovedPermanently = 301,
    #[default]
    Found = 302,
    TemporaryRedirect = 307,
    PermanentRedirect = 308,
}

impl Status {
    pub fn is_permanent(self) -> bool {
        matches!(self, Self::MovedPermanently | Self::PermanentRedirect)
    }

    pub fn redirects_every_method(self) -> bool {
        matches!(self, Self::TemporaryRedirect | Self::PermanentRedirect)
    }
}

impl TryFrom<u16> for Status {
    type Error = &'static str;

    fn try_from(number: u16) -> Result<Self, Self::Error> {
        match number {
            301 => Ok(Self::MovedPermanently),
            302 => Ok(Self::Found),
            307 => Ok(Self::TemporaryRedirect),
            308 => Ok(Self::PermanentRedirect),
            _ => Err("must be 301, 302, 307 or 308"),
        }
    }
}

impl From<Status> for u16 {
    fn from(status: Status) -> Self {
        status as Self
    }
}
