//! Import and export.

use std::io::Seek;

use axum::body::{Body, HttpBody};
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use serde::Deserialize;
use url::form_urlencoded::{Serializer, parse};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::problem::Problem;
use crate::extract::{self, Query};
use crate::manage::{Actor, Kind, Refusal, Result};
use crate::transfer::{self, ExportQuery, ImportError, ImportOptions, Results, ResultsFormat};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(import)).routes(routes!(export))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Answer {
    /// `rows` gives each row back as CSV, with its short URL or its fault, and `refused` the refused rows as they were
    #[serde(default)]
    #[param(inline)]
    output: ResultsFormat,
}

/// Counts of rows.
#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it describes what `Results` writes piece by piece")]
struct ImportSummary {
    created: u64,
    updated: u64,
    unchanged: u64,
    refused: Vec<RefusedRow>,
    /// What was imported otherwise than the file has it.
    notes: Option<Vec<String>>,
}

#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it describes what `Results` writes piece by piece")]
struct RefusedRow {
    line: u64,
    reason: String,
}

/// Import a file of links
///
/// The body is the file, or a form with it: CSV, TSV, .xlsx, JSON, JSON lines or `_redirects`.
#[utoipa::path(post, path = "/api/import", params(ImportOptions, Answer),
    request_body(content(("application/octet-stream"), ("multipart/form-data"))),
    responses((status = 200, description = "Every row was imported or refused", content((ImportSummary = "application/json"), ("text/csv"), ("text/plain"))), Problem))]
async fn import(
    State(api): State<Api>,
    actor: Actor,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let query = query.unwrap_or_default();
    let (options, Answer { output }) = (options(&query)?, extract::query(query.as_bytes())?);
    api.manager.require_import(&actor, options.site.as_deref(), options.override_site)?;
    transfer::require_receivable(body.size_hint().lower())?;
    let file = match extract::form_boundary(&headers) {
        None => transfer::receive(body.into_data_stream()).await?,
        Some(boundary) => {
            let mut form = multer::Multipart::new(body.into_data_stream(), boundary);
            let field = form.next_field().await.ok().flatten();
            let only_a_file =
                || Refusal::new(Kind::Invalid, "a form must hold the file alone; options go in the query");
            let file =
                transfer::receive(field.filter(|field| field.file_name().is_some()).ok_or_else(only_a_file)?).await?;
            // A `dry_run` behind the file must not be overlooked.
            matches!(form.next_field().await, Ok(None)).then_some(file).ok_or_else(only_a_file)?
        }
    };
    let answer = async {
        let mut results = Results::new(output, tempfile::tempfile()?);
        let summary = transfer::import(&api.manager, &actor, file, options, |outcome| results.add(outcome)).await?;
        let mut answer = results.finish(&summary)?;
        answer.rewind()?;
        Ok::<_, ImportError>(Body::from_stream(transfer::chunks_of(answer)))
    };
    let media_type = match output {
        ResultsFormat::Summary => "application/json",
        ResultsFormat::Rows => "text/csv; charset=utf-8",
        ResultsFormat::Refused => "text/plain; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, media_type)], answer.await?).into_response())
}

/// `host` and `column` may be repeated, which the reader of queries cannot follow.
fn options(query: &str) -> Result<ImportOptions> {
    let pairs = || parse(query.as_bytes());
    let all = |name| pairs().filter(|(other, _)| other == name).map(|(_, value)| value.into_owned()).collect();
    let single = pairs().filter(|(name, _)| !matches!(&**name, "host" | "column" | "output"));
    let single = extract::query(Serializer::new(String::new()).extend_pairs(single).finish().as_bytes())?;
    Ok(ImportOptions { host: all("host"), column: all("column"), ..single })
}

/// Export links
///
/// They come from one snapshot, oldest first. If the export fails on the way, the answer is cut off.
#[utoipa::path(get, path = "/api/export", params(ExportQuery),
    responses((status = 200, description = "A link on each line", content(("application/x-ndjson"), ("text/csv"))), Problem))]
async fn export(State(api): State<Api>, actor: Actor, Query(query): Query<ExportQuery>) -> Result<Response> {
    let format = query.format;
    let chunks = transfer::export(&api.manager, &actor, query).await?;
    let chunks = chunks.inspect_err(|cause| tracing::warn!(%cause, "an export was cut off"));
    let disposition = format!("attachment; filename=\"{}\"", format.file_name());
    let headers = [(header::CONTENT_TYPE, format.media_type()), (header::CONTENT_DISPOSITION, &disposition)];
    Ok((headers, Body::from_stream(chunks)).into_response())
}
