//! The calls that make and read links.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::problem::Problem;
use super::{Api, OnSite};
use crate::extract::{self, Query, Segment};
use crate::manage::{Actor, Effect, LinkFields, LinkView, ListQuery, MAX_BULK, Page, QrQuery, Refusal, Result};

/// Room for the most links, each with the longest target.
const MAX_BULK_BYTES: usize = MAX_BULK * 10_000;
/// Each holds its whole body in memory.
const BULK_CALLS_AT_A_TIME: usize = 4;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(shorten))
        .routes(routes!(shorten_bulk))
        .routes(routes!(list))
        .routes(routes!(show))
        .routes(routes!(qr))
        .routes(routes!(expand))
}

impl IntoResponse for LinkView {
    fn into_response(self) -> Response {
        ([(header::ETAG, self.etag())], Json(self)).into_response()
    }
}

/// `?site=` and the field of that name mean the same.
fn on_site(mut fields: LinkFields, on: &OnSite) -> Result<LinkFields> {
    match (&fields.site, &on.site) {
        (Some(field), Some(query)) if field != query => {
            return Err(Refusal::invalid("site", "differs between the query and the body"));
        }
        (None, Some(query)) => fields.site = Some(query.clone()),
        _ => {}
    }
    Ok(fields)
}

/// Make a link
#[utoipa::path(post, path = "/api/shorten", request_body = LinkFields,
    params(OnSite, ("Idempotency-Key" = Option<String>, Header, description = "The same request with this key gets the first answer again.")),
    responses((status = 201, description = "The new link", body = LinkView), (status = 200, description = "The link that `reuse` found", body = LinkView), Problem))]
async fn shorten(
    State(api): State<Api>,
    actor: Actor,
    Query(on): Query<OnSite>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, LinkView)> {
    let fields = on_site(extract::json_body(body).await?, &on)?;
    let (effect, link) = api.manager.shorten(&actor, fields, extract::header(&headers, "Idempotency-Key")?).await?;
    Ok((if effect == Effect::Created { StatusCode::CREATED } else { StatusCode::OK }, link))
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum BulkItem {
    Link(Box<LinkView>),
    Problem(Problem),
}

impl From<Result<LinkView>> for BulkItem {
    fn from(result: Result<LinkView>) -> Self {
        result.map_or_else(|refusal| Self::Problem(refusal.into()), |link| Self::Link(Box::new(link)))
    }
}

/// Make up to 10,000 links
#[utoipa::path(post, path = "/api/shorten/bulk", request_body = Vec<LinkFields>, params(OnSite),
    responses((status = 200, description = "A link or a problem for each item, in order", body = Vec<BulkItem>), Problem))]
async fn shorten_bulk(
    State(api): State<Api>,
    actor: Actor,
    Query(on): Query<OnSite>,
    body: Body,
) -> Result<Json<Vec<BulkItem>>> {
    static TURNS: Semaphore = Semaphore::const_new(BULK_CALLS_AT_A_TIME);
    actor.require_writer()?;
    let _turn = TURNS.acquire().await;
    let body = extract::bytes(body, MAX_BULK_BYTES).await?;
    // One more than the limit is enough to be refused for it.
    let items = extract::json_items(&body, MAX_BULK + 1)?.into_iter().map(|item| on_site(item?, &on)).collect();
    let results = api
        .manager
        .shorten_many(&actor, items)
        .await?
        .into_iter()
        .map(|result| BulkItem::from(result.map(|(_, link)| link)));
    Ok(Json(results.collect()))
}

/// List and search links
#[utoipa::path(get, path = "/api/urls", params(ListQuery), responses((status = 200, description = "One page", body = Page), Problem))]
async fn list(State(api): State<Api>, actor: Actor, Query(query): Query<ListQuery>) -> Result<Json<Page>> {
    api.manager.list(&actor, &query).await.map(Json)
}

/// Read a link
#[utoipa::path(get, path = "/api/urls/{code}", params(("code" = String, Path, description = "Percent-encoded: docs%2Fsetup"), OnSite),
    responses((status = 200, description = "The link, with an ETag", body = LinkView), Problem))]
async fn show(
    State(api): State<Api>,
    actor: Actor,
    Segment(code): Segment,
    Query(on): Query<OnSite>,
) -> Result<LinkView> {
    api.manager.show(&actor, on.site.as_deref(), &code).await
}

/// Draw a link's QR code
#[utoipa::path(get, path = "/api/urls/{code}/qr", params(("code" = String, Path), QrQuery),
    responses((status = 200, description = "The image. A `Warning` header says if it holds a loopback address.", content(("image/svg+xml"), ("image/png"))), Problem))]
async fn qr(
    State(api): State<Api>,
    actor: Actor,
    Segment(code): Segment,
    Query(query): Query<QrQuery>,
) -> Result<Response> {
    let image = api.manager.qr(&actor, &code, &query).await?;
    let warning = image.warning.map(|warning| [(header::WARNING, format!("299 - \"{warning}\""))]);
    Ok(([(header::CONTENT_TYPE, image.media_type)], warning, image.bytes).into_response())
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ShortUrl {
    /// A whole short URL. Its host picks the site.
    url: String,
}

/// Find the link that a visit would match, without counting a click
#[utoipa::path(get, path = "/api/expand", params(ShortUrl), responses((status = 200, description = "The link", body = LinkView), Problem))]
async fn expand(State(api): State<Api>, actor: Actor, Query(short): Query<ShortUrl>) -> Result<LinkView> {
    api.manager.expand(&actor, &short.url).await
}
