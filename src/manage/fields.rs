//! A link's fields as a caller gives them, and their checks.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Actor, Kind, Refusal, Result, choices};
use crate::config::LinkSettings;
use crate::link::{Code, Link, MAX_PREFIX_DEPTH, Rule, Status, Target, Variant};
use crate::password::{MAX_PASSWORD_BYTES, Turn};

const MAX_TITLE_CHARS: usize = 2000;
const MAX_ALIASES: usize = 20;
/// Memory keeps a link whole or not at all.
const MAX_BYTES_OF_ALL_TARGETS: usize = 128 * 1024;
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

/// A request's quick hash is stored with its idempotency key, and must not give the password away.
fn presence<S: serde::Serializer>(password: &Field<String>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(matches!(password, Some(Some(_))))
}

/// A new link, which needs `long_url`, or a JSON merge patch for one, in which `null` restores a default.
#[derive(Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
// A `default` here would be in the schema, and generated clients would send `null` for every field.
pub struct LinkFields {
    /// Where the link leads: an http, https, mailto, tel or sms URL, or a path on the same site.
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = String, example = "https://example.com/a")]
    pub long_url: Field<String>,
    /// The code. Without it, one is generated. It never changes.
    pub custom_alias: Option<String>,
    /// The name of a site other than the default.
    pub site: Option<String>,
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<String>)]
    pub title: Field<String>,
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<Vec<String>>)]
    pub tags: Field<Vec<String>>,
    /// Until then, the path is the site's.
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Field<Timestamp>,
    #[serde(default, deserialize_with = "expiry")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Field<Timestamp>,
    /// Seconds from now, in place of `expires_at`.
    #[schema(minimum = 1)]
    pub expires_in: Option<u32>,
    /// Where the link leads once it is expired or disabled, in place of a 410.
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<String>)]
    pub expired_url: Field<String>,
    /// 301, 302 (the default), 307 or 308.
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<u16>)]
    pub status: Field<Status>,
    /// How long browsers and CDNs may keep the redirect. By default 300 for 301 and 308, and otherwise 0.
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<u32>)]
    pub cache_seconds: Field<u32>,
    /// Whether the visitor's query is added to the target. By default it is.
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<bool>)]
    pub forward_query: Field<bool>,
    /// Whether paths under the code match too, and are added to the target or put in place of its `{path}`.
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<bool>)]
    pub prefix: Field<bool>,
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<bool>)]
    pub disabled: Field<bool>,
    /// Tags to add to those that it has.
    pub add_tags: Option<Vec<String>>,
    /// Tags to take away.
    pub remove_tags: Option<Vec<String>>,
    /// Second codes, which share its target and counts. One that is left out of the list is deleted.
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<Vec<String>>)]
    pub aliases: Field<Vec<String>>,
    /// Visitors must give it before they are redirected.
    #[serde(default, deserialize_with = "field", serialize_with = "presence")]
    #[schema(value_type = Option<String>, format = Password)]
    pub password: Field<String>,
    /// How many people are redirected before the link is used up.
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub max_clicks: Field<NonZeroU32>,
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<Vec<Rule>>)]
    pub rules: Field<Vec<Rule>>,
    #[serde(default, deserialize_with = "field")]
    #[schema(value_type = Option<Vec<Variant>>)]
    pub variants: Field<Vec<Variant>>,
    /// Gives back a live link with the same owner, target and settings, if there is one.
    pub reuse: Option<bool>,
    /// Lets an admin take a reserved code, or one that hides a page of the site.
    pub override_site: Option<bool>,
    /// Set by [`Self::with_password_hash`].
    #[serde(skip)]
    pub password_hash: Option<String>,
    #[serde(skip)]
    pub is_anonymous: bool,
    #[serde(flatten, skip_serializing)]
    #[schema(ignore)]
    pub unknown: BTreeMap<String, IgnoredAny>,
}

impl LinkFields {
    /// Hashing is slow, so it comes before any transaction.
    pub(super) async fn with_password_hash(mut self) -> Result<Self> {
        let Some(Some(password)) = &self.password else { return Ok(self) };
        if !(1..=MAX_PASSWORD_BYTES).contains(&password.len()) || password.contains(char::is_control) {
            return Err(Refusal::invalid(
                "password",
                format_args!("must be one line of 1 to {MAX_PASSWORD_BYTES} bytes; null removes it"),
            ));
        }
        let hash = Turn::wait().await.hash(password).await;
        self.password_hash =
            Some(hash.ok_or_else(|| Refusal::new(Kind::Internal, "the password could not be hashed"))?);
        Ok(self)
    }

    /// Whether these fields can make a link answer paths that it did not.
    pub(super) fn may_take_paths(&self) -> bool {
        self.long_url.is_some()
            || self.expired_url.is_some()
            || self.aliases.is_some()
            || self.rules.is_some()
            || self.variants.is_some()
    }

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
            return Err(Refusal::new(Kind::Invalid, format_args!("unknown fields: {names}")).within(first));
        }
        let target = |name: &str, given: &str| {
            Target::parse(given, &settings.schemes).map_err(|fault| Refusal::invalid(name, fault))
        };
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
        let (added, removed) =
            (self.add_tags.as_deref().unwrap_or_default(), self.remove_tags.as_deref().unwrap_or_default());
        let mut all_tags =
            self.tags.clone().map_or_else(|| std::mem::take(&mut options.tags), Option::unwrap_or_default);
        all_tags.retain(|tag| !removed.iter().any(|gone| gone.trim().to_lowercase() == tag.to_lowercase()));
        options.tags = tags(&[&all_tags, added].concat())?;
        if let Some(given) = &self.aliases {
            options.aliases = aliases(given.as_deref().unwrap_or_default(), &link.code)?;
        }
        if self.rules.is_some() || self.variants.is_some() {
            let rules = self
                .rules
                .as_ref()
                .map(|given| choices::rules(given.as_deref().unwrap_or_default(), &target))
                .transpose()?;
            let variants = self
                .variants
                .as_ref()
                .map(|given| choices::variants(given.as_deref().unwrap_or_default(), &target))
                .transpose()?;
            let kept = &options.choices;
            options.choices =
                (rules.unwrap_or_else(|| kept.rules().to_vec()), variants.unwrap_or_else(|| kept.variants().to_vec()))
                    .into();
        }
        options.password_hash = match &self.password {
            None => options.password_hash.take(),
            Some(None) => None,
            Some(Some(_)) => Some(
                self.password_hash
                    .clone()
                    .ok_or_else(|| Refusal::new(Kind::Internal, "the password was not hashed"))?,
            ),
        };
        options.max_clicks = self.max_clicks.map_or(options.max_clicks, |most| most.map(|most| most.get().into()));
        options.is_anonymous |= self.is_anonymous;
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
        if is_changed || end.is_none() { require_lifetime(name, link, settings) } else { Ok(()) }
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
    require_few_aliases(options.aliases.len())?;
    if options.cache_seconds > Some(MAX_CACHE_SECONDS) {
        return Err(Refusal::invalid("cache_seconds", format_args!("must be at most {MAX_CACHE_SECONDS}")));
    }
    if link.targets().map(|(_, target)| target.as_str().len()).sum::<usize>() > MAX_BYTES_OF_ALL_TARGETS {
        return Err(Refusal::invalid(
            "rules",
            format_args!("may have at most {MAX_BYTES_OF_ALL_TARGETS} bytes of targets in all"),
        ));
    }
    let cannot_take_a_path =
        |(field, target): &(_, &Target)| options.prefix && *field != "expired_url" && !target.can_take_a_path();
    if let Some((field, _)) = link.targets().find(cannot_take_a_path) {
        return Err(Refusal::invalid(
            field,
            "of a prefix link must be a path or have a host, with any {path} after the host",
        ));
    }
    if options.prefix && link.faces().any(|face| face.key().depth() > MAX_PREFIX_DEPTH) {
        return Err(Refusal::invalid("prefix", format_args!("needs a code of at most {MAX_PREFIX_DEPTH} segments")));
    }
    Ok(())
}

/// An earlier state is held to today's settings.
pub(super) fn check_restored(link: &Link, settings: &LinkSettings) -> Result<()> {
    for (field, target) in link.targets() {
        Target::parse(target.as_str(), &settings.schemes)
            .map_err(|fault| Refusal::invalid(field, format_args!("of that revision {fault}")))?;
    }
    require_lifetime("expires_at", link, settings).and_then(|()| check_whole(link))
}

fn require_lifetime(field: &str, link: &Link, settings: &LinkSettings) -> Result<()> {
    match settings.max_lifetime {
        Some(longest) if link.options.expires_at.is_none_or(|end| end > link.created_at + longest) => {
            Err(Refusal::invalid(
                field,
                format_args!("must be within {} of the link's creation", humantime::format_duration(longest)),
            ))
        }
        _ => Ok(()),
    }
}

fn require_few_aliases(count: usize) -> Result<()> {
    if count > MAX_ALIASES {
        return Err(Refusal::invalid("aliases", format_args!("may be at most {MAX_ALIASES}")));
    }
    Ok(())
}

fn aliases(given: &[String], first_code: &Code) -> Result<Vec<Code>> {
    require_few_aliases(given.len())?;
    let mut aliases = Vec::new();
    for typed in given {
        let alias =
            Code::parse(typed).map_err(|fault| Refusal::invalid("aliases", format_args!("has a code that {fault}")))?;
        if alias != *first_code && !aliases.contains(&alias) {
            aliases.push(alias);
        }
    }
    Ok(aliases)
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
