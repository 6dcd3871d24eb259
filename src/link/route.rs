//! The part of a link that answering a visit needs, packed for the memory cache and for Redis.

use serde::{Deserialize, Serialize};

use super::{Link, LinkId, Status, choices};

/// Borrows from its packed form, so that reading one allocates nothing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Route<'a> {
    /// Of the link whose clicks these are, whichever of its codes this is.
    pub id: LinkId,
    pub code: &'a str,
    pub target: &'a str,
    pub status: Status,
    pub state: State,
    pub generated: bool,
    pub prefix: bool,
    pub drop_query: bool,
    #[serde(borrow)]
    pub extras: Option<Extras<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Enabled,
    Disabled,
    Deleted,
}

/// What most links leave unset, kept apart so that it costs them one byte. Times are Unix milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extras<'a> {
    pub starts_at: Option<i64>,
    pub expires_at: Option<i64>,
    pub expired_url: Option<&'a str>,
    pub cache_seconds: Option<u32>,
    #[serde(serialize_with = "serde_bytes::serialize")]
    pub choices: &'a [u8],
    pub guard: Guard,
}

/// What stands between a visitor and the target. The password's hash stays in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    pub has_password: bool,
    pub max_clicks: Option<u64>,
    pub is_anonymous: bool,
}

impl Guard {
    /// Whether no page may show the target.
    pub fn is_secret(self) -> bool {
        self.has_password || self.max_clicks.is_some()
    }
}

impl<'a> From<&'a Link> for Route<'a> {
    fn from(link: &'a Link) -> Self {
        let options = &link.options;
        let extras = Extras {
            starts_at: options.starts_at.map(|time| time.as_millisecond()),
            expires_at: options.expires_at.map(|time| time.as_millisecond()),
            expired_url: options.expired_url.as_ref().map(|url| url.as_str()),
            cache_seconds: options.cache_seconds,
            choices: options.choices.packed(),
            guard: Guard {
                has_password: options.password_hash.is_some(),
                max_clicks: options.max_clicks,
                is_anonymous: options.is_anonymous,
            },
        };
        Self {
            id: options.copy_of.as_ref().map_or(link.id, |(id, _)| *id),
            code: link.code.as_str(),
            target: if link.deleted { "" } else { link.long_url.as_str() },
            status: options.status,
            state: match (link.deleted, options.disabled) {
                (true, _) => State::Deleted,
                (_, true) => State::Disabled,
                _ => State::Enabled,
            },
            generated: link.generated,
            prefix: options.prefix,
            drop_query: options.drop_query,
            extras: (extras != Extras::default() && !link.deleted).then_some(extras),
        }
    }
}

impl<'a> Route<'a> {
    /// The targets of its rules and variants.
    pub fn other_targets(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        choices::targets(self.extras.map_or(&[], |extras| extras.choices))
    }

    pub fn expired_url(&self) -> Option<&'a str> {
        self.extras?.expired_url
    }

    /// As it is while it is live and leads to `target`, whenever and for whomever that may be.
    pub fn leading_to(self, target: &'a str) -> Self {
        let state = if self.state == State::Deleted { State::Deleted } else { State::Enabled };
        Self { state, target, extras: None, ..self }
    }

    pub fn pack_onto(&self, packed: &mut Vec<u8>) {
        *packed = postcard::to_extend(self, std::mem::take(packed)).expect("a route always serialises");
    }
}

/// The routes of one key, packed one after another.
#[derive(Clone)]
pub struct Routes<'a>(pub &'a [u8]);

impl Routes<'_> {
    /// Changes whenever `Route` does, so that releases sharing a Redis ignore each other's values.
    pub const FORMAT: u8 = 1;

    /// For bytes from outside the process: they must unpack whole, into text fit for a header.
    pub fn is_sound(&self) -> bool {
        let mut rest = self.clone();
        let fits = |url: &str| url.bytes().all(|byte| byte.is_ascii_graphic());
        !self.0.is_empty()
            && rest
                .by_ref()
                .all(|route| fits(route.target) && route.other_targets().chain(route.expired_url()).all(fits))
            && rest.0.is_empty()
    }
}

impl<'a> Iterator for Routes<'a> {
    type Item = Route<'a>;

    #[inline]
    fn next(&mut self) -> Option<Route<'a>> {
        if self.0.is_empty() {
            return None;
        }
        let (route, rest) = postcard::take_from_bytes(self.0).ok()?;
        self.0 = rest;
        Some(route)
    }
}
