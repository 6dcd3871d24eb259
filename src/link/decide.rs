//! What a visit to a link is answered. Every way into Waypost ends here.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::route::{Guard, Route, State};
use super::target::{PATH_PLACEHOLDER, leaves_the_host};
use super::{Match, Site, Status, Visitor, candidates, choices, decode_path, location};

/// Without a limit, a browser would keep a permanent redirect for ever, and never see an edit.
const PERMANENT_CACHE_SECONDS: u32 = 300;

/// The parts of a request that an answer depends on, as they were sent.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub method: &'a str,
    pub host: &'a [u8],
    pub path: &'a [u8],
    pub query: &'a [u8],
}

impl<'a> Visit<'a> {
    /// A GET of a path, by no host in particular.
    pub fn of(path: &'a str) -> Self {
        Self::new("GET", b"", path.as_bytes())
    }

    pub fn new(method: &'a str, host: &'a [u8], path_and_query: &'a [u8]) -> Self {
        let (path, query) = match memchr::memchr(b'?', path_and_query) {
            Some(mark) => (&path_and_query[..mark], &path_and_query[mark + 1..]),
            None => (path_and_query, &[][..]),
        };
        Self { method, host, path, query }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer<'a> {
    /// To the location. A `max_age` of 0 forbids caching.
    Redirect {
        status: Status,
        max_age: u32,
        variant: Option<&'a str>,
    },
    /// To the location, once the visitor is past the guard.
    Guarded {
        guard: Guard,
        variant: Option<&'a str>,
    },
    /// Expired or disabled, with an `expired_url` as the location.
    Fallback,
    Gone,
    /// As if there were no link.
    Site,
}

/// Answers a visit at `now`, in Unix milliseconds, and overwrites `location` if the answer has one.
#[inline]
pub fn decide<'a>(
    site: &Site,
    found: Match<'a>,
    visit: &Visit<'_>,
    visitor: &impl Visitor,
    now: i64,
    location: &mut Vec<u8>,
) -> Answer<'a> {
    let route = &found.route;
    let extras = route.extras.unwrap_or_default();
    let is_guarded = extras.guard != Guard::default();
    let takes_method = matches!(visit.method, "GET" | "HEAD") || (is_guarded && visit.method == "POST");
    if route.state == State::Deleted
        || extras.starts_at.is_some_and(|start| now < start)
        || !(takes_method || route.status.redirects_every_method())
        || leaves_to_site(site, found, visit)
    {
        return Answer::Site;
    }

    location.clear();
    let milliseconds_left = extras.expires_at.map_or(i64::MAX, |end| end.saturating_sub(now));
    if route.state == State::Disabled || milliseconds_left <= 0 {
        // A link that is gone shows no form, so the POST is not its own.
        if visit.method == "POST" && site.has_pages() && !route.status.redirects_every_method() {
            return Answer::Site;
        }
        let Some(expired_url) = extras.expired_url else { return Answer::Gone };
        location.extend_from_slice(expired_url.as_bytes());
        return Answer::Fallback;
    }

    let chosen = choices::choose(extras.choices, visitor, visit.query, now, route.id);
    let (target, variant) =
        chosen.map_or((route.target, None), |(target, is_variant)| (target, is_variant.then_some(target)));
    if route.prefix {
        location::write_with_rest(target, found.rest, location);
        if leaves_the_host(location) {
            return Answer::Site;
        }
    } else {
        location.extend_from_slice(target.as_bytes());
    }
    if !route.drop_query && !visit.query.is_empty() {
        location::add_query(visit.query, location);
    }

    if is_guarded {
        return Answer::Guarded { guard: extras.guard, variant };
    }
    let usual = if route.status.is_permanent() { PERMANENT_CACHE_SECONDS } else { 0 };
    let seconds_left = u32::try_from(milliseconds_left / 1000).unwrap_or(u32::MAX);
    // An answer that depends on the visitor is never cached.
    let max_age = if extras.choices.is_empty() { extras.cache_seconds.unwrap_or(usual).min(seconds_left) } else { 0 };
    Answer::Redirect { status: route.status, max_age, variant }
}

/// Whether the visit is for a path that the link itself leads to. Answering it would be a loop.
#[inline]
pub fn leaves_to_site(site: &Site, found: Match<'_>, visit: &Visit<'_>) -> bool {
    let route = &found.route;
    is_within(site, found, route.target, visit)
        || (route.extras.is_some()
            && route.other_targets().chain(route.expired_url()).any(|url| is_within(site, found, url, visit)))
}

fn is_within(site: &Site, found: Match<'_>, target: &str, visit: &Visit<'_>) -> bool {
    let route = found.route;
    let fixed = if route.prefix { target.split_once(PATH_PLACEHOLDER).map(|(fixed, _)| fixed) } else { None };
    let Some(sent) = site.own_path(fixed.unwrap_or(target), visit.host) else { return false };
    let (landing, visited) = (comparable(sent.as_bytes()), comparable(visit.path));
    if landing == visited {
        return true;
    }
    if found.rest.is_empty() {
        return false;
    }
    // In `/docs/page-{path}`, the landing paths go on in the middle of a segment.
    let is_open_ended = fixed.is_some_and(|fixed| !fixed.contains(['?', '#']) && !fixed.ends_with('/'));
    let below = visited.strip_prefix(landing.strip_suffix('/').unwrap_or(&landing));
    below.is_some_and(|below| is_open_ended || below.is_empty() || below.starts_with('/'))
        && would_match(site, route, sent.as_bytes())
}

fn comparable(path: &[u8]) -> Cow<'_, str> {
    decode_path(path).unwrap_or_else(|| percent_decode(path).decode_utf8_lossy())
}

fn would_match(site: &Site, route: Route<'_>, path: &[u8]) -> bool {
    site.link_path(path).is_some_and(|link_path| {
        candidates(link_path, true).any(|candidate| candidate.pick(std::iter::once(route)).is_some())
    })
}
