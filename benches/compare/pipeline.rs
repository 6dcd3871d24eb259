//! Waypost's click pipeline with no server before it, on a simulated clock.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rand::RngExt;
use rand::rngs::SmallRng;
use rand_distr::Zipf;
use tokio::runtime::Runtime;

use crate::clicks::{Clicks, Saver, Seen};
use crate::config::{StoreSettings, StoreUrl};
use crate::lab::Lab;
use crate::link::{DEFAULT_SITE, LinkId};
use crate::servers::store::Store;
use crate::store::{self, Subject};
use crate::workload::ranked;

/// About what one core redirects.
pub const CLICKS_A_SECOND: usize = 110_000;

pub struct Pipeline<'a> {
    lab: &'a Lab,
    rng: SmallRng,
    clicks: Arc<Clicks>,
    saver: Saver,
    store: store::Store,
    link_ids: Vec<LinkId>,
    runtime: Runtime,
}

impl<'a> Pipeline<'a> {
    pub fn new(lab: &'a Lab, filled: &Store) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let url = StoreUrl::try_from(filled.url()).map_err(anyhow::Error::msg)?;
        let store =
            runtime.block_on(async { store::Store::new(&StoreSettings { url, ..StoreSettings::default() }) })?;
        let mut link_ids = Vec::new();
        while let page @ [_, ..] = &runtime.block_on(store.scan(link_ids.last().copied().unwrap_or(0), 10_000))?[..] {
            link_ids.extend(page.iter().map(|change| change.link_id));
        }
        let clicks = Arc::new(Clicks::new(None, None));
        Ok(Self {
            lab,
            rng: lab.rng(),
            saver: Saver::new(clicks.clone(), store.clone()),
            clicks,
            store,
            link_ids,
            runtime,
        })
    }

    /// Each from an address of its own, which is the dearest for counting visitors.
    pub fn visits(&mut self, count: usize, unix_milliseconds: i64) -> Result<Vec<Seen<'a>>> {
        let zipf = Zipf::new(self.link_ids.len() as f64, 0.99)?;
        let visit = |_| {
            let (user_agent, referrer) = self.lab.visitors.values(&mut self.rng);
            Seen {
                link_id: *ranked(&self.link_ids, self.rng.sample(zipf) as usize),
                code: "",
                variant: None,
                unix_milliseconds,
                is_automatic: false,
                address: Ipv4Addr::from_bits(self.rng.random()).into(),
                country: None,
                user_agent: user_agent.as_bytes(),
                referrer: referrer.as_bytes(),
            }
        };
        Ok((0..count).map(visit).collect())
    }

    /// Captures, classifies and saves them, as one second's.
    pub fn save(&mut self, visits: &[Seen<'_>]) -> Result<()> {
        let site = Arc::from(DEFAULT_SITE);
        visits.iter().for_each(|seen| self.clicks.record(&site, seen));
        ensure!(self.runtime.block_on(self.saver.save()), "the store did not take the clicks");
        Ok(())
    }

    pub fn fold(&self, mut parts: impl Iterator<Item = i64>) -> Result<()> {
        parts.try_for_each(|part| Ok(self.runtime.block_on(self.store.fold_clicks(vec![part % store::PARTS]))?))
    }

    pub fn settle(&self, mut parts: impl Iterator<Item = i64>) -> Result<()> {
        parts.try_for_each(|part| Ok(self.runtime.block_on(self.store.settle_clicks(part % store::PARTS))?))
    }

    /// People's clicks, summed over the links' totals and the log, and as the site's tallies have them.
    pub fn saved(&self) -> Result<[u64; 2]> {
        self.runtime.block_on(async {
            let (mut of_links, mut of_site) = (0, 0);
            for part in 0..store::PARTS {
                let ids: Vec<_> = self.link_ids.iter().copied().filter(|id| id % store::PARTS == part).collect();
                of_links += self.store.link_counts(&ids).await?.values().map(|counts| counts.people).sum::<u64>();
            }
            let mut snapshot = self.store.snapshot().await?;
            let add = |_, tally: &store::Tally| of_site += tally.counts().people;
            snapshot.tallies(&[Subject::site(DEFAULT_SITE)], &(0..i64::from(i32::MAX)), add).await?;
            Ok([of_links, of_site])
        })
    }
}
