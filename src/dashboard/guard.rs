//! What stands before every page: headers, the defences against forged posts, and the sign-in.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;

use super::cookies::{Jar, SIGN_IN};
use super::refusals::explained;
use super::{Form, User, go_to, import, status, unsaved};
use crate::manage::{Actor, Kind, Manager, Refusal, Result, Token};

/// A link's form with the most rules, which holds them twice, percent-encoded.
const MAX_FORM_BYTES: usize = 2 << 20;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn protect(request: Request, next: Next) -> Response {
    let mut response = explained(next.run(request).await, None);
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        // With `no-referrer`, browsers would name no origin for our own forms.
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The site is on another port of the same host, which `SameSite` does not tell apart from ours.
pub async fn refuse_other_origins(
    State(manager): State<Arc<Manager>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if request.method().is_safe() || is_from_our_page(request.headers(), &manager) {
        return Ok(next.run(request).await);
    }
    Err(Refusal::forbidden("this form was sent from another site, so nothing was done"))
}

fn is_from_our_page(headers: &HeaderMap, manager: &Manager) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        // Browsers send that header only over HTTPS and to loopback.
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host"))
                || manager.admin_settings().public_url.is_some_and(|url| url.0.origin().ascii_serialization() == origin)
        }
        (None, None) => true,
    }
}

async fn identify(manager: &Manager, token: Option<&Token>, path: &str) -> Result<Option<Actor>> {
    let Some(token) = token else { return Ok(None) };
    match manager.resume_sign_in(token).await {
        Err(refusal) if refusal.kind == Kind::Unauthorized => Ok(None),
        Err(refusal) if refusal.kind == Kind::StoreUnavailable && path == status::PATH => {
            manager.last_known_sign_in(token).map(Some).ok_or(refusal)
        }
        resumed => resumed.map(Some),
    }
}

/// Hands the page its [`User`], with the form that they posted once its token has been checked.
pub async fn admit(State(manager): State<Arc<Manager>>, request: Request, next: Next) -> Result<Response> {
    let (mut head, mut body) = request.into_parts();
    let jar = Jar::new(&head.headers, &manager.admin_settings());
    let token = jar.secret(SIGN_IN).map(Token);
    let Some((actor, token)) = identify(&manager, token.as_ref(), head.uri.path()).await?.zip(token) else {
        if !head.method.is_safe() {
            return unsaved::hold(&head, body).await;
        }
        let next = if head.uri == "/" { String::new() } else { head.uri.to_string() };
        return go_to(&Form::default().with("next", next).url("/sign-in"));
    };
    let mut user = User::new(manager, actor, token, &head.uri, &jar)?;
    // An upload is too large to read here, and checks its own first field.
    if !head.method.is_safe() && head.uri.path() != import::PATH {
        user.posted = Form::read(std::mem::replace(&mut body, Body::empty()), MAX_FORM_BYTES).await?;
        if let Err(refusal) = user.require_token(user.posted.get("token")) {
            return unsaved::give_back(&user, &mut head, refusal).await;
        }
    }
    let user = Arc::new(user);
    head.extensions.insert(user.clone());
    Ok(explained(next.run(Request::from_parts(head, body)).await, Some(&user)))
}
