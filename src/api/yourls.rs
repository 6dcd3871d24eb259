//! The API of YOURLS, for the browser extensions, ShareX and scripts that speak it. The key comes among the
//! parameters, so no part of a request is ever logged.

mod reply;

use std::collections::HashMap;

use axum::Extension;
use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Api;
use crate::extract::{self, Caller};
use crate::manage::{Actor, Effect, Kind, LinkFields, LinkView, Manager, Pick, Refusal, Result};
use crate::transfer::is_url;
use reply::Reply;

/// The release of YOURLS whose answers these are.
const VERSION: &str = "1.9.2";
const MAX_BODY_BYTES: usize = 64 * 1024;

#[derive(Default)]
struct Parameters(HashMap<String, String>);

impl Parameters {
    /// Clients send the fields that their user left empty.
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn add_encoded(&mut self, text: &[u8]) {
        self.0.extend(url::form_urlencoded::parse(text).into_owned());
    }

    async fn add_body(&mut self, headers: &HeaderMap, body: Body) -> Result<()> {
        let body = extract::bytes(body, MAX_BODY_BYTES).await?;
        let Some(boundary) = extract::form_boundary(headers) else {
            self.add_encoded(&body);
            return Ok(());
        };
        let mut form = multer::Multipart::new(Body::from(body).into_data_stream(), boundary);
        let unreadable = |_| Refusal::new(Kind::Invalid, "the form cannot be read");
        while let Some(field) = form.next_field().await.map_err(unreadable)? {
            self.0.insert(field.name().unwrap_or_default().to_owned(), field.text().await.map_err(unreadable)?);
        }
        Ok(())
    }

    fn number(&self, name: &str) -> Result<u32> {
        self.get(name).map_or(Ok(0), str::parse).map_err(|_| Refusal::invalid(name, "must be a whole number"))
    }
}

pub(super) async fn answer(
    State(api): State<Api>,
    Extension(Caller(from)): Extension<Caller>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let mut parameters = Parameters::default();
    parameters.add_encoded(query.unwrap_or_default().as_bytes());
    let reply = async {
        parameters.add_body(&headers, body).await?;
        let actor = api.manager.sign_in(key(&parameters)?, from).await?;
        Call { manager: &api.manager, actor: &actor, parameters: &parameters }.act().await
    };
    reply.await.unwrap_or_else(Reply::from).into_format(parameters.get("format"), parameters.get("callback"))
}

fn key(parameters: &Parameters) -> Result<&str> {
    let cause = match (parameters.get("signature").or(parameters.get("password")), parameters.get("timestamp")) {
        (Some(key), None) => return Ok(key),
        // Checking one takes the key itself, of which only a hash is kept.
        (Some(_), Some(_)) => "a time-limited signature cannot be checked; send the key itself, without `timestamp`",
        (None, _) => "Please log in: send a key as `signature`",
    };
    Err(Refusal::new(Kind::Unauthorized, cause))
}

struct Call<'a> {
    manager: &'a Manager,
    actor: &'a Actor,
    parameters: &'a Parameters,
}

impl Call<'_> {
    async fn act(&self) -> Result<Reply> {
        Ok(match self.parameters.get("action").unwrap_or_default() {
            "shorturl" => self.shorten().await.or_else(failed_create)?,
            "expand" => {
                let link = self.named().await?;
                let title = link.title.unwrap_or_default();
                let fields =
                    json!({"keyword": link.code, "shorturl": link.short_url, "longurl": link.long_url, "title": title});
                Reply::success(fields).or_simply(link.long_url)
            }
            "url-stats" => Reply::success(json!({"link": statistics(&self.named().await?)})),
            "stats" => self.stats("stats", self.parameters.number("limit")?).await?,
            "db-stats" => self.stats("db-stats", 0).await?,
            "version" => Reply::new(StatusCode::OK, json!({"version": VERSION})).or_simply(VERSION),
            _ => return Err(Refusal::new(Kind::Invalid, "Unknown or missing \"action\" parameter")),
        })
    }

    /// Clients know nothing of sites, so a key for one site works on that one.
    fn site(&self) -> Option<&str> {
        self.parameters.get("site").or(if let [only] = &self.actor.sites[..] { Some(only) } else { None })
    }

    async fn shorten(&self) -> Result<Reply> {
        let url = self.parameters.get("url").ok_or_else(|| Refusal::invalid("long_url", "is required"))?;
        let text = |name| self.parameters.get(name).map(str::to_owned);
        let fields = LinkFields {
            long_url: Some(Some(url.to_owned())),
            custom_alias: text("keyword"),
            title: text("title").map(|title| Some(title.replace(char::is_control, " "))),
            site: self.site().map(str::to_owned),
            reuse: Some(true),
            ..LinkFields::default()
        };
        if self.is_own(url) && self.manager.expand(self.actor, url).await.is_ok() {
            return Err(Refusal::new(Kind::RedirectLoop, "URL is a short URL"));
        }
        let (effect, link) = self.manager.shorten(self.actor, fields, None).await?;
        let title = link.title.unwrap_or_default();
        let about = json!({
            "keyword": link.code, "url": link.long_url, "title": title, "date": date(link.created_at), "ip": "", "clicks": link.click_count,
        });
        let reply = match effect {
            Effect::Created => {
                Reply::success(json!({"status": "success", "message": format!("{} added to database", link.long_url)}))
            }
            _ => Reply::failed_create(
                "error:url",
                &format!("{} already exists in database (short URL: {})", link.long_url, link.short_url),
            ),
        };
        Ok(reply.with(json!({"url": about, "title": title, "shorturl": link.short_url})).or_simply(link.short_url))
    }

    fn is_own(&self, url: &str) -> bool {
        is_url(url) && self.manager.sites().iter().any(|site| site.own_path(url, b"").is_some())
    }

    /// By a short URL or a code.
    async fn named(&self) -> Result<LinkView> {
        match self.parameters.get("shorturl").unwrap_or_default() {
            url if is_url(url) => self.manager.expand(self.actor, url).await,
            code => self.manager.show(self.actor, self.site(), code).await,
        }
    }

    async fn stats(&self, name: &str, limit: u32) -> Result<Reply> {
        let pick = match self.parameters.get("filter") {
            Some("bottom") => Pick::LeastClicked,
            Some("last") => Pick::Newest,
            Some("rand" | "random") => Pick::Random,
            _ => Pick::MostClicked,
        };
        let census =
            self.manager.census(self.actor, self.site(), pick, self.parameters.number("start")?, limit).await?;
        let reply = Reply::success(json!({name: {"total_links": census.links, "total_clicks": census.clicks}}));
        Ok(reply.with_links(census.picked.iter().map(statistics).collect()))
    }
}

fn failed_create(refusal: Refusal) -> Result<Reply> {
    let code = match (refusal.kind, refusal.field.as_deref()) {
        (Kind::RedirectLoop, _) => "error:noloop",
        (Kind::Invalid | Kind::TargetBlocked, Some("long_url")) => "error:nourl",
        (Kind::Invalid | Kind::CodeTaken | Kind::CodeReserved | Kind::HidesPage, Some("custom_alias")) => {
            "error:keyword"
        }
        _ => return Err(refusal),
    };
    Ok(Reply::failed_create(
        code,
        &refusal.detail.replacen("custom_alias", "keyword", 1).replacen("long_url", "url", 1),
    ))
}

/// No address is kept, and clients expect the field.
fn statistics(link: &LinkView) -> Value {
    json!({
        "shorturl": link.short_url,
        "url": link.long_url,
        "title": link.title.as_deref().unwrap_or_default(),
        "timestamp": date(link.created_at),
        "ip": "",
        "clicks": link.click_count,
    })
}

fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S").to_string()
}
