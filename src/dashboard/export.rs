//! Downloading a site's links.

use askama::Template;
use axum::body::Body;
use axum::response::Response;
use futures::TryStreamExt;

use super::list::STATES;
use super::{SignedIn, User, download, page};
use crate::manage::Result;
use crate::transfer::{self, ExportQuery};

#[derive(Template)]
#[template(path = "dashboard/export.html", config = "admin/askama.toml")]
struct ExportPage<'a> {
    user: &'a User,
}

pub async fn show(user: SignedIn) -> Result<Response> {
    page(ExportPage { user: &user })
}

pub async fn file(user: SignedIn) -> Result<Response> {
    let query = ExportQuery { site: Some(user.site.clone()), ..user.query.read_as(&["format", "q", "tag", "state"])? };
    let format = query.format;
    let chunks = transfer::export(&user.manager, &user.actor, query).await?;
    let chunks = chunks.inspect_err(|cause| tracing::warn!(%cause, "an export was cut off"));
    Ok(download(format.media_type(), format.file_name(), Body::from_stream(chunks)))
}
