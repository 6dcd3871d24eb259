//! The list of links. All of its state is in the address.

use std::collections::BTreeSet;

use askama::Template;
use axum::response::Response;

use super::{Form, SignedIn, User, chart, filters, link_form, page};
use crate::manage::{LinkView, ListQuery, Page, Result};

const SPARKLINE_DAYS: u8 = 14;
const FILTERS: [&str; 4] = ["q", "tag", "state", "cursor"];
pub const STATES: [(&str, &str); 7] = [
    ("", "Any state"),
    ("active", "Live"),
    ("scheduled", "Scheduled"),
    ("expired", "Expired"),
    ("disabled", "Turned off"),
    ("dead", "Dead target"),
    ("deleted", "Deleted"),
];
const SORTS: [(&str, &str); 4] = [("", "Newest"), ("oldest", "Oldest"), ("clicks", "Most clicks"), ("code", "By code")];

#[derive(Template)]
#[template(path = "dashboard/links.html", config = "admin/askama.toml")]
struct ListPage<'a> {
    user: &'a User,
    form: Form,
    made: Option<LinkView>,
    /// Each with its last days' clicks.
    links: Vec<(LinkView, Vec<u64>)>,
    next_cursor: Option<String>,
}

impl ListPage<'_> {
    fn is_filtered(&self) -> bool {
        FILTERS.iter().any(|name| self.user.query.has(name))
    }

    /// The first page of this view, with one thing changed.
    fn url_with(&self, name: &str, value: &str) -> String {
        self.user.view().with("cursor", "").with(name, value).url("/links")
    }

    fn sum(&self, days: &[u64]) -> u64 {
        days.iter().sum()
    }

    fn tags(&self) -> BTreeSet<&String> {
        self.links.iter().flat_map(|(link, _)| &link.tags).collect()
    }
}

pub async fn show(user: SignedIn) -> Result<Response> {
    let query = ListQuery { site: Some(user.site.clone()), ..user.query.read_as(&[&FILTERS[..], &["sort"]].concat())? };
    let Page { items, next_cursor, .. } = user.manager.list(&user.actor, &query).await?;
    let lines = user.manager.sparklines(&items, SPARKLINE_DAYS, &user.zone).await?;
    let made = match user.query.text("made") {
        Some(code) => user.link(&code).await.ok(),
        None => None,
    };
    let (form, links) = (link_form::blank(user.zone_name()), items.into_iter().zip(lines).collect());
    page(ListPage { user: &user, form, made, links, next_cursor })
}
