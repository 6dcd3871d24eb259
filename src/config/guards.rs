//! The sections of the configuration that keep links and visitors from abuse, with their defaults.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::load::{duration, list};
use super::{Network, WebUrl};

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TargetSettings {
    #[serde(deserialize_with = "list")]
    pub allowed_hosts: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub allowed_files: Vec<PathBuf>,
    #[serde(deserialize_with = "list")]
    pub blocked_hosts: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub blocked_files: Vec<PathBuf>,
    pub safe_browsing: Option<SafeBrowsingSettings>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SafeBrowsingSettings {
    pub api_key: String,
    /// Unset: Google's.
    pub url: Option<WebUrl>,
    #[serde(default = "daily", deserialize_with = "duration")]
    pub recheck_every: Duration,
}

fn daily() -> Duration {
    Duration::from_hours(24)
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PreviewSettings {
    pub fetch: bool,
    #[serde(deserialize_with = "duration")]
    pub check_every: Duration,
    /// Private addresses that may be fetched all the same.
    #[serde(deserialize_with = "list")]
    pub allowed_networks: Vec<Network>,
}

impl Default for PreviewSettings {
    fn default() -> Self {
        Self { fetch: false, check_every: Duration::from_hours(24 * 7), allowed_networks: Vec::new() }
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PublicSettings {
    /// Unset: nobody may shorten without a key.
    pub site: Option<String>,
    #[serde(deserialize_with = "duration")]
    pub lifetime: Duration,
    /// Targets on these get no warning page.
    #[serde(deserialize_with = "list")]
    pub known_hosts: Vec<String>,
    /// Whether previews offer the report form on other sites too.
    pub reports_everywhere: bool,
}

impl Default for PublicSettings {
    fn default() -> Self {
        Self { site: None, lifetime: Duration::from_hours(24 * 30), known_hosts: Vec::new(), reports_everywhere: false }
    }
}

/// `None` is no limit.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimitSettings {
    pub key_calls: Option<Rate>,
    pub custom_codes: Option<Rate>,
    pub failed_sign_ins: Option<Rate>,
    pub wrong_passwords: Option<Rate>,
    pub anonymous_writes: Option<Rate>,
    pub anonymous_reads: Option<Rate>,
    pub misses: Option<Rate>,
}

impl Default for RateLimitSettings {
    fn default() -> Self {
        let (minute, hour) = (Duration::from_mins(1), Duration::from_hours(1));
        Self {
            key_calls: None,
            custom_codes: Some(Rate { count: 20_000, window: hour }),
            failed_sign_ins: Some(Rate { count: 60, window: minute }),
            wrong_passwords: Some(Rate { count: 10, window: minute }),
            anonymous_writes: Some(Rate { count: 30, window: hour }),
            anonymous_reads: Some(Rate { count: 120, window: minute }),
            misses: None,
        }
    }
}

/// Written `30/h` or `100/10m`.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    pub count: u64,
    pub window: Duration,
}

impl TryFrom<String> for Rate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = || {
            let (count, window) = text.split_once('/').map(|(count, window)| (count.trim(), window.trim()))?;
            let window =
                humantime::parse_duration(window).or_else(|_| humantime::parse_duration(&format!("1{window}"))).ok()?;
            let is_sensible = (Duration::from_secs(1)..=Duration::from_hours(24 * 366)).contains(&window);
            Some(Self { count: count.parse().ok().filter(|&count| count > 0 && is_sensible)?, window })
        };
        parse().ok_or("expected a count and a time of a second or more, such as 30/h or 100/10m, or null for no limit")
    }
}
