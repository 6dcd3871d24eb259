//! Keeps what was typed into a link's form whose sign-in had ended. The browser holds it while its user signs in
//! again, and it is then shown to them to confirm. Nothing here writes.

use askama::Template;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Response;

use super::{Form, User, edit, go_to, refused};
use crate::extract::Segment;
use crate::manage::{Kind, Refusal, Result};

/// Anyone can post without a sign-in, so this is far less than a link's form may hold.
const MAX_HELD_BYTES: usize = 128 * 1024;

#[derive(Template)]
#[template(path = "dashboard/unsaved.html", config = "admin/askama.toml")]
struct UnsavedPage<'a> {
    action: &'a str,
    form: Form,
}

/// The other forms are a button, or little more.
fn is_link_form(head: &Parts) -> bool {
    matches!(head.uri.path().split('/').collect::<Vec<_>>()[..], ["", "new"] | ["", "links", _, "edit"])
}

/// Answers a post without a sign-in.
pub async fn hold(head: &Parts, body: Body) -> Result<Response> {
    if is_link_form(head)
        && let Some(action) = head.uri.path_and_query()
        && let Ok(form) = Form::read(body, MAX_HELD_BYTES).await
    {
        let refusal = Refusal::new(Kind::Unauthorized, "the sign-in has ended");
        return Ok(refused(refusal, UnsavedPage { action: action.as_str(), form }));
    }
    go_to("/sign-in?unsaved=1")
}

/// Answers a post that lacks the token of the present sign-in.
pub async fn give_back(user: &User, head: &mut Parts, refusal: Refusal) -> Result<Response> {
    if !is_link_form(head) {
        return Err(refusal);
    }
    let code = Segment::from_request_parts(head, &()).await.ok().map(|Segment(code)| code);
    let cause = "this form is from an earlier sign-in, so nothing was saved yet; check it, and save again";
    edit::show_again(user, code.as_deref(), Refusal::forbidden(cause)).await
}
