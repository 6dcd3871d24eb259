//! A link's fields as a caller gives them, and their checks.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Actor, Kind, Refusal, Result};
use crate::config::LinkSettings;
use crate::link::{Link, MAX_PREFIX_DEPTH, Status, Target};

const MAX_TITLE_CHARS: usize = 2000;
const MAX_TAGS: usize = 100;
const MAX_TAG_CHARS: usize = 200;
/// Ten years. No cache keeps anything longer.
const MAX_CACHE_SECONDS: u32 = 315_360_000;

/// Absent: leave it. `null`: back to the default.
type Field<T> = Option<Option<T>>;

fn field<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Field<T>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// The last days of 9999 are a common way to say "never", and just past what a `Timestamp` holds.
fn expiry<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Field<Timestamp>, D::Error> {
    let parse = |text: String| {
        text.parse().or_else(|error| if text.starts_with("9999-12-3") { Ok(Timestamp::MAX) } else { Err(error) })
    };
    Option::deserialize(deserializer)?.map(parse).transpose().map(Some).map_err(serde::de::Error::custom)
}

/// A new link, which needs `long_url`, or a JSON merge patch for one, in which `null` restores a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct LinkFields {
    /// Where the link leads: an http, https, mailto, tel or sms URL, or a path on the same site.
    #[serde(deserialize_with = "field")]
    #[schema(value_type = String, example = "https://example.com/a")]
    pub long_url: Field<String>,
    /// The code. Without it, one is generated. It never changes.
    pub custom_alias: Option<String>,
    /// The name of a site other than the default.
    pub site: Option<String>,
    #[serde(deserialize_with = "field")]
    #[schema(value_type = Option<String>)]
    pub title: Field<String>,
    #[serde(deserialize_with = "field")]
    #[schema(value_type = Option<Vec<String>>)]
    pub tags: Field<Vec<String>>,
    /// Until then, the path is the site's.
    #[serde(deserialize_with = "field")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Field<Timestamp>,
    #[serde(deserialize_with = "expiry")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Field<Timestamp>,
    /// Seconds from now, in place of `expires_at`.
    #[schema(minimum = 1)]
    pub expires_in: Option<u32>,
    /// Where the link leads once it is expired or disabled, in place of a 410.
    #[serde(deserialize_with = "field")]
    #[schema(value_type = Option<String>)]
    pub expired_url: Field<String>,
    /// 301, 302 (the default), 307 or 308.
    #[serde(deserialize_with = "field")]
    #[schema(value_type = Option<u16>)]
    pub status: Field<Status>,
    /// How long browsers and CDNs may keep the redirect. By default 300 for 301 and 308, and otherwise 0.
    #[serde(deserialize_with = "field")]
    #[schema(value_type = Option<u32>)]
    pub cache_seconds: Field<u32>,
    /// Whether the visitor's query is added to the target. By default it is.
    #[serde(deserialize_with = "field")]
    #[schema(value_type = Option<bool>)]
    pub forward_query: Field<bool>,
    /// Whether paths under the code match too, and are added to the target or put in place of its `{path}`.
    #[serde(deserialize_with = "field")]
    #[schema(value_type = Option<bool>)]
    pub prefix: Field<bool>,
    #[serde(deserialize_with = "field")]
    #[schema(value_type = Option<bool>)]
    pub disabled: Field<bool>,
    /// Gives back a live link with the same owner, target and settings, if there is one.
    pub reuse: Option<bool>,
    /// Lets an admin take a reserved code, or one that hides a page of the site.
    pub override_site: Option<bool>,
    #[serde(flatten, skip_serializing)]
    #[schema(ignore)]
    pub unknown: BTreeMap<String, IgnoredAny>,
}

impl LinkFields {
    pub(super) fn overrides_site(&self, actor: &Actor) -> Result<bool> {
        match self.override_site {
            Some(true) => actor.require_admin("use override_site").map(|()| true),
            _ => Ok(false),
        }
    }

    /// Sets the fields that were given, and checks the link that results.
    pub(super) fn apply(&self, link: &mut Link, settings: &LinkSettings, now: Timestamp) -> Result<()> {
        if let Some(first) = self.unknown.keys().next() {
            let names =
                self.unknown.keys().map(|name| format!("`{}`", name.escape_debug())).collect::<Vec<_>>().join(", ");
            return Err(Refusal {
                kind: Kind::Invalid,
                field: Some(first.clone()),
                detail: format!("unknown fields: {names}"),
            });
        }
        let target =
            |name, given: &str| Target::parse(given, &settings.schemes).map_err(|fault| Refusal::invalid(name, fault));
        if let Some(given) = &self.long_url {
            link.long_url =
                target("long_url", given.as_deref().ok_or_else(|| Refusal::invalid("long_url", "is required"))?)?;
        }
        let options = &mut link.options;
        if let Some(given) = &self.expired_url {
            options.expired_url = given.as_deref().map(|given| target("expired_url", given)).transpose()?;
        }
        if let Some(given) = &self.title {
            let title = one_line("title", given.as_deref().unwrap_or_default(), MAX_TITLE_CHARS)?;
            options.title = Some(title).filter(|title| !title.is_empty());
        }
        if let Some(given) = &self.tags {
            options.tags = tags(given.as_deref().unwrap_or_default())?;
        }
        options.starts_at = self.starts_at.unwrap_or(options.starts_at);
        options.cache_seconds = self.cache_seconds.unwrap_or(options.cache_seconds);
        options.status = self.status.map_or(options.status, Option::unwrap_or_default);
        options.drop_query = self.forward_query.map_or(options.drop_query, |forwards| forwards == Some(false));
        options.prefix = self.prefix.map_or(options.prefix, Option::unwrap_or_default);
        options.disabled = self.disabled.map_or(options.disabled, Option::unwrap_or_default);
        self.apply_expiry(link, settings, now)?;
        check_whole(link)
    }

    fn apply_expiry(&self, link: &mut Link, settings: &LinkSettings, now: Timestamp) -> Result<()> {
        let (name, end) = match (self.expires_in, self.expires_at) {
            (None, None) => return Ok(()),
            (Some(0), _) => return Err(Refusal::invalid("expires_in", "must be at least 1 second")),
            (Some(_), Some(Some(_))) => {
                return Err(Refusal::invalid("expires_in", "and expires_at cannot both be given"));
            }
            (Some(seconds), _) => ("expires_in", Some(now + SignedDuration::from_secs(seconds.into()))),
            (None, Some(end)) => ("expires_at", end),
        };
        let is_changed = std::mem::replace(&mut link.options.expires_at, end) != end;
        match settings.max_lifetime {
            Some(longest) if (is_changed || end.is_none()) && end.is_none_or(|end| end > link.created_at + longest) => {
                Err(Refusal::invalid(
                    name,
                    format_args!("must be within {} of the link's creation", humantime::format_duration(longest)),
                ))
            }
            _ => Ok(()),
        }
    }
}

fn check_whole(link: &Link) -> Result<()> {
    let options = &link.options;
    if options.starts_at.zip(options.expires_at).is_some_and(|(start, end)| start >= end) {
        return Err(Refusal::invalid("starts_at", "must be before the link expires"));
    }
    for (name, time) in [("starts_at", options.starts_at), ("expires_at", options.expires_at)] {
        if time.is_some_and(|time| time < Timestamp::UNIX_EPOCH) {
            return Err(Refusal::invalid(name, "must be in 1970 or later"));
        }
    }
    if options.cache_seconds > Some(MAX_CACHE_SECONDS) {
        return Err(Refusal::invalid("cache_seconds", format_args!("must be at most {MAX_CACHE_SECONDS}")));
    }
    if options.prefix && !link.long_url.can_take_a_path() {
        return Err(Refusal::invalid(
            "long_url",
            "of a prefix link must be a path or have a host, with any {path} after the host",
        ));
    }
    if options.prefix && link.key().depth() > MAX_PREFIX_DEPTH {
        return Err(Refusal::invalid("prefix", format_args!("needs a code of at most {MAX_PREFIX_DEPTH} segments")));
    }
    Ok(())
}

fn tags(given: &[String]) -> Result<Vec<String>> {
    if given.len() > MAX_TAGS {
        return Err(Refusal::invalid("tags", format_args!("may be at most {MAX_TAGS}")));
    }
    let mut tags = Vec::new();
    for tag in given {
        let tag = one_line("tags", tag, MAX_TAG_CHARS)?;
        if !tag.is_empty() && !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    Ok(tags)
}

/// Trimmed text that is safe to print on a terminal and to store.
pub(super) fn one_line(name: &str, given: &str, max_chars: usize) -> Result<String> {
    let text = given.trim();
    if text.chars().count() > max_chars {
        return Err(Refusal::invalid(name, format_args!("may hold at most {max_chars} characters")));
    }
    if text.chars().any(char::is_control) {
        return Err(Refusal::invalid(name, "may not hold a control character or a line break"));
    }
    Ok(text.to_owned())
}
