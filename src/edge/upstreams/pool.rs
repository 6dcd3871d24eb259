//! The upstreams of one site.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use arc_swap::ArcSwap;
use futures::future::join_all;
use pingora::protocols::ALPN;
use pingora::upstreams::peer::HttpPeer;
use pingora::utils::tls::{CertKey, WrappedX509, parse_x509};
use url::Url;

use super::Endpoint;
use crate::config::{ConfigError, ProxySettings, Settings};
use crate::edge::tls::pem;
use crate::link::Site;

const RESOLVE_TIMEOUT: Duration = Duration::from_secs(3);

/// Below the 5 s after which Node and Apache close theirs, so that a request never meets a closing connection.
pub const IDLE_CONNECTION_TIMEOUT: Duration = Duration::from_secs(4);

const HTTP2_STREAMS_PER_CONNECTION: usize = 100;

pub struct Pool {
    pub site: Arc<str>,
    pub public_url: Url,
    pub settings: ProxySettings,
    upstreams: Vec<Url>,
    /// Everything but the address and the name.
    model: HttpPeer,
    endpoints: ArcSwap<Vec<Arc<Endpoint>>>,
    turn: AtomicUsize,
    has_unresolved_name: AtomicBool,
}

impl Pool {
    pub(super) fn new(settings: &Settings, site: &Site) -> Result<Self, ConfigError> {
        let ((proxy, key), limits) = (settings.proxy_of(site), &settings.limits);
        let mut model = HttpPeer::new(SocketAddr::from(([0; 4], 0)), false, String::new());
        // Pingora pools connections by address, whichever authority vouched for them.
        model.group_key = rand::random();
        let options = &mut model.options;
        options.total_connection_timeout = Some(limits.upstream_connect_timeout);
        options.read_timeout = Some(limits.upstream_timeout);
        options.write_timeout = Some(limits.upstream_timeout);
        options.idle_timeout = Some(IDLE_CONNECTION_TIMEOUT);
        if proxy.http2 {
            (options.alpn, options.max_h2_streams) = (ALPN::H2, HTTP2_STREAMS_PER_CONNECTION);
        }
        if let Some(file) = &proxy.ca_file {
            let authorities =
                pem::chain_in(file).map_err(|cause| ConfigError::one(format_args!("{key}proxy.ca_file"), cause))?;
            options.ca =
                Some(authorities.iter().map(|authority| WrappedX509::new(authority.to_vec(), parse_x509)).collect());
        }
        if let Some(files) = &proxy.client_certificate {
            let identity = pem::Identity::read(files)
                .map_err(|cause| ConfigError::one(format_args!("{key}proxy.client_certificate"), cause))?;
            let chain = identity.certified.cert.iter().map(|certificate| certificate.to_vec()).collect();
            model.client_cert_key = Some(Arc::new(CertKey::new(chain, identity.key.secret_der().to_vec())));
        }
        Ok(Self {
            site: site.name.clone(),
            public_url: site.public_url.clone(),
            settings: proxy.clone(),
            upstreams: site.upstreams.clone(),
            model,
            endpoints: ArcSwap::default(),
            turn: 0.into(),
            has_unresolved_name: false.into(),
        })
    }

    pub(super) fn endpoints(&self) -> Arc<Vec<Arc<Endpoint>>> {
        self.endpoints.load_full()
    }

    pub fn endpoint_count(&self) -> usize {
        self.endpoints.load().len()
    }

    /// The next address that has not been `tried`. One that is down is a last resort, since a check can be wrong.
    pub fn pick(&self, tried: &[Arc<Endpoint>]) -> Option<Arc<Endpoint>> {
        let endpoints = self.endpoints.load();
        let turn = if endpoints.len() > 1 { self.turn.fetch_add(1, Relaxed) } else { 0 };
        let untried = || endpoints.iter().filter(|endpoint| !tried.iter().any(|other| Arc::ptr_eq(endpoint, other)));
        let in_turn = |is_down| {
            let alike = || untried().filter(move |endpoint| endpoint.is_down() == is_down);
            alike().nth(turn % alike().count().max(1))
        };
        in_turn(false).or_else(|| in_turn(true)).or_else(|| untried().next()).cloned()
    }

    /// A reload forgets neither which addresses are down, nor those of a name that does not resolve just now.
    pub(super) fn take_over_from(&self, before: &Self) {
        let (resolved, earlier) = (self.endpoints(), before.endpoints());
        let is_unresolved =
            |url: &Url| self.upstreams.contains(url) && resolved.iter().all(|endpoint| endpoint.url != *url);
        let kept = earlier.iter().filter(|old| is_unresolved(&old.url)).map(|old| self.endpoint(&old.url, old.address));
        let endpoints: Vec<_> = resolved.iter().cloned().chain(kept).collect();
        for endpoint in &endpoints {
            earlier.iter().find(|old| old.address == endpoint.address).inspect(|old| endpoint.copy_health(old));
        }
        self.endpoints.store(Arc::new(endpoints));
    }

    /// Looks the names up again. One that does not resolve keeps its last addresses.
    pub(super) async fn resolve(&self) {
        let (known, mut endpoints, mut fault) = (self.endpoints(), Vec::new(), None);
        for (url, found) in self.upstreams.iter().zip(join_all(self.upstreams.iter().map(addresses)).await) {
            let before = known.iter().filter(|endpoint| endpoint.url == *url);
            match found {
                Ok(addresses) => endpoints.extend(addresses.into_iter().map(|address| {
                    before
                        .clone()
                        .find(|endpoint| endpoint.address == address)
                        .cloned()
                        .unwrap_or_else(|| self.endpoint(url, address))
                })),
                Err(error) => {
                    endpoints.extend(before.cloned());
                    fault = Some((url, error));
                }
            }
        }
        self.endpoints.store(Arc::new(endpoints));
        if let (false, Some((url, error))) = (self.has_unresolved_name.swap(fault.is_some(), Relaxed), fault) {
            tracing::warn!(upstream = %url, %error, "an upstream's name does not resolve");
        }
    }

    fn endpoint(&self, url: &Url, address: SocketAddr) -> Arc<Endpoint> {
        let name =
            self.settings.server_name.as_deref().filter(|name| !name.is_empty()).or(url.host_str()).unwrap_or_default();
        let HttpPeer { _address, scheme, sni, .. } =
            HttpPeer::new(address, url.scheme() == "https", name.trim_matches(['[', ']']).to_owned());
        Arc::new(Endpoint::new(url.clone(), address, HttpPeer { _address, scheme, sni, ..self.model.clone() }))
    }
}

/// Sorted, because resolvers rotate their answers.
async fn addresses(url: &Url) -> std::io::Result<Vec<SocketAddr>> {
    let url = url.clone();
    let mut addresses =
        tokio::time::timeout(RESOLVE_TIMEOUT, tokio::task::spawn_blocking(move || url.socket_addrs(|| None)))
            .await???;
    addresses.sort();
    addresses.dedup();
    Ok(addresses)
}
