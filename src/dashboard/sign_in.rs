//! Signing in, with a key or through a provider, and out.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};

use super::cookies::{Jar, SIGN_IN, SIGN_ON};
use super::{Form, SignedIn, go_to, local_path, page, refused};
use crate::extract::Caller;
use crate::manage::{Kind, Manager, Refusal, Result, Token};

const MAX_FORM_BYTES: usize = 64 * 1024;
/// What is left of a cookie's 4,096 bytes, where each byte may take three.
const MAX_WAY_BACK_BYTES: usize = 1200;

#[derive(Template)]
#[template(path = "dashboard/sign_in.html", config = "admin/askama.toml")]
struct SignInPage {
    form: Form,
    sign_on_url: Option<String>,
}

impl SignInPage {
    fn new(manager: &Manager, next: &str) -> Self {
        let (settings, form) = (manager.admin_settings(), Form::default().with("next", next));
        // The attempt's cookie must be set on the host that the provider comes back to.
        let sign_on_url = settings.oidc.and(settings.public_url).map(|url| form.url(&format!("{}sign-on", url.0)));
        Self { form, sign_on_url }
    }

    fn refusing(mut self, field: &str, refusal: Refusal) -> Result<Response> {
        if matches!(refusal.kind, Kind::StoreUnavailable | Kind::Internal) {
            return Err(refusal);
        }
        self.form.note(field, refusal.as_sentence());
        Ok(refused(refusal, self))
    }
}

fn query(uri: &Uri) -> Result<Form> {
    Form::parse(uri.query().unwrap_or_default().as_bytes())
}

pub async fn show(State(manager): State<Arc<Manager>>, uri: Uri) -> Result<Response> {
    let query = query(&uri)?;
    let mut shown = SignInPage::new(&manager, query.get("next"));
    if query.has("unsaved") {
        shown.form.note("", "Your sign-in had ended, so nothing was saved.".to_owned());
    }
    page(shown)
}

pub async fn with_key(
    State(manager): State<Arc<Manager>>,
    Extension(Caller(from)): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (form, jar) = (Form::read(body, MAX_FORM_BYTES).await?, Jar::new(&headers, &manager.admin_settings()));
    match manager.begin_sign_in(form.get("key").trim(), from).await {
        Ok(token) => Ok(([jar.set(SIGN_IN, &token.0)], go_to(local_path(form.get("next")))).into_response()),
        Err(refusal) => SignInPage::new(&manager, form.get("next")).refusing("key", refusal),
    }
}

pub async fn to_provider(
    State(manager): State<Arc<Manager>>,
    Extension(Caller(from)): Extension<Caller>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response> {
    let (query, jar) = (query(&uri)?, Jar::new(&headers, &manager.admin_settings()));
    let next = Some(query.get("next")).filter(|next| next.len() <= MAX_WAY_BACK_BYTES).unwrap_or_default();
    match manager.begin_sign_on(from).await {
        Ok((attempt, url)) => {
            Ok(([jar.set(SIGN_ON, &format!("{} {next}", attempt.0))], go_to(url.as_str())).into_response())
        }
        Err(refusal) => SignInPage::new(&manager, next).refusing("", refusal),
    }
}

pub async fn from_provider(
    State(manager): State<Arc<Manager>>,
    Extension(Caller(from)): Extension<Caller>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response> {
    let (query, jar) = (query(&uri)?, Jar::new(&headers, &manager.admin_settings()));
    let cookie = jar.secret(SIGN_ON).unwrap_or_default();
    let (attempt, next) = cookie.split_once(' ').unwrap_or_default();
    let signed_on = match query.text("error") {
        // Anyone can write such an address, so only a code's letters are shown.
        Some(error) => {
            let code: String = error.chars().filter(|it| it.is_ascii_lowercase() || *it == '_').take(40).collect();
            Err(Refusal::forbidden(format_args!("the provider did not sign you in ({code})")))
        }
        None => manager.finish_sign_on(&Token(attempt.to_owned()), query.get("state"), query.get("code"), from).await,
    };
    let response = match signed_on {
        Ok(token) => ([jar.set(SIGN_IN, &token.0)], go_to(local_path(next))).into_response(),
        Err(refusal) => SignInPage::new(&manager, next).refusing("", refusal)?,
    };
    Ok((AppendHeaders([jar.set(SIGN_ON, "")]), response).into_response())
}

pub async fn end(user: SignedIn, headers: HeaderMap) -> Result<Response> {
    user.manager.end_sign_in(&user.token).await?;
    Ok(([Jar::new(&headers, &user.manager.admin_settings()).set(SIGN_IN, "")], go_to("/sign-in")).into_response())
}
