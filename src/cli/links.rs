//! The commands on links.

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use serde_json::Value;

use super::output::{Output, table};
use crate::link::Status;
use crate::manage::{Actor, LinkFields, LinkView, ListQuery, Manager};

#[derive(Args)]
pub struct Named {
    code: String,
    /// A site other than the default
    #[arg(long)]
    site: Option<String>,
}

#[derive(Args)]
pub struct Shorten {
    /// Where the link leads
    url: String,
    /// The code. Without it, one is generated
    #[arg(long, value_name = "CODE")]
    alias: Option<String>,
    /// A site other than the default
    #[arg(long)]
    site: Option<String>,
    /// Give back a live link with the same target and settings, if there is one
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    reuse: Option<bool>,
    #[command(flatten)]
    options: LinkOptions,
}

#[derive(Args)]
pub struct Edit {
    #[command(flatten)]
    link: Named,
    /// Where the link leads
    #[arg(long, visible_alias = "long-url")]
    url: Option<String>,
    #[command(flatten)]
    options: LinkOptions,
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
}

#[derive(Args)]
struct LinkOptions {
    #[arg(long)]
    title: Option<String>,
    /// May be repeated. In an edit, the tags given replace the link's
    #[arg(long = "tag", value_name = "TAG")]
    tags: Option<Vec<String>>,
    /// Such as 2030-06-01T12:00:00+03:00
    #[arg(long, value_name = "TIME")]
    starts_at: Option<Timestamp>,
    #[arg(long, value_name = "TIME")]
    expires_at: Option<Timestamp>,
    /// Seconds, or a duration such as 7d
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    expires_in: Option<u32>,
    /// Where the link leads once it is expired or disabled
    #[arg(long, value_name = "URL")]
    expired_url: Option<String>,
    /// 301, 302 (the default), 307 or 308
    #[arg(long, value_parser = status)]
    status: Option<Status>,
    /// How long browsers and CDNs may keep the redirect
    #[arg(long, value_name = "SECONDS")]
    cache_seconds: Option<u32>,
    /// Add the visitor's query to the target (the default)
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    forward_query: Option<bool>,
    /// Match the paths under the code too
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    prefix: Option<bool>,
    /// Answer 410 until --disabled=false
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    disabled: Option<bool>,
    /// Take the code even if it is reserved, or hides a page of the site
    #[arg(long)]
    override_site: bool,
}

pub fn status(text: &str) -> Result<Status, &'static str> {
    Status::try_from(text.parse::<u16>().unwrap_or_default())
}

fn seconds(text: &str) -> anyhow::Result<u32> {
    text.parse().or_else(|_| Ok(humantime::parse_duration(text)?.as_secs().try_into()?))
}

impl LinkOptions {
    fn fields(self, url: Option<String>) -> LinkFields {
        LinkFields {
            long_url: url.map(Some),
            title: self.title.map(Some),
            tags: self.tags.map(Some),
            starts_at: self.starts_at.map(Some),
            expires_at: self.expires_at.map(Some),
            expires_in: self.expires_in,
            expired_url: self.expired_url.map(Some),
            status: self.status.map(Some),
            cache_seconds: self.cache_seconds.map(Some),
            forward_query: self.forward_query.map(Some),
            prefix: self.prefix.map(Some),
            disabled: self.disabled.map(Some),
            override_site: Some(self.override_site),
            ..LinkFields::default()
        }
    }
}

impl Shorten {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        let fields = LinkFields {
            custom_alias: self.alias,
            site: self.site,
            reuse: self.reuse,
            ..self.options.fields(Some(self.url))
        };
        let (_, link) = manager.shorten(actor, fields, None).await?;
        output.print(&link, |link| link.short_url.clone())
    }
}

impl Edit {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        let mut fields = self.options.fields(self.url);
        for field in self.clear {
            match field {
                Clearable::Title => fields.title = Some(None),
                Clearable::Tags => fields.tags = Some(None),
                Clearable::StartsAt => fields.starts_at = Some(None),
                Clearable::ExpiresAt => fields.expires_at = Some(None),
                Clearable::ExpiredUrl => fields.expired_url = Some(None),
                Clearable::CacheSeconds => fields.cache_seconds = Some(None),
            }
        }
        output.print(&manager.edit(actor, self.link.site.as_deref(), &self.link.code, fields, None).await?, describe)
    }
}

impl Named {
    pub async fn show(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        output.print(&manager.show(actor, self.site.as_deref(), &self.code).await?, describe)
    }

    pub async fn delete(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        manager.delete(actor, self.site.as_deref(), &self.code, None).await?;
        output.print(&serde_json::json!({ "deleted": self.code }), |_| format!("Deleted {}", self.code))
    }
}

pub async fn list(query: &ListQuery, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
    let page = manager.list(actor, query).await?;
    output.print(&page, |page| {
        let rows =
            page.items.iter().map(|link| [link.code.clone(), link.click_count.to_string(), link.long_url.clone()]);
        table(std::iter::once(["CODE", "CLICKS", "TARGET"].map(String::from)).chain(rows))
    })?;
    if let Some(cursor) = page.next_cursor.filter(|_| !output.is_json) {
        eprintln!("There are more: add --cursor {cursor}");
    }
    Ok(())
}

/// The fields that are set, by the API's names.
fn describe(link: &LinkView) -> String {
    let Ok(Value::Object(fields)) = serde_json::to_value(link) else { return String::new() };
    table(fields.into_iter().filter_map(|(name, value)| {
        let text = match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
            other => other.to_string(),
        };
        (!text.is_empty()).then_some([name, text])
    }))
}
