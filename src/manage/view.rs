//! A link as callers see it.

use jiff::Timestamp;
use serde::Serialize;

use super::{Manager, Result};
use crate::link::Site;
use crate::store::{Stamp, Stored};

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Link)]
pub struct LinkView {
    pub code: String,
    pub short_url: String,
    pub long_url: String,
    pub site: String,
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
    /// The name of the key that made it.
    pub owner: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    /// People only. A click shows within about a second.
    pub click_count: u64,
    #[serde(skip)]
    stamp: Stamp,
}

impl LinkView {
    pub(super) fn new(site: &Site, stored: Stored, click_count: u64) -> Self {
        let Stored { link, stamp, .. } = stored;
        Self {
            code: link.code.to_string(),
            short_url: site.short_url(&link.code),
            long_url: link.long_url.as_str().to_owned(),
            site: link.site,
            title: link.options.title,
            tags: link.options.tags,
            starts_at: link.options.starts_at,
            expires_at: link.options.expires_at,
            expired_url: link.options.expired_url.map(|url| url.as_str().to_owned()),
            status: link.options.status.into(),
            cache_seconds: link.options.cache_seconds,
            forward_query: !link.options.drop_query,
            prefix: link.options.prefix,
            disabled: link.options.disabled,
            owner: link.owner,
            created_at: link.created_at,
            updated_at: link.updated_at,
            click_count,
            stamp,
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
    pub(super) async fn view(&self, site: &Site, stored: Stored) -> Result<LinkView> {
        let clicks = self.store.link_counts(&[stored.link.id]).await?[&stored.link.id].people;
        Ok(LinkView::new(site, stored, clicks))
    }
}
