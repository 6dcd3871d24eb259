//! Reading links.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use url::Url;

use super::fields::one_line;
use super::{Actor, LinkView, Manager, Refusal, Result, Sort, State};
use crate::link::{Key, Route, Site, Visit, candidates, leaves_to_site};
use crate::store::{Cursor, Filter, Stored};

const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 1000;
/// A whole target. Even percent-encoded, it stays under the longest pattern that SQLite takes.
const MAX_SEARCH_BYTES: usize = 8192;
const MAX_SEARCH_TERMS: usize = 32;

#[derive(Debug, Deserialize, utoipa::IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// A site other than the default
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
    /// The order; by default, newest first
    #[arg(long)]
    #[param(inline)]
    pub sort: Option<Sort>,
    /// Links on a page; by default 50
    #[arg(long)]
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before
    #[arg(long)]
    pub cursor: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Page {
    pub items: Vec<LinkView>,
    /// `null` on the last page.
    pub next_cursor: Option<String>,
}

impl Manager {
    pub async fn show(&self, actor: &Actor, site: Option<&str>, code: &str) -> Result<LinkView> {
        let policy = self.policy.load_full();
        let site = policy.site_for(actor, site)?;
        let stored = self.existing(site, code).await?;
        actor.require_sight(&stored.link)?;
        Ok(self.views(&policy, vec![stored]).await?.remove(0))
    }

    pub async fn list(&self, actor: &Actor, query: &ListQuery) -> Result<Page> {
        let policy = self.policy.load_full();
        let site = policy.site_for(actor, query.site.as_deref())?;
        let (sort, limit) = (query.sort.unwrap_or_default(), query.limit.unwrap_or(DEFAULT_PAGE));
        if !(1..=MAX_PAGE).contains(&limit) {
            return Err(Refusal::invalid("limit", format_args!("must be from 1 to {MAX_PAGE}")));
        }
        let (terms, tag) = terms_and_tag(query.q.as_deref(), query.tag.as_deref())?;
        let after = query
            .cursor
            .as_deref()
            .filter(|cursor| !cursor.is_empty())
            .map(|cursor| read_cursor(cursor, sort))
            .transpose()?;
        if sort == Sort::Clicks && after.is_none() {
            self.store.fold_if_small().await?;
        }

        let filter = Filter { state: query.state, site: &site.name, owner: actor.sees_only(), tag, terms: &terms };
        let (links, next) = self.heavy_read(async { Ok(self.store.list(&filter, sort, after, limit).await?) }).await?;
        let mut items = self.views(&policy, links).await?;
        // On a busy store the page was chosen by counts that are a few minutes old.
        if sort == Sort::Clicks {
            items.sort_by_key(|link| std::cmp::Reverse(link.click_count));
        }
        Ok(Page {
            items,
            next_cursor: next.map(|cursor| {
                URL_SAFE_NO_PAD.encode(postcard::to_stdvec(&(sort as u8, cursor)).expect("a cursor always serialises"))
            }),
        })
    }

    /// The link that a visit to a short URL would match. It counts no click.
    pub async fn expand(&self, actor: &Actor, short_url: &str) -> Result<LinkView> {
        let policy = self.policy.load_full();
        let url = Url::parse(short_url).ok().filter(Url::has_host);
        let url =
            url.ok_or_else(|| Refusal::invalid("url", "must be a whole URL, such as https://example.com/spring"))?;
        let host = url.authority().as_bytes();
        let site = policy.site_for(actor, Some(&policy.sites.for_host(host).name))?;
        let stored = self.matching(site, host, url.path()).await?;
        actor.require_sight(&stored.link)?;
        Ok(self.views(&policy, vec![stored]).await?.remove(0))
    }

    /// The link that a visit would match, read from the primary.
    pub(super) async fn matching(&self, site: &Site, host: &[u8], path: &str) -> Result<Stored> {
        let visit = Visit::new("GET", host, path.as_bytes());
        let candidates: Vec<_> =
            site.link_path(visit.path).into_iter().flat_map(|path| candidates(path, true)).collect();
        let keys: Vec<Key> = candidates.iter().map(|candidate| Key::new(&site.name, &candidate.spelling)).collect();
        let links = self.store.links_at(&keys).await?;

        let found = candidates
            .iter()
            .find_map(|candidate| candidate.pick(links.iter().map(|stored| Route::from(&stored.link))));
        let code = found.filter(|found| !leaves_to_site(site, *found, &visit)).map(|found| found.route.code);
        let stored = links.iter().find(|stored| Some(stored.link.code.as_str()) == code && !stored.link.deleted);
        self.original_of(stored.cloned()).await?.ok_or_else(Refusal::no_match)
    }
}

pub(super) fn terms_and_tag<'a>(q: Option<&'a str>, tag: Option<&'a str>) -> Result<(Vec<&'a str>, Option<&'a str>)> {
    let (q, tag) = (q.unwrap_or_default(), tag.unwrap_or_default().trim());
    if q.len() > MAX_SEARCH_BYTES {
        return Err(Refusal::invalid("q", format_args!("may hold at most {MAX_SEARCH_BYTES} bytes")));
    }
    one_line("q", q, MAX_SEARCH_BYTES).and(one_line("tag", tag, MAX_SEARCH_BYTES))?;
    let terms: Vec<&str> = q.split_whitespace().collect();
    if terms.len() > MAX_SEARCH_TERMS {
        return Err(Refusal::invalid("q", format_args!("may hold at most {MAX_SEARCH_TERMS} words")));
    }
    Ok((terms, Some(tag).filter(|tag| !tag.is_empty())))
}

pub(super) fn read_cursor(text: &str, sort: Sort) -> Result<Cursor> {
    match URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| postcard::from_bytes::<(u8, Cursor)>(&bytes).ok()) {
        Some((made_for, cursor)) if made_for == sort as u8 && cursor.suits(sort) => Ok(cursor),
        _ => Err(Refusal::invalid("cursor", "must be the next_cursor of a list with the same sort")),
    }
}
