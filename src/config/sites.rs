//! The settings of sites. The top level of the file describes the default site.

use std::collections::HashMap;
use std::net::SocketAddr;

use serde::Deserialize;
use url::{Host, Position, Url};

use super::load::list;
use super::{ProxySettings, Settings, WebUrl};
use crate::link::{DEFAULT_SITE, Site, Sites};

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SiteSettings {
    public_url: Option<BaseUrl>,
    #[serde(deserialize_with = "list")]
    hosts: Vec<HostName>,
    #[serde(deserialize_with = "list")]
    upstreams: Vec<BaseUrl>,
    link_prefix: LinkPrefix,
    proxy: ProxySettings,
}

impl SiteSettings {
    fn site(&self, name: &str, listen: SocketAddr) -> Site {
        let public_url = self.public_url.clone().map_or_else(|| local_url(listen), |url| url.0);
        let own_host = public_url.host_str().map(|host| host.trim_end_matches('.').to_owned());
        Site {
            name: name.into(),
            hosts: own_host.into_iter().chain(self.hosts.iter().map(|host| host.0.clone())).collect(),
            public_url,
            link_prefix: self.link_prefix.0.clone(),
            upstreams: self.upstreams.iter().map(|url| url.0.clone()).collect(),
        }
    }
}

/// How a listener is reached from its own machine.
pub fn local_url(listen: SocketAddr) -> Url {
    let host = match listen {
        any if any.ip().is_unspecified() => "localhost".to_owned(),
        SocketAddr::V4(address) => address.ip().to_string(),
        SocketAddr::V6(address) => format!("[{}]", address.ip()),
    };
    Url::parse(&format!("http://{host}:{}", listen.port())).expect("an address and port make a URL")
}

impl Settings {
    pub(crate) fn sites(&self) -> Sites {
        let default = SiteSettings {
            public_url: self.public_url.clone(),
            hosts: self.hosts.clone(),
            upstreams: self.upstreams.clone(),
            link_prefix: self.link_prefix.clone(),
            proxy: ProxySettings::default(),
        };
        let others = self.sites.iter().map(|(name, site)| site.site(name, self.listen));
        Sites::new(default.site(DEFAULT_SITE, self.listen), others)
    }

    /// How a site's upstreams are reached, and the key under which that is set.
    pub(crate) fn proxy_of(&self, site: &Site) -> (&ProxySettings, String) {
        match self.sites.get(&*site.name) {
            Some(settings) => (&settings.proxy, format!("sites.{}.", site.name)),
            None => (&self.proxy, String::new()),
        }
    }

    /// The names to get certificates for: those listed, or else every site's that an authority could reach.
    pub(crate) fn acme_hosts(&self) -> Vec<String> {
        let listed = self.tls.iter().flat_map(|tls| &tls.acme).flat_map(|acme| &acme.hosts);
        let mut hosts: Vec<String> = listed.map(|host| host.0.clone()).collect();
        if hosts.is_empty() {
            let is_public = |host: &&String| host.contains('.') && matches!(Host::parse(host), Ok(Host::Domain(_)));
            hosts.extend(self.sites().iter().flat_map(|site| &site.hosts).filter(is_public).cloned());
        }
        hosts.sort();
        hosts.dedup();
        hosts
    }

    pub(super) fn site_faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for (name, site) in &self.sites {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
            if name == DEFAULT_SITE {
                faults.push(format!("sites.{name}: the top-level keys describe this site; choose another name"));
            } else if !is_plain || !(1..=64).contains(&name.len()) {
                faults.push(format!("sites.{name}: a name is 1 to 64 letters, digits, `.`, `_` and `-`"));
            }
            if site.public_url.is_none() {
                faults.push(format!("sites.{name}.public_url: is required, such as https://exa.mp"));
            }
        }
        let sites = self.sites();
        let has_url =
            |site: &&Site| self.sites.get(&*site.name).map_or(&self.public_url, |site| &site.public_url).is_some();
        let mut owners = HashMap::new();
        for site in sites.iter().filter(has_url) {
            for host in &site.hosts {
                if let Some(other) = owners.insert(host, &site.name).filter(|other| **other != site.name) {
                    faults.push(format!("sites.{}: the host {host} already belongs to the site `{other}`", site.name));
                }
            }
        }
        faults
    }
}

/// `http://` or `https://`, a host, perhaps a port, and nothing more.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(pub Url);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let WebUrl(url) = text.try_into()?;
        if !url[Position::BeforeUsername..Position::BeforeHost].is_empty() {
            return Err("may not hold a name or password");
        }
        if &url[Position::BeforePath..] != "/" {
            return Err("may not have a path or query; `link_prefix` keeps links under one path");
        }
        Ok(Self(url))
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct HostName(String);

impl TryFrom<String> for HostName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Host::parse(text.trim_end_matches('.')) {
            Ok(host) if !text.contains('*') => Ok(Self(host.to_string())),
            _ => Err(format!("`{text}` is not a host name; leave out any scheme, port or wildcard")),
        }
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct LinkPrefix(String);

impl Default for LinkPrefix {
    fn default() -> Self {
        Self("/".to_owned())
    }
}

impl TryFrom<String> for LinkPrefix {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut prefix = String::from("/");
        for segment in text.split('/').filter(|segment| !segment.is_empty()) {
            let is_plain = segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~@+!".contains(&byte));
            if !is_plain || matches!(segment, "." | "..") {
                return Err("expected a path such as /go/, of letters, digits and `-._~@+!`");
            }
            prefix.extend([segment, "/"]);
        }
        Ok(Self(prefix))
    }
}
