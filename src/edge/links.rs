//! From a request to Waypost's answer, its click and its metrics. Both ways in share this.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use arc_swap::ArcSwap;
use http::StatusCode;

use super::metrics::{self, Outcome, REDIRECT_DURATION};
use super::reply::{Page, Reply};
use crate::clicks::{Clicks, Country, Seen};
use crate::config::{Network, Settings};
use crate::link::{Answer, Key, Match, Sites, Visit, decide};
use crate::resolve::{self, Resolver};

pub struct Links {
    scope: ArcSwap<Scope>,
    resolver: Arc<Resolver>,
    clicks: Arc<Clicks>,
    unmatched: Unmatched,
    /// Empty if there is none.
    country_header: String,
}

/// The settings that a reload replaces.
pub struct Scope {
    pub(super) sites: Arc<Sites>,
    trusted_proxies: Vec<Network>,
}

impl Scope {
    pub fn new(settings: &Settings, sites: Arc<Sites>) -> Self {
        Self { sites, trusted_proxies: settings.trusted_proxies.clone() }
    }

    #[inline]
    pub(super) fn trusts(&self, peer: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.0.contains(&peer.to_canonical()))
    }

    /// The nearest address that is not a trusted proxy's. Whatever lies beyond it, the visitor could have written.
    #[inline]
    pub(super) fn visitor(&self, request: &Request<'_>) -> IpAddr {
        let mut hops = request.forwarded_for.iter().flat_map(|line| line.rsplit(|&byte| byte == b','));
        let mut nearest = request.peer;
        while let Some(hop) = self.trusts(nearest).then(|| address(hops.next()?)).flatten() {
            nearest = hop;
        }
        nearest.to_canonical()
    }
}

/// Java's clients offer HTTP/2 or TLS in an `Upgrade` with every request, and still want the link. The
/// offer is never passed on: past it, a visitor could send the site requests that Waypost does not see.
pub(super) fn is_routine_offer(protocols: &[u8]) -> bool {
    let begins =
        |name: &[u8], known: &[u8]| name.get(..known.len()).is_some_and(|start| start.eq_ignore_ascii_case(known));
    protocols
        .split(|&byte| byte == b',')
        .map(<[u8]>::trim_ascii)
        .any(|name| begins(name, b"h2") || begins(name, b"tls/"))
}

/// Some balancers add the port.
fn address(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?.trim();
    text.parse().ok().or_else(|| text.parse::<SocketAddr>().ok().map(|with_port| with_port.ip()))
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
    pub peer: IpAddr,
    pub user_agent: &'a [u8],
    /// The last lines of it, last first.
    forwarded_for: [&'a [u8]; 4],
    referrer: &'a [u8],
    country: &'a [u8],
    pub is_upgrade: bool,
    is_prefetch: bool,
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, path_and_query: &'a [u8], peer: IpAddr) -> Self {
        Self {
            method,
            path_and_query,
            host: b"",
            peer,
            user_agent: b"",
            forwarded_for: [b""; 4],
            referrer: b"",
            country: b"",
            is_upgrade: false,
            is_prefetch: false,
        }
    }

    pub fn path(&self) -> &'a [u8] {
        Visit::new(true, self.host, self.path_and_query).path
    }

    #[inline]
    pub fn note_header(&mut self, name: &str, value: &'a [u8], country_header: &str) {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        if is("host") {
            self.host = value;
        } else if is("user-agent") {
            self.user_agent = value;
        } else if is("x-forwarded-for") {
            self.forwarded_for.rotate_right(1);
            self.forwarded_for[0] = value;
        } else if is("upgrade") {
            self.is_upgrade |= !is_routine_offer(value);
        } else if is("referer") {
            self.referrer = value;
        } else if is("sec-purpose") || is("purpose") || is("x-purpose") || is("x-moz") {
            self.is_prefetch = true;
        } else if is(country_header) {
            self.country = value;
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
    pub fn new(
        settings: &Settings,
        sites: Arc<Sites>,
        resolver: Arc<Resolver>,
        clicks: Arc<Clicks>,
        unmatched: Unmatched,
    ) -> Self {
        metrics::register();
        let country_header = settings.geoip.header.as_ref().map(|name| name.0.to_string()).unwrap_or_default();
        Self { scope: ArcSwap::from_pointee(Scope::new(settings, sites)), resolver, clicks, unmatched, country_header }
    }

    pub(super) fn country_header(&self) -> &str {
        &self.country_header
    }

    /// For the report of missed paths.
    pub(super) fn note_miss(&self, request: &Request<'_>) {
        if request.method == "GET" {
            self.clicks.record_miss(&self.scope().sites.for_host(request.host).name, request.path());
        }
    }

    pub(super) fn scope(&self) -> arc_swap::Guard<Arc<Scope>> {
        self.scope.load()
    }

    pub fn set_scope(&self, scope: Scope) {
        self.scope.store(Arc::new(scope));
    }

    #[inline]
    pub(super) async fn answer(&self, request: &Request<'_>, arrived: Moment, scratch: &mut Scratch) -> Verdict {
        let scope = self.scope();
        let site = scope.sites.for_host(request.host);
        let visit = Visit::new(matches!(request.method, "GET" | "HEAD"), request.host, request.path_and_query);
        let (now, location) = (arrived.unix_milliseconds, &mut scratch.location);
        let outcome = match site.link_path(visit.path).filter(|_| !request.is_upgrade) {
            Some(link_path) => {
                let answer = |found: Match<'_>| {
                    let answer = decide(site, found, &visit, now, location);
                    if matches!(answer, Answer::Redirect { .. }) {
                        let seen = Seen {
                            link_id: found.route.id,
                            code: found.route.code,
                            variant: None,
                            unix_milliseconds: now,
                            is_automatic: request.method == "HEAD" || request.is_prefetch,
                            address: scope.visitor(request),
                            country: Country::parse(request.country).filter(|_| scope.trusts(request.peer)),
                            user_agent: request.user_agent,
                            referrer: request.referrer,
                        };
                        self.clicks.record(&site.name, &seen);
                    }
                    answer
                };
                self.resolver.find(site, link_path, &mut scratch.key, answer).await
            }
            None => resolve::Outcome::NoLink,
        };

        let has_site = site.has_pages() || self.unmatched == Unmatched::Host;
        let page = match outcome {
            resolve::Outcome::Found(Answer::Redirect { status, max_age }) => {
                Outcome::Redirect.count();
                REDIRECT_DURATION.observe(arrived.instant.elapsed());
                let status = StatusCode::from_u16(status.into()).unwrap_or(StatusCode::FOUND);
                return Verdict::Reply(Reply::Redirect { status, max_age });
            }
            resolve::Outcome::Found(Answer::Fallback) => {
                Outcome::Gone.count();
                return Verdict::Reply(Reply::Redirect { status: StatusCode::FOUND, max_age: 0 });
            }
            resolve::Outcome::Found(Answer::Gone) => Page::Gone,
            resolve::Outcome::CannotSay if has_site => return Verdict::SiteOrUnavailable,
            resolve::Outcome::CannotSay => Page::Unavailable,
            _ if has_site => return Verdict::Site,
            _ => {
                self.note_miss(request);
                Page::NotFound
            }
        };
        page.outcome().count();
        Verdict::Reply(Reply::Page(page))
    }
}
