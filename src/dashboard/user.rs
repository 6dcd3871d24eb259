//! Who is looking, at which site, and from which time zone.

use std::sync::Arc;

use axum::http::Uri;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Form;
use super::cookies::{Jar, THEME, ZONE};
use crate::manage::{Actor, DEFAULT_SITE, LinkView, Manager, Refusal, Result, Site, Sites, Token};

const ESCAPED_IN_SEGMENTS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const FORMS: &str = "forms";

pub struct User {
    pub manager: Arc<Manager>,
    pub actor: Actor,
    pub token: Token,
    /// The name of the site that the page is about.
    pub site: String,
    pub zone: TimeZone,
    pub theme: String,
    pub path: String,
    pub query: Form,
    pub posted: Form,
    sites: Arc<Sites>,
}

impl User {
    pub fn new(manager: Arc<Manager>, actor: Actor, token: Token, uri: &Uri, jar: &Jar<'_>) -> Result<Self> {
        let query = Form::parse(uri.query().unwrap_or_default().as_bytes())?;
        let usual = actor.sites.first().filter(|_| !actor.may_use(DEFAULT_SITE)).map_or(DEFAULT_SITE, String::as_str);
        Ok(Self {
            site: query.text("site").unwrap_or_else(|| usual.to_owned()),
            zone: zone(&jar.preference(ZONE)),
            theme: jar.preference(THEME),
            path: uri.path().to_owned(),
            posted: Form::default(),
            sites: manager.sites(),
            manager,
            actor,
            token,
            query,
        })
    }

    pub async fn link(&self, code: &str) -> Result<LinkView> {
        self.manager.show(&self.actor, Some(&self.site), code).await
    }

    pub fn can_write(&self) -> bool {
        self.actor.require_writer().is_ok()
    }

    /// Every form that changes something carries it.
    pub fn form_token(&self) -> String {
        self.token.proof(FORMS)
    }

    pub fn require_token(&self, given: &str) -> Result<()> {
        if self.token.is_proven(FORMS, given) {
            return Ok(());
        }
        Err(Refusal::forbidden("this form is not from your present sign-in; go back, reload the page and try again"))
    }

    pub fn sites(&self) -> Vec<&Site> {
        self.sites.iter().filter(|site| self.actor.may_use(&site.name)).collect()
    }

    pub fn current_site(&self) -> Option<&Site> {
        self.sites().into_iter().find(|site| *site.name == self.site)
    }

    /// What the site's short links begin with, such as `example.com/go/`.
    pub fn base(&self) -> String {
        self.current_site()
            .map(|site| format!("{}{}", site.public_url.authority(), site.link_prefix))
            .unwrap_or_default()
    }

    /// A query that keeps to this site.
    pub fn on_site(&self) -> Form {
        Form::default().with("site", if self.site == DEFAULT_SITE { "" } else { &self.site })
    }

    pub fn url(&self, path: &str) -> String {
        self.on_site().url(path)
    }

    pub fn url_with(&self, path: &str, name: &str, value: &str) -> String {
        self.on_site().with(name, value).url(path)
    }

    pub fn link_path(&self, code: &str, tab: &str) -> String {
        format!("/links/{}{tab}", utf8_percent_encode(code, ESCAPED_IN_SEGMENTS))
    }

    pub fn link_url(&self, code: &str, tab: &str) -> String {
        self.url(&self.link_path(code, tab))
    }

    /// The path, label and icon of each section that this user has a use for.
    pub fn sections(&self) -> Vec<(&'static str, &'static str, &'static str)> {
        let all = [
            (true, ("/", "Overview", "chart")),
            (true, ("/links", "Links", "link")),
            (self.can_write(), ("/import", "Import", "import")),
            (true, ("/export", "Export", "export")),
            (self.actor.is_admin_of_all(), ("/keys", "Keys", "key")),
            (self.actor.is_admin(), ("/abuse", "Abuse", "flag")),
            (self.actor.is_admin_of_all(), ("/status", "Status", "pulse")),
        ];
        all.into_iter().filter_map(|(is_shown, section)| is_shown.then_some(section)).collect()
    }

    /// Of `/links/spring/edit`, it is `/links`.
    pub fn section(&self) -> &str {
        let section = self.path.match_indices('/').nth(1).map_or(&*self.path, |(end, _)| &self.path[..end]);
        if section == "/new" { "/links" } else { section }
    }

    /// Of `/links/spring/edit`, it is `/edit`.
    pub fn tab(&self) -> &str {
        self.path.match_indices('/').nth(2).map_or("", |(start, _)| &self.path[start..])
    }

    /// The same section on another site.
    pub fn url_on(&self, site: &Site) -> String {
        Form::default().with("site", &site.name).url(self.section())
    }

    /// This page's query, without what only told of the last action.
    pub fn view(&self) -> Form {
        ["done", "count", "code", "made"].into_iter().fold(self.query.clone(), |query, name| query.with(name, ""))
    }

    pub fn here(&self) -> String {
        self.view().url(&self.path)
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    pub fn date(&self, at: &Timestamp) -> String {
        self.zone.to_datetime(*at).strftime("%-d %b %Y").to_string()
    }

    pub fn time(&self, at: &Timestamp) -> String {
        self.zone.to_datetime(*at).strftime("%-d %b %Y, %H:%M").to_string()
    }
}

/// UTC, unless the name is known.
pub fn zone(name: &str) -> TimeZone {
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).unwrap_or(TimeZone::UTC)
}
