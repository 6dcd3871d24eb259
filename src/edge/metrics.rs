//! The metrics of requests.

use std::sync::LazyLock;

use crate::metrics::{Counters, Durations};

#[derive(Clone, Copy)]
pub enum Outcome {
    Redirect,
    Gone,
    NotFound,
    Proxied,
    Limited,
    Error,
    /// Sent from HTTP to HTTPS.
    Https,
    /// A form, a warning or a preview.
    Page,
}

static REQUESTS: LazyLock<Counters<8>> = LazyLock::new(|| {
    let outcomes = ["redirect", "gone", "not_found", "proxied", "limited", "error", "https", "page"];
    Counters::new("waypost_requests_total", "Visitors' requests, by outcome.", ["outcome"], outcomes.map(|name| [name]))
});

pub static REDIRECT_DURATION: LazyLock<Durations> = LazyLock::new(|| {
    Durations::new("waypost_redirect_duration_seconds", "From a parsed request to its redirect.", -6..=-1)
});

pub static UPSTREAM_DURATION: LazyLock<Durations> = LazyLock::new(|| {
    Durations::new(
        "waypost_upstream_duration_seconds",
        "From a parsed request to the head of the site's answer.",
        -4..=1,
    )
});

impl Outcome {
    #[inline]
    pub fn count(self) {
        REQUESTS.add(self as usize, 1);
    }
}

pub fn register() {
    LazyLock::force(&REQUESTS);
    LazyLock::force(&REDIRECT_DURATION);
    LazyLock::force(&UPSTREAM_DURATION);
}
