//! The search index: for each run of a few bytes, the blocks of links in which it may stand.
//!
//! The engines' own trigram indexes would make each write several times dearer, and one of them is an
//! extension. This one is built in the background, a segment of links at a time. It only narrows a
//! search down: links that are newer than it, or were edited since, are searched one by one.

mod build;
mod grams;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::database::{Rows, Statement, sql};
use super::{Result, Snapshot, StoreError};
use crate::link::LinkId;
use grams::{BUCKETS, Bucket};

/// With this many, four pages of the index fit one of SQLite's, and Postgres keeps a page in its row.
const BLOCKS_PER_SEGMENT: usize = 960;
const BUCKETS_PER_PAGE: usize = 8;
const PAGES_PER_SEGMENT: usize = BUCKETS / BUCKETS_PER_PAGE;

/// Further ones would rule out next to nothing.
const MAX_WORDS_LOOKED_UP: usize = 6;

/// Links with neighbouring ids.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Block {
    pub first_id: LinkId,
    pub last_id: LinkId,
    /// The earliest and the latest `created_at`, which an import may give in any order.
    pub oldest: i64,
    pub newest: i64,
}

/// Holds the links after those of the segment before.
struct Segment {
    number: i64,
    last_id: LinkId,
    /// How often it has been built.
    version: i64,
    /// Only the last may still take more links.
    is_full: bool,
}

impl Segment {
    fn select_all() -> Statement {
        sql!("SELECT number, last_id, version, is_full FROM waypost_search_segments ORDER BY number")
    }

    fn read_all(rows: Rows) -> Result<Vec<Self>> {
        rows.into_iter()
            .map(|mut row| {
                Ok(Self { number: row.int()?, last_id: row.int()?, version: row.int()?, is_full: row.int()? != 0 })
            })
            .collect()
    }

    fn page_id(&self, page: usize) -> i64 {
        self.number * PAGES_PER_SEGMENT as i64 + page as i64
    }
}

/// Where the index says to look.
pub struct Leads {
    pub blocks: Vec<Block>,
    /// It knows nothing of the links after this.
    pub last_id: LinkId,
}

/// Marks links whose text the index no longer knows.
pub fn outdate(link_ids: Vec<LinkId>, stamp: super::Stamp) -> Statement {
    let stamps = vec![stamp.0; link_ids.len()];
    sql!(
        "INSERT INTO waypost_search_edits (link_id, stamp) SELECT unnest($1), unnest($2)
         ON CONFLICT (link_id) DO UPDATE SET stamp = excluded.stamp",
        link_ids,
        stamps,
    )
}

impl Snapshot {
    /// The blocks that may hold a link with every word, in either of its spellings.
    pub(super) async fn leads(&mut self, words: &[[String; 2]]) -> Result<Leads> {
        let segments = Segment::read_all(self.0.query(Segment::select_all()).await?)?;
        let last_id = segments.last().map_or(0, |segment| segment.last_id);
        let mut words: Vec<[Vec<Bucket>; 2]> =
            words.iter().map(|spellings| spellings.each_ref().map(|text| grams::to_look_up(text))).collect();
        words.sort_by_key(|[buckets, _]| std::cmp::Reverse(buckets.len()));
        words.truncate(MAX_WORDS_LOOKED_UP);

        let page_ids = segments.iter().flat_map(|segment| {
            words.iter().flatten().flatten().map(|bucket| segment.page_id(bucket / BUCKETS_PER_PAGE))
        });
        let page_ids = Vec::from_iter(page_ids.collect::<std::collections::BTreeSet<_>>());
        let mut pages = HashMap::default();
        for mut row in
            self.0.query(sql!("SELECT id, bits FROM waypost_search_pages WHERE id = ANY($1)", page_ids)).await?
        {
            pages.insert(row.int()?, row.blob()?);
        }

        let mut positions = HashMap::<i64, Vec<usize>>::default();
        for segment in &segments {
            let bits_of = |bucket: &Bucket| {
                let page = pages.get(&segment.page_id(bucket / BUCKETS_PER_PAGE)).map_or(&[][..], Vec::as_slice);
                let width = page.len() / BUCKETS_PER_PAGE;
                &page[bucket % BUCKETS_PER_PAGE * width..][..width]
            };
            let words: Vec<[Vec<&[u8]>; 2]> =
                words.iter().map(|word| word.each_ref().map(|buckets| buckets.iter().map(bits_of).collect())).collect();
            let mut likely = Vec::new();
            for byte in 0..BLOCKS_PER_SEGMENT / 8 {
                let in_all = |rows: &Vec<&[u8]>| rows.iter().fold(!0, |all, row| all & row.get(byte).unwrap_or(&0));
                let found = words.iter().fold(!0, |all, [one, other]| all & (in_all(one) | in_all(other)));
                likely.extend((0..8).filter(|bit| found >> bit & 1 == 1).map(|bit| byte * 8 + bit));
            }
            positions.extend((!likely.is_empty()).then_some((segment.number, likely)));
        }

        let numbers: Vec<i64> = positions.keys().copied().collect();
        let select =
            sql!("SELECT number, blocks FROM waypost_search_segments WHERE number = ANY($1) ORDER BY number", numbers);
        let mut blocks = Vec::new();
        for mut row in self.0.query(select).await? {
            let found = &positions[&row.int()?];
            let all: Vec<Block> = postcard::from_bytes(&row.blob()?).map_err(StoreError::damaged)?;
            blocks.extend(found.iter().filter_map(|&position| all.get(position)));
        }
        Ok(Leads { blocks, last_id })
    }
}
