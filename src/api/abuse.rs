//! The calls on visitors' reports of abuse.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::problem::Problem;
use super::{Api, OnSite};
use crate::extract::{self, Query, Segment};
use crate::manage::{AbuseReport, Actor, Result, Ruling};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(abuse_reports)).routes(routes!(rule_on_abuse))
}

/// List the oldest open reports of abuse
#[utoipa::path(get, path = "/api/abuse", params(OnSite), responses((status = 200, description = "Up to 1,000", body = Vec<AbuseReport>), Problem))]
async fn abuse_reports(
    State(api): State<Api>,
    actor: Actor,
    Query(on): Query<OnSite>,
) -> Result<Json<Vec<AbuseReport>>> {
    api.manager.abuse_reports(&actor, on.site.as_deref()).await.map(Json)
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Decision {
    action: Ruling,
}

/// Close the reports of a link
#[utoipa::path(post, path = "/api/abuse/{code}", request_body = Decision, params(("code" = String, Path), OnSite),
    responses((status = 204, description = "Closed"), Problem))]
async fn rule_on_abuse(
    State(api): State<Api>,
    actor: Actor,
    Segment(code): Segment,
    Query(on): Query<OnSite>,
    body: Body,
) -> Result<StatusCode> {
    let Decision { action } = extract::json_body(body).await?;
    api.manager.rule_on_abuse(&actor, on.site.as_deref(), &code, action).await.map(|()| StatusCode::NO_CONTENT)
}
