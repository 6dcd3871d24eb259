//! From a request to Waypost's answer, its click and its metrics. Both ways in share this.

mod answer;

use std::sync::{Arc, OnceLock};
use std::time::{Instant, SystemTime};

use arc_swap::ArcSwap;
use http::StatusCode;

use super::desk::Desk;
use super::metrics::{self, Outcome, REDIRECT_DURATION};
use super::reply::{Page, Reply};
use super::request::Request;
use super::scope::{Guest, Scope};
use crate::clicks::Clicks;
use crate::config::Settings;
use crate::link::{Answer, Key, Match, Site, Sites, Visit, decide};
use crate::resolve::{self, Guards, Resolver};
pub(super) use answer::Wait;

pub struct Links {
    scope: ArcSwap<Scope>,
    pub(super) resolver: Arc<Resolver>,
    pub(super) guards: Arc<Guards>,
    pub(super) clicks: Arc<Clicks>,
    pub(super) desk: OnceLock<Box<dyn Desk>>,
    unmatched: Unmatched,
    /// Empty if there is none.
    country_header: String,
}

/// Who answers a path without a link, on a site that lists no upstreams.
#[derive(Clone, Copy, PartialEq)]
pub enum Unmatched {
    Waypost,
    /// The proxy that Waypost is a module of.
    Host,
}

#[derive(Clone, Copy)]
pub enum Verdict {
    Reply(Reply),
    Site,
    /// The site answers, but its 404 is not to be believed.
    SiteOrUnavailable,
    /// The rest need a whole session, and nothing has been counted for them yet.
    Gate,
    Preview,
    Desk,
}

/// Buffers that a connection uses again for each request.
#[derive(Default)]
pub struct Scratch {
    pub key: Key,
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
        guards: Arc<Guards>,
        clicks: Arc<Clicks>,
        unmatched: Unmatched,
    ) -> Self {
        metrics::register();
        let country_header = settings.geoip.header.as_ref().map(|name| name.0.to_string()).unwrap_or_default();
        let scope = ArcSwap::from_pointee(Scope::new(settings, sites));
        Self { scope, resolver, guards, clicks, desk: OnceLock::new(), unmatched, country_header }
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

    pub fn scope(&self) -> arc_swap::Guard<Arc<Scope>> {
        self.scope.load()
    }

    pub fn set_scope(&self, scope: Scope) {
        self.scope.store(Arc::new(scope));
    }

    /// [`decide`], and then the host lists, which hold for links that were made before a host was listed.
    #[inline]
    pub(super) fn decide<'a>(
        &self,
        site: &Site,
        found: Match<'a>,
        visit: &Visit<'_>,
        guest: &Guest<'_>,
        now: i64,
        location: &mut Vec<u8>,
    ) -> Answer<'a> {
        match decide(site, found, visit, &guest.facts(), now, location) {
            answer @ (Answer::Site | Answer::Gone) => answer,
            _ if self.guards.refused_host(location).is_some() => Answer::Gone,
            answer => answer,
        }
    }
}

/// Verdicts that count themselves as they are made.
impl Reply {
    #[inline]
    pub(super) fn redirect(status: u16, max_age: u32, arrived: Moment) -> Verdict {
        Outcome::Redirect.count();
        REDIRECT_DURATION.observe(arrived.instant.elapsed());
        Verdict::Reply(Self::Redirect { status: StatusCode::from_u16(status).unwrap_or(StatusCode::FOUND), max_age })
    }

    pub(super) fn fallback() -> Verdict {
        Outcome::Gone.count();
        Verdict::Reply(Self::Redirect { status: StatusCode::FOUND, max_age: 0 })
    }

    fn limited(wait: resolve::RetryAfter) -> Verdict {
        Outcome::Limited.count();
        Verdict::Reply(Self::Limited(wait))
    }
}

impl Page {
    pub(super) fn verdict(self) -> Verdict {
        self.outcome().count();
        Verdict::Reply(Reply::Page(self))
    }
}
