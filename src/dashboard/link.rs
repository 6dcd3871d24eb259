//! One link: its badges and its clicks.

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;

use super::report::{Range, Summary, percent};
use super::{SignedIn, User, filters, go_to};
use crate::extract::Segment;
use crate::manage::{HistoryQuery, Kind, LinkView, Result, Share};

/// What sets a link apart from a plain live one, each with the tone of its badge.
pub fn badges(link: &LinkView) -> Vec<(&'static str, &'static str)> {
    let now = Timestamp::now();
    let all = [
        (link.deleted, "Deleted", "bad"),
        (link.disabled, "Off", "warn"),
        (link.expires_at.is_some_and(|end| end <= now), "Expired", "warn"),
        (link.starts_at.is_some_and(|start| now < start), "Scheduled", "info"),
        (link.preview.as_ref().is_some_and(|preview| preview.dead), "Dead target", "bad"),
        (link.has_password, "Password", "plain"),
        (link.max_clicks.is_some(), "Click limit", "plain"),
        (!link.rules.is_empty(), "Rules", "plain"),
        (!link.variants.is_empty(), "A/B", "plain"),
        (link.prefix, "Prefix", "plain"),
    ];
    all.into_iter().filter(|(holds, ..)| *holds).map(|(_, label, tone)| (label, tone)).collect()
}

/// Its own title, or else the one fetched from its target.
pub fn title(link: &LinkView) -> Option<&str> {
    link.title.as_deref().or(link.preview.as_ref().and_then(|preview| preview.title.as_deref()))
}

#[derive(Template)]
#[template(path = "dashboard/link.html", config = "admin/askama.toml")]
struct ClicksPage<'a> {
    user: &'a User,
    link: LinkView,
    summary: Summary,
    variants: Vec<VariantResult>,
}

struct VariantResult {
    target: String,
    /// Its share of the weights, unless it is no variant any more.
    planned: Option<String>,
    clicks: u64,
    share: String,
}

fn variant_results(link: &LinkView, counted: &[Share]) -> Vec<VariantResult> {
    let counted: Vec<_> = counted.iter().filter(|share| share.name != "other").collect();
    let weight_of = |target: Option<&str>| {
        let variants = link.variants.iter().filter(|it| target.is_none_or(|target| it.long_url.as_str() == target));
        variants.map(|variant| u64::from(variant.weight)).reduce(|sum, weight| sum + weight)
    };
    let mut results: Vec<VariantResult> = Vec::new();
    for target in link.variants.iter().map(|it| it.long_url.as_str()).chain(counted.iter().map(|it| it.name.as_str())) {
        if results.iter().all(|result| result.target != target) {
            let clicks = counted.iter().find(|share| share.name == target).map_or(0, |share| share.clicks);
            let planned = weight_of(Some(target)).zip(weight_of(None)).map(|(weight, all)| percent(weight, all));
            let share = percent(clicks, counted.iter().map(|share| share.clicks).sum());
            results.push(VariantResult { target: target.to_owned(), planned, clicks, share });
        }
    }
    results
}

pub async fn clicks(user: SignedIn, Segment(code): Segment) -> Result<Response> {
    let link = match user.link(&code).await {
        Err(refusal) if refusal.kind == Kind::NotFound => {
            // All that is left of a deleted link is its history.
            user.manager
                .history(&user.actor, &code, &HistoryQuery { site: Some(user.site.clone()), cursor: None })
                .await?;
            return go_to(&user.link_url(&code, "/history"));
        }
        link => link?,
    };
    let summary = Range::of(&user).summary(&user, Some(&code)).await?;
    summary.respond(&user, |summary| {
        let variants = variant_results(&link, &summary.report.variants);
        ClicksPage { user: &user, link, summary, variants }
    })
}
