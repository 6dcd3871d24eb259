//! Reports on the clicks of a link, a tag or a site.

mod periods;
mod sparklines;

use std::cmp::Reverse;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use periods::Calendar;
pub use periods::Interval;

use super::fields::one_line;
use super::{Actor, Manager, Refusal, Result};
use crate::link::{Key, LinkId, Route, Site, candidates};
use crate::store::{Counts, Dimension, Filter, Snapshot, Subject, Tally};

const NAMES_SHOWN: usize = 100;
const TOP_LINKS_SHOWN: usize = 20;
/// More than are shown, since their order is an estimate.
const TOP_LINK_CANDIDATES: usize = 30;
const MISSED_PATHS_SHOWN: usize = 50;
const OTHER: &str = "other";

#[derive(Debug, Deserialize, utoipa::IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReportQuery {
    /// A site other than the default
    #[arg(long)]
    pub site: Option<String>,
    /// The links with this tag, in place of the whole site
    #[arg(long)]
    pub tag: Option<String>,
    /// A date, or a time such as 2030-06-01T12:00:00+03:00. By default, the first click
    #[arg(long)]
    pub from: Option<String>,
    /// A date, which is included, or a time, which is not. By default, now
    #[arg(long)]
    pub to: Option<String>,
    /// Of the series; by default, day. Weeks begin on Monday
    #[arg(long)]
    #[param(inline)]
    pub interval: Option<Interval>,
    /// The time zone of dates and periods, such as Europe/Berlin. By default, UTC
    #[arg(long)]
    pub tz: Option<String>,
    /// csv gives one table for a spreadsheet
    #[arg(long)]
    #[param(inline)]
    pub format: Option<ReportFormat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ReportFormat {
    Json,
    Csv,
}

/// Every breakdown is of people's clicks, and adds up to `clicks`.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Report {
    /// By people.
    pub clicks: u64,
    /// By crawlers, link previews and scripts, and HEAD requests and prefetches.
    pub bots: u64,
    /// Distinct addresses and browsers among the people. An estimate, with a standard error of 0.8%.
    pub visitors: u64,
    pub series: Vec<Period>,
    pub referrers: Vec<Share>,
    pub countries: Vec<Share>,
    pub devices: Vec<Share>,
    pub browsers: Vec<Share>,
    pub systems: Vec<Share>,
    /// By target. Empty if no click had a variant.
    pub variants: Vec<Share>,
    /// Of a site or a tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_links: Option<Vec<TopLink>>,
    /// Of a site: the paths that most often got a 404, and still have no link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missed_paths: Option<Vec<MissedPath>>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Period {
    /// When it begins.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub clicks: u64,
    pub bots: u64,
    /// The same moment as people in the report's time zone would write it.
    #[serde(skip)]
    pub label: String,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Share {
    /// `other` is whatever the rest leave over.
    pub name: String,
    pub clicks: u64,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct TopLink {
    pub code: String,
    pub short_url: String,
    pub long_url: String,
    pub title: Option<String>,
    pub clicks: u64,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct MissedPath {
    pub path: String,
    /// At least this many.
    pub count: u64,
}

impl Report {
    pub fn breakdowns(&self) -> [(&'static str, &[Share]); 6] {
        [
            ("referrers", &self.referrers),
            ("countries", &self.countries),
            ("devices", &self.devices),
            ("browsers", &self.browsers),
            ("systems", &self.systems),
            ("variants", &self.variants),
        ]
    }
}

impl Manager {
    /// Of one link, or without a code of a tag or a whole site. An editor's covers their own links.
    pub async fn report(&self, actor: &Actor, code: Option<&str>, query: &ReportQuery) -> Result<Report> {
        let policy = self.policy.load_full();
        let (site, calendar) = (policy.site_for(actor, query.site.as_deref())?, Calendar::new(query)?);
        let tag =
            query.tag.as_deref().map(|tag| one_line("tag", tag, usize::MAX)).transpose()?.filter(|tag| !tag.is_empty());
        let link = match code {
            Some(_) if tag.is_some() => {
                return Err(Refusal::invalid("tag", "does not apply to the report of one link"));
            }
            Some(code) => Some(self.existing(site, code).await?.link),
            None => None,
        };
        link.iter().try_for_each(|link| actor.require_sight(link))?;
        let filter = Filter { site: &site.name, owner: actor.sees_only(), tag: tag.as_deref(), ..Filter::default() };
        let is_whole_site = link.is_none() && filter.owner.is_none() && filter.tag.is_none();

        let (tally, top_links) = self
            .heavy_read(async {
                let mut snapshot = self.store.snapshot().await?;
                let subjects = match &link {
                    Some(link) => vec![Subject::link(link.id)],
                    None if is_whole_site => vec![Subject::site(&site.name)],
                    None => snapshot.link_ids(&filter).await?.into_iter().map(Subject::link).collect(),
                };
                let (mut tally, mut by_link) = (Tally::default(), HashMap::default());
                let take = |subject: Subject, part: &Tally| {
                    tally.merge(part);
                    if let Some(link_id) = subject.link_id() {
                        *by_link.entry(link_id).or_default() += part.counts().people;
                    }
                };
                snapshot.tallies(&subjects, &calendar.slots, take).await?;
                if is_whole_site {
                    let likely = likely_top_links(&mut snapshot, &tally).await?;
                    let add = |link_id, _, counts: Counts| *by_link.entry(link_id).or_default() += counts.people;
                    snapshot.counts(&likely, &calendar.slots, add).await?;
                }
                let top_links =
                    if link.is_none() { Some(top_links(&mut snapshot, site, by_link).await?) } else { None };
                snapshot.end().await?;
                Ok((tally, top_links))
            })
            .await?;

        let counts = tally.counts();
        let breakdown = |dimension| breakdown(&tally, dimension, counts.people);
        Ok(Report {
            clicks: counts.people,
            bots: counts.bots,
            visitors: tally.visitors.estimate().min(counts.people),
            series: calendar.series(tally.series())?,
            referrers: breakdown(Dimension::Referrer),
            countries: breakdown(Dimension::Country),
            devices: breakdown(Dimension::Device),
            browsers: breakdown(Dimension::Browser),
            systems: breakdown(Dimension::System),
            variants: if tally.shares(Dimension::Variant).is_empty() {
                Vec::new()
            } else {
                breakdown(Dimension::Variant)
            },
            top_links,
            missed_paths: if is_whole_site { Some(self.still_missed(site, &tally).await?) } else { None },
        })
    }

    async fn still_missed(&self, site: &Site, tally: &Tally) -> Result<Vec<MissedPath>> {
        let missed = tally.shares(Dimension::MissedPath);
        let candidates_of =
            |path| site.link_path(str::as_bytes(path)).into_iter().flat_map(|path| candidates(path, true));
        let keys: Vec<Key> = missed
            .iter()
            .flat_map(|(path, _)| candidates_of(*path))
            .map(|candidate| Key::new(&site.name, &candidate.spelling))
            .collect();
        let links = if keys.is_empty() { Vec::new() } else { self.store.links_at(&keys).await? };
        let live: Vec<Route<'_>> =
            links.iter().filter(|stored| !stored.link.deleted).map(|stored| Route::from(&stored.link)).collect();
        let has_link = |path| candidates_of(path).any(|candidate| candidate.pick(live.iter().copied()).is_some());
        let shown = missed.iter().filter(|(path, _)| !has_link(*path)).take(MISSED_PATHS_SHOWN);
        Ok(shown.map(|&(path, count)| MissedPath { path: path.to_owned(), count }).collect())
    }
}

/// Of a site, without those that have been deleted since.
async fn likely_top_links(snapshot: &mut Snapshot, tally: &Tally) -> Result<Vec<LinkId>> {
    let named: Vec<LinkId> =
        tally.shares(Dimension::TopLink).into_iter().filter_map(|(id, _)| id.parse().ok()).collect();
    let mut likely = Vec::new();
    for some in named.chunks(TOP_LINK_CANDIDATES) {
        let links = snapshot.links(some.to_vec()).await?.into_iter().map(|stored| stored.link);
        likely.extend(links.filter(|link| !link.deleted).map(|link| link.id));
        if likely.len() >= TOP_LINK_CANDIDATES {
            break;
        }
    }
    Ok(likely)
}

async fn top_links(snapshot: &mut Snapshot, site: &Site, by_link: HashMap<LinkId, u64>) -> Result<Vec<TopLink>> {
    let mut ids: Vec<LinkId> = by_link.iter().filter(|(_, clicks)| **clicks > 0).map(|(id, _)| *id).collect();
    ids.sort_unstable_by_key(|id| (Reverse(by_link[id]), *id));
    ids.truncate(TOP_LINKS_SHOWN);
    let mut links: Vec<_> = snapshot.links(ids).await?.into_iter().map(|stored| stored.link).collect();
    links.sort_unstable_by_key(|link| (Reverse(by_link[&link.id]), link.id));
    let shown = links.into_iter().map(|link| TopLink {
        code: link.code.to_string(),
        short_url: site.short_url(&link.code),
        long_url: link.long_url.as_str().to_owned(),
        clicks: by_link[&link.id],
        title: link.options.title,
    });
    Ok(shown.collect())
}

fn breakdown(tally: &Tally, dimension: Dimension, total: u64) -> Vec<Share> {
    let named = tally.shares(dimension).into_iter().filter(|(name, _)| *name != OTHER).take(NAMES_SHOWN);
    let mut shares: Vec<Share> = named.map(|(name, clicks)| Share { name: name.to_owned(), clicks }).collect();
    let rest = total.saturating_sub(shares.iter().map(|share| share.clicks).sum());
    shares.extend((rest > 0).then(|| Share { name: OTHER.to_owned(), clicks: rest }));
    shares
}
