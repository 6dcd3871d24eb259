//! The binary's own Pingora proxy: the module's filters, and then the site.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderName, StatusCode, Version, header};
use parking_lot::Mutex;
use pingora::http::{RequestHeader, ResponseHeader};
use pingora::modules::http::HttpModules;
use pingora::protocols::http::v2::server::default_h2_options;
use pingora::server::configuration::ServerConf;
use pingora::upstreams::peer::{H1UpgradePolicy, HttpPeer};
use pingora::{Error, ErrorSource, ErrorType, Result};
use pingora_proxy::{FailToProxy, HttpProxy, ProxyHttp, ProxyWarnLogContext, Session, http_proxy};
use smallvec::SmallVec;
use url::Position;

use super::links::{Moment, Verdict};
use super::metrics::UPSTREAM_DURATION;
use super::reply::{DISCARD_BODY_TIMEOUT, Page, Reply};
use super::request::is_routine_offer;
use super::turns::let_others_catch_up;
use super::upstreams::{Endpoint, Pool, prepare_for_tunnel};
use super::{AccessLog, Links, Outcome, PlainHttp, Upstreams, filters, forwarded};
use crate::config::LimitSettings;

const MAX_ATTEMPTS: usize = 4;
const IDLE_UPSTREAM_CONNECTIONS: usize = 1024;
const WARN_AT_MOST_EVERY: Duration = Duration::from_secs(10);

/// HTTP/2's own 64 KB would hold an upload to about 1 MB a second across an ocean.
const HTTP2_WINDOW_BYTES: u32 = 1 << 20;

#[derive(Clone)]
pub struct SiteProxy {
    pub links: Arc<Links>,
    pub upstreams: Arc<Upstreams>,
    pub plain_http: Arc<PlainHttp>,
    pub access_log: Option<Arc<AccessLog>>,
    pub limits: LimitSettings,
}

pub struct Exchange {
    arrived: Moment,
    /// From the front door, if it has looked the path up already. In HTTP/2 it comes with the request.
    verdict: Option<Verdict>,
    pool: Option<Arc<Pool>>,
    endpoint: Option<Arc<Endpoint>>,
    unreachable: SmallVec<[Arc<Endpoint>; 2]>,
    is_counted: bool,
}

impl SiteProxy {
    pub(super) fn into_pingora(self) -> HttpProxy<Self> {
        let conf = ServerConf {
            max_retries: MAX_ATTEMPTS,
            upstream_keepalive_pool_size: IDLE_UPSTREAM_CONNECTIONS,
            ..ServerConf::default()
        };
        let mut http2 = default_h2_options();
        http2
            .max_concurrent_streams(self.limits.http2_streams.get())
            .max_pending_accept_reset_streams(self.limits.http2_resets.get() as usize)
            .max_header_list_size(self.limits.head_bytes())
            .initial_window_size(HTTP2_WINDOW_BYTES)
            .initial_connection_window_size(HTTP2_WINDOW_BYTES * 2);
        let mut proxy = http_proxy(&Arc::new(conf), self);
        proxy.h2_options = Some(http2);
        proxy
    }
}

#[async_trait]
impl ProxyHttp for SiteProxy {
    type CTX = Exchange;

    fn new_ctx(&self) -> Exchange {
        Exchange {
            arrived: Moment::now(),
            verdict: None,
            pool: None,
            endpoint: None,
            unreachable: SmallVec::new(),
            is_counted: false,
        }
    }

    /// Leaves out Pingora's compression: bodies pass as they are.
    fn init_downstream_modules(&self, _modules: &mut HttpModules) {}

    fn on_connection_reuse(&self, _: &mut Session, exchange: &mut Exchange, verdict: Box<dyn Any + Send + Sync>) {
        exchange.verdict = verdict.downcast_ref().copied();
    }

    async fn request_filter(&self, session: &mut Session, exchange: &mut Exchange) -> Result<bool> {
        session.set_read_timeout(Some(self.limits.idle_timeout));
        session.set_write_timeout(Some(self.limits.idle_timeout));
        let (head, target) = (session.req_header(), filters::path_and_query(session.req_header()));
        if !(target.starts_with(b"/") || target == b"*" && head.method == http::Method::OPTIONS) {
            return Error::e_explain(ErrorType::HTTPStatus(400), "the target is neither a path nor a URL");
        }
        // HTTP/1.0 has no interim answers, and so no upgrades.
        if session.req_header().version == Version::HTTP_10 {
            session.set_ignore_info_resp(true);
            session.req_header_mut().remove_header(&header::UPGRADE);
        }
        let answered = match exchange.verdict.or_else(|| session.req_header().extensions.get().copied()) {
            Some(verdict) => self.links.carry_out(verdict, b"", session).await,
            None => match self.plain_http.answer(&self.links.scope(), session).await {
                Ok(false) => self.links.request_filter(session).await,
                answered => answered,
            },
        };
        exchange.is_counted = !matches!(answered, Ok(false));
        answered
    }

    async fn upstream_peer(&self, session: &mut Session, exchange: &mut Exchange) -> Result<Box<HttpPeer>> {
        if exchange.pool.is_none() {
            exchange.pool =
                self.upstreams.pool(&self.links.scope().sites.for_host(filters::host(session.req_header())).name);
        }
        let endpoint = exchange.pool.as_ref().and_then(|pool| pool.pick(&exchange.unreachable));
        let endpoint = endpoint
            .ok_or_else(|| Error::explain(ErrorType::ConnectNoRoute, "the site's name does not resolve").into_up())?;
        let mut peer = Box::new(exchange.endpoint.insert(endpoint).peer.clone());

        let upgrades = session.req_header().headers.get_all(header::UPGRADE);
        if upgrades.iter().next().is_some() && !upgrades.iter().any(|value| is_routine_offer(value.as_bytes())) {
            prepare_for_tunnel(&mut peer);
            peer.options.read_timeout = Some(self.limits.websocket_idle_timeout);
            if !session.get_header_bytes(header::UPGRADE).eq_ignore_ascii_case(b"websocket") {
                peer.options.http_upstream_request_policy.h1_upgrade = H1UpgradePolicy::Preserve;
            }
        }
        Ok(peer)
    }

    /// Nothing was sent, so any request can go to another address. Later, Pingora repeats only an
    /// idempotent request, and only if an idle connection turned out to be closed.
    fn fail_to_connect(
        &self,
        _: &mut Session,
        _: &HttpPeer,
        exchange: &mut Exchange,
        mut error: Box<Error>,
    ) -> Box<Error> {
        exchange
            .unreachable
            .extend(exchange.endpoint.take().inspect(|endpoint| endpoint.mark_down(error.root_cause())));
        error.set_retry(exchange.pool.as_ref().is_some_and(|pool| pool.endpoint_count() > exchange.unreachable.len()));
        error
    }

    async fn upstream_request_filter(
        &self,
        session: &mut Session,
        request: &mut RequestHeader,
        exchange: &mut Exchange,
    ) -> Result<()> {
        let (head, peer) = (session.req_header(), filters::peer(session));
        let (host, scheme) = (filters::host(head), if filters::is_tls(session) { "https" } else { "http" });
        if request.headers.contains_key(header::UPGRADE) {
            tidy_upgrade(request)?;
        }
        forwarded::set(request, peer, self.links.scope().trusts(peer), scheme, host)?;

        let cookies = head.headers.get_all(header::COOKIE);
        if head.version == Version::HTTP_2 && cookies.iter().nth(1).is_some() {
            let joined = cookies.iter().map(|value| value.as_bytes()).collect::<Vec<_>>().join(&b"; "[..]);
            request.insert_header("Cookie", joined)?;
        }
        let_others_catch_up().await;
        let Some(pool) = &exchange.pool else { return Ok(()) };
        // HTTP/1.0 needs no `Host`, but the site is spoken to in HTTP/1.1.
        let missing = (head.version == Version::HTTP_10 && host.is_empty())
            .then(|| &pool.public_url[Position::BeforeHost..Position::AfterPort]);
        match pool.settings.host.as_ref().map(|host| host.0.as_str()).or(missing) {
            Some(host) => request.insert_header("Host", host),
            None => Ok(()),
        }
    }

    /// HTTP/2 may end a body with an empty frame. Pingora would send that as a last chunk and then
    /// send another, which the site would read as the start of the next visitor's request.
    async fn request_body_filter(
        &self,
        _: &mut Session,
        body: &mut Option<Bytes>,
        is_end: bool,
        _: &mut Exchange,
    ) -> Result<()> {
        body.take_if(|body| is_end && body.is_empty());
        Ok(())
    }

    async fn response_filter(
        &self,
        session: &mut Session,
        response: &mut ResponseHeader,
        exchange: &mut Exchange,
    ) -> Result<()> {
        let version = session.req_header().version;
        if response.status == StatusCode::SWITCHING_PROTOCOLS {
            session.set_read_timeout(Some(self.limits.websocket_idle_timeout));
        }
        // After `100 Continue` the body is still to come, which is no reason to close.
        session.set_close_on_response_before_downstream_finish(!response.status.is_informational());
        remove_headers_of_the_hop(response);
        if version != Version::HTTP_2 {
            response.set_version(Version::HTTP_11);
        }
        // Then only the close ends the body, and Pingora would still promise to keep the connection.
        if version == Version::HTTP_10 && response.remove_header(&header::TRANSFER_ENCODING).is_some() {
            session.set_keepalive(None);
        }
        // Pingora carries trailers only between two HTTP/2 connections.
        if version != Version::HTTP_2 || exchange.pool.as_ref().is_none_or(|pool| !pool.settings.http2) {
            response.remove_header(&header::TRAILER);
        }
        if !response.status.is_informational() {
            UPSTREAM_DURATION.observe(exchange.arrived.instant.elapsed());
        }
        self.links.response_filter(session, response)
    }

    async fn fail_to_proxy(&self, session: &mut Session, error: &Error, exchange: &mut Exchange) -> FailToProxy {
        use ErrorType::*;
        let page = match (error.esource(), error.etype()) {
            (ErrorSource::Downstream, WriteError | WriteTimedout | ConnectionClosed | H2Error) => None,
            (ErrorSource::Downstream, ReadTimedout) => Some(Page::RequestTimeout),
            (ErrorSource::Downstream, _) | (_, HTTPStatus(400)) => Some(Page::BadRequest),
            (_, ConnectTimedout | TLSHandshakeTimedout | ReadTimedout | WriteTimedout) => Some(Page::GatewayTimeout),
            _ => Some(Page::BadGateway),
        };
        // Failures to connect are logged as the address goes down.
        if let (Some(Page::BadGateway | Page::GatewayTimeout), Some(endpoint)) = (page, &exchange.endpoint)
            && may_warn()
        {
            tracing::warn!(upstream = %endpoint.url, cause = error.root_etype().as_str(), "the site failed a request");
        }
        let mut error_code = 0;
        if let Some(page) = page
            .filter(|_| session.response_written().is_none_or(|head| matches!(head.status.as_u16(), 100 | 102..=199)))
        {
            if !std::mem::replace(&mut exchange.is_counted, true) {
                page.outcome().count();
            }
            session.set_keepalive(None);
            Reply::Page(page).send(b"", session).await.ok();
            error_code = Reply::Page(page).status().as_u16();
        }
        FailToProxy { error_code, can_reuse_downstream: false }
    }

    /// Pingora's own lines hold the path and query, which can hold secrets.
    fn suppress_error_log(&self, _: &Session, _: &Exchange, _: &Error) -> bool {
        true
    }

    fn suppress_proxy_warn_log(&self, _: &Session, _: &Exchange, _: &Error, _: ProxyWarnLogContext) -> bool {
        true
    }

    async fn logging(&self, session: &mut Session, error: Option<&Error>, exchange: &mut Exchange) {
        if !exchange.is_counted {
            Outcome::Proxied.count();
        }
        if let Some(log) = &self.access_log {
            let (request, status) =
                (filters::read(session, ""), session.response_written().map_or(0, |head| head.status.as_u16()));
            log.note(
                &request,
                self.links.scope().visitor(&request),
                exchange.arrived,
                status,
                session.body_bytes_sent(),
            );
        }
        if error.is_none_or(|error| *error.esource() != ErrorSource::Downstream) {
            discard_unread_body(session).await;
        }
    }
}

/// With any upgrade but to a WebSocket, Pingora passes on all the headers of the visitor's hop.
fn tidy_upgrade(request: &mut RequestHeader) -> Result<()> {
    for name in ["keep-alive", "proxy-authorization", "proxy-connection", "te"] {
        request.remove_header(name);
    }
    for name in named_for_the_hop(&request.headers) {
        if ![header::CONNECTION, header::HOST, header::UPGRADE].contains(&name) {
            request.remove_header(&name);
        }
    }
    // In it, a visitor could name the forwarding headers for the next hop to drop.
    if request.headers.contains_key(header::CONNECTION) {
        request.insert_header("Connection", "Upgrade")?;
    }
    Ok(())
}

/// The headers that `Connection` names, but for those that frame the body.
fn named_for_the_hop(headers: &http::HeaderMap) -> Vec<HeaderName> {
    let lines = headers.get_all(header::CONNECTION).iter().filter_map(|line| line.to_str().ok());
    let present = lines.flat_map(|line| line.split(',')).map(str::trim).filter(|name| headers.contains_key(*name));
    let frames_the_body = |name: &HeaderName| name == header::CONTENT_LENGTH || name == header::TRANSFER_ENCODING;
    present.filter_map(|name| name.parse().ok()).filter(|name| !frames_the_body(name)).collect()
}

/// What the site says of its own connection is not true of the visitor's.
fn remove_headers_of_the_hop(response: &mut ResponseHeader) {
    let needs_upgrade = matches!(response.status, StatusCode::SWITCHING_PROTOCOLS | StatusCode::UPGRADE_REQUIRED);
    for name in named_for_the_hop(&response.headers) {
        if !(needs_upgrade && name == header::UPGRADE) {
            response.remove_header(&name);
        }
    }
    response.remove_header("keep-alive");
}

/// Closing with input unread resets the connection, and a browser then shows that in place of the answer.
async fn discard_unread_body(session: &mut Session) {
    let closes = !session.is_http2() && session.get_keepalive().is_none();
    if closes && session.response_written().is_some() && !session.was_upgraded() && !session.is_body_done() {
        session.set_total_drain_timeout(Some(DISCARD_BODY_TIMEOUT));
        session.drain_request_body().await.ok();
    }
}

fn may_warn() -> bool {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock();
    last.take_if(|last| last.elapsed() > WARN_AT_MOST_EVERY);
    last.is_none() && last.replace(Instant::now()).is_none()
}
