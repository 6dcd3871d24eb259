//! The settings of the store, of the caches before it, and of how long it keeps things.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::load::{duration, list, optional_duration};

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSettings {
    pub url: StoreUrl,
    #[serde(deserialize_with = "list")]
    pub replicas: Vec<StoreUrl>,
    /// For writes and reports. Lookups and the feed have a few more of their own.
    pub connections: NonZeroU32,
    /// The longest wait for a connection, a lock or a statement.
    #[serde(deserialize_with = "duration")]
    pub timeout: Duration,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            url: StoreUrl::Sqlite("data/waypost.db".into()),
            replicas: Vec::new(),
            connections: const { NonZeroU32::new(6).expect("not zero") },
            timeout: Duration::from_secs(5),
        }
    }
}

/// Has no `Debug` or `Display`, because it may hold a password.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum StoreUrl {
    Sqlite(PathBuf),
    Postgres(String),
}

impl StoreUrl {
    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }
}

impl TryFrom<String> for StoreUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        match url.split_once("://") {
            Some(("sqlite", path)) if !path.is_empty() && path != ":memory:" => Ok(Self::Sqlite(path.into())),
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url)),
            _ => Err("expected sqlite://relative/path, sqlite:///absolute/path or postgres://..."),
        }
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RedisSettings {
    pub url: String,
    /// Certificate authorities to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    pub prefix: String,
    #[serde(deserialize_with = "duration")]
    pub ttl: Duration,
    /// Past this a lookup goes to the store.
    #[serde(deserialize_with = "duration")]
    pub timeout: Duration,
    /// Unset: clicks go to no stream.
    pub click_stream_length: Option<NonZeroU64>,
}

impl Default for RedisSettings {
    fn default() -> Self {
        Self {
            url: "redis://127.0.0.1:6379".to_owned(),
            ca_file: None,
            prefix: "waypost:".to_owned(),
            ttl: Duration::from_hours(24),
            timeout: Duration::from_millis(100),
            click_stream_length: None,
        }
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CacheSettings {
    pub memory_mb: u32,
    pub filter_mb: NonZeroU32,
    /// Unset: only where the store is SQLite and there is no Redis.
    pub preload: Option<bool>,
    #[serde(deserialize_with = "duration")]
    pub lookup_timeout: Duration,
}

impl Default for CacheSettings {
    fn default() -> Self {
        Self {
            memory_mb: 256,
            filter_mb: const { NonZeroU32::new(256).expect("not zero") },
            preload: None,
            lookup_timeout: Duration::from_millis(500),
        }
    }
}

/// How long things are kept. `None` is for ever.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionSettings {
    #[serde(deserialize_with = "optional_duration")]
    pub expired_links: Option<Duration>,
    #[serde(deserialize_with = "optional_duration")]
    pub history: Option<Duration>,
    #[serde(deserialize_with = "optional_duration")]
    pub statistics: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub idempotency_keys: Duration,
    #[serde(deserialize_with = "duration")]
    pub sweep_every: Duration,
}

impl Default for RetentionSettings {
    fn default() -> Self {
        Self {
            expired_links: None,
            history: None,
            statistics: None,
            idempotency_keys: Duration::from_hours(24),
            sweep_every: Duration::from_mins(1),
        }
    }
}
