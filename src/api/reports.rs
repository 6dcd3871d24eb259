//! The calls that report on clicks.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::problem::Problem;
use crate::extract::{Query, Segment};
use crate::manage::{Actor, Report, ReportFormat, ReportQuery, Result};
use crate::transfer::report_csv;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(link_stats)).routes(routes!(site_stats))
}

async fn respond(api: Api, actor: Actor, code: Option<&str>, query: ReportQuery) -> Result<Response> {
    let report = api.manager.report(&actor, code, &query).await?;
    if query.format != Some(ReportFormat::Csv) {
        return Ok(Json(report).into_response());
    }
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"clicks.csv\""),
    ];
    Ok((headers, report_csv(&report)).into_response())
}

/// Report on a link's clicks
#[utoipa::path(get, path = "/api/urls/{code}/stats", params(("code" = String, Path), ReportQuery),
    responses((status = 200, description = "The report", content((Report = "application/json"), (String = "text/csv"))), Problem))]
async fn link_stats(
    State(api): State<Api>,
    actor: Actor,
    Segment(code): Segment,
    Query(query): Query<ReportQuery>,
) -> Result<Response> {
    respond(api, actor, Some(&code), query).await
}

/// Report on the clicks of a site or a tag
#[utoipa::path(get, path = "/api/stats", params(ReportQuery),
    responses((status = 200, description = "The report", content((Report = "application/json"), (String = "text/csv"))), Problem))]
async fn site_stats(State(api): State<Api>, actor: Actor, Query(query): Query<ReportQuery>) -> Result<Response> {
    respond(api, actor, None, query).await
}
