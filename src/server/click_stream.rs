//! Hands clicks to a capped Redis Stream, for other pipelines to consume.

use std::sync::{Arc, LazyLock};

use prometheus::IntCounter;
use tokio::sync::Semaphore;

use crate::clicks::{ClickEvent, ClickSink};
use crate::config::{ConfigError, Settings};
use crate::metrics::counter;
use crate::resolve::{Duty, Redis};

const KEY: &str = "clicks";
const CLICKS_PER_WRITE: usize = 1000;
/// Two seconds of a very busy node, in about 50 MB.
const MAX_CLICKS_UNDER_WAY: usize = 250_000;

static DROPPED: LazyLock<IntCounter> = LazyLock::new(|| {
    counter("waypost_click_stream_dropped_total", "Clicks that Redis did not take. Reports still count them.")
});

pub struct ClickStream {
    /// A connection of its own, so that lookups never queue behind clicks.
    redis: Arc<Redis>,
    max_length: u64,
    room: Arc<Semaphore>,
}

impl ClickStream {
    pub fn configured(settings: &Settings) -> Result<Option<Self>, ConfigError> {
        let Some(max_length) = settings.redis.as_ref().and_then(|redis| redis.click_stream_length) else {
            return Ok(None);
        };
        LazyLock::force(&DROPPED);
        let room = Arc::new(Semaphore::new(MAX_CLICKS_UNDER_WAY));
        Ok(Redis::configured(settings, Duty::ClickStream)?.map(|redis| Self {
            redis: Arc::new(redis),
            max_length: max_length.get(),
            room,
        }))
    }
}

impl ClickSink for ClickStream {
    fn send(&self, events: &mut dyn Iterator<Item = ClickEvent<'_>>) {
        let mut writes = Vec::new();
        loop {
            let entries: Vec<_> = events.take(CLICKS_PER_WRITE).map(fields).collect();
            match self.room.clone().try_acquire_many_owned(entries.len() as u32) {
                _ if entries.is_empty() => break,
                Ok(permit) => writes.push((entries, permit)),
                Err(_) => DROPPED.inc_by(entries.len() as u64),
            }
        }
        let (redis, max_length) = (self.redis.clone(), self.max_length);
        tokio::spawn(async move {
            for (entries, _permit) in writes {
                if !redis.append(KEY, max_length, &entries).await {
                    DROPPED.inc_by(entries.len() as u64);
                }
            }
        });
    }

    fn is_idle(&self) -> bool {
        self.room.available_permits() == MAX_CLICKS_UNDER_WAY
    }
}

fn fields(event: ClickEvent<'_>) -> Vec<(&'static str, compact_str::CompactString)> {
    let at = jiff::Timestamp::from_millisecond(event.unix_milliseconds).unwrap_or_default().to_string();
    let always = [
        ("at", &*at),
        ("site", event.site),
        ("code", event.code),
        ("bot", if event.is_bot { "true" } else { "false" }),
    ];
    always
        .into_iter()
        .chain(event.labels)
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name, value.into()))
        .collect()
}
