//! The settings of what a node records and passes on: clicks, webhooks and logs.

use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use serde::Deserialize;

use super::load::duration;
use super::{Parsed, WebUrl};

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClickSettings {
    #[serde(deserialize_with = "duration")]
    pub fold_every: Duration,
}

impl Default for ClickSettings {
    fn default() -> Self {
        Self { fold_every: Duration::from_mins(5) }
    }
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GeoipSettings {
    pub database: Option<PathBuf>,
    /// Believed only from a trusted proxy, and then before the database.
    pub header: Option<Parsed<http::HeaderName>>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    pub url: WebUrl,
    pub secret: WebhookSecret,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct WebhookSecret(pub Vec<u8>);

impl TryFrom<String> for WebhookSecret {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let key = base64::engine::general_purpose::STANDARD.decode(text.trim_start_matches("whsec_")).ok();
        key.filter(|key| key.len() >= 16)
            .map(Self)
            .ok_or("expected whsec_ and 16 bytes or more in base64, as from `openssl rand -base64 32`")
    }
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    pub level: LogLevel,
    pub format: LogFormat,
    /// A file, or `-` for standard output.
    pub access: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}
