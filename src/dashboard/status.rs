//! How this node's store, Redis, upstreams and certificates are doing.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::response::Response;

use super::{SignedIn, User, page};
use crate::manage::{Condition, Finding, Inspector, Result};

pub const PATH: &str = "/status";

#[derive(Template)]
#[template(path = "dashboard/status.html", config = "admin/askama.toml")]
struct StatusPage<'a> {
    user: &'a User,
    parts: Vec<&'a [Finding]>,
    is_well: bool,
}

pub async fn show(user: SignedIn, Extension(inspector): Extension<Arc<dyn Inspector>>) -> Result<Response> {
    let findings = user.manager.status(&user.actor, &*inspector).await?;
    let is_well = findings.iter().all(|finding| finding.condition <= Condition::Working);
    page(StatusPage { user: &user, parts: findings.chunk_by(|one, next| one.part == next.part).collect(), is_well })
}
