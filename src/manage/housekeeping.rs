//! Removes what is past its retention. One node sweeps at a time, in small batches.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::time::sleep;

use super::{Manager, ago, webhooks};
use crate::config::RetentionSettings;
use crate::link::{Link, Options, Target};
use crate::store::{Ledger, Outage, Result, Store, Stored, Write};

const ACTOR: &str = "housekeeping";

/// Between rounds of batches, so that a sweep takes a small share of the store.
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
enum Chore {
    ExpiredLinks(Duration),
    History(Duration),
    Tallies(Duration),
    Receipts(Duration),
    ClickWriters,
    LapsedSecrets,
    LapsedSignIns,
}

impl Chore {
    /// Does one batch, and says whether more is left.
    async fn step(self, store: &Store) -> Result<bool> {
        match self {
            Self::ExpiredLinks(kept) => {
                let expired = store.expired_before(ago(kept)).await?;
                Ok(!expired.is_empty() && store.write(Purge(expired)).await.map(|()| true)?)
            }
            Self::History(kept) => store.prune_history(ago(kept), webhooks::least_progress(store).await?).await,
            Self::Tallies(kept) => store.prune_tallies(ago(kept)).await,
            Self::Receipts(kept) => store.prune_receipts(ago(kept)).await,
            Self::LapsedSecrets => store.prune_secrets().await,
            Self::LapsedSignIns => store.prune_sign_ins().await,
            Self::ClickWriters => store.prune_click_writers().await,
        }
    }
}

impl Manager {
    pub async fn keep_house(self: Arc<Self>, retention: RetentionSettings) -> Infallible {
        let mut outage = Outage::of("housekeeping");
        loop {
            sleep(retention.sweep_every).await;
            outage.note(sweep(&self.store, &retention).await);
        }
    }
}

async fn sweep(store: &Store, retention: &RetentionSettings) -> Result<()> {
    let began = Instant::now();
    if !store.claim_sweep(retention.sweep_every).await? {
        return Ok(());
    }
    let optional = [
        retention.expired_links.map(Chore::ExpiredLinks),
        retention.history.map(Chore::History),
        retention.statistics.map(Chore::Tallies),
    ];
    let mut chores: Vec<Chore> = optional
        .into_iter()
        .flatten()
        .chain([
            Chore::Receipts(retention.idempotency_keys),
            Chore::ClickWriters,
            Chore::LapsedSecrets,
            Chore::LapsedSignIns,
        ])
        .collect();
    loop {
        for chore in std::mem::take(&mut chores) {
            if chore.step(store).await? {
                chores.push(chore);
            }
        }
        // The claim must outlast the sweep.
        if chores.is_empty() || began.elapsed() > retention.sweep_every / 2 {
            return Ok(());
        }
        sleep(PAUSE).await;
    }
}

/// Leaves of each link only a tombstone, which keeps its code taken.
struct Purge(Vec<Stored>);

#[async_trait]
impl Write for Purge {
    type Output = ();

    fn rows(&self) -> usize {
        self.0.len()
    }

    fn prepare(&mut self, ledger: &mut Ledger) {
        self.0.iter().for_each(|stored| ledger.want_links(stored.link.key()));
    }

    async fn apply(&mut self, ledger: &mut Ledger) -> Result<()> {
        for Stored { link, stamp, .. } in std::mem::take(&mut self.0) {
            // Its owner may have given it more time since it was read.
            if ledger.link(&link.key(), &link.code).await?.is_some_and(|current| current.stamp == stamp) {
                let options = Options { prefix: link.options.prefix, ..Options::default() };
                let tombstone = Link {
                    deleted: true,
                    updated_at: ledger.now(),
                    long_url: Target::trusted(String::new()),
                    options,
                    ..link
                };
                ledger.erase(tombstone, ACTOR).await?;
            }
        }
        Ok(())
    }
}
