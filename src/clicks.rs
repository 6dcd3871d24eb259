//! Counts clicks off the request path, and saves each exactly once.
//!
//! A request appends a record to its thread's buffer. The records are classified five times a second,
//! and addresses and user agents go no further. Each second they are frozen into a numbered batch,
//! which is retried until it is saved.

mod agent;
mod capture;
mod classify;
pub mod fold;
mod geoip;
mod save;

use std::sync::LazyLock;

use prometheus::IntCounter;

pub use agent::Agent;
pub use capture::{Clicks, Seen, referrer_host};
pub use classify::{ClickEvent, ClickSink};
pub use geoip::{Country, Geoip};
pub use save::Saver;

static DROPPED: LazyLock<IntCounter> = LazyLock::new(|| {
    crate::metrics::counter("waypost_clicks_dropped_total", "Clicks that were lost because a buffer was full.")
});
