//! The calls on keys.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::problem::Problem;
use crate::extract::{self, Segment};
use crate::manage::{Actor, KeyFields, KeyView, NewKey, Result};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(list_keys, create_key)).routes(routes!(revoke_key))
}

/// Make a key
#[utoipa::path(post, path = "/api/keys", request_body = KeyFields, responses((status = 201, description = "The key, shown this once", body = NewKey), Problem))]
async fn create_key(State(api): State<Api>, actor: Actor, body: Body) -> Result<(StatusCode, Json<NewKey>)> {
    Ok((StatusCode::CREATED, Json(api.manager.create_key(&actor, extract::json_body(body).await?).await?)))
}

/// List the keys
#[utoipa::path(get, path = "/api/keys", responses((status = 200, description = "Their names and roles", body = Vec<KeyView>), Problem))]
async fn list_keys(State(api): State<Api>, actor: Actor) -> Result<Json<Vec<KeyView>>> {
    api.manager.keys(&actor).await.map(Json)
}

/// Revoke a key
#[utoipa::path(delete, path = "/api/keys/{name}", params(("name" = String, Path)),
    responses((status = 204, description = "Revoked, on every node within a second"), Problem))]
async fn revoke_key(State(api): State<Api>, actor: Actor, Segment(name): Segment) -> Result<StatusCode> {
    api.manager.revoke_key(&actor, &name).await.map(|()| StatusCode::NO_CONTENT)
}
