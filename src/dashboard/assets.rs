//! The stylesheet, script and icon. Their addresses change with them, so browsers keep them for good.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::{IntoResponse, Response};

use crate::extract::Segment;
use crate::manage::{Kind, Refusal, Result};

const FILES: [(&str, &str, &str); 3] = [
    ("dashboard.css", "text/css; charset=utf-8", include_str!("../../admin/dashboard.css")),
    ("dashboard.js", "text/javascript; charset=utf-8", include_str!("../../admin/dashboard.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../admin/icon.svg")),
];

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{:x}", xxhash_rust::xxh3::xxh3_64(FILES.map(|(.., text)| text).concat().as_bytes())));

pub fn url(name: &str) -> String {
    format!("/assets/{name}?{}", *VERSION)
}

pub async fn serve(Segment(wanted): Segment, uri: axum::http::Uri) -> Result<Response> {
    let file = FILES.into_iter().find(|(name, ..)| *name == wanted);
    let (_, media_type, text) = file.ok_or_else(|| Refusal::new(Kind::NotFound, "there is no such file"))?;
    // While a fleet is upgraded, a page may come from a node of another version.
    let caching = if uri.query() == Some(&VERSION) { "public, max-age=31536000, immutable" } else { "no-store" };
    Ok(([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, caching)], text).into_response())
}
