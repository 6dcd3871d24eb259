//! Merges buffered clicks into tallies, and saves them one frozen batch at a time.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use foldhash::HashMap;
use prometheus::{IntCounter, IntGauge};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::{Clicks, DROPPED};
use crate::link::LinkId;
use crate::metrics::{counter, gauge};
use crate::store::{ClickBatch, Outage, Store, Tally};

const SAVE_EVERY: Duration = Duration::from_secs(1);

/// What an outage can pile up: one tally for each link and hour, about 70 MB in all.
const MAX_TALLIES: usize = 1_500_000;

/// How long a node that is stopping waits for a store that is away.
const LAST_SAVE_TIMEOUT: Duration = Duration::from_secs(8);
const LAST_SAVE_RETRY: Duration = Duration::from_millis(100);

static SAVED: LazyLock<IntCounter> =
    LazyLock::new(|| counter("waypost_clicks_saved_total", "Clicks saved, bots included."));
static UNSAVED: LazyLock<IntGauge> = LazyLock::new(|| gauge("waypost_clicks_unsaved", "Clicks that wait to be saved."));

#[derive(Default)]
struct Tallies {
    by_site: HashMap<Arc<str>, HashMap<(LinkId, i64), Tally>>,
    length: usize,
}

impl Tallies {
    fn gather(&mut self, clicks: &Clicks) {
        for (site, clicks) in clicks.take() {
            let tallies = self.by_site.entry(site).or_default();
            let mut kept = 0;
            for click in &clicks {
                let place = (click.link_id, click.hour.into());
                if self.length >= MAX_TALLIES && !tallies.contains_key(&place) {
                    continue;
                }
                let counts = &mut tallies.entry(place).or_default().counts;
                self.length += usize::from(counts.all() == 0);
                *if click.is_person { &mut counts.people } else { &mut counts.bots } += 1;
                kept += 1;
            }
            UNSAVED.add(kept);
            DROPPED.inc_by(clicks.len() as u64 - kept.unsigned_abs());
        }
    }
}

pub struct Saver {
    clicks: Arc<Clicks>,
    store: Store,
    /// With a batch's number, lets the store tell a retry from a new batch.
    writer: i64,
    number: i64,
    frozen: Option<ClickBatch>,
    tallies: Tallies,
    outage: Outage,
}

impl Saver {
    pub fn new(clicks: Arc<Clicks>, store: Store) -> Self {
        LazyLock::force(&DROPPED);
        LazyLock::force(&SAVED);
        LazyLock::force(&UNSAVED);
        Self {
            clicks,
            store,
            writer: rand::random(),
            number: 0,
            frozen: None,
            tallies: Tallies::default(),
            outage: Outage::of("saving clicks"),
        }
    }

    /// Saves until `stop` resolves, and then all that is left. Gives the number of clicks that were lost.
    pub async fn run(&mut self, stop: impl Future<Output = ()>) -> u64 {
        let keep_saving = async {
            let mut ticks = interval(SAVE_EVERY);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                ticks.tick().await;
                self.save().await;
            }
        };
        // A save that is cut short stays frozen, and its number keeps it from counting twice.
        tokio::select! {
            () = keep_saving => {}
            () = stop => {}
        }
        let save_the_rest = async {
            while !self.save().await {
                sleep(LAST_SAVE_RETRY).await;
            }
        };
        if timeout(LAST_SAVE_TIMEOUT, save_the_rest).await.is_ok() {
            return 0;
        }
        let lost = UNSAVED.get().unsigned_abs();
        DROPPED.inc_by(lost);
        tracing::error!(clicks = lost, "the store did not take the last clicks");
        lost
    }

    /// Whether everything that was recorded before the call is saved.
    async fn save(&mut self) -> bool {
        self.tallies.gather(&self.clicks);
        if !self.save_frozen().await {
            return false;
        }
        if self.tallies.length > 0 {
            self.number += 1;
            self.frozen = Some(ClickBatch::new(std::mem::take(&mut self.tallies).by_site));
        }
        self.save_frozen().await
    }

    async fn save_frozen(&mut self) -> bool {
        let Some(batch) = &self.frozen else { return true };
        let result = {
            let mut saving = std::pin::pin!(self.store.save_clicks(self.writer, self.number, batch));
            loop {
                // The threads' buffers must be emptied while a stalled store holds the save.
                match timeout(SAVE_EVERY, &mut saving).await {
                    Ok(result) => break result,
                    Err(_) => self.tallies.gather(&self.clicks),
                }
            }
        };
        if self.outage.note(result).is_none() {
            return false;
        }
        SAVED.inc_by(batch.clicks());
        UNSAVED.sub(batch.clicks().cast_signed());
        self.frozen = None;
        true
    }
}
