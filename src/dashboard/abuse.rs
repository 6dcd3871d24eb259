//! Visitors' reports of abuse.

use askama::Template;
use axum::response::Response;

use super::{SignedIn, User, go_to, page};
use crate::manage::{AbuseReport, Result};

#[derive(Template)]
#[template(path = "dashboard/abuse.html", config = "admin/askama.toml")]
struct AbusePage<'a> {
    user: &'a User,
    /// The reports of each link, of which there is at least one.
    cases: Vec<Vec<AbuseReport>>,
}

pub async fn show(user: SignedIn) -> Result<Response> {
    let mut cases: Vec<Vec<AbuseReport>> = Vec::new();
    for report in user.manager.abuse_reports(&user.actor, Some(&user.site)).await? {
        match cases.iter_mut().find(|case| case[0].code == report.code) {
            Some(case) => case.push(report),
            None => cases.push(vec![report]),
        }
    }
    page(AbusePage { user: &user, cases })
}

pub async fn rule(user: SignedIn) -> Result<Response> {
    let (code, ruling) = (user.posted.get("code"), user.posted.choice("action")?);
    user.manager.rule_on_abuse(&user.actor, Some(&user.site), code, ruling).await?;
    go_to(&user.url_with("/abuse", "done", "ruled"))
}
