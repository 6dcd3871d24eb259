//! Refusals as pages.

use askama::Template;
use axum::response::Response;

use super::{User, refused};
use crate::manage::{Kind, Refusal};

#[derive(Template)]
#[template(path = "dashboard/refusal.html", config = "admin/askama.toml")]
struct RefusalPage<'a> {
    user: &'a User,
    title: &'a str,
    text: &'a str,
}

#[derive(Template)]
#[template(path = "dashboard/turned_away.html", config = "admin/askama.toml")]
struct TurnedAwayPage<'a> {
    title: &'a str,
    text: &'a str,
}

/// A handler's refusal, as a page.
pub fn explained(mut response: Response, user: Option<&User>) -> Response {
    let Some(refusal) = response.extensions_mut().remove::<Refusal>() else { return response };
    let title = match refusal.kind {
        Kind::NotFound => "Not found",
        Kind::Forbidden | Kind::Unauthorized => "Not allowed",
        Kind::StoreUnavailable => "The store is not answering",
        Kind::RateLimited => "Too many requests",
        _ => "That did not work",
    };
    let text = &refusal.as_sentence();
    match user {
        Some(user) => refused(refusal, RefusalPage { user, title, text }),
        // The store's own words can name its host.
        None if matches!(refusal.kind, Kind::StoreUnavailable | Kind::Internal) => {
            refused(refusal, TurnedAwayPage { title, text: "Try again shortly." })
        }
        None => refused(refusal, TurnedAwayPage { title, text }),
    }
}
