//! What a visit to a link is answered. Every way into Waypost ends here.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::route::{Route, State};
use super::target::{PATH_PLACEHOLDER, leaves_the_host};
use super::{Match, Site, Status, candidates, decode_path, location};

/// Without a limit, a browser would keep a permanent redirect for ever, and never see an edit.
const PERMANENT_CACHE_SECONDS: u32 = 300;

/// The parts of a request that an answer depends on, as they were sent.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub is_get_or_head: bool,
    pub host: &'a [u8],
    pub path: &'a [u8],
    pub query: &'a [u8],
}

impl<'a> Visit<'a> {
    pub fn new(is_get_or_head: bool, host: &'a [u8], path_and_query: &'a [u8]) -> Self {
        let (path, query) = match memchr::memchr(b'?', path_and_query) {
            Some(mark) => (&path_and_query[..mark], &path_and_query[mark + 1..]),
            None => (path_and_query, &[][..]),
        };
        Self { is_get_or_head, host, path, query }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// To the location. A `max_age` of 0 forbids caching.
    Redirect {
        status: Status,
        max_age: u32,
    },
    /// Expired or disabled, with an `expired_url` as the location.
    Fallback,
    Gone,
    /// As if there were no link.
    Site,
}

/// Answers a visit at `now`, in Unix milliseconds, and overwrites `location` if the answer has one.
#[inline]
pub fn decide(site: &Site, found: Match<'_>, visit: &Visit<'_>, now: i64, location: &mut Vec<u8>) -> Answer {
    let route = &found.route;
    let timing = route.timing.unwrap_or_default();
    if route.state == State::Deleted
        || timing.starts_at.is_some_and(|start| now < start)
        || !(visit.is_get_or_head || route.status.redirects_every_method())
        || leaves_to_site(site, found, visit)
    {
        return Answer::Site;
    }

    location.clear();
    let milliseconds_left = timing.expires_at.map_or(i64::MAX, |end| end.saturating_sub(now));
    if route.state == State::Disabled || milliseconds_left <= 0 {
        let Some(expired_url) = timing.expired_url else { return Answer::Gone };
        location.extend_from_slice(expired_url.as_bytes());
        return Answer::Fallback;
    }

    if route.prefix {
        location::write_with_rest(route.target, found.rest, location);
        if leaves_the_host(location) {
            return Answer::Site;
        }
    } else {
        location.extend_from_slice(route.target.as_bytes());
    }
    if !route.drop_query && !visit.query.is_empty() {
        location::add_query(visit.query, location);
    }

    let usual = if route.status.is_permanent() { PERMANENT_CACHE_SECONDS } else { 0 };
    let seconds_left = u32::try_from(milliseconds_left / 1000).unwrap_or(u32::MAX);
    Answer::Redirect { status: route.status, max_age: timing.cache_seconds.unwrap_or(usual).min(seconds_left) }
}

/// Whether the visit is for a path that the link itself leads to. Answering it would be a loop.
#[inline]
pub fn leaves_to_site(site: &Site, found: Match<'_>, visit: &Visit<'_>) -> bool {
    let expired_url = found.route.timing.and_then(|timing| timing.expired_url);
    is_within(site, found, found.route.target, visit)
        || expired_url.is_some_and(|url| is_within(site, found, url, visit))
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
