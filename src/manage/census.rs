//! All the links of a site, summed up.

use super::{Actor, LinkView, Manager, Pick, Refusal, Result};
use crate::store::{Counted, Filter};

const MAX_PICKED: u32 = 1000;

pub struct Census {
    pub links: u64,
    /// By people, with those that were imported.
    pub clicks: u64,
    pub picked: Vec<LinkView>,
}

impl Manager {
    /// Counts the links of a site, and gives up to `limit` of them. It reads every one.
    pub async fn census(
        &self,
        actor: &Actor,
        site: Option<&str>,
        pick: Pick,
        skipped: u32,
        limit: u32,
    ) -> Result<Census> {
        let policy = self.policy.load_full();
        let site = policy.site_for(actor, site)?;
        if limit > MAX_PICKED {
            return Err(Refusal::invalid("limit", format_args!("may be at most {MAX_PICKED}")));
        }
        if limit > 0 && matches!(pick, Pick::MostClicked | Pick::LeastClicked) {
            self.store.fold_if_small().await?;
        }
        let filter = Filter { site: &site.name, owner: actor.sees_only(), ..Filter::default() };
        self.heavy_read(async {
            let mut export = self.store.export().await?;
            let (links, clicks) = export.sums(&filter).await?;
            let picked = if limit == 0 { Vec::new() } else { export.some(&filter, pick, skipped, limit).await? };
            export.end().await?;
            let picked = picked
                .into_iter()
                .map(|Counted { stored, clicks, .. }| LinkView::new(site, stored, clicks.people, None))
                .collect();
            Ok(Census { links, clicks, picked })
        })
        .await
    }
}
