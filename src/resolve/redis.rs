//! Redis as a cache of bytes that may fail at any time: one server, Sentinel or Cluster.
//!
//! No caller waits longer than the timeout, and none waits at all while Redis is known to be down.

mod breaker;
mod connection;
mod dialer;
mod url;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use self::breaker::Breaker;
use self::dialer::Dialer;
use crate::config::{ConfigError, RedisSettings, Settings};

/// The most bytes on their way to Redis. Lookups share the connection and queue behind them.
const PUT_BUDGET: usize = 4 << 20;

/// What an entry costs beyond its key and value.
const ENTRY_OVERHEAD: usize = 128;

/// Nobody waits for a write, so it gets at least this long before it counts as a failure.
const PUT_PATIENCE: Duration = Duration::from_secs(1);

/// A stream that expires takes its unread entries and consumer groups along, which no quiet spell may cause.
const LEAST_STREAM_TTL: Duration = Duration::from_hours(24 * 90);

/// Each has a connection of its own, so that a refused command or a backlog in one spares the others.
#[derive(Clone, Copy, Debug)]
pub enum Duty {
    Lookups,
    RateLimits,
    ClickStream,
}

impl Duty {
    fn when_down(self) -> &'static str {
        match self {
            Self::Lookups => "lookups go to the store",
            Self::RateLimits => "this node counts rate limits by itself",
            Self::ClickStream => "clicks miss the stream",
        }
    }
}

pub struct Redis {
    dialer: Arc<Dialer>,
    breaker: Arc<Breaker>,
    put_budget: Arc<Semaphore>,
    ttl: Duration,
    timeout: Duration,
}

impl Redis {
    /// Checks the settings. Connects to nothing.
    pub fn configured(settings: &Settings, duty: Duty) -> Result<Option<Self>, ConfigError> {
        settings.redis.as_ref().map(|settings| Self::new(settings, duty)).transpose()
    }

    fn new(settings: &RedisSettings, duty: Duty) -> Result<Self, ConfigError> {
        if settings.ttl < Duration::from_millis(1) || settings.timeout.is_zero() {
            return Err(ConfigError::one("redis", "ttl and timeout must be above zero"));
        }
        let dialer = Arc::new(Dialer::new(settings)?);
        Ok(Self {
            breaker: Arc::new(Breaker::new(duty, dialer.clone(), settings.timeout)),
            dialer,
            put_budget: Arc::new(Semaphore::new(PUT_BUDGET)),
            ttl: settings.ttl,
            timeout: settings.timeout,
        })
    }

    /// The value of each key, or `None` if Redis cannot say in time.
    pub async fn get(&self, keys: &[String]) -> Option<Vec<Option<Vec<u8>>>> {
        if keys.is_empty() {
            return Some(Vec::new());
        }
        let deadline = Instant::now() + self.timeout;
        let circuit = self.breaker.circuit(deadline).await?;
        circuit.judge(timeout_at(deadline, circuit.connection.get(keys)).await)
    }

    /// Stores entries in the background, or drops them if Redis is down or behind.
    pub fn put(&self, entries: Vec<(String, Vec<u8>)>) {
        if entries.is_empty() || self.breaker.is_open() {
            return;
        }
        let bytes: usize = entries.iter().map(|(key, value)| key.len() + value.len() + ENTRY_OVERHEAD).sum();
        let Ok(permit) = self.put_budget.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX)) else {
            return;
        };
        let (breaker, ttl) = (self.breaker.clone(), self.ttl);
        let deadline = Instant::now() + self.timeout.max(PUT_PATIENCE);
        tokio::spawn(async move {
            if let Some(circuit) = breaker.circuit(deadline).await {
                circuit.judge(timeout_at(deadline, circuit.connection.put(&entries, ttl)).await);
            }
            drop(permit);
        });
    }

    /// Adds to a count that lapses `window` after it began. Gives the sum and the time left.
    pub async fn count(&self, key: &str, more: u64, window: Duration) -> Option<(u64, Duration)> {
        let deadline = Instant::now() + self.timeout;
        let circuit = self.breaker.circuit(deadline).await?;
        circuit.judge(timeout_at(deadline, circuit.connection.count(key, more, window)).await)?
    }

    /// As [`Self::count`], but only reads, and gives `None` also where nothing has been counted.
    pub async fn counted(&self, key: &str) -> Option<(u64, Duration)> {
        let deadline = Instant::now() + self.timeout;
        let circuit = self.breaker.circuit(deadline).await?;
        circuit.judge(timeout_at(deadline, circuit.connection.counted(key)).await)?
    }

    /// Adds entries to a stream, which Redis trims to about `max_length`. `false` if they may not have arrived.
    pub async fn append(&self, key: &str, max_length: u64, entries: &[Vec<(&str, impl AsRef<str>)>]) -> bool {
        let deadline = Instant::now() + self.timeout.max(PUT_PATIENCE);
        let Some(circuit) = self.breaker.circuit(deadline).await else { return false };
        let appended = circuit.connection.append(key, max_length, entries, self.ttl.max(LEAST_STREAM_TTL));
        circuit.judge(timeout_at(deadline, appended).await).unwrap_or(false)
    }

    /// Tries reading and writing on a connection of its own, and names what is wrong.
    pub async fn check(&self) -> Result<(), String> {
        self.dialer.connect().await.map(drop)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.breaker.stop();
    }
}
