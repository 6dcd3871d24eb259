//! What both visits and writes are held to: the lists of hosts, and rate limits.

mod host_lists;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arc_swap::ArcSwap;

pub use host_lists::HostLists;

use super::Limiter;
use crate::config::Settings;

const LOOK_AT_FILES_EVERY: Duration = Duration::from_secs(1);

pub struct Guards {
    pub limiter: Limiter,
    hosts: ArcSwap<HostLists>,
    /// Spares a redirect the look at `hosts`.
    has_host_rules: AtomicBool,
}

impl Guards {
    pub fn new(limiter: Limiter, hosts: HostLists) -> Arc<Self> {
        Arc::new(Self {
            limiter,
            has_host_rules: (!hosts.rules.are_empty()).into(),
            hosts: ArcSwap::from_pointee(hosts),
        })
    }

    pub fn reload(&self, settings: &Settings, hosts: HostLists) {
        self.limiter.set_rates(&settings.rate_limits);
        self.has_host_rules.store(!hosts.rules.are_empty(), Relaxed);
        self.hosts.store(Arc::new(hosts));
    }

    /// The host of a target that may not be used.
    #[inline]
    pub fn refused_host(&self, target: &[u8]) -> Option<String> {
        if !self.has_host_rules.load(Relaxed) {
            return None;
        }
        // What a visitor added comes after the host, and need not be text.
        let text = target.utf8_chunks().next()?.valid();
        self.hosts.load().rules.refused_host(text).map(Into::into)
    }

    pub async fn keep_reading_lists(self: Arc<Self>) -> Infallible {
        loop {
            tokio::time::sleep(LOOK_AT_FILES_EVERY).await;
            let current = self.hosts.load_full();
            if !current.has_files() {
                continue;
            }
            let lists = HostLists::clone(&current);
            if let Ok(lists) = tokio::task::spawn_blocking(|| lists.refreshed()).await {
                self.has_host_rules.fetch_or(!lists.rules.are_empty(), Relaxed);
                // A reload meanwhile wins.
                self.hosts.compare_and_swap(&current, Arc::new(lists));
            }
        }
    }
}
