//! Bounded polling.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// For anything that should take a moment.
pub const BRIEF: Duration = Duration::from_secs(30);
/// For work that grows with the links: nginx takes many minutes to read ten million.
pub const LONG: Duration = Duration::from_hours(1);

/// Asks `probe` until it gives a value, pausing before each further try.
pub fn until<T>(
    what: &str,
    limit: Duration,
    pause: Duration,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = probe()? {
            return Ok(value);
        }
        ensure!(start.elapsed() < limit, "waited {limit:?} for {what}");
        std::thread::sleep(pause);
    }
}
