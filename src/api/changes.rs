//! The calls that change links, and those on their history.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::links::BulkItem;
use super::problem::Problem;
use super::{Api, OnSite};
use crate::extract::{self, Query, Segment};
use crate::manage::{Actor, BulkChange, Change, History, HistoryQuery, LinkFields, LinkView, Result};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(edit, delete))
        .routes(routes!(restore))
        .routes(routes!(history))
        .routes(routes!(change_many))
}

impl Api {
    async fn change(
        &self,
        actor: &Actor,
        code: &str,
        on: &OnSite,
        headers: &HeaderMap,
        change: Change,
    ) -> Result<LinkView> {
        self.manager.change(actor, on.site.as_deref(), code, change, extract::header(headers, "If-Match")?).await
    }
}

/// Edit a link
#[utoipa::path(patch, path = "/api/urls/{code}",
    request_body(content((LinkFields = "application/merge-patch+json"), (LinkFields = "application/json"))),
    params(("code" = String, Path), OnSite, ("If-Match" = Option<String>, Header, description = "The ETag that the link must still have.")),
    responses((status = 200, description = "The link, with its new ETag", body = LinkView), Problem))]
async fn edit(
    State(api): State<Api>,
    actor: Actor,
    Segment(code): Segment,
    Query(on): Query<OnSite>,
    headers: HeaderMap,
    body: Body,
) -> Result<LinkView> {
    api.change(&actor, &code, &on, &headers, Change::Edit(extract::json_body::<LinkFields>(body).await?.into())).await
}

/// Delete a link, or one of its second codes
#[utoipa::path(delete, path = "/api/urls/{code}", params(("code" = String, Path), OnSite, ("If-Match" = Option<String>, Header)),
    responses((status = 204, description = "Deleted; the code stays taken"), Problem))]
async fn delete(
    State(api): State<Api>,
    actor: Actor,
    Segment(code): Segment,
    Query(on): Query<OnSite>,
    headers: HeaderMap,
) -> Result<StatusCode> {
    api.change(&actor, &code, &on, &headers, Change::Delete).await.map(|_| StatusCode::NO_CONTENT)
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Restore {
    /// From the link's history. Without it, a deleted link comes back as it was.
    revision: Option<i64>,
    override_site: bool,
}

/// Undelete a link, or go back to a revision
#[utoipa::path(post, path = "/api/urls/{code}/restore", request_body = Option<Restore>,
    params(("code" = String, Path), OnSite, ("If-Match" = Option<String>, Header)),
    responses((status = 200, description = "The link", body = LinkView), Problem))]
async fn restore(
    State(api): State<Api>,
    actor: Actor,
    Segment(code): Segment,
    Query(on): Query<OnSite>,
    headers: HeaderMap,
    body: Body,
) -> Result<LinkView> {
    let Restore { revision, override_site } = extract::optional_json_body(body).await?.unwrap_or_default();
    api.change(&actor, &code, &on, &headers, Change::Restore { revision, override_site }).await
}

/// Who changed a link, and how
#[utoipa::path(get, path = "/api/urls/{code}/history", params(("code" = String, Path), HistoryQuery),
    responses((status = 200, description = "One page", body = History), Problem))]
async fn history(
    State(api): State<Api>,
    actor: Actor,
    Segment(code): Segment,
    Query(query): Query<HistoryQuery>,
) -> Result<Json<History>> {
    api.manager.history(&actor, &code, &query).await.map(Json)
}

/// Edit, delete or restore up to 10,000 links
#[utoipa::path(post, path = "/api/bulk", request_body = BulkChange, params(OnSite),
    responses((status = 200, description = "A link or a problem for each code, in order", body = Vec<BulkItem>), Problem))]
async fn change_many(
    State(api): State<Api>,
    actor: Actor,
    Query(on): Query<OnSite>,
    body: Body,
) -> Result<Json<Vec<BulkItem>>> {
    let results = api.manager.change_many(&actor, on.site.as_deref(), extract::json_body(body).await?).await?;
    Ok(Json(results.into_iter().map(BulkItem::from).collect()))
}
