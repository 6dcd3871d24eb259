//! The steps from a request to its verdict. Most need no wait, and so no task of their own.

use futures::FutureExt;
use smallvec::SmallVec;

use super::{Links, Moment, Scratch, Unmatched, Verdict};
use crate::edge::reply::{Page, Reply};
use crate::edge::request::Request;
use crate::edge::scope::{Guest, Scope};
use crate::link::{Answer, Key, Match, Site, Visit, subscriber};
use crate::resolve::{Limit, Outcome};

/// What a verdict has to wait for. Nothing has been counted for that step yet.
#[derive(Clone, Copy)]
pub enum Wait {
    Lookup,
    /// There is no link, and the fleet counts the visitor's misses.
    Limiter,
}

/// A request for a path that may be a link.
struct Errand<'a> {
    links: &'a Links,
    site: &'a Site,
    guest: Guest<'a>,
    visit: Visit<'a>,
    link_path: &'a [u8],
    has_site: bool,
    limits_misses: bool,
    is_public: bool,
}

impl Links {
    pub(in crate::edge) async fn answer(
        &self,
        request: &Request<'_>,
        arrived: Moment,
        scratch: &mut Scratch,
    ) -> Verdict {
        let at_once = self.answer_at_once(&self.scope(), request, arrived, scratch);
        match at_once {
            Ok(verdict) => verdict,
            // Boxed so that every request does not carry room for it.
            Err(wait) => Box::pin(self.answer_after(wait, request, arrived, scratch)).await,
        }
    }

    /// Only a hint, that these requests are about to be answered.
    #[inline]
    pub(in crate::edge) fn expect<'a>(
        &self,
        scope: &Scope,
        requests: impl Iterator<Item = (&'a Request<'a>, &'a mut Key)>,
    ) {
        let hint = |(request, key): (&Request<'_>, &mut Key)| {
            let site = scope.sites.for_host(request.host);
            self.resolver.hint(site, site.link_path(request.path())?, key)
        };
        self.resolver.get_ready(&requests.filter_map(hint).collect::<SmallVec<[_; 64]>>());
    }

    #[inline]
    pub(in crate::edge) fn answer_at_once(
        &self,
        scope: &Scope,
        request: &Request<'_>,
        arrived: Moment,
        Scratch { key, location }: &mut Scratch,
    ) -> Result<Verdict, Wait> {
        let errand = match Errand::new(self, scope, request) {
            Ok(errand) if errand.may_be_preview() => return Err(Wait::Lookup),
            Ok(errand) => errand,
            Err(verdict) => return Ok(verdict),
        };
        let answer = |found: Match<'_>| errand.follow(found, arrived, location);
        let outcome = self.resolver.find_at_once(errand.site, errand.link_path, key, answer).ok_or(Wait::Lookup)?;
        match errand.conclude(outcome) {
            Some(verdict) => Ok(verdict),
            None if errand.limits_misses && self.guards.limiter.is_shared() => Err(Wait::Limiter),
            None => errand.miss().now_or_never().ok_or(Wait::Limiter),
        }
    }

    pub(in crate::edge) async fn answer_after(
        &self,
        wait: Wait,
        request: &Request<'_>,
        arrived: Moment,
        Scratch { key, location }: &mut Scratch,
    ) -> Verdict {
        let scope = self.scope();
        let errand = match Errand::new(self, &scope, request) {
            Ok(errand) => errand,
            Err(verdict) => return verdict,
        };
        if let Wait::Lookup = wait {
            let Errand { site, link_path, ref guest, .. } = errand;
            if errand.may_be_preview() && Box::pin(self.has_preview(site, link_path, guest)).await {
                return Verdict::Preview;
            }
            let answer = |found: Match<'_>| errand.follow(found, arrived, location);
            if let Some(verdict) = errand.conclude(self.resolver.find(site, link_path, key, answer).await) {
                return verdict;
            }
        }
        Box::pin(errand.miss()).await
    }
}

impl<'a> Errand<'a> {
    /// Or the verdict, if it does not depend on links.
    #[inline]
    fn new(links: &'a Links, scope: &'a Scope, request: &'a Request<'a>) -> Result<Self, Verdict> {
        let (site, guest, visit) =
            (scope.sites.for_host(request.host), Guest::new(scope, request, &links.clicks), request.visit());
        let has_site = site.has_pages() || links.unmatched == Unmatched::Host;
        let limits_misses = scope.limits_misses && !has_site;
        if scope.blocks(guest.address) {
            return Err(Page::Forbidden.verdict());
        }
        if limits_misses && let Err(wait) = links.guards.limiter.check(Limit::Misses, subscriber(guest.address)) {
            return Err(Reply::limited(wait));
        }
        let Some(link_path) = site.link_path(visit.path).filter(|_| !request.is_upgrade) else {
            return Err(if has_site { Verdict::Site } else { Page::NotFound.verdict() });
        };
        let is_public = scope.is_public(site) && links.desk.get().is_some();
        if is_public && matches!(link_path, b"/api/shorten" | b"/api/expand") {
            return Err(Verdict::Desk);
        }
        Ok(Self { links, site, guest, visit, link_path, has_site, limits_misses, is_public })
    }

    fn may_be_preview(&self) -> bool {
        self.link_path.ends_with(b"+")
    }

    /// `None` if the link leaves this visit to the site.
    #[inline]
    fn follow(&self, found: Match<'_>, arrived: Moment, location: &mut Vec<u8>) -> Option<Verdict> {
        let (Self { links, site, guest, visit, .. }, now) = (self, arrived.unix_milliseconds);
        match links.decide(site, found, visit, guest, now, location) {
            Answer::Redirect { status, max_age, variant } => {
                guest.count_click(site, found.route.id, found.route.code, variant, now);
                Some(Reply::redirect(status.into(), max_age, arrived))
            }
            Answer::Guarded { .. } => Some(Verdict::Gate),
            Answer::Fallback => Some(Reply::fallback()),
            Answer::Gone => Some(Page::Gone.verdict()),
            Answer::Site => None,
        }
    }

    /// `None` for a [`Self::miss`].
    #[inline]
    fn conclude(&self, outcome: Outcome<Option<Verdict>>) -> Option<Verdict> {
        match outcome {
            Outcome::Found(Some(verdict)) => Some(verdict),
            _ if self.is_public && self.link_path.len() <= 1 => Some(Verdict::Desk),
            Outcome::CannotSay if self.has_site => Some(Verdict::SiteOrUnavailable),
            Outcome::CannotSay => Some(Page::Unavailable.verdict()),
            _ => self.has_site.then_some(Verdict::Site),
        }
    }

    async fn miss(&self) -> Verdict {
        let Self { links, guest, .. } = self;
        links.note_miss(guest.request);
        if self.limits_misses
            && let Err(wait) = links.guards.limiter.take(Limit::Misses, subscriber(guest.address), 1).await
        {
            return Reply::limited(wait);
        }
        Page::NotFound.verdict()
    }
}
