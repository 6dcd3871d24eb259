//! One address of one upstream, and its health.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pingora::upstreams::peer::HttpPeer;
use prometheus::IntGaugeVec;
use url::Url;

static UP: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "1 if some address of the upstream works, as far as requests and health checks show.";
    prometheus::register_int_gauge_vec!("waypost_upstream_up", help, &["site", "upstream"]).expect("a valid metric")
});

pub struct Endpoint {
    pub url: Url,
    pub address: SocketAddr,
    pub peer: HttpPeer,
    is_down: AtomicBool,
    /// `None` while a check is under way.
    next_check: Mutex<Option<Instant>>,
}

impl Endpoint {
    pub fn new(url: Url, address: SocketAddr, peer: HttpPeer) -> Self {
        Self { url, address, peer, is_down: false.into(), next_check: Mutex::new(Some(Instant::now())) }
    }

    pub fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }

    /// Until a check passes, it gets only the requests that no other address can take.
    pub fn mark_down(&self, cause: &dyn std::fmt::Display) {
        if !self.is_down.swap(true, Relaxed) {
            tracing::warn!(upstream = %self.url, address = %self.address, %cause, "an upstream is down");
        }
    }

    pub(super) fn copy_health(&self, from: &Self) {
        self.is_down.store(from.is_down(), Relaxed);
    }

    /// Whether a check is due, in which case the caller must end it.
    pub(super) fn begin_check(&self, now: Instant) -> bool {
        self.next_check.lock().take_if(|due| *due <= now).is_some()
    }

    pub(super) fn end_check(&self, result: Result<(), String>, pause: Duration) {
        match result {
            Err(cause) => self.mark_down(&cause),
            Ok(()) if self.is_down.swap(false, Relaxed) => {
                tracing::info!(upstream = %self.url, address = %self.address, "an upstream is back")
            }
            Ok(()) => {}
        }
        *self.next_check.lock() = Some(Instant::now() + pause);
    }
}

pub fn report_health<'a>(pools: impl Iterator<Item = (&'a str, Arc<Vec<Arc<Endpoint>>>)>) {
    static REPORTED: Mutex<BTreeMap<[String; 2], bool>> = Mutex::new(BTreeMap::new());
    let mut health = BTreeMap::new();
    for (site, endpoints) in pools {
        for endpoint in endpoints.iter() {
            *health.entry([site.to_owned(), endpoint.url.origin().ascii_serialization()]).or_default() |=
                !endpoint.is_down();
        }
    }
    let mut reported = REPORTED.lock();
    if *reported != health {
        UP.reset();
        health.iter().for_each(|(labels, &is_up)| UP.with_label_values(labels).set(i64::from(is_up)));
        *reported = health;
    }
}
