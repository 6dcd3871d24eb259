//! What a link is, which link a path means, and what a visit is answered. No I/O.

mod address;
mod choices;
mod code;
mod decide;
mod hosts;
mod location;
mod matching;
mod route;
mod site;
mod target;
mod visitor;

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use address::{Networks, subscriber};
pub use choices::{Choices, Conditions, Rule, Variant};
pub use code::{Alphabet, Code, Key, is_wordless};
pub use decide::{Answer, Visit, decide, leaves_to_site};
pub use hosts::{HostRules, HostSet, host_of};
pub use matching::{Candidate, MAX_PREFIX_DEPTH, Match, candidates, decode_path};
pub use route::{Guard, Route, Routes};
pub use site::{DEFAULT_SITE, Site, Sites, host_name};
pub use target::{PATH_PLACEHOLDER, Scheme, Target, encode_for_header};
pub use visitor::{PublicRequest, Visitor};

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

    /// Every address that it can lead to, each with its field.
    pub fn targets(&self) -> impl Iterator<Item = (&'static str, &Target)> {
        let options = &self.options;
        std::iter::once(("long_url", &self.long_url))
            .chain(options.choices.rules().iter().map(|rule| ("rules", &rule.long_url)))
            .chain(options.choices.variants().iter().map(|variant| ("variants", &variant.long_url)))
            .chain(options.expired_url.iter().map(|url| ("expired_url", url)))
    }

    /// The link, and then a copy of it for each of its second codes. A copy is stored like any link, so
    /// that a visit to it needs one lookup; its own id is set as it is written.
    pub fn faces(&self) -> impl Iterator<Item = Cow<'_, Self>> {
        let copies = self.options.aliases.iter().map(|alias| {
            let options =
                Options { aliases: Vec::new(), copy_of: Some((self.id, self.code.clone())), ..self.options.clone() };
            Cow::Owned(Self { code: alias.clone(), generated: false, options, ..self.clone() })
        });
        std::iter::once(Cow::Borrowed(self)).chain(copies)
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
    /// Disabled by an admin who is not its owner, so that the owner cannot undo it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_held: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub choices: Choices,
    #[serde(skip_serializing_if = "is_default")]
    pub password_hash: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_clicks: Option<u64>,
    /// Made without a key, so visitors are warned before it leads to an unknown host.
    #[serde(skip_serializing_if = "is_default")]
    pub is_anonymous: bool,
    /// Its second codes.
    #[serde(skip_serializing_if = "is_default")]
    pub aliases: Vec<Code>,
    /// For a second code, the id and first code of its link.
    #[serde(skip_serializing_if = "is_default")]
    pub copy_of: Option<(LinkId, Code)>,
}

impl Options {
    /// Whether the target is only for those who get past a guard.
    pub fn is_secret(&self) -> bool {
        self.password_hash.is_some() || self.max_clicks.is_some()
    }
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

impl std::str::FromStr for Status {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::try_from(text.parse::<u16>().unwrap_or_default())
    }
}

impl From<Status> for u16 {
    fn from(status: Status) -> Self {
        status as Self
    }
}
