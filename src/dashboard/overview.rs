//! The first page: a site's clicks, and what needs attention.

use askama::Template;
use axum::response::Response;

use super::report::{Range, Summary, percent};
use super::{Form, SignedIn, User, filters, link_form};
use crate::manage::{Code, LinkView, ListQuery, Result, State, decode_path};

const DEAD_TARGETS_SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "dashboard/overview.html", config = "admin/askama.toml")]
struct OverviewPage<'a> {
    user: &'a User,
    form: Form,
    has_links: bool,
    summary: Summary,
    dead: Vec<LinkView>,
}

impl OverviewPage<'_> {
    /// Beside the first of the top links.
    fn length(&self, clicks: &u64) -> String {
        percent(*clicks, self.summary.report.top_links.iter().flatten().next().map_or(0, |link| link.clicks))
    }

    /// The form for a link at a missed path, if one can be there.
    fn redirect_url(&self, path: &str) -> Option<String> {
        let typed = decode_path(self.user.current_site()?.link_path(path.as_bytes())?)?;
        let code = Code::parse(&typed).ok().filter(|_| self.user.can_write())?;
        Some(self.user.url_with("/new", "custom_alias", code.as_str()))
    }
}

async fn first_links(user: &User, state: Option<State>, limit: usize) -> Result<Vec<LinkView>> {
    let query = ListQuery { site: Some(user.site.clone()), state, limit: Some(limit), ..user.query.read_as(&["tag"])? };
    Ok(user.manager.list(&user.actor, &query).await?.items)
}

pub async fn show(user: SignedIn) -> Result<Response> {
    let (summary, newest, dead) = tokio::try_join!(
        Range::of(&user).summary(&user, None),
        first_links(&user, None, 1),
        first_links(&user, Some(State::Dead), DEAD_TARGETS_SHOWN),
    )?;
    let (form, has_links) = (link_form::blank(user.zone_name()), !newest.is_empty() || user.query.has("tag"));
    summary.respond(&user, |summary| OverviewPage { user: &user, form, has_links, summary, dead })
}
