//! Finds a page that no index gives in order: a search, or the most clicked links.
//!
//! Likely links are offered in rounds, best first, and the list's own query picks the page from among
//! them. It ends when nothing that is left could make the page.

use super::{Cursor, Filter, Listed, Query, Sort, Wanted, filtered, spellings};
use crate::link::LinkId;
use crate::store::database::{Rows, Statement, sql};
use crate::store::search::Block;
use crate::store::{Result, Snapshot, Subject};

/// This many links are quicker to sort than to seek among.
const FEW_LINKS: usize = 2000;

/// Past this many blocks, a word is common enough to be met soon by walking the links in order.
const MANY_BLOCKS: usize = 1000;

const BLOCKS_PER_STATEMENT: usize = 16;
const MAX_BLOCKS_PER_ROUND: usize = 256;
const MAX_LINKS_PER_ROUND: usize = 8192;

type Place = (i64, i64);

pub struct Seeker<'a> {
    snapshot: &'a mut Snapshot,
    wanted: &'a Wanted<'a>,
    best: Vec<Listed>,
}

impl<'a> Seeker<'a> {
    pub async fn page(snapshot: &'a mut Snapshot, wanted: &'a Wanted<'a>) -> Result<Vec<Listed>> {
        let mut seeker = Self { snapshot, wanted, best: Vec::new() };
        let is_found = seeker.among_few().await? || !wanted.filter.terms.is_empty() && seeker.by_index().await?;
        match wanted.sort {
            _ if is_found => {}
            Sort::Clicks => seeker.by_clicks().await?,
            _ => return wanted.read(seeker.snapshot.0.query(wanted.select(None)).await?),
        }
        Ok(seeker.best)
    }

    async fn offer(&mut self, mut ids: Vec<LinkId>) -> Result<()> {
        if !ids.is_empty() {
            ids.extend(self.best.iter().map(|listed| listed.stored.link.id));
            self.best = self.wanted.read(self.snapshot.0.query(self.wanted.select(Some(ids))).await?)?;
        }
        Ok(())
    }

    /// Offers the links that a query finds, unless they are more than a few.
    async fn offer_if_few(&mut self, mut query: Query, tables: &str) -> Result<bool> {
        let limit = query.bind(FEW_LINKS as i64 + 1);
        let select = format!("SELECT l.id FROM {tables} WHERE {} LIMIT {limit}", query.conditions.join(" AND "));
        let ids = ids(self.snapshot.0.query(Statement::new(select, query.params)).await?)?;
        if ids.len() > FEW_LINKS {
            return Ok(false);
        }
        self.offer(ids).await.map(|()| true)
    }

    /// The place of the last link, once the page is full.
    fn last_place(&self) -> Option<Place> {
        self.best.get(self.wanted.limit - 1).and_then(|last| place(&last.cursor))
    }

    /// Of a small site, tag, owner or state.
    async fn among_few(&mut self) -> Result<bool> {
        let whole = Filter { terms: &[], ..*self.wanted.filter };
        // No index has both, and an owner's few links may lie anywhere in a large tag.
        let of_owner = whole.owner.and(whole.tag).map(|_| Filter { tag: None, ..whole });
        for filter in of_owner.into_iter().chain([whole]) {
            let (query, tables, _) = filtered(&filter, Sort::Newest, false);
            if self.offer_if_few(query, &tables).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `false` if the words are too common for the search index to help.
    async fn by_index(&mut self) -> Result<bool> {
        let Wanted { filter, sort, after, .. } = self.wanted;
        let words: Vec<_> = filter.terms.iter().chain(&filter.tag).map(|term| spellings(term)).collect();
        let leads = self.snapshot.leads(&words).await?;
        let is_by_age = matches!(sort, Sort::Newest | Sort::Oldest);
        if !is_by_age && leads.blocks.len() > MANY_BLOCKS {
            return Ok(false);
        }
        let [mut new, mut edited] = [(); 2].map(|()| Query::searching(filter.terms));
        new.require("l.id >", leads.last_id);
        edited.conditions.push("l.id IN (SELECT link_id FROM waypost_search_edits)".to_owned());
        for unindexed in [new, edited] {
            if !self.offer_if_few(unindexed, "waypost_links l").await? {
                return Ok(false);
            }
        }

        // Here a higher place is always nearer the top of the list.
        let turned = |(age, id): Place| if *sort == Sort::Oldest { (!age, !id) } else { (age, id) };
        let ends = |block: &Block| [(block.newest, block.last_id), (block.oldest, block.first_id)].map(turned);
        let (top, bottom) = if *sort == Sort::Oldest { (1, 0) } else { (0, 1) };
        let mut blocks = leads.blocks;
        if let Some(cursor) = after.as_ref().and_then(place).filter(|_| is_by_age) {
            blocks.retain(|block| ends(block)[bottom] < turned(cursor));
        }
        blocks.sort_unstable_by_key(|block| std::cmp::Reverse(ends(block)[top]));

        let (mut rest, mut size) = (&blocks[..], BLOCKS_PER_STATEMENT / 2);
        while let Some(next) = rest.first() {
            if is_by_age && self.last_place().is_some_and(|last| turned(last) > ends(next)[top]) {
                break;
            }
            let round;
            (round, rest) = rest.split_at(size.min(rest.len()));
            let statements = round.chunks(BLOCKS_PER_STATEMENT).map(|some| search_in(some, filter.terms)).collect();
            let found = self.snapshot.0.run(statements).await?;
            self.offer(ids(found.into_iter().flatten().collect())?).await?;
            size = (size * 2).min(MAX_BLOCKS_PER_ROUND);
        }
        Ok(true)
    }

    /// Down the totals, and then from the newest link back, for those without a click.
    async fn by_clicks(&mut self) -> Result<()> {
        const CLICKED: &str = "SELECT people, subject FROM waypost_totals
            WHERE people > 0 AND (people, subject) < ($1, $2) ORDER BY people DESC, subject DESC LIMIT $3";
        const ALL: &str = "SELECT 0, id FROM waypost_links WHERE id < $1 ORDER BY id DESC LIMIT $2";
        self.best.clear();
        let mut reached = self.wanted.after.as_ref().and_then(place).unwrap_or((i64::MAX, i64::MAX));
        let mut size = self.wanted.limit;
        while self.last_place().is_none_or(|last| last < reached) {
            let (people, below) = reached;
            let select =
                if people > 0 { sql!(CLICKED, people, below, size as i64) } else { sql!(ALL, below, size as i64) };
            let mut ids = Vec::new();
            let rows = self.snapshot.0.query(select).await?;
            let is_last_round = rows.len() < size;
            for mut row in rows {
                reached = (row.int()?, row.int()?);
                ids.extend(if people > 0 { Subject(reached.1).link_id() } else { Some(reached.1) });
            }
            self.offer(ids).await?;
            match is_last_round {
                true if people == 0 => break,
                true => reached = (0, i64::MAX),
                false => size = (size * 2).min(MAX_LINKS_PER_ROUND),
            }
        }
        Ok(())
    }
}

fn place(cursor: &Cursor) -> Option<Place> {
    match *cursor {
        Cursor::Number(first, second) => Some((first, second)),
        Cursor::Text(..) => None,
    }
}

fn ids(rows: Rows) -> Result<Vec<LinkId>> {
    rows.into_iter().map(|mut row| row.int()).collect()
}

fn search_in(blocks: &[Block], terms: &[&str]) -> Statement {
    let mut query = Query::searching(terms);
    let range =
        |block: &Block| format!("l.id BETWEEN {} AND {}", query.bind(block.first_id), query.bind(block.last_id));
    let ranges = blocks.iter().map(range).collect::<Vec<_>>().join(" OR ");
    let select = format!("SELECT l.id FROM waypost_links l WHERE ({ranges}) AND {}", query.conditions.join(" AND "));
    Statement::new(select, query.params)
}
