//! The commands that make and read links.

use std::io::Write;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use jiff::Timestamp;
use serde_json::Value;

use super::output::{Output, table, titled_table};
use crate::manage::{Actor, LinkFields, LinkView, ListQuery, Manager, QrFormat, QrQuery, Rule, Status, Variant};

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
pub struct Qr {
    code: String,
    /// The file to write, whose ending picks the format. By default, standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    query: QrQuery,
}

#[derive(Args)]
pub struct LinkOptions {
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
    #[arg(long)]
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
    /// Another code for the same link. May be repeated. In an edit, those given replace the link's
    #[arg(long = "second-code", value_name = "CODE")]
    aliases: Option<Vec<String>>,
    /// What visitors must type. - reads it from standard input, which keeps it out of the shell's history
    #[arg(long)]
    password: Option<String>,
    /// How many people are redirected before the link is used up
    #[arg(long, value_name = "COUNT")]
    max_clicks: Option<NonZeroU32>,
    /// Such as '{"if": {"country": ["DE"]}, "long_url": "https://example.de"}'. May be repeated
    #[arg(long = "rule", value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Rule>(text))]
    rules: Option<Vec<Rule>>,
    /// Such as 70=https://example.com/a. May be repeated
    #[arg(long = "variant", value_name = "WEIGHT=URL", value_parser = variant)]
    variants: Option<Vec<Variant>>,
    /// Take the code even if it is reserved, or hides a page of the site
    #[arg(long)]
    override_site: bool,
}

fn variant(text: &str) -> anyhow::Result<Variant> {
    let (weight, url) = text.split_once('=').context("expected a weight, `=` and a URL")?;
    Ok(serde_json::from_value(serde_json::json!({ "weight": weight.parse::<u32>()?, "long_url": url }))?)
}

fn seconds(text: &str) -> anyhow::Result<u32> {
    text.parse().or_else(|_| Ok(humantime::parse_duration(text)?.as_secs().try_into()?))
}

impl LinkOptions {
    pub fn fields(self, url: Option<String>) -> anyhow::Result<LinkFields> {
        let password = match self.password.as_deref() {
            Some("-") => Some(std::io::stdin().lines().next().context("standard input has no password")??),
            _ => self.password,
        };
        Ok(LinkFields {
            aliases: self.aliases.map(Some),
            password: password.map(Some),
            max_clicks: self.max_clicks.map(Some),
            rules: self.rules.map(Some),
            variants: self.variants.map(Some),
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
        })
    }
}

impl Shorten {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        let fields = LinkFields {
            custom_alias: self.alias,
            site: self.site,
            reuse: self.reuse,
            ..self.options.fields(Some(self.url))?
        };
        let (_, link) = manager.shorten(actor, fields, None).await?;
        output.print(&link, |link| link.short_url.clone())
    }
}

impl Qr {
    pub async fn run(mut self, manager: &Manager, actor: &Actor) -> anyhow::Result<()> {
        let is_png =
            self.output.as_deref().and_then(Path::extension).is_some_and(|ending| ending.eq_ignore_ascii_case("png"));
        self.query.format = self.query.format.or(is_png.then_some(QrFormat::Png));
        let image = manager.qr(actor, &self.code, &self.query).await?;
        image.warning.inspect(|warning| eprintln!("waypost: {warning}"));
        match &self.output {
            Some(file) => std::fs::write(file, image.bytes).with_context(|| format!("cannot write {}", file.display())),
            None => Ok(std::io::stdout().write_all(&image.bytes)?),
        }
    }
}

impl Named {
    pub async fn show(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        output.print(&manager.show(actor, self.site.as_deref(), &self.code).await?, describe)
    }
}

pub async fn list(query: &ListQuery, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
    let page = manager.list(actor, query).await?;
    output.print(&page, |page| {
        let rows =
            page.items.iter().map(|link| [link.code.clone(), link.click_count.to_string(), link.long_url.clone()]);
        titled_table(["CODE", "CLICKS", "TARGET"], rows)
    })?;
    output.mention_more(page.next_cursor);
    Ok(())
}

/// The fields that are set, by the API's names.
pub fn describe(link: &LinkView) -> String {
    let Ok(Value::Object(fields)) = serde_json::to_value(link) else { return String::new() };
    table(fields.into_iter().filter_map(|(name, value)| {
        let text = match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            Value::Array(items) => items
                .iter()
                .map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned))
                .collect::<Vec<_>>()
                .join(", "),
            other => other.to_string(),
        };
        (!text.is_empty()).then_some([name, text])
    }))
}
