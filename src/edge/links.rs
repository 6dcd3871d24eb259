//! From a request to Waypost's answer, its click and its metrics. Both ways in share this.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use arc_swap::ArcSwap;
use http::StatusCode;

use super::metrics::{self, Outcome, REDIRECT_DURATION};
use super::reply::{Page, Reply};
use crate::clicks::Clicks;
use crate::link::{Answer, Key, Sites, Visit, decide};
use crate::resolve::{self, Resolver};

pub struct Links {
    sites: ArcSwap<Sites>,
    resolver: Arc<Resolver>,
    clicks: Arc<Clicks>,
    unmatched: Unmatched,
}

/// Who answers a path without a link, on a site that lists no upstreams.
#[derive(Clone, Copy, PartialEq)]
pub enum Unmatched {
    Waypost,
    /// The proxy that Waypost is a module of.
    Host,
}

/// What Waypost reads of a request.
pub struct Request<'a> {
    pub method: &'a str,
    pub path_and_query: &'a [u8],
    pub host: &'a [u8],
    pub is_upgrade: bool,
    is_prefetch: bool,
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, path_and_query: &'a [u8]) -> Self {
        Self { method, path_and_query, host: b"", is_upgrade: false, is_prefetch: false }
    }

    #[inline]
    pub fn note_header(&mut self, name: &str, value: &'a [u8]) {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        if is("host") {
            self.host = value;
        } else if is("upgrade") {
            // Some clients offer HTTP/2 this way with every request, and still want the link.
            self.is_upgrade |= !value.eq_ignore_ascii_case(b"h2c");
        } else if is("sec-purpose") || is("purpose") {
            self.is_prefetch = true;
        }
    }
}

#[derive(Clone, Copy)]
pub enum Verdict {
    Reply(Reply),
    Site,
    /// The site answers, but its 404 is not to be believed.
    SiteOrUnavailable,
}

/// Buffers that a connection uses again for each request.
#[derive(Default)]
pub struct Scratch {
    key: Key,
    pub location: Vec<u8>,
}

/// When a request arrived.
#[derive(Clone, Copy)]
pub struct Moment {
    pub instant: Instant,
    pub unix_milliseconds: i64,
}

impl Moment {
    #[inline]
    pub fn now() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { instant: Instant::now(), unix_milliseconds: since_epoch.as_millis() as i64 }
    }
}

impl Links {
    pub fn new(sites: Arc<Sites>, resolver: Arc<Resolver>, clicks: Arc<Clicks>, unmatched: Unmatched) -> Self {
        metrics::register();
        Self { sites: ArcSwap::new(sites), resolver, clicks, unmatched }
    }

    pub fn set_sites(&self, sites: Arc<Sites>) {
        self.sites.store(sites);
    }

    #[inline]
    pub(super) async fn answer(&self, request: &Request<'_>, arrived: Moment, scratch: &mut Scratch) -> Verdict {
        let sites = self.sites.load();
        let site = sites.for_host(request.host);
        let visit = Visit::new(matches!(request.method, "GET" | "HEAD"), request.host, request.path_and_query);
        let (now, location) = (arrived.unix_milliseconds, &mut scratch.location);
        let outcome = match site.link_path(visit.path).filter(|_| !request.is_upgrade) {
            Some(link_path) => {
                let answer =
                    |found: crate::link::Match<'_>| (found.route.id, decide(site, found, &visit, now, location));
                self.resolver.find(site, link_path, &mut scratch.key, answer).await
            }
            None => resolve::Outcome::NoLink,
        };

        let has_site = site.has_pages() || self.unmatched == Unmatched::Host;
        let page = match outcome {
            resolve::Outcome::Found((link_id, Answer::Redirect { status, max_age })) => {
                self.clicks.record(&site.name, link_id, now, request.method != "HEAD" && !request.is_prefetch);
                Outcome::Redirect.count();
                REDIRECT_DURATION.observe(arrived.instant.elapsed());
                let status = StatusCode::from_u16(status.into()).unwrap_or(StatusCode::FOUND);
                return Verdict::Reply(Reply::Redirect { status, max_age });
            }
            resolve::Outcome::Found((_, Answer::Fallback)) => {
                Outcome::Gone.count();
                return Verdict::Reply(Reply::Redirect { status: StatusCode::FOUND, max_age: 0 });
            }
            resolve::Outcome::Found((_, Answer::Gone)) => Page::Gone,
            resolve::Outcome::CannotSay if has_site => return Verdict::SiteOrUnavailable,
            resolve::Outcome::CannotSay => Page::Unavailable,
            _ if has_site => return Verdict::Site,
            _ => Page::NotFound,
        };
        page.outcome().count();
        Verdict::Reply(Reply::Page(page))
    }
}
