//! The servers behind each site: their addresses, whose turn it is, and which are failing.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use foldhash::HashMap;
use pingora::connectors::http::v1::Connector;
use pingora::http::RequestHeader;
use pingora::upstreams::peer::HttpPeer;
use url::{Position, Url};

use crate::config::{LimitSettings, Network, Settings};
use crate::link::{Site, Sites};

const RESOLVE_EVERY: Duration = Duration::from_secs(5);
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(3);

/// An address that took no connection is tried last for this long.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(3);

/// Below the 5 s after which Node and Apache close theirs, so that a request never meets a closing connection.
const IDLE_CONNECTION_TIMEOUT: Duration = Duration::from_secs(4);

/// A probe reads this much of a body, in the hope of using the connection again.
const MAX_PROBE_BODY_BYTES: usize = 128 * 1024;
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Upstreams {
    routing: ArcSwap<Routing>,
    /// Loads the system's certificates, which most commands never need.
    probe_connector: OnceLock<Connector>,
}

pub struct Routing {
    pub sites: Arc<Sites>,
    trusted_proxies: Vec<Network>,
    pools: HashMap<Arc<str>, Pool>,
    limits: LimitSettings,
}

#[derive(Default)]
struct Pool {
    endpoints: ArcSwap<Vec<Arc<Endpoint>>>,
    turn: AtomicUsize,
}

/// One address of one upstream.
pub struct Endpoint {
    url: Url,
    address: SocketAddr,
    pub peer: HttpPeer,
    failed_at: ArcSwapOption<Instant>,
}

impl Endpoint {
    fn new(url: &Url, address: SocketAddr, limits: &LimitSettings) -> Self {
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let mut peer = HttpPeer::new(address, url.scheme() == "https", name.to_owned());
        let options = &mut peer.options;
        options.total_connection_timeout = Some(limits.upstream_connect_timeout);
        options.read_timeout = Some(limits.upstream_timeout);
        options.write_timeout = Some(limits.upstream_timeout);
        options.idle_timeout = Some(IDLE_CONNECTION_TIMEOUT);
        Self { url: url.clone(), address, peer, failed_at: ArcSwapOption::empty() }
    }

    pub fn note_failure(&self) {
        self.failed_at.store(Some(Arc::new(Instant::now())));
    }

    fn is_resting(&self) -> bool {
        self.failed_at.load().as_ref().is_some_and(|failed_at| failed_at.elapsed() < REST_AFTER_FAILURE)
    }
}

impl Routing {
    pub fn trusts(&self, peer: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.0.contains(&peer))
    }

    /// The next address of a site that has not been `tried`, preferring those that work.
    pub fn pick(&self, site: &Site, tried: &[Arc<Endpoint>]) -> Option<Arc<Endpoint>> {
        let pool = self.pools.get(&site.name)?;
        let endpoints = pool.endpoints.load();
        let untried = || endpoints.iter().filter(|endpoint| !tried.iter().any(|other| Arc::ptr_eq(endpoint, other)));
        let working = || untried().filter(|endpoint| !endpoint.is_resting());
        let turn = if endpoints.len() > 1 { pool.turn.fetch_add(1, Relaxed) } else { 0 };
        working().nth(turn % working().count().max(1)).or_else(|| untried().next()).cloned()
    }

    /// Looks names up again. One that does not resolve keeps its last addresses, and is a fault only without any.
    async fn resolve(&self) -> Vec<String> {
        let of_site = async |site: &Site| {
            let pool = &self.pools[&site.name];
            let (known, mut endpoints, mut faults) = (pool.endpoints.load_full(), Vec::new(), Vec::new());
            for url in &site.upstreams {
                let before = known.iter().filter(|endpoint| endpoint.url == *url);
                match addresses(url).await {
                    Ok(addresses) => endpoints.extend(addresses.into_iter().map(|address| {
                        let unchanged = before.clone().find(|endpoint| endpoint.address == address).cloned();
                        unchanged.unwrap_or_else(|| Arc::new(Endpoint::new(url, address, &self.limits)))
                    })),
                    Err(error) if before.clone().next().is_none() => {
                        faults.push(format!("{url} does not resolve: {error}"))
                    }
                    Err(_) => endpoints.extend(before.cloned()),
                }
            }
            pool.endpoints.store(Arc::new(endpoints));
            faults
        };
        futures::future::join_all(self.sites.iter().map(of_site).collect::<Vec<_>>()).await.concat()
    }
}

async fn addresses(url: &Url) -> std::io::Result<Vec<SocketAddr>> {
    let url = url.clone();
    tokio::time::timeout(RESOLVE_TIMEOUT, tokio::task::spawn_blocking(move || url.socket_addrs(|| None))).await??
}

impl Upstreams {
    pub async fn new(settings: &Settings, sites: Arc<Sites>) -> Self {
        let routing = ArcSwap::from_pointee(Self::routing_for(settings, sites).await);
        Self { routing, probe_connector: OnceLock::new() }
    }

    pub async fn reload(&self, settings: &Settings, sites: Arc<Sites>) {
        self.routing.store(Arc::new(Self::routing_for(settings, sites).await));
    }

    async fn routing_for(settings: &Settings, sites: Arc<Sites>) -> Routing {
        let routing = Routing {
            pools: sites.iter().map(|site| (site.name.clone(), Pool::default())).collect(),
            sites,
            trusted_proxies: settings.trusted_proxies.clone(),
            limits: settings.limits.clone(),
        };
        for fault in routing.resolve().await {
            tracing::warn!("the upstream {fault}");
        }
        routing
    }

    pub(super) fn routing(&self) -> arc_swap::Guard<Arc<Routing>> {
        self.routing.load()
    }

    pub async fn keep_resolving(self: Arc<Self>) -> Infallible {
        loop {
            tokio::time::sleep(RESOLVE_EVERY).await;
            self.routing.load_full().resolve().await;
        }
    }

    /// The status that a site gives a visitor for a path, or why it gives none.
    pub async fn status_of(&self, site: &Site, path: &str) -> Result<u16, String> {
        self.first_answer(site, path, Vec::new()).await
    }

    /// Whether some address of this one upstream answers.
    pub async fn check(&self, site: &Site, upstream: &Url) -> Result<(), String> {
        let endpoints =
            self.routing.load().pools.get(&site.name).map(|pool| pool.endpoints.load_full()).unwrap_or_default();
        let others = endpoints.iter().filter(|endpoint| endpoint.url != *upstream).cloned().collect();
        self.first_answer(site, "/", others).await.map(drop).map_err(|cause| format!("{upstream}: {cause}"))
    }

    async fn first_answer(&self, site: &Site, path: &str, mut tried: Vec<Arc<Endpoint>>) -> Result<u16, String> {
        let mut cause = "its name does not resolve".to_owned();
        while let Some(endpoint) = self.routing.load_full().pick(site, &tried) {
            match tokio::time::timeout(PROBE_TIMEOUT, self.ask(&endpoint, site, path)).await {
                Ok(Ok(status)) => return Ok(status),
                Ok(Err(error)) => cause = format!("{}: {}", endpoint.address, error.root_cause()),
                Err(_) => cause = format!("{}: no answer in {PROBE_TIMEOUT:?}", endpoint.address),
            }
            tried.push(endpoint);
        }
        Err(cause)
    }

    async fn ask(&self, endpoint: &Endpoint, site: &Site, path: &str) -> pingora::Result<u16> {
        let mut request = RequestHeader::build("GET", path.as_bytes(), None)?;
        request.insert_header("Host", &site.public_url[Position::BeforeHost..Position::AfterPort])?;
        request.insert_header("User-Agent", concat!("Waypost/", env!("CARGO_PKG_VERSION")))?;
        request.insert_header("Accept", "text/html,*/*")?;
        // Without it, a site that insists on HTTPS would redirect every path alike.
        request.insert_header("X-Forwarded-Proto", site.public_url.scheme())?;

        let connector = self.probe_connector.get_or_init(|| Connector::new(None));
        loop {
            let (mut session, is_reused) = connector.get_http_session(&endpoint.peer).await?;
            let exchange = async {
                session.write_request_header(Box::new(request.clone())).await?;
                while session.get_status().is_none_or(|status| status.is_informational()) {
                    session.read_response().await?;
                }
                Ok::<_, pingora::BError>(session.get_status().unwrap_or_default().as_u16())
            };
            let status = match exchange.await {
                Err(_) if is_reused => continue,
                answer => answer?,
            };
            if session
                .get_header("Content-Length")
                .and_then(|value| value.to_str().ok()?.parse().ok())
                .is_some_and(|length: usize| length <= MAX_PROBE_BODY_BYTES)
            {
                while let Ok(Some(_)) = session.read_body_ref().await {}
                connector.release_http_session(session, &endpoint.peer, Some(IDLE_CONNECTION_TIMEOUT)).await;
            }
            return Ok(status);
        }
    }
}
