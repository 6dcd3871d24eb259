//! The admin API: a thin translation of `manage` into HTTP and JSON.

mod abuse;
mod bearer;
mod changes;
mod keys;
mod links;
mod operations;
mod problem;
pub mod public;
mod reports;
mod transfer;
mod yourls;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use tokio::sync::watch;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;

use crate::manage::{Kind, Manager, Refusal};

#[derive(Clone)]
struct Api {
    manager: Arc<Manager>,
    /// Turns `true` when the node is about to stop.
    is_stopping: watch::Receiver<bool>,
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OnSite {
    /// A site other than the default.
    site: Option<String>,
}

#[derive(OpenApi)]
#[openapi(
    info(title = "Waypost", description = "Manages short links. Errors are RFC 9457 problem documents."),
    security(("key" = [])),
    components(schemas(problem::Problem)),
)]
struct Document;

pub fn router(manager: Arc<Manager>, is_stopping: watch::Receiver<bool>) -> Router {
    let routes = OpenApiRouter::with_openapi(Document::openapi())
        .merge(links::routes())
        .merge(changes::routes())
        .merge(abuse::routes())
        .merge(reports::routes())
        .merge(transfer::routes())
        .merge(keys::routes());
    let (router, mut document) = routes.merge(operations::routes()).split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    router
        .route("/api/openapi.json", get(async || axum::Json(document)))
        .route("/yourls-api.php", get(yourls::answer).post(yourls::answer))
        .fallback(async || Refusal::new(Kind::NotFound, "there is no such call; /api/openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Refusal::new(Kind::MethodNotAllowed, "this path does not take this method")
        })
        .layer(map_response(keep_private))
        .with_state(Api { manager, is_stopping })
}

async fn keep_private(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
