//! Learns every key and its last stamp, in the background: by a scan of the links, or from a survey
//! that some node saved. Either is then brought up to the feed from the history.

use std::convert::Infallible;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Resolver;
use super::feed::CHANGES_PER_POLL;
use super::filter::{Filter, Shape};
use super::stamps::Stamps;
use crate::store::{Change, Head, Outage, Result, Stamp};

const LINKS_PER_SCAN: usize = 10_000;
const KEYS_PER_PRELOAD: usize = 1000;
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Scanning fewer links, or replaying fewer changes, takes well under a second.
const WORTH_SAVING: i64 = 200_000;
const CONSIDER_SAVING_EVERY: Duration = Duration::from_secs(15);

pub(super) struct Survey {
    /// Every change up to here is in the filter and the stamps. Later ones may be.
    position: Stamp,
    pub filter: Filter,
    pub stamps: Stamps,
}

#[derive(Serialize, Deserialize)]
struct Header {
    position: Stamp,
    slots: usize,
    filter: Shape,
}

impl Survey {
    /// The header, and the body with a checksum of both: one lost bit of the filter would hide a link.
    pub fn pack(position: Stamp, filter: &Filter, stamps: &Stamps) -> [Vec<u8>; 2] {
        let header = Header { position, slots: stamps.words().len(), filter: filter.shape() };
        let header = postcard::to_stdvec(&header).expect("a header always serialises");
        let mut body: Vec<u8> = stamps.words().chain(filter.words()).chain([0]).flat_map(u64::to_le_bytes).collect();
        if let Some((words, sum)) = body.split_last_chunk_mut() {
            *sum = checksum(&header, words);
        }
        [header, body]
    }

    pub fn unpack(saved: &[u8], slots: usize) -> Option<Self> {
        let (saved, sum) = saved.split_last_chunk()?;
        let (header, body) = postcard::take_from_bytes::<Header>(saved).ok()?;
        (*sum == checksum(&saved[..saved.len() - body.len()], body)).then_some(())?;
        let mut words = body.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let stamps = Stamps::from_words(words.by_ref().take(slots));
        let filter = Filter::from_words(header.filter, words.collect())?;
        (header.slots == slots).then_some(Self { position: header.position, filter, stamps })
    }

    fn note(&self, change: &Change) {
        let hash = change.key.fixed_hash();
        self.filter.insert(&change.key, hash, change.is_prefix);
        self.stamps.raise(hash, change.stamp);
    }
}

fn checksum(header: &[u8], body: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(body, xxh3_64(header)).to_le_bytes()
}

impl Resolver {
    pub(super) async fn keep_surveyed(&self, began: Head) -> Infallible {
        let mut next_save = Instant::now();
        let (mut is_preloaded, mut is_scan_unsaved) = (!self.preloads, false);
        let mut outage = Outage::of("surveying the links");
        loop {
            let step = async {
                let filter = self.filter.get();
                if filter.as_ref().is_none_or(|filter| self.should_rebuild(filter)) {
                    is_scan_unsaved |= self.survey(began, filter.map_or(0, |filter| filter.keys())).await?;
                }
                if !is_preloaded {
                    self.preload().await?;
                    is_preloaded = true;
                }
                if Instant::now() >= next_save {
                    next_save = Instant::now() + CONSIDER_SAVING_EVERY;
                    self.save_survey_if_due(is_scan_unsaved).await?;
                    is_scan_unsaved = false;
                }
                Result::Ok(())
            };
            outage.note(step.await);
            sleep(CHECK_EVERY).await;
        }
    }

    fn should_rebuild(&self, filter: &Filter) -> bool {
        filter.is_full() && filter.bytes() < self.filter_budget_bytes
    }

    /// Whether it took a scan, for want of a saved survey that would do.
    async fn survey(&self, began: Head, known_keys: usize) -> Result<bool> {
        let head = self.store.head().await?;
        if let Some(saved) = self.saved_survey(head).await?
            && self.adopt(saved, began).await?
        {
            return Ok(false);
        }
        let expected_keys = known_keys.max(head.links as usize);
        let filter = Filter::new(expected_keys, self.filter_budget_bytes);
        let survey = Survey { position: head.stamp, filter, stamps: self.stamps.blank() };
        let mut after = 0;
        while let links @ [.., last] = &self.store.scan(after, LINKS_PER_SCAN).await?[..] {
            links.iter().for_each(|link| survey.note(link));
            after = last.link_id;
        }
        survey.filter.holds_at_least(head.links as usize);
        self.adopt(survey, began).await
    }

    /// `false` if the history no longer reaches back to the survey.
    async fn adopt(&self, mut survey: Survey, began: Head) -> Result<bool> {
        loop {
            let Some(changes) = self.store.changes_after(survey.position, CHANGES_PER_POLL).await? else {
                return Ok(false);
            };
            for change in changes {
                survey.note(&change);
                survey.position = change.stamp;
            }
            // Nothing is awaited between this test and the swap, so the feed cannot slip by.
            if Some(survey.position) >= self.feed.position() {
                self.stamps.settle(began.stamp, &survey.stamps);
                self.filter.set(Some(survey.filter));
                return Ok(true);
            }
        }
    }

    /// The header of the saved survey, if this node could start from it.
    async fn usable_header(&self) -> Result<Option<Header>> {
        let header = self.store.survey_header().await?.and_then(|bytes| postcard::from_bytes::<Header>(&bytes).ok());
        let fits = |header: &Header| {
            header.slots == self.stamps.words().len() && header.filter.words <= self.filter_budget_bytes / 8
        };
        let Some(header) = header.filter(fits) else { return Ok(None) };
        Ok(self.store.changes_after(header.position, 0).await?.map(|_| header))
    }

    async fn saved_survey(&self, head: Head) -> Result<Option<Survey>> {
        let is_quicker_than_a_scan =
            |header: &Header| head.stamp.revision() - header.position.revision() < head.links.cast_signed();
        if self.usable_header().await?.filter(is_quicker_than_a_scan).is_none() {
            return Ok(None);
        }
        let saved = Survey::unpack(&self.store.survey().await?, self.stamps.words().len());
        Ok(saved.filter(|saved| !self.should_rebuild(&saved.filter)))
    }

    async fn save_survey_if_due(&self, is_scan_unsaved: bool) -> Result<()> {
        let Some(filter) = self.filter.get().filter(|filter| filter.keys() as i64 >= WORTH_SAVING) else {
            return Ok(());
        };
        let saved = self.usable_header().await?.filter(|_| !is_scan_unsaved);
        let Some(position) = self.feed.position() else { return Ok(()) };
        // A save writes 2 bytes a link, so a larger store waits for more changes.
        let changes_worth_a_save = WORTH_SAVING.max(filter.keys() as i64 / 100);
        if saved.is_some_and(|saved| position.revision() - saved.position.revision() < changes_worth_a_save) {
            return Ok(());
        }
        let [header, body] = Survey::pack(position, &filter, &self.stamps);
        self.store.save_survey(header, &body).await
    }

    /// Reads the newest links into memory while there is room.
    async fn preload(&self) -> Result<()> {
        let mut before = i64::MAX;
        while self.memory.has_room() {
            let (keys, Some(oldest)) = self.store.newest_keys(before, KEYS_PER_PRELOAD).await? else { break };
            self.load(keys).await?;
            before = oldest;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_survey_with_any_bit_flipped_is_not_used() {
        let saved = Survey::pack(Stamp(1), &Filter::new(0, 16), &Stamps::from_words([1, 2].into_iter())).concat();
        assert!(Survey::unpack(&saved, 2).is_some());
        for bit in 0..saved.len() * 8 {
            let mut damaged = saved.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(Survey::unpack(&damaged, 2).is_none(), "bit {bit}");
        }
    }
}
