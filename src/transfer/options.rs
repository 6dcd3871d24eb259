//! What a caller can say about a file, on the command line or in a query.

use serde::Deserialize;

use super::meaning::DateOrder;
use crate::link::Status;
use crate::manage::OnConflict;

#[derive(Clone, Default, Deserialize, utoipa::IntoParams, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ImportOptions {
    /// The site for rows that name none of their own; by default, the default site
    #[arg(long)]
    pub site: Option<String>,
    /// Report what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// What to do with a code that has a different link already
    #[arg(long, value_enum, default_value_t)]
    #[param(inline)]
    pub on_conflict: OnConflict,
    /// Take codes even if they are reserved, or hide pages of the site
    #[arg(long)]
    pub override_site: bool,
    /// 301, 302, 307 or 308, for rows that have no status
    #[arg(long)]
    #[param(value_type = Option<u16>)]
    pub status: Option<Status>,
    /// Send the rows of a host to a site, as in old.example=default. May be repeated
    #[arg(long, value_name = "OLD=SITE")]
    pub host: Vec<String>,
    /// Say what a column holds, by its header or number, as in Ziel=url or 2=code. Notes= leaves one out. May be repeated
    #[arg(long, value_name = "COLUMN=FIELD")]
    pub column: Vec<String>,
    /// Whether 03/04/2025 has the day or the month first, where the file does not show it
    #[arg(long, value_name = "ORDER")]
    #[param(inline)]
    pub dates: Option<DateOrder>,
    /// The time zone of dates that name none, such as Europe/Berlin. By default, UTC
    #[arg(long)]
    pub tz: Option<String>,
    /// Of a file that is not UTF-8 and has no byte order mark, such as windows-1252
    #[arg(long)]
    pub encoding: Option<String>,
    /// The sheet to read, where a workbook has several with links
    #[arg(long)]
    pub sheet: Option<String>,
    /// Of a file without a header, where its rows do not show it
    #[arg(long)]
    #[param(inline)]
    pub layout: Option<Layout>,
    /// Rows may be told of before they are committed: see [`crate::manage::Stretch`].
    #[arg(skip)]
    #[serde(skip)]
    pub may_stretch: bool,
}

/// The layouts that have no header.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// Codes and targets
    List,
    /// Cloudflare Bulk Redirects
    Cloudflare,
    /// A _redirects file
    Netlify,
}
