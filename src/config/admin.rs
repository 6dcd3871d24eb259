//! The admin listener, and who may sign in to its dashboard.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::load::{address, duration, list};
use super::{BaseUrl, CertificateFiles, Settings};

/// The names of the dashboard's cookies begin with this, perhaps after `__Host-`.
pub const DASHBOARD_COOKIE: &str = "waypost_admin";

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdminSettings {
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    /// With any, the listener speaks TLS.
    pub certificates: Vec<CertificateFiles>,
    /// Where browsers reach it.
    pub public_url: Option<BaseUrl>,
    #[serde(deserialize_with = "duration")]
    pub sign_in_lifetime: Duration,
    #[serde(deserialize_with = "duration")]
    pub sign_in_idle_timeout: Duration,
    pub oidc: Option<OidcSettings>,
}

impl Default for AdminSettings {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 8081)),
            certificates: Vec::new(),
            public_url: None,
            sign_in_lifetime: Duration::from_hours(12),
            sign_in_idle_timeout: Duration::from_hours(2),
            oidc: None,
        }
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OidcSettings {
    /// Compared with the provider's own word byte for byte, so it is kept as it was given.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    #[serde(deserialize_with = "list")]
    pub scopes: Vec<String>,
    pub groups_claim: String,
    /// For a provider that vouches for its addresses without sending `email_verified`.
    pub trust_addresses: bool,
    /// The first that fits a person counts.
    pub roles: Vec<Grant>,
}

impl Default for OidcSettings {
    fn default() -> Self {
        Self {
            issuer: String::new(),
            client_id: String::new(),
            client_secret: None,
            scopes: vec!["email".to_owned(), "profile".to_owned()],
            groups_claim: "groups".to_owned(),
            trust_addresses: false,
            roles: Vec::new(),
        }
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub role: Role,
    #[serde(default, deserialize_with = "list")]
    pub groups: Vec<String>,
    /// Whole addresses, or `@example.com` for all of a domain.
    #[serde(default, deserialize_with = "list")]
    pub addresses: Vec<String>,
    /// Empty: all.
    #[serde(default, deserialize_with = "list")]
    pub sites: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Everything.
    Admin,
    /// Makes links, and sees and changes their own.
    Editor,
    /// Sees every link, and changes nothing.
    Viewer,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Editor => "editor",
            Self::Viewer => "viewer",
        }
    }
}

/// Whether nobody on the way can read or change what is sent there.
pub fn is_private_channel(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
}

impl Settings {
    pub(super) fn sign_on_faults(&self) -> Vec<String> {
        let Some(oidc) = &self.admin.oidc else { return Vec::new() };
        let (sites, mut grants) = (self.sites(), oidc.roles.iter());
        let addresses = || oidc.roles.iter().flat_map(|grant| &grant.addresses);
        let requirements = [
            (
                self.admin.public_url.is_some(),
                "admin.public_url: `admin.oidc` needs it, for the way back from the provider",
            ),
            (
                Url::parse(&oidc.issuer).is_ok_and(|url| is_private_channel(&url)),
                "admin.oidc.issuer: must be an https:// URL, or an http:// one on loopback",
            ),
            (!oidc.client_id.is_empty(), "admin.oidc.client_id: is required"),
            (
                grants.all(|grant| !grant.groups.is_empty() || !grant.addresses.is_empty()),
                "admin.oidc.roles: each needs `groups` or `addresses`",
            ),
            (
                addresses().all(|address| address.contains('@') && !address.contains('*')),
                "admin.oidc.roles: an address is a whole one, or a domain such as \"@example.com\"",
            ),
            (
                oidc.roles.iter().flat_map(|grant| &grant.sites).all(|name| sites.named(name).is_some()),
                "admin.oidc.roles: each of `sites` must be `default` or the name of a site",
            ),
        ];
        requirements.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault.to_owned()).collect()
    }
}
