//! A link as callers see it.

use jiff::Timestamp;
use serde::Serialize;

use super::{Manager, Policy, Result};
use crate::link::{Code, LinkId, Rule, Site, Variant};
use crate::store::{Preview, Stamp, Stored};

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Link)]
pub struct LinkView {
    pub code: String,
    pub short_url: String,
    pub long_url: String,
    pub site: String,
    /// Its second codes.
    pub aliases: Vec<String>,
    pub title: Option<String>,
    pub tags: Vec<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    pub expired_url: Option<String>,
    pub status: u16,
    pub cache_seconds: Option<u32>,
    pub forward_query: bool,
    pub prefix: bool,
    pub disabled: bool,
    pub deleted: bool,
    pub has_password: bool,
    pub max_clicks: Option<u64>,
    pub rules: Vec<Rule>,
    pub variants: Vec<Variant>,
    /// The name of the key that made it.
    pub owner: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    /// People only. A click shows within about a second.
    pub click_count: u64,
    /// What was fetched from the target, where the operator has turned that on.
    pub preview: Option<PreviewView>,
    #[serde(skip)]
    stamp: Stamp,
    #[serde(skip)]
    pub(super) id: LinkId,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Preview)]
pub struct PreviewView {
    pub title: Option<String>,
    pub image: Option<String>,
    /// The target answers 404 or 410, or has failed three checks in a row.
    pub dead: bool,
    /// Why the last check got no page.
    pub fault: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub checked_at: Timestamp,
}

impl LinkView {
    pub(super) fn new(site: &Site, stored: Stored, click_count: u64, preview: Option<Preview>) -> Self {
        let Stored { link, stamp, .. } = stored;
        let (options, preview) = (link.options, preview.filter(|preview| preview.is_of(link.long_url.as_str())));
        let (rules, variants) = options.choices.into();
        Self {
            code: link.code.to_string(),
            short_url: site.short_url(&link.code),
            long_url: link.long_url.as_str().to_owned(),
            site: link.site,
            aliases: options.aliases.iter().map(Code::to_string).collect(),
            title: options.title,
            tags: options.tags,
            starts_at: options.starts_at,
            expires_at: options.expires_at,
            expired_url: options.expired_url.map(|url| url.as_str().to_owned()),
            status: options.status.into(),
            cache_seconds: options.cache_seconds,
            forward_query: !options.drop_query,
            prefix: options.prefix,
            disabled: options.disabled,
            deleted: link.deleted,
            has_password: options.password_hash.is_some(),
            max_clicks: options.max_clicks,
            rules,
            variants,
            owner: link.owner,
            created_at: link.created_at,
            updated_at: link.updated_at,
            click_count,
            preview: preview.map(|it| PreviewView {
                title: it.title,
                image: it.image,
                dead: it.is_dead,
                fault: it.fault,
                checked_at: it.checked_at,
            }),
            stamp,
            id: link.id,
        }
    }

    /// Changes with every edit, and not with clicks.
    pub fn etag(&self) -> String {
        etag(self.stamp)
    }
}

pub(super) fn etag(stamp: Stamp) -> String {
    format!("\"{:x}\"", stamp.0)
}

impl Manager {
    pub(super) async fn views(&self, policy: &Policy, links: Vec<Stored>) -> Result<Vec<LinkView>> {
        self.views_of_results(policy, links.into_iter().map(Ok).collect()).await?.into_iter().collect()
    }

    pub(super) async fn views_of_results(
        &self,
        policy: &Policy,
        links: Vec<Result<Stored>>,
    ) -> Result<Vec<Result<LinkView>>> {
        let ids = links.iter().flatten().map(|stored| stored.link.id).collect();
        self.views_reading(policy, links, ids).await
    }

    /// Only the links of `ids` can have clicks or a preview yet, which spares a new link two reads.
    pub(super) async fn views_reading(
        &self,
        policy: &Policy,
        links: Vec<Result<Stored>>,
        ids: Vec<LinkId>,
    ) -> Result<Vec<Result<LinkView>>> {
        let counts = self.store.link_counts(&ids).await?;
        let previews = if ids.is_empty() { Default::default() } else { self.store.previews(ids).await? };
        let view = |stored: Stored| {
            let (site, id) = (policy.site(Some(&stored.link.site))?, stored.link.id);
            Ok(LinkView::new(
                site,
                stored,
                counts.get(&id).map_or(0, |counts| counts.people),
                previews.get(&id).cloned(),
            ))
        };
        Ok(links.into_iter().map(|stored| view(stored?)).collect())
    }
}
