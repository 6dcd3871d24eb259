//! The dashboard: a thin translation of `manage` into pages and forms. Its templates are in `admin/`.

mod abuse;
mod assets;
mod bulk;
mod chart;
mod cookies;
mod edit;
mod export;
mod filters;
mod form;
mod guard;
mod history;
mod import;
mod keys;
mod link;
mod link_form;
mod list;
mod overview;
mod qr;
mod refusals;
mod report;
mod sign_in;
mod status;
mod trial;
mod unsaved;
mod user;

use std::fmt::Display;
use std::sync::Arc;

use axum::http::header;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};

use crate::manage::{Inspector, Manager, Refusal, Result};
use form::Form;
use user::User;

type SignedIn = Extension<Arc<User>>;

pub fn router(manager: Arc<Manager>, inspector: Arc<dyn Inspector>) -> Router {
    let for_users = Router::new()
        .route("/", get(overview::show))
        .route("/new", get(edit::begin).post(edit::create))
        .route("/links", get(list::show).post(bulk::apply))
        .route("/links/{code}", get(link::clicks))
        .route("/links/{code}/edit", get(edit::show).post(edit::save))
        .route("/links/{code}/history", get(history::show).post(history::restore))
        .route("/links/{code}/test", get(trial::show))
        .route("/links/{code}/qr", get(qr::show))
        .route("/links/{code}/qr/image", get(qr::image))
        .route(import::PATH, get(import::show).post(import::run))
        .route("/export", get(export::show))
        .route("/export/file", get(export::file))
        .route("/keys", get(keys::show).post(keys::create))
        .route("/keys/revoke", post(keys::revoke))
        .route("/abuse", get(abuse::show).post(abuse::rule))
        .route(status::PATH, get(status::show).layer(Extension(inspector)))
        .route("/sign-out", post(sign_in::end))
        .route_layer(from_fn_with_state(manager.clone(), guard::admit));
    for_users
        .route("/sign-in", get(sign_in::show).post(sign_in::with_key))
        .route("/sign-on", get(sign_in::to_provider))
        .route("/sign-on/callback", get(sign_in::from_provider))
        .route("/assets/{name}", get(assets::serve))
        .route_layer(from_fn_with_state(manager.clone(), guard::refuse_other_origins))
        .route_layer(from_fn(guard::protect))
        .with_state(manager)
}

fn page(template: impl Display) -> Result<Response> {
    Ok(Html(template.to_string()).into_response())
}

/// A page with the status and headers that the API would give.
fn refused(refusal: Refusal, template: impl Display) -> Response {
    let (mut head, _) = refusal.into_response().into_parts();
    head.headers.remove(header::CONTENT_TYPE);
    head.extensions.clear();
    (head, Html(template.to_string())).into_response()
}

fn go_to(url: &str) -> Result<Response> {
    Ok(Redirect::to(url).into_response())
}

fn download(media_type: &str, name: &str, body: impl IntoResponse) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &disposition)], body).into_response()
}

/// A path that was given as where to go next, unless it could lead to another host.
fn local_path(given: &str) -> &str {
    let is_local = matches!(given.as_bytes(), [b'/', next, ..] if !b"/\\".contains(next));
    if is_local && given.bytes().all(|byte| byte.is_ascii_graphic()) { given } else { "/" }
}
