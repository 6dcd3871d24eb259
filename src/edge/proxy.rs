//! The binary's own Pingora proxy: the module's filters, and then the site.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use pingora::http::{RequestHeader, ResponseHeader};
use pingora::modules::http::HttpModules;
use pingora::server::configuration::ServerConf;
use pingora::upstreams::peer::HttpPeer;
use pingora::{Error, ErrorSource, ErrorType, Result};
use pingora_proxy::{FailToProxy, HttpProxy, ProxyHttp, ProxyWarnLogContext, Session, http_proxy};
use smallvec::SmallVec;

use super::links::Verdict;
use super::reply::{Page, Reply};
use super::upstreams::Endpoint;
use super::{Links, Outcome, Upstreams, filters, forwarded};
use crate::config::LimitSettings;

const MAX_ATTEMPTS: usize = 4;
const IDLE_UPSTREAM_CONNECTIONS: usize = 1024;
const WARN_AT_MOST_EVERY: Duration = Duration::from_secs(10);

pub struct SiteProxy {
    links: Arc<Links>,
    upstreams: Arc<Upstreams>,
    limits: LimitSettings,
    last_warning: Mutex<Option<Instant>>,
}

#[derive(Default)]
pub struct Exchange {
    /// From the front door, if it has looked the path up already.
    verdict: Option<Verdict>,
    endpoint: Option<Arc<Endpoint>>,
    unreachable: SmallVec<[Arc<Endpoint>; 2]>,
    is_counted: bool,
}

impl SiteProxy {
    pub fn new(links: Arc<Links>, upstreams: Arc<Upstreams>, limits: LimitSettings) -> HttpProxy<Self> {
        let conf = ServerConf {
            max_retries: MAX_ATTEMPTS,
            upstream_keepalive_pool_size: IDLE_UPSTREAM_CONNECTIONS,
            ..ServerConf::default()
        };
        http_proxy(&Arc::new(conf), Self { links, upstreams, limits, last_warning: Mutex::default() })
    }

    fn may_warn(&self) -> bool {
        let mut last = self.last_warning.lock();
        last.take_if(|last| last.elapsed() > WARN_AT_MOST_EVERY);
        last.is_none() && last.replace(Instant::now()).is_none()
    }

    fn next_endpoint(&self, session: &Session, exchange: &Exchange) -> Option<Arc<Endpoint>> {
        let routing = self.upstreams.routing();
        routing.pick(routing.sites.for_host(filters::host(session.req_header())), &exchange.unreachable)
    }
}

#[async_trait]
impl ProxyHttp for SiteProxy {
    type CTX = Exchange;

    fn new_ctx(&self) -> Exchange {
        Exchange::default()
    }

    /// Leaves out Pingora's compression: bodies pass as they are.
    fn init_downstream_modules(&self, _modules: &mut HttpModules) {}

    fn on_connection_reuse(
        &self,
        _session: &mut Session,
        exchange: &mut Exchange,
        verdict: Box<dyn Any + Send + Sync>,
    ) {
        exchange.verdict = verdict.downcast_ref().copied();
    }

    async fn request_filter(&self, session: &mut Session, exchange: &mut Exchange) -> Result<bool> {
        session.set_read_timeout(Some(self.limits.idle_timeout));
        session.set_write_timeout(Some(self.limits.idle_timeout));
        let answered = match exchange.verdict {
            Some(verdict) => filters::carry_out(verdict, b"", session).await,
            None => self.links.request_filter(session).await,
        };
        exchange.is_counted = !matches!(answered, Ok(false));
        answered
    }

    async fn upstream_peer(&self, session: &mut Session, exchange: &mut Exchange) -> Result<Box<HttpPeer>> {
        let Some(endpoint) = self.next_endpoint(session, exchange) else {
            return Err(Error::explain(ErrorType::ConnectNoRoute, "the site's name does not resolve").into_up());
        };
        Ok(Box::new(exchange.endpoint.insert(endpoint).peer.clone()))
    }

    /// Nothing was sent, so any request can go to another address.
    fn fail_to_connect(
        &self,
        session: &mut Session,
        _peer: &HttpPeer,
        exchange: &mut Exchange,
        mut error: Box<Error>,
    ) -> Box<Error> {
        exchange.unreachable.extend(exchange.endpoint.take().inspect(|endpoint| endpoint.note_failure()));
        error.set_retry(self.next_endpoint(session, exchange).is_some());
        error
    }

    async fn upstream_request_filter(
        &self,
        session: &mut Session,
        request: &mut RequestHeader,
        _: &mut Exchange,
    ) -> Result<()> {
        let peer =
            session.client_addr().and_then(|address| address.as_inet()).map(|address| address.ip().to_canonical());
        let peer = peer.ok_or_else(|| Error::explain(ErrorType::InternalError, "a connection without a peer"))?;
        forwarded::set(
            request,
            peer,
            self.upstreams.routing().trusts(peer),
            "http",
            filters::host(session.req_header()),
        )
    }

    async fn response_filter(
        &self,
        session: &mut Session,
        response: &mut ResponseHeader,
        _: &mut Exchange,
    ) -> Result<()> {
        Links::response_filter(session, response)
    }

    async fn fail_to_proxy(&self, session: &mut Session, error: &Error, exchange: &mut Exchange) -> FailToProxy {
        use ErrorType::*;
        let page = match (error.esource(), error.etype()) {
            (ErrorSource::Downstream, WriteError | WriteTimedout | ConnectionClosed) => None,
            (ErrorSource::Downstream, ReadTimedout) => Some(Page::HeadTimeout),
            (ErrorSource::Downstream, _) | (_, HTTPStatus(400)) => Some(Page::BadRequest),
            (_, ConnectTimedout | TLSHandshakeTimedout | ReadTimedout | WriteTimedout) => Some(Page::GatewayTimeout),
            _ => Some(Page::BadGateway),
        };
        if matches!(page, Some(Page::BadGateway | Page::GatewayTimeout)) && self.may_warn() {
            tracing::warn!(cause = error.root_etype().as_str(), "the site failed a request");
        }
        let mut error_code = 0;
        if let Some(page) =
            page.filter(|_| session.response_written().is_none_or(|head| head.status.is_informational()))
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

    async fn logging(&self, _session: &mut Session, _error: Option<&Error>, exchange: &mut Exchange) {
        if !exchange.is_counted {
            Outcome::Proxied.count();
        }
    }
}
