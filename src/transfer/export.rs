//! Links as JSON lines or CSV.

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::meaning::joined;
use super::sheets::{BYTE_ORDER_MARK, csv_of};
use crate::manage::{Actor, ExportFilter, LinkRecord, Manager, Pages, Result, State};

#[derive(Clone, Default, Deserialize, utoipa::IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ExportQuery {
    /// jsonl, the default, loses nothing. csv is for a spreadsheet, and leaves out passwords
    #[arg(long, value_enum, default_value_t)]
    #[serde(default)]
    #[param(inline)]
    pub format: ExportFormat,
    /// Only this site; by default, all
    #[arg(long)]
    pub site: Option<String>,
    /// Words that must all stand in the code, title, tags or target, in any case
    #[arg(short, long = "search", value_name = "WORDS")]
    pub q: Option<String>,
    /// Only links with this tag
    #[arg(long)]
    pub tag: Option<String>,
    /// Only links in this state; by default, all that are not deleted
    #[arg(long)]
    #[param(inline)]
    pub state: Option<State>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    #[default]
    Jsonl,
    Csv,
}

impl ExportFormat {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Jsonl => "application/x-ndjson",
            Self::Csv => "text/csv; charset=utf-8",
        }
    }

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Jsonl => "links.jsonl",
            Self::Csv => "links.csv",
        }
    }

    fn start(self) -> Vec<u8> {
        match self {
            Self::Jsonl => Vec::new(),
            Self::Csv => [BYTE_ORDER_MARK.as_bytes(), &csv_of([CSV_COLUMNS.map(|(name, _)| name)])].concat(),
        }
    }

    fn page(self, records: &[LinkRecord]) -> Vec<u8> {
        match self {
            Self::Jsonl => records.iter().fold(Vec::new(), |mut lines, record| {
                serde_json::to_writer(&mut lines, record).expect("links always serialise");
                lines.push(b'\n');
                lines
            }),
            Self::Csv => csv_of(records.iter().map(|record| CSV_COLUMNS.map(|(_, cell)| cell(record)))),
        }
    }
}

type Cell = fn(&LinkRecord) -> String;

const CSV_COLUMNS: [(&str, Cell); 29] = [
    ("site", |it| it.link.site.clone()),
    ("code", |it| it.link.code.clone()),
    ("short_url", |it| it.link.short_url.clone()),
    ("long_url", |it| it.link.long_url.clone()),
    ("title", |it| optional(&it.link.title)),
    ("tags", |it| joined(&it.link.tags)),
    ("click_count", |it| it.link.click_count.to_string()),
    ("created_at", |it| it.link.created_at.to_string()),
    ("updated_at", |it| it.link.updated_at.to_string()),
    ("owner", |it| it.link.owner.clone()),
    ("aliases", |it| joined(&it.link.aliases)),
    ("status", |it| it.link.status.to_string()),
    ("starts_at", |it| optional(&it.link.starts_at)),
    ("expires_at", |it| optional(&it.link.expires_at)),
    ("expired_url", |it| optional(&it.link.expired_url)),
    ("cache_seconds", |it| optional(&it.link.cache_seconds)),
    ("forward_query", |it| it.link.forward_query.to_string()),
    ("prefix", |it| it.link.prefix.to_string()),
    ("disabled", |it| it.link.disabled.to_string()),
    ("deleted", |it| it.link.deleted.to_string()),
    ("has_password", |it| it.link.has_password.to_string()),
    ("max_clicks", |it| optional(&it.link.max_clicks)),
    ("uses", |it| it.uses.to_string()),
    ("rules", |it| json_list(&it.link.rules)),
    ("variants", |it| json_list(&it.link.variants)),
    ("bot_count", |it| it.bot_count.to_string()),
    ("generated", |it| it.generated.to_string()),
    ("is_anonymous", |it| it.is_anonymous.to_string()),
    ("is_held", |it| it.is_held.to_string()),
];

fn optional(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn json_list(items: &[impl Serialize]) -> String {
    if items.is_empty() { String::new() } else { serde_json::to_string(items).expect("links always serialise") }
}

/// The file's bytes, from one snapshot and in flat memory. An error in the stream means that the file is not whole.
pub async fn export(
    manager: &Manager,
    actor: &Actor,
    query: ExportQuery,
) -> Result<impl Stream<Item = Result<Bytes>> + Send + use<>> {
    let ExportQuery { format, site, q, tag, state } = query;
    let pages = stream::try_unfold(manager.export(actor, ExportFilter { site, q, tag, state }).await?, Pages::next);
    let pages = pages.map(move |page| page.map(|records| crate::busy::with(|| format.page(&records)).into()));
    Ok(stream::iter([Ok(format.start().into())]).chain(pages))
}
