//! What the edge answers without a key on a public site: the form, two calls, and reports of abuse.

use askama::Template;
use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use serde::Deserialize;

use crate::extract;
use crate::manage::{Kind, Manager, PublicFields, PublicLink, PublicRequest, Refusal, Result};
use crate::visitor_pages::Kind::Other;

#[derive(Template)]
#[template(path = "visitor/public.html", config = "admin/askama.toml")]
struct FormPage<'a> {
    typed: &'a str,
    made: Option<PublicLink>,
    fault: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    code: Option<String>,
    url: Option<String>,
}

pub async fn answer(manager: &Manager, request: PublicRequest<'_>) -> Response {
    let field = |name: &str| {
        url::form_urlencoded::parse(request.body)
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
            .unwrap_or_default()
    };
    let form = |typed, made, fault| Other.page("Shorten a link", &FormPage { typed, made, fault }, None, None);
    match (request.method, request.link_path) {
        ("POST", b"/api/shorten") => {
            let made = async { manager.shorten_publicly(request.from, extract::json(request.body)?).await };
            made.await.map(|link| (StatusCode::CREATED, Json(link))).map_err(for_strangers).into_response()
        }
        ("GET" | "HEAD", b"/api/expand") => {
            expand(manager, &request).await.map(Json).map_err(for_strangers).into_response()
        }
        ("GET" | "HEAD", b"" | b"/") => Html(form("", None, None)).into_response(),
        ("POST", b"" | b"/") => {
            let typed = field("long_url");
            match manager
                .shorten_publicly(request.from, PublicFields { long_url: typed.clone(), expires_in: None })
                .await
            {
                Ok(link) => (StatusCode::CREATED, Html(form("", Some(link), None))).into_response(),
                Err(refusal) => as_page(refusal, |fault| form(&typed, None, Some(fault))),
            }
        }
        ("POST", [.., b'+']) => match manager
            .report_abuse(request.from, request.host, &request.path[..request.path.len() - 1], &field("reason"))
            .await
        {
            Ok(()) => Html(Other.notice("Thank you", "Your report has been passed on.")).into_response(),
            Err(refusal) => as_page(refusal, |fault| Other.notice("The report was not sent", &fault)),
        },
        (_, path) => {
            let methods = match path {
                b"/api/shorten" => "POST",
                b"/api/expand" => "GET, HEAD",
                _ => "GET, HEAD, POST",
            };
            let refusal = Refusal::new(Kind::MethodNotAllowed, "this path does not take this method");
            ([(header::ALLOW, methods)], refusal).into_response()
        }
    }
}

async fn expand(manager: &Manager, request: &PublicRequest<'_>) -> Result<PublicLink> {
    let sites = manager.sites();
    let site = sites.for_host(request.host);
    let path = match extract::query(request.query)? {
        Wanted { code: Some(code), url: None } => {
            crate::manage::Code::parse(&code).map(|code| site.path_of(&code)).map_err(|_| Refusal::no_match())?
        }
        Wanted { code: None, url: Some(url) } => {
            site.own_path(&url, request.host).ok_or_else(Refusal::no_match)?.into_owned()
        }
        _ => return Err(Refusal::invalid("code", "or `url` is required")),
    };
    manager.expand_publicly(request.from, &path).await
}

/// With the status and headers that the API would give.
fn as_page(refusal: Refusal, page: impl FnOnce(String) -> String) -> Response {
    let refusal = for_strangers(refusal);
    let page = page(refusal.as_sentence());
    let (mut head, _) = refusal.into_response().into_parts();
    head.headers.remove(header::CONTENT_TYPE);
    (head, Html(page)).into_response()
}

/// The store's own words can name its host.
fn for_strangers(refusal: Refusal) -> Refusal {
    if refusal.kind == Kind::Internal {
        tracing::error!(cause = refusal.detail, "a public call failed");
    }
    match refusal.kind {
        Kind::StoreUnavailable | Kind::Internal => {
            Refusal::new(Kind::StoreUnavailable, "this cannot be done just now; try again shortly")
        }
        _ => refusal,
    }
}
