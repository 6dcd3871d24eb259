//! The metrics of the tiers. A tier's hit is a lookup that it settled, with a link or with "none".

use std::sync::{Arc, LazyLock};

use prometheus::IntCounter;

use super::Resolver;
use super::filter::Filter;
use crate::metrics::{Counters, computed_gauge, counter};

#[derive(Clone, Copy)]
pub enum Count {
    FilterHit,
    FilterMiss,
    MemoryHit,
    MemoryMiss,
    RedisHit,
    RedisMiss,
    RedisError,
    StoreHit,
    /// The store has no such link.
    StoreMiss,
    StoreError,
}

static LOOKUPS: LazyLock<Counters<10>> = LazyLock::new(|| {
    let series = [
        ["filter", "hit"],
        ["filter", "miss"],
        ["memory", "hit"],
        ["memory", "miss"],
        ["redis", "hit"],
        ["redis", "miss"],
        ["redis", "error"],
        ["store", "hit"],
        ["store", "miss"],
        ["store", "error"],
    ];
    Counters::new("waypost_lookups_total", "Keys looked up, by tier and result.", ["tier", "result"], series)
});

impl Count {
    #[inline]
    pub fn add(self, count: usize) {
        LOOKUPS.add(self as usize, count);
    }
}

pub static STORE_READS: LazyLock<IntCounter> =
    LazyLock::new(|| counter("waypost_store_reads_total", "Batches of lookups sent to the store."));
pub static REPLICA_READS: LazyLock<IntCounter> =
    LazyLock::new(|| counter("waypost_replica_reads_total", "Batches of lookups that a replica answered."));
pub static FEED_RESETS: LazyLock<IntCounter> =
    LazyLock::new(|| counter("waypost_feed_resets_total", "Times that the store no longer held this node's position."));

pub fn watch(resolver: &Arc<Resolver>) {
    LazyLock::force(&LOOKUPS);
    for counter in [&STORE_READS, &REPLICA_READS, &FEED_RESETS] {
        LazyLock::force(counter);
    }
    let gauge = |name, help, read: fn(&Resolver) -> f64| {
        let resolver = Arc::downgrade(resolver);
        computed_gauge(name, help, move || resolver.upgrade().map_or(0.0, |resolver| read(&resolver)));
    };
    gauge("waypost_feed_lag_seconds", "Time since this node last knew of every change.", |it| {
        it.feed.lag().as_secs_f64()
    });
    gauge("waypost_memory_bytes", "Memory that cached links take.", |it| it.memory.bytes() as f64);
    gauge("waypost_memory_keys", "Keys whose links are in memory.", |it| it.memory.keys() as f64);
    gauge("waypost_filter_ready", "1 once the set of all keys is filled.", |it| of_filter(it, |_| 1.0));
    gauge("waypost_filter_bytes", "Memory that the set of all keys takes.", |it| {
        of_filter(it, |set| set.bytes() as f64)
    });
    gauge("waypost_filter_over_budget", "1 if the set of all keys needs more than cache.filter_mb.", |it| {
        of_filter(it, |set| f64::from(set.is_full() && set.bytes() >= it.filter_budget_bytes))
    });
    gauge("waypost_filter_false_positive_ratio", "The share of paths without a link that cost a lookup.", |it| {
        it.filter.get().map_or(1.0, |set| set.false_positive_ratio())
    });
}

fn of_filter(resolver: &Resolver, read: impl FnOnce(&Filter) -> f64) -> f64 {
    resolver.filter.get().map_or(0.0, |filter| read(&filter))
}
