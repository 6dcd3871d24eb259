//! The sections of the configuration that concern listeners and upstreams, with their defaults.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use http::uri::{Authority, PathAndQuery};
use serde::Deserialize;

use super::Parsed;
use super::load::{address, duration, duration_or_zero, list, optional_duration};
use super::sites::HostName;

/// PEM files: a chain that begins with the server's certificate, and its private key.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertificateFiles {
    pub cert: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    pub certificates: Vec<CertificateFiles>,
    pub redirect_http: bool,
    pub acme: Option<AcmeSettings>,
}

impl Default for TlsSettings {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 8443)),
            certificates: Vec::new(),
            redirect_http: false,
            acme: None,
        }
    }
}

impl TlsSettings {
    /// What a reload cannot change.
    pub(super) fn fixed_part(&self) -> impl PartialEq {
        (self.listen, self.redirect_http, self.acme.clone().map(|acme| AcmeSettings { hosts: Vec::new(), ..acme }))
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AcmeSettings {
    pub email: Option<String>,
    pub directory: String,
    /// Certificate authorities to trust for the directory, in place of the system's.
    pub ca_file: Option<PathBuf>,
    #[serde(deserialize_with = "list")]
    pub hosts: Vec<HostName>,
    /// Unset: after two thirds of a certificate's life.
    #[serde(deserialize_with = "optional_duration")]
    pub renew_after: Option<Duration>,
}

impl Default for AcmeSettings {
    fn default() -> Self {
        let directory = "https://acme-v02.api.letsencrypt.org/directory".to_owned();
        Self { email: None, directory, ca_file: None, hosts: Vec::new(), renew_after: None }
    }
}

/// How one site's upstreams are reached.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProxySettings {
    /// Sent in place of the visitor's `Host`.
    pub host: Option<Parsed<Authority>>,
    /// The name that an HTTPS upstream's certificate must have, if not the one in its URL.
    pub server_name: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub client_certificate: Option<CertificateFiles>,
    pub http2: bool,
    pub health_path: Option<Parsed<PathAndQuery>>,
    #[serde(deserialize_with = "duration")]
    pub health_every: Duration,
}

impl Default for ProxySettings {
    fn default() -> Self {
        Self {
            host: None,
            server_name: None,
            ca_file: None,
            client_certificate: None,
            http2: false,
            health_path: None,
            health_every: Duration::from_secs(2),
        }
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitSettings {
    /// Unset: as many as the limit on open files leaves room for.
    pub connections: Option<NonZeroU32>,
    pub head_kb: NonZeroU32,
    #[serde(deserialize_with = "duration")]
    pub head_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub idle_timeout: Duration,
    pub http2_streams: NonZeroU32,
    pub http2_resets: NonZeroU32,
    #[serde(deserialize_with = "duration")]
    pub upstream_connect_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub upstream_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub websocket_idle_timeout: Duration,
    #[serde(deserialize_with = "duration_or_zero")]
    pub drain_delay: Duration,
    #[serde(deserialize_with = "duration")]
    pub drain_timeout: Duration,
}

impl LimitSettings {
    pub fn head_bytes(&self) -> u32 {
        self.head_kb.get().saturating_mul(1024)
    }
}

impl Default for LimitSettings {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).expect("not zero");
        Self {
            connections: None,
            head_kb: count(64),
            head_timeout: Duration::from_secs(15),
            // Above the 60 s of common load balancers, which must be the side that closes.
            idle_timeout: Duration::from_secs(75),
            http2_streams: count(128),
            // A browser that leaves a page may cancel all its streams at once.
            http2_resets: count(256),
            upstream_connect_timeout: Duration::from_secs(5),
            upstream_timeout: Duration::from_mins(5),
            websocket_idle_timeout: Duration::from_hours(1),
            drain_delay: Duration::ZERO,
            // Below the 30 s after which Kubernetes kills, so that clicks are still saved.
            drain_timeout: Duration::from_secs(20),
        }
    }
}
