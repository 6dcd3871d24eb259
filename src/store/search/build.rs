//! Keeps the search index up with the links.

use std::convert::Infallible;
use std::time::Duration;

use super::grams::{self, BUCKETS};
use super::{BLOCKS_PER_SEGMENT, BUCKETS_PER_PAGE, Block, Segment};
use crate::link::LinkId;
use crate::store::database::{Insert, Purpose, Row, Transaction, each, only_row, sql};
use crate::store::{Outage, Result, Store};

const LOOK_EVERY: Duration = Duration::from_secs(3);

/// Searching this many links one by one takes about a millisecond.
const MAX_UNINDEXED: usize = 1000;
const EDITS_LOOKED_AT: i64 = 20_000;

/// A block ends at either, so that long targets make blocks smaller, not vaguer.
const MAX_BLOCK_LINKS: usize = 64;
const MAX_BLOCK_BUCKETS: usize = BUCKETS / 5;

const LINKS_PER_READ: i64 = 2000;

/// For this long, other nodes leave a segment to the one that has begun on it.
const CLAIM: Duration = Duration::from_secs(30);

impl Store {
    pub async fn keep_indexing(self) -> Infallible {
        let (mut outage, node) = (Outage::of("indexing links for search"), rand::random::<u64>().to_string());
        loop {
            while outage.note(self.index_a_segment(&node).await) == Some(true) {}
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Builds the segment that needs it most, if any does. Says whether the next should follow at once.
    async fn index_a_segment(&self, node: &str) -> Result<bool> {
        let mut snapshot = self.begin(Purpose::Snapshot).await?;
        let [segments, head] =
            each(snapshot.run(vec![Segment::select_all(), sql!("SELECT stamp FROM waypost_head")]).await?)?;
        let (mut segments, stamp) = (Segment::read_all(segments)?, only_row(head)?.int()?);
        let last_id = segments.last().map_or(0, |segment| segment.last_id);
        if segments.last().is_none_or(|last| last.is_full) {
            segments.push(Segment { number: segments.len() as i64, last_id, version: 0, is_full: false });
        }
        let due = most_outdated(&mut *snapshot, &segments, last_id).await?;
        // The claim needs a connection, and there may be only one.
        snapshot.commit(Vec::new()).await?;
        let Some((position, missing)) = due else { return Ok(false) };
        let (segment, after) = (&segments[position], position.checked_sub(1).map_or(0, |it| segments[it].last_id));
        if !self.claim_secret(&format!("search/{}/{}", segment.number, segment.version), node, CLAIM).await? {
            return Ok(false);
        }
        let mut snapshot = self.begin(Purpose::Snapshot).await?;
        let built = Builder::read(&mut *snapshot, after, segment.is_full.then_some(segment.last_id)).await?;
        snapshot.commit(Vec::new()).await?;
        // Building the last segment again at once would take all the time that a burst of writes leaves.
        let is_last = !segment.is_full && built.blocks.len() < BLOCKS_PER_SEGMENT;
        self.save_segment(segment, after, built, stamp).await?;
        Ok(missing > MAX_UNINDEXED && !is_last)
    }

    async fn save_segment(&self, segment: &Segment, after: LinkId, built: Builder, stamp: i64) -> Result<()> {
        // Edits can make the last segment end earlier than it did.
        let last_id = built.blocks.last().filter(|_| !segment.is_full).map_or(segment.last_id, |block| block.last_id);
        let replace = sql!(
            "INSERT INTO waypost_search_segments AS s VALUES ($1, $2, $3, $4, $5) ON CONFLICT (number) DO UPDATE
             SET last_id = $2, version = $3, is_full = $4, blocks = $5 WHERE s.version = $3 - 1 RETURNING number",
            segment.number,
            last_id,
            segment.version + 1,
            segment.is_full || built.blocks.len() == BLOCKS_PER_SEGMENT,
            postcard::to_stdvec(&built.blocks).expect("blocks always serialise"),
        );
        let width = built.blocks.len().div_ceil(8);
        let mut pages = Insert::new("waypost_search_pages", "id, bits");
        for (page, rows) in built.bits.chunks(BUCKETS_PER_PAGE).enumerate() {
            let bits: Vec<u8> = rows.iter().flat_map(|row| &row[..width]).copied().collect();
            pages.push([segment.page_id(page).into(), bits.into()]);
        }
        drop(built);

        let mut transaction = self.begin(Purpose::Write).await?;
        // Another node got there first, and what it read may be newer.
        if transaction.query(replace).await?.is_empty() {
            return Ok(());
        }
        let pages = pages.statement("ON CONFLICT (id) DO UPDATE SET bits = excluded.bits");
        transaction.commit(pages.into_iter().collect()).await?;
        // Apart, and under the writers' lock, since they take these rows in an order of their own.
        let indexed = sql!(
            "DELETE FROM waypost_search_edits WHERE link_id > $1 AND link_id <= $2 AND stamp <= $3",
            after,
            last_id,
            stamp
        );
        self.begin(Purpose::Write).await?.commit(vec![sql!("SELECT stamp FROM waypost_head FOR UPDATE"), indexed]).await
    }
}

/// The position of the segment that misses the most links, and how many, unless all together miss few.
async fn most_outdated(
    snapshot: &mut dyn Transaction,
    segments: &[Segment],
    last_id: LinkId,
) -> Result<Option<(usize, usize)>> {
    let new =
        sql!("SELECT id FROM waypost_links WHERE id > $1 ORDER BY id LIMIT $2", last_id, MAX_UNINDEXED as i64 + 1);
    let edited =
        sql!("SELECT link_id FROM waypost_search_edits WHERE link_id <= $1 LIMIT $2", last_id, EDITS_LOOKED_AT);
    let mut missing = vec![0; segments.len()];
    for mut row in snapshot.run(vec![new, edited]).await?.into_iter().flatten() {
        let id = row.int()?;
        missing[segments.partition_point(|segment| segment.is_full && segment.last_id < id)] += 1;
    }
    let is_due = missing.iter().sum::<usize>() > MAX_UNINDEXED;
    Ok(missing.into_iter().enumerate().max_by_key(|(_, links)| *links).filter(|_| is_due))
}

struct Builder {
    /// For each bucket, a bit for each block.
    bits: Vec<[u8; BLOCKS_PER_SEGMENT / 8]>,
    blocks: Vec<Block>,
    /// Of the last block.
    links: usize,
    buckets: usize,
}

impl Builder {
    /// Takes the links up to `until`, or else as many as fit.
    async fn read(snapshot: &mut dyn Transaction, mut after: LinkId, until: Option<LinkId>) -> Result<Self> {
        let mut builder = Self { bits: vec![[0; _]; BUCKETS], blocks: Vec::new(), links: 0, buckets: 0 };
        loop {
            let select = sql!(
                "SELECT id, created_at, words, long_url FROM waypost_links WHERE id > $1 AND id <= $2 ORDER BY id LIMIT $3",
                after,
                until.unwrap_or(LinkId::MAX),
                LINKS_PER_READ,
            );
            let rows = snapshot.query(select).await?;
            let is_last_read = rows.len() < LINKS_PER_READ as usize;
            let has_room = crate::busy::with(|| -> Result<bool> {
                for row in rows {
                    if until.is_none() && builder.is_block_full() && builder.blocks.len() == BLOCKS_PER_SEGMENT {
                        return Ok(false);
                    }
                    after = builder.add(row)?;
                }
                Ok(true)
            })?;
            // The runtime may have ended meanwhile, and its timers would then panic. It drops a task that waits.
            tokio::task::yield_now().await;
            if is_last_read || !has_room {
                return Ok(builder);
            }
        }
    }

    fn is_block_full(&self) -> bool {
        self.links >= MAX_BLOCK_LINKS || self.buckets >= MAX_BLOCK_BUCKETS
    }

    /// Where edits have made a segment outgrow its blocks, the last takes the rest.
    fn add(&mut self, mut link: Row) -> Result<LinkId> {
        let (id, created_at) = (link.int()?, link.int()?);
        if self.blocks.is_empty() || self.is_block_full() && self.blocks.len() < BLOCKS_PER_SEGMENT {
            self.blocks.push(Block { first_id: id, last_id: id, oldest: created_at, newest: created_at });
            (self.links, self.buckets) = (0, 0);
        }
        let position = self.blocks.len() - 1;
        let block = &mut self.blocks[position];
        (block.last_id, block.oldest, block.newest) = (id, block.oldest.min(created_at), block.newest.max(created_at));
        self.links += 1;
        for text in [link.text()?, link.text()?] {
            grams::each(&text, |_, bucket| {
                let (byte, bit) = (&mut self.bits[bucket][position / 8], 1 << (position % 8));
                self.buckets += usize::from(*byte & bit == 0);
                *byte |= bit;
            });
        }
        Ok(id)
    }
}
