//! Links with a password, with `max_clicks`, or made by a stranger.
//!
//! Only a person's GET, or the POST of the link's own form, ever gets or uses up the target. Anything
//! else gets the form, so a person who was taken for a bot is one press away.

use std::time::Duration;

use askama::Template;
use http::{Method, StatusCode, header};
use pingora_proxy::Session;

use super::links::{Moment, Scratch, Verdict};
use super::reply::{Page, Reply, html};
use super::scope::{Guest, Scope};
use super::{Links, Outcome, filters};
use crate::link::{Answer, Guard, LinkId, Match, Site, Status, host_of, subscriber};
use crate::password::{MAX_PASSWORD_BYTES, Turn};
use crate::resolve::{self, Limit, RetryAfter, StoreError};
use crate::visitor_pages::Kind;

const WAIT_FOR_HASHING: Duration = Duration::from_secs(10);

const FORM_START: &[u8] = b"password=";
/// Decomposing triples a password at most, and so does percent-encoding. Pingora's retry buffer holds far more.
const MAX_FORM_BYTES: usize = FORM_START.len() + MAX_PASSWORD_BYTES * 9;

#[derive(Template)]
#[template(path = "visitor/gate.html", config = "admin/askama.toml")]
struct GatePage<'a> {
    has_password: bool,
    is_limited: bool,
    unknown_host: Option<&'a str>,
    shown_target: Option<&'a str>,
    fault: Option<&'a str>,
}

/// A guarded link, as it was when the visit came.
struct Held {
    link_id: LinkId,
    code: String,
    guard: Guard,
    status: Status,
    variant: Option<String>,
    expired_url: Option<String>,
    location: String,
}

enum Passage {
    Open,
    Ask,
    WrongPassword,
    Throttled(RetryAfter),
    UsedUp,
}

impl Links {
    /// `false` if the request is the site's. Asking a site for its pages cannot find a path that takes only
    /// POST, so in front of one a link takes no POST but that of its own form.
    pub(super) async fn keep_gate(&self, session: &mut Session) -> pingora::Result<bool> {
        let head = session.req_header();
        let may_be_the_sites =
            head.method == Method::POST && self.scope().sites.for_host(filters::host(head)).has_pages();
        let form = if may_be_the_sites { own_form(session).await? } else { Some(filters::read_body(session).await?) };
        let Some(form) = form else { return Ok(false) };
        self.answer_at_gate(session, &form).await.map(|()| true)
    }

    async fn answer_at_gate(&self, session: &mut Session, form: &[u8]) -> pingora::Result<()> {
        let password = url::form_urlencoded::parse(form).find(|(name, _)| name == "password").map(|(_, typed)| typed);
        let (scope, request, arrived) =
            (self.scope().clone(), filters::read(session, self.country_header()), Moment::now());
        let (site, guest, mut scratch) =
            (scope.sites.for_host(request.host), Guest::new(&scope, &request, &self.clicks), Scratch::default());
        let (visit, location) = (request.visit(), &mut scratch.location);
        let hold =
            |found: Match<'_>| match self.decide(site, found, &visit, &guest, arrived.unix_milliseconds, location) {
                Answer::Guarded { guard, variant } => Some(Held {
                    link_id: found.route.id,
                    code: found.route.code.to_owned(),
                    guard,
                    status: found.route.status,
                    variant: variant.map(str::to_owned),
                    expired_url: found.route.expired_url().map(str::to_owned),
                    location: String::from_utf8_lossy(location).into_owned(),
                }),
                _ => None,
            };
        let link_path = site.link_path(visit.path).unwrap_or_default();
        // The link has changed since a moment ago, and the visitor need only ask again.
        let resolve::Outcome::Found(Some(held)) = self.resolver.find(site, link_path, &mut scratch.key, hold).await
        else {
            return send(Page::Unavailable.verdict(), b"", session).await;
        };

        let (status, fault, wait) = match self.passage(&scope, site, &held, &guest, password.as_deref()).await {
            Ok(Passage::Open) => {
                guest.count_click(site, held.link_id, &held.code, held.variant.as_deref(), arrived.unix_milliseconds);
                // After a form, any other status would have the browser send the password on.
                let status = if request.method == "POST" { StatusCode::SEE_OTHER.as_u16() } else { held.status.into() };
                return send(Reply::redirect(status, 0, arrived), &scratch.location, session).await;
            }
            Ok(Passage::UsedUp) => {
                return match held.expired_url.filter(|url| self.guards.refused_host(url.as_bytes()).is_none()) {
                    Some(url) => send(Reply::fallback(), url.as_bytes(), session).await,
                    None => send(Page::Gone.verdict(), b"", session).await,
                };
            }
            Err(_) => return send(Page::Unavailable.verdict(), b"", session).await,
            Ok(Passage::Ask) => (StatusCode::OK, None, None),
            Ok(Passage::WrongPassword) => (StatusCode::FORBIDDEN, Some("That is not the password."), None),
            Ok(Passage::Throttled(wait)) => (
                StatusCode::TOO_MANY_REQUESTS,
                Some("Too many wrong passwords. Wait a little, and try again."),
                Some(wait),
            ),
        };
        let (Guard { has_password, max_clicks, .. }, unknown_host) = (held.guard, unknown_host(&scope, &held));
        let is_secret = held.guard.is_secret();
        let (kind, title) = match (has_password, is_secret) {
            (true, _) => (Kind::Password, "This link needs a password"),
            (_, true) => (Kind::Limited, "Open this link?"),
            _ => (Kind::Warning, "You are leaving this site"),
        };
        let page = GatePage {
            has_password,
            is_limited: max_clicks.is_some(),
            unknown_host: unknown_host.as_deref().filter(|_| !is_secret),
            shown_target: (!is_secret).then_some(&held.location),
            fault,
        };
        if wait.is_some() { Outcome::Limited } else { Outcome::Page }.count();
        filters::respond(session, html(status, kind.page(title, &page, page.shown_target, fault), wait)).await
    }

    async fn passage(
        &self,
        scope: &Scope,
        site: &Site,
        held: &Held,
        guest: &Guest<'_>,
        password: Option<&str>,
    ) -> Result<Passage, StoreError> {
        let Guard { has_password, max_clicks, .. } = held.guard;
        let is_form = guest.request.method == "POST";
        let needs_form =
            has_password || unknown_host(scope, held).is_some() || (max_clicks.is_some() && !guest.is_person());
        if !is_form && needs_form {
            // If the store cannot say, the form does no harm.
            let has_use = async |most| self.resolver.has_use_left(held.link_id, most).await.unwrap_or(true);
            return Ok(
                if let Some(most) = max_clicks
                    && !has_use(most).await
                {
                    Passage::UsedUp
                } else {
                    Passage::Ask
                },
            );
        }
        if has_password {
            match self.try_password(site, held, guest, password.unwrap_or_default()).await? {
                Passage::Open => {}
                refused => return Ok(refused),
            }
        }
        Ok(
            if let Some(most) = max_clicks
                && !self.resolver.spend_use(held.link_id, most).await?
            {
                Passage::UsedUp
            } else {
                Passage::Open
            },
        )
    }

    /// Only wrong guesses count, so a whole office can give the right one.
    async fn try_password(
        &self,
        site: &Site,
        held: &Held,
        guest: &Guest<'_>,
        typed: &str,
    ) -> Result<Passage, StoreError> {
        let guesser = xxhash_rust::xxh3::xxh3_64_with_seed(&held.link_id.to_le_bytes(), subscriber(guest.address));
        let limiter = &self.guards.limiter;
        if let Err(wait) = limiter.check_everywhere(Limit::WrongPasswords, guesser).await {
            return Ok(Passage::Throttled(wait));
        }
        let unavailable = || StoreError::Unavailable("the password cannot be checked".to_owned());
        let hash = self.resolver.password_hash(&site.name, &held.code).await?.ok_or_else(unavailable)?;
        let turn = tokio::time::timeout(WAIT_FOR_HASHING, Turn::wait()).await.map_err(|_| unavailable())?;
        // Guesses that were sent together have been counted while this one waited.
        if let Err(wait) = limiter.check(Limit::WrongPasswords, guesser) {
            return Ok(Passage::Throttled(wait));
        }
        if turn.verify(typed, hash).await {
            return Ok(Passage::Open);
        }
        Ok(limiter
            .take(Limit::WrongPasswords, guesser, 1)
            .await
            .map_or_else(Passage::Throttled, |()| Passage::WrongPassword))
    }
}

/// The body, if `password` is its only field. Any other is left for the site to get whole.
async fn own_form(session: &mut Session) -> pingora::Result<Option<Vec<u8>>> {
    let length = session.get_header(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    if !length.is_some_and(|length| (FORM_START.len()..=MAX_FORM_BYTES).contains(&length))
        || session.get_header(header::EXPECT).is_some()
    {
        return Ok(None);
    }
    session.enable_retry_buffering();
    let body = filters::read_body(session).await?;
    Ok(Some(body).filter(|body| body.starts_with(FORM_START) && !body.contains(&b'&')))
}

fn unknown_host(scope: &Scope, held: &Held) -> Option<String> {
    host_of(&held.location).filter(|host| held.guard.is_anonymous && !scope.known_hosts.covers(host)).map(Into::into)
}

async fn send(verdict: Verdict, location: &[u8], session: &mut Session) -> pingora::Result<()> {
    match verdict {
        Verdict::Reply(reply) => reply.send(location, session).await,
        _ => Ok(()),
    }
}
