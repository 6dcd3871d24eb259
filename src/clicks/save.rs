//! Saves batches of clicks in order, each until the store has it.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus::{IntCounter, IntGauge};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::classify::classify;
use super::{Clicks, DROPPED};
use crate::metrics::{counter, gauge};
use crate::store::{ClickBatch, OpenBatch, Outage, Store};

const SAVE_EVERY: Duration = Duration::from_secs(1);

/// Often, so that the buffers stay small and no burst of classifying delays redirects on a shared core.
const GATHER_EVERY: Duration = Duration::from_millis(200);

/// What an outage can pile up: about 20 million clicks.
const MAX_WAITING_BYTES: usize = 256 << 20;
const MAX_BATCH_BYTES: usize = 4 << 20;

/// How long a node that is stopping waits for a store that takes nothing.
const LAST_SAVE_TIMEOUT: Duration = Duration::from_secs(8);
const LAST_SAVE_RETRY: Duration = Duration::from_millis(100);

static SAVED: LazyLock<IntCounter> =
    LazyLock::new(|| counter("waypost_clicks_saved_total", "Clicks saved, bots included."));
static UNSAVED: LazyLock<IntGauge> = LazyLock::new(|| gauge("waypost_clicks_unsaved", "Clicks that wait to be saved."));

/// Batches that have no number yet, and so may still grow.
struct Waiting {
    clicks: Arc<Clicks>,
    open: OpenBatch,
    batches: VecDeque<ClickBatch>,
    /// A random one stands in while the store is away, which only counts some visitors twice.
    visitor_key: [u8; 16],
}

impl Waiting {
    fn gather(&mut self) {
        let before = self.open.clicks();
        classify(&self.clicks, &self.visitor_key, &mut self.open);
        UNSAVED.add((self.open.clicks() - before).cast_signed());
        if self.open.is_full() {
            self.pack();
        }
    }

    fn pack(&mut self) {
        let batch = self.open.pack();
        if self.batches.iter().map(ClickBatch::bytes).sum::<usize>() > MAX_WAITING_BYTES {
            UNSAVED.sub(batch.clicks().cast_signed());
            return DROPPED.inc_by(batch.clicks());
        }
        match self.batches.back_mut() {
            _ if batch.is_empty() => {}
            Some(last) if last.bytes() < MAX_BATCH_BYTES => last.absorb(batch),
            _ => self.batches.push_back(batch),
        }
    }

    /// The threads' buffers must be emptied during any wait.
    async fn gather_during<T>(&mut self, call: impl Future<Output = T>) -> T {
        let mut call = std::pin::pin!(call);
        loop {
            match timeout(GATHER_EVERY, &mut call).await {
                Ok(result) => return result,
                Err(_) => self.gather(),
            }
        }
    }
}

pub struct Saver {
    store: Store,
    waiting: Waiting,
    has_visitor_key: bool,
    /// With a batch's number, lets the store tell a retry from a new batch.
    writer: i64,
    number: i64,
    frozen: Option<ClickBatch>,
    outage: Outage,
}

impl Saver {
    pub fn new(clicks: Arc<Clicks>, store: Store) -> Self {
        LazyLock::force(&DROPPED);
        LazyLock::force(&SAVED);
        LazyLock::force(&UNSAVED);
        let waiting =
            Waiting { clicks, open: OpenBatch::default(), batches: VecDeque::new(), visitor_key: rand::random() };
        Self {
            store,
            waiting,
            has_visitor_key: false,
            writer: rand::random(),
            number: 0,
            frozen: None,
            outage: Outage::of("saving clicks"),
        }
    }

    /// Saves until `stop` resolves, and then all that is left. Gives the number of clicks that were lost.
    pub async fn run(&mut self, stop: impl Future<Output = ()>) -> u64 {
        let keep_saving = async {
            let mut ticks = interval(SAVE_EVERY);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                self.waiting.gather_during(ticks.tick()).await;
                self.save().await;
            }
        };
        // A save that is cut short stays frozen, and its number keeps it from counting twice.
        tokio::select! {
            () = keep_saving => {}
            () = stop => {}
        }
        let save_the_rest = async {
            while !self.save().await || self.waiting.clicks.sink.as_ref().is_some_and(|sink| !sink.is_idle()) {
                sleep(LAST_SAVE_RETRY).await;
            }
        };
        if timeout(LAST_SAVE_TIMEOUT, save_the_rest).await.is_ok() {
            return 0;
        }
        self.waiting.gather();
        self.waiting.pack();
        let lost = self.waiting.batches.drain(..).chain(self.frozen.take()).map(|batch| batch.clicks()).sum();
        DROPPED.inc_by(lost);
        UNSAVED.sub(lost.cast_signed());
        if lost > 0 {
            tracing::error!(clicks = lost, "the store did not take the last clicks");
        }
        lost
    }

    /// Whether everything that was recorded before the call is saved.
    pub async fn save(&mut self) -> bool {
        if !self.has_visitor_key
            && let Ok(key) = self.waiting.gather_during(self.store.visitor_key()).await
        {
            (self.waiting.visitor_key, self.has_visitor_key) = (key, true);
        }
        self.waiting.gather();
        self.waiting.pack();
        loop {
            let batch = match &self.frozen {
                Some(batch) => batch,
                None => {
                    let Some(next) = self.waiting.batches.pop_front() else { return true };
                    self.number += 1;
                    self.frozen.insert(next)
                }
            };
            let saved = self.waiting.gather_during(self.store.save_clicks(self.writer, self.number, batch)).await;
            if self.outage.note(saved).is_none() {
                return false;
            }
            SAVED.inc_by(batch.clicks());
            UNSAVED.sub(batch.clicks().cast_signed());
            self.frozen = None;
        }
    }
}
