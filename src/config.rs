//! YAML and environment into checked settings. `conf/waypost.yaml` documents every key.

mod admin;
mod edge;
mod guards;
mod links;
mod load;
mod records;
mod sites;
mod storage;
mod values;

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::link::HostSet;
pub(crate) use admin::*;
pub(crate) use edge::*;
pub(crate) use guards::*;
pub(crate) use links::*;
pub(crate) use records::*;
pub(crate) use sites::{BaseUrl, SiteSettings, local_url};
pub(crate) use storage::*;
pub(crate) use values::*;

/// Everything that can be configured, checked.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "load::address")]
    pub(crate) listen: SocketAddr,
    pub(crate) threads: Option<NonZeroUsize>,
    pub(crate) public_url: Option<BaseUrl>,
    #[serde(deserialize_with = "load::list")]
    pub(crate) hosts: Vec<sites::HostName>,
    #[serde(deserialize_with = "load::list")]
    pub(crate) upstreams: Vec<BaseUrl>,
    pub(crate) link_prefix: sites::LinkPrefix,
    pub(crate) proxy: ProxySettings,
    pub(crate) sites: BTreeMap<String, SiteSettings>,
    #[serde(deserialize_with = "load::list")]
    pub(crate) trusted_proxies: Vec<Network>,
    pub(crate) proxy_protocol: bool,
    pub(crate) tls: Option<TlsSettings>,
    pub(crate) visitor_pages: Option<PathBuf>,
    pub(crate) admin: AdminSettings,
    pub(crate) store: StoreSettings,
    pub(crate) redis: Option<RedisSettings>,
    pub(crate) cache: CacheSettings,
    pub(crate) clicks: ClickSettings,
    pub(crate) geoip: GeoipSettings,
    pub(crate) webhooks: Vec<WebhookSettings>,
    pub(crate) codes: CodeSettings,
    pub(crate) links: LinkSettings,
    pub(crate) targets: TargetSettings,
    pub(crate) previews: PreviewSettings,
    pub(crate) public: PublicSettings,
    pub(crate) rate_limits: RateLimitSettings,
    #[serde(deserialize_with = "load::list")]
    pub(crate) blocked_addresses: Vec<Network>,
    pub(crate) retention: RetentionSettings,
    pub(crate) limits: LimitSettings,
    pub(crate) log: LogSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 8080)),
            threads: None,
            public_url: None,
            hosts: Vec::new(),
            upstreams: Vec::new(),
            link_prefix: sites::LinkPrefix::default(),
            proxy: ProxySettings::default(),
            sites: BTreeMap::new(),
            proxy_protocol: false,
            tls: None,
            trusted_proxies: Vec::new(),
            visitor_pages: None,
            admin: AdminSettings::default(),
            store: StoreSettings::default(),
            redis: None,
            cache: CacheSettings::default(),
            clicks: ClickSettings::default(),
            geoip: GeoipSettings::default(),
            webhooks: Vec::new(),
            codes: CodeSettings::default(),
            links: LinkSettings::default(),
            targets: TargetSettings::default(),
            previews: PreviewSettings::default(),
            public: PublicSettings::default(),
            rate_limits: RateLimitSettings::default(),
            blocked_addresses: Vec::new(),
            retention: RetentionSettings::default(),
            limits: LimitSettings::default(),
            log: LogSettings::default(),
        }
    }
}

impl Settings {
    /// Reads a YAML file, if there is one, and then the `WAYPOST_*` variables over it.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let text = match file {
            Some(file) => std::fs::read_to_string(file).map_err(|error| ConfigError::one(file.display(), error))?,
            None => String::new(),
        };
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        load::settings(&text, variables)
    }

    /// Reads YAML text alone, for a proxy that keeps it inside its own configuration.
    pub fn from_yaml(text: &str) -> Result<Self, ConfigError> {
        load::settings(text, std::iter::empty())
    }

    /// The sections that differ from `other`'s, of those that a reload cannot change.
    pub(crate) fn keys_that_need_a_restart(&self, other: &Self) -> impl Iterator<Item = &'static str> {
        let sections = [
            ("listen", self.listen == other.listen),
            ("threads", self.threads == other.threads),
            ("proxy_protocol", self.proxy_protocol == other.proxy_protocol),
            ("tls", self.tls.as_ref().map(TlsSettings::fixed_part) == other.tls.as_ref().map(TlsSettings::fixed_part)),
            (
                "admin",
                (self.admin.listen, self.admin.certificates.is_empty())
                    == (other.admin.listen, other.admin.certificates.is_empty()),
            ),
            ("visitor_pages", self.visitor_pages == other.visitor_pages),
            ("log", self.log == other.log),
            ("store", self.store == other.store),
            ("redis", self.redis == other.redis),
            ("cache", self.cache == other.cache),
            ("clicks", self.clicks == other.clicks),
            ("geoip.header", self.geoip.header == other.geoip.header),
            ("webhooks", self.webhooks == other.webhooks),
            ("previews", self.previews == other.previews),
            ("retention", self.retention == other.retention),
            ("limits", self.limits == other.limits),
        ];
        sections.into_iter().filter(|(_, is_same)| !is_same).map(|(key, _)| key)
    }

    /// The faults that lie between keys, or that a key's type cannot rule out.
    fn faults(&self) -> Vec<String> {
        let mut faults = [self.site_faults(), self.sign_on_faults()].concat();
        let mut require = |holds: bool, fault: &str| {
            if !holds {
                faults.push(fault.to_owned());
            }
        };
        require(self.listen != self.admin.listen || self.listen.port() == 0, "admin.listen: must differ from `listen`");
        require(
            self.store.replicas.is_empty() || self.store.url.is_postgres(),
            "store.replicas: only a Postgres store has replicas",
        );
        require(
            self.store.replicas.iter().all(StoreUrl::is_postgres),
            "store.replicas: each must be a postgres:// URL",
        );
        require(
            !self.proxy_protocol || !self.trusted_proxies.is_empty(),
            "proxy_protocol: needs the load balancers' addresses in `trusted_proxies`",
        );
        if let Some(tls) = &self.tls {
            require(
                !tls.certificates.is_empty() || tls.acme.is_some(),
                "tls.certificates: give at least one, or set `tls.acme`",
            );
            require(
                ![self.listen, self.admin.listen].contains(&tls.listen) || tls.listen.port() == 0,
                "tls.listen: must differ from `listen` and `admin.listen`",
            );
            require(
                tls.acme.is_none() || !self.acme_hosts().is_empty(),
                "tls.acme.hosts: name at least one host, here or in a site's `public_url`",
            );
        }
        require(
            self.geoip.header.is_none() || !self.trusted_proxies.is_empty(),
            "geoip.header: needs the CDN's addresses in `trusted_proxies`",
        );
        if let Some(name) = &self.public.site {
            let sites = self.sites();
            let site = sites.named(name);
            require(site.is_some(), "public.site: must be `default` or the name of one of `sites`");
            require(
                site.is_none_or(|site| !site.has_pages() || site.link_prefix != "/"),
                "public.site: the form needs a path of its own, so a site with upstreams needs a `link_prefix`",
            );
        }
        require(
            self.public.known_hosts.iter().all(|host| HostSet::default().add(host)),
            "public.known_hosts: each must be a host",
        );
        require((4..=32).contains(&self.codes.length()), "codes.length: must be from 4 to 32");
        require(
            self.links.max_lifetime.is_none() || self.links.default_lifetime <= self.links.max_lifetime,
            "links.default_lifetime: must not exceed `links.max_lifetime`",
        );
        faults
    }
}

/// Every fault of a configuration, each with its key.
#[derive(thiserror::Error)]
pub struct ConfigError(Vec<String>);

impl ConfigError {
    pub(crate) fn one(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(vec![format!("{place}: {cause}")])
    }

    pub(crate) fn unless_any(faults: Vec<String>) -> Result<(), Self> {
        if faults.is_empty() { Ok(()) } else { Err(Self(faults)) }
    }

    pub(crate) fn faults(&self) -> &[String] {
        &self.0
    }
}

impl FromIterator<Self> for ConfigError {
    fn from_iter<I: IntoIterator<Item = Self>>(errors: I) -> Self {
        Self(errors.into_iter().flat_map(|error| error.0).collect())
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the configuration is faulty:\n  {}", self.0.join("\n  "))
    }
}

// A `main` that returns this error prints its `Debug` form.
impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
