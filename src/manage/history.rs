//! Who changed a link, when, and how.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Actor, Kind, LinkView, Manager, Refusal, Result};
use crate::link::{Link, Site};
use crate::store::Revision;

const REVISIONS_PER_PAGE: usize = 100;

#[derive(Debug, Deserialize, utoipa::IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// A site other than the default
    #[arg(long)]
    pub site: Option<String>,
    /// The `next_cursor` of the page before
    #[arg(long)]
    pub cursor: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct History {
    /// Newest first.
    pub items: Vec<Entry>,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Revision)]
pub struct Entry {
    /// What `restore` takes.
    pub revision: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub actor: String,
    /// `created`, `updated`, `deleted` or `restored`.
    pub action: &'static str,
    /// The fields that an update changed.
    pub changed: Vec<String>,
    /// As the change left it, without `click_count`.
    #[schema(value_type = Object)]
    pub link: Value,
}

impl Entry {
    pub(super) fn new(site: &Site, revision: Revision) -> Self {
        let Revision { changed_at, actor, after, before } = revision;
        let before = before.filter(|before| before.link.id == after.link.id);
        let action = match &before {
            _ if after.link.deleted => "deleted",
            None => "created",
            Some(before) if before.link.deleted => "restored",
            Some(_) => "updated",
        };
        let has_new_password =
            before.as_ref().is_some_and(|before| before.link.options.password_hash != after.link.options.password_hash);
        let fields = |stored| match json!(LinkView::new(site, stored, 0, None)) {
            Value::Object(fields) => {
                fields.into_iter().filter(|(name, _)| !matches!(&**name, "click_count" | "preview")).collect()
            }
            _ => serde_json::Map::new(),
        };
        let (revision, link) = (after.stamp.revision(), fields(after));
        let differs = |(name, value): &(String, Value)| {
            link.get(name) != Some(value) && !matches!(&**name, "updated_at" | "deleted" | "has_password")
        };
        let changed = before.map(fields).into_iter().flatten().filter(differs).map(|(name, _)| name);
        let changed = changed.chain(has_new_password.then(|| "password".to_owned())).collect();
        Self { revision, at: changed_at, actor, action, changed, link: link.into() }
    }
}

impl Manager {
    /// A deleted link has one too.
    pub async fn history(&self, actor: &Actor, code: &str, query: &HistoryQuery) -> Result<History> {
        let policy = self.policy.load_full();
        let site = policy.site_for(actor, query.site.as_deref())?;
        let (current, _) = self.named(site, code, true).await?;
        actor.require_sight(&current.link)?;
        let cursor = query.cursor.as_deref().filter(|cursor| !cursor.is_empty()).map(str::parse).transpose();
        let cursor = cursor.map_err(|_| Refusal::invalid("cursor", "must be the next_cursor of the page before"))?;

        let (id, mut items) = (current.link.id, Vec::new());
        let read = async {
            let mut snapshot = self.store.snapshot().await?;
            let mut next = match cursor {
                Some(revision) => snapshot.numbered(&current.link.key(), id, revision).await?,
                None => snapshot.revision(current).await?,
            };
            while let Some(revision) = next.take_if(|_| items.len() < REVISIONS_PER_PAGE) {
                // Before this link, its code may have been another's.
                if let Some(before) = revision.before.clone().filter(|before| before.link.id == id) {
                    next = snapshot.revision(before).await?;
                }
                items.push(Entry::new(site, revision));
            }
            snapshot.end().await?;
            Ok(next.map(|next| next.after.stamp.revision().to_string()))
        };
        let next_cursor = self.heavy_read(read).await?;
        Ok(History { items, next_cursor })
    }

    pub(super) async fn state_at(&self, link: &Link, revision: i64) -> Result<Link> {
        let mut snapshot = self.store.snapshot().await?;
        let found = snapshot.numbered(&link.key(), link.id, revision).await?;
        snapshot.end().await?;
        found
            .map(|found| found.after.link)
            .ok_or_else(|| Refusal::of_field(Kind::NotFound, "revision", "is not in this link's history"))
    }
}
