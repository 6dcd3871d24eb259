//! `/code+` shows where a link leads, and counts no click.

use askama::Template;
use http::StatusCode;
use pingora_proxy::Session;

use super::links::{Moment, Scratch};
use super::reply::{Page, Reply, html};
use super::scope::Guest;
use super::{Links, Outcome, filters};
use crate::link::{Answer, Code, Key, LinkId, Match, Site, Visit};
use crate::resolve;
use crate::visitor_pages::Kind;

#[derive(Template)]
#[template(path = "visitor/preview.html", config = "admin/askama.toml")]
struct PreviewPage<'a> {
    short_path: &'a str,
    target: Option<&'a str>,
    varies: bool,
    page_title: Option<&'a str>,
    image: Option<&'a str>,
    takes_reports: bool,
}

struct Shown {
    link_id: LinkId,
    short_path: String,
    /// `None` if it is secret.
    target: Option<String>,
    varies: bool,
}

impl Links {
    /// Whether a path that ends in `+` asks about a link. A code that itself ends so comes first.
    pub(super) async fn has_preview(&self, site: &Site, link_path: &[u8], guest: &Guest<'_>) -> bool {
        let takes_method = match guest.request.method {
            "POST" => self.desk.get().is_some() && self.scope().takes_reports(site),
            method => matches!(method, "GET" | "HEAD"),
        };
        let is_own_code = |found: Match<'_>| found.rest.is_empty();
        takes_method
            && matches!(
                self.resolver.find(site, link_path, &mut Key::default(), is_own_code).await,
                resolve::Outcome::NoLink | resolve::Outcome::Found(false)
            )
            && self.shown(site, guest).await.is_some()
    }

    /// `Some(None)` for a link that is gone.
    async fn shown(&self, site: &Site, guest: &Guest<'_>) -> Option<Option<Shown>> {
        let path = guest.request.path().strip_suffix(b"+")?;
        let (visit, mut scratch, now) =
            (Visit::new("GET", guest.request.host, path), Scratch::default(), Moment::now().unix_milliseconds);
        let location = &mut scratch.location;
        // Under a prefix link, the `+` belongs to the path.
        let show = |found: Match<'_>| {
            let is_secret = match self.decide(
                site,
                Some(found).filter(|found| found.rest.is_empty())?,
                &visit,
                guest,
                now,
                location,
            ) {
                Answer::Site => return None,
                Answer::Gone | Answer::Fallback => return Some(None),
                Answer::Guarded { guard, .. } => guard.is_secret(),
                Answer::Redirect { .. } => false,
            };
            Some(Some(Shown {
                link_id: found.route.id,
                short_path: site.path_of(&Code::trusted(found.route.code.to_owned())),
                target: (!is_secret).then(|| String::from_utf8_lossy(location).into_owned()),
                varies: found.route.other_targets().next().is_some(),
            }))
        };
        match self.resolver.find(site, site.link_path(path)?, &mut scratch.key, show).await {
            resolve::Outcome::Found(shown) => shown,
            _ => None,
        }
    }

    pub(super) async fn show_preview(&self, session: &mut Session) -> pingora::Result<()> {
        if session.req_header().method == http::Method::POST {
            return self.send_to_desk(session).await;
        }
        let (scope, request) = (self.scope().clone(), filters::read(session, self.country_header()));
        let site = scope.sites.for_host(request.host);
        let Some(shown) = self.shown(site, &Guest::new(&scope, &request, &self.clicks)).await.flatten() else {
            Outcome::Gone.count();
            return Reply::Page(Page::Gone).send(b"", session).await;
        };
        let fetched = match shown.target.as_deref().filter(|_| scope.has_previews) {
            Some(target) => self.resolver.preview(shown.link_id, target).await,
            None => None,
        };
        let page = PreviewPage {
            short_path: &shown.short_path,
            target: shown.target.as_deref(),
            varies: shown.varies,
            page_title: fetched.as_ref().and_then(|fetched| fetched.title.as_deref()),
            image: fetched.as_ref().and_then(|fetched| fetched.image.as_deref()),
            takes_reports: self.desk.get().is_some() && scope.takes_reports(site),
        };
        Outcome::Page.count();
        let page = Kind::Preview.page("Where this link leads", &page, page.target, None);
        filters::respond(session, html(StatusCode::OK, page, None)).await
    }
}
