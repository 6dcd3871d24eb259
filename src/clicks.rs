//! Counts clicks off the request path, and saves each exactly once.
//!
//! A request appends a record to its thread's buffer. Each second the records are merged into
//! tallies, and the tallies are frozen into a numbered batch, which is retried until it is saved.

mod fold;
mod save;

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use prometheus::IntCounter;

pub use fold::{fold_now, keep_folding};
pub use save::Saver;

use crate::link::LinkId;
use crate::metrics::{PerThread, counter};
use crate::store::hour_of;

/// Several seconds of one thread's clicks at full speed, in 16 MB.
const MAX_BUFFERED_CLICKS: usize = 1 << 20;

static DROPPED: LazyLock<IntCounter> =
    LazyLock::new(|| counter("waypost_clicks_dropped_total", "Clicks that were lost because a buffer was full."));

#[derive(Clone, Copy)]
struct Click {
    link_id: LinkId,
    hour: i32,
    is_person: bool,
}

#[derive(Default)]
struct Buffer {
    by_site: HashMap<Arc<str>, Vec<Click>>,
    length: usize,
}

#[derive(Default)]
pub struct Clicks {
    buffers: PerThread<Buffer>,
}

impl Clicks {
    /// `now` is in Unix milliseconds.
    #[inline]
    pub fn record(&self, site: &Arc<str>, link_id: LinkId, now: i64, is_person: bool) {
        let click = Click { link_id, hour: hour_of(now) as i32, is_person };
        self.buffers.with(Buffer::default, |buffer| {
            if buffer.length >= MAX_BUFFERED_CLICKS {
                return DROPPED.inc();
            }
            buffer.length += 1;
            match buffer.by_site.get_mut(&**site) {
                Some(clicks) => clicks.push(click),
                None => drop(buffer.by_site.insert(site.clone(), vec![click])),
            }
        });
    }

    /// Takes every thread's clicks, and leaves each room for as many again.
    fn take(&self) -> Vec<(Arc<str>, Vec<Click>)> {
        let mut taken = Vec::new();
        self.buffers.for_each(|buffer| {
            buffer.length = 0;
            buffer.by_site.retain(|_, clicks| !clicks.is_empty());
            for (site, clicks) in &mut buffer.by_site {
                let room = Vec::with_capacity(clicks.len() + clicks.len() / 4);
                taken.push((site.clone(), std::mem::replace(clicks, room)));
            }
        });
        taken
    }
}
