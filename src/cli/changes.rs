//! The commands that change links, and those on their history.

use anyhow::ensure;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::links::{LinkOptions, describe};
use super::output::{Output, titled_table};
use crate::manage::{Actor, BulkAction, BulkChange, Change, HistoryQuery, Manager};

#[derive(Args)]
pub struct Codes {
    #[arg(required = true, value_name = "CODE")]
    codes: Vec<String>,
    /// A site other than the default
    #[arg(long)]
    site: Option<String>,
}

#[derive(Args)]
pub struct Edit {
    #[command(flatten)]
    links: Codes,
    /// Where the link leads
    #[arg(long, visible_alias = "long-url")]
    url: Option<String>,
    #[command(flatten)]
    options: LinkOptions,
    /// May be repeated
    #[arg(long = "add-tag", value_name = "TAG")]
    add_tags: Option<Vec<String>>,
    /// May be repeated
    #[arg(long = "remove-tag", value_name = "TAG")]
    remove_tags: Option<Vec<String>>,
    /// Put a field back to its default
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    clear: Vec<Clearable>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Clearable {
    Title,
    Tags,
    StartsAt,
    ExpiresAt,
    ExpiredUrl,
    CacheSeconds,
    Aliases,
    Password,
    MaxClicks,
    Rules,
    Variants,
}

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    links: Codes,
    /// Go back to this revision of one link, from `waypost history`
    #[arg(long)]
    revision: Option<i64>,
    /// Restore one link even if it now hides a page of the site
    #[arg(long)]
    override_site: bool,
}

#[derive(Args)]
pub struct History {
    code: String,
    #[command(flatten)]
    query: HistoryQuery,
}

impl Codes {
    pub async fn delete(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        self.change(Change::Delete, manager, actor, output).await
    }

    async fn change(self, change: Change, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        let Self { codes, site } = self;
        if let [code] = &codes[..] {
            let is_deletion = matches!(change, Change::Delete);
            let link = manager.change(actor, site.as_deref(), code, change, None).await?;
            return if is_deletion {
                output.print(&json!({ "deleted": code }), |_| format!("Deleted {code}"))
            } else {
                output.print(&link, describe)
            };
        }
        let (action, fields) = match change {
            Change::Edit(fields) => (BulkAction::Edit, Some((*fields).clone())),
            Change::Delete => (BulkAction::Delete, None),
            Change::Restore { revision, override_site } => {
                ensure!(revision.is_none() && !override_site, "--revision and --override-site go with one code");
                (BulkAction::Restore, None)
            }
        };
        let results =
            manager.change_many(actor, site.as_deref(), BulkChange { codes: codes.clone(), action, fields }).await?;
        let refused: Vec<_> = codes
            .iter()
            .zip(&results)
            .filter_map(|(code, result)| Some((code, &result.as_ref().err()?.detail)))
            .collect();
        refused.iter().filter(|_| !output.is_json).for_each(|(code, reason)| eprintln!("{code}: {reason}"));
        let (changed, faults) = (
            codes.len() - refused.len(),
            refused.iter().map(|(code, reason)| json!({ "code": code, "reason": reason })),
        );
        output.print(&json!({ "changed": changed, "refused": faults.collect::<Vec<_>>() }), |_| {
            format!("{changed} changed, {} refused", refused.len())
        })?;
        ensure!(refused.is_empty(), "some links were refused");
        Ok(())
    }
}

impl Edit {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        let mut fields = self.options.fields(self.url)?;
        (fields.add_tags, fields.remove_tags) = (self.add_tags, self.remove_tags);
        for field in self.clear {
            match field {
                Clearable::Title => fields.title = Some(None),
                Clearable::Tags => fields.tags = Some(None),
                Clearable::StartsAt => fields.starts_at = Some(None),
                Clearable::ExpiresAt => fields.expires_at = Some(None),
                Clearable::ExpiredUrl => fields.expired_url = Some(None),
                Clearable::CacheSeconds => fields.cache_seconds = Some(None),
                Clearable::Aliases => fields.aliases = Some(None),
                Clearable::Password => fields.password = Some(None),
                Clearable::MaxClicks => fields.max_clicks = Some(None),
                Clearable::Rules => fields.rules = Some(None),
                Clearable::Variants => fields.variants = Some(None),
            }
        }
        self.links.change(Change::Edit(fields.into()), manager, actor, output).await
    }
}

impl Restore {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        self.links
            .change(
                Change::Restore { revision: self.revision, override_site: self.override_site },
                manager,
                actor,
                output,
            )
            .await
    }
}

impl History {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        let history = manager.history(actor, &self.code, &self.query).await?;
        output.print(&history, |history| {
            let rows = history.items.iter().map(|entry| {
                let what = format!("{} {}", entry.action, entry.changed.join(", "));
                [
                    entry.revision.to_string(),
                    format!("{:.0}", entry.at),
                    entry.actor.clone(),
                    what,
                    entry.link["long_url"].as_str().unwrap_or_default().to_owned(),
                ]
            });
            titled_table(["REVISION", "WHEN", "WHO", "WHAT", "TARGET"], rows)
        })?;
        output.mention_more(history.next_cursor);
        Ok(())
    }
}
