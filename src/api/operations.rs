//! What load balancers and Prometheus ask. None of it needs a key.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use crate::manage::{Kind, Refusal, Result};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(healthz)).routes(routes!(readyz)).routes(routes!(metrics))
}

/// Whether the process runs
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "It runs", body = String)))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Whether the node takes traffic
///
/// It does while the store is down, since the site must stay in service.
#[utoipa::path(get, path = "/readyz", security(()),
    responses((status = 200, description = "It does", body = String), (status = 503, description = "It is stopping", body = String)))]
async fn readyz(State(api): State<Api>) -> (StatusCode, &'static str) {
    if *api.is_stopping.borrow() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else {
        (StatusCode::OK, "ready\n")
    }
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", security(()), responses((status = 200, description = "In the text format", body = String)))]
async fn metrics() -> Result<impl IntoResponse> {
    let text = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather());
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text.map_err(|error| Refusal::new(Kind::Internal, error))?))
}
