//! Waypost's own requests to a site: health checks, and asking whether a path is a page.

use std::sync::OnceLock;
use std::time::Duration;

use pingora::connectors::http::Connector;
use pingora::http::RequestHeader;
use tokio::time::timeout;
use url::Position;

use super::pool::IDLE_CONNECTION_TIMEOUT;
use super::{Endpoint, Pool};

const TIMEOUT: Duration = Duration::from_secs(5);

/// A body is read only so that the connection can be used again, which is worth this long.
const BODY_TIMEOUT: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Prober {
    /// Loads the system's certificates, which most commands never need.
    connector: OnceLock<Connector>,
}

impl Prober {
    pub async fn health(&self, pool: &Pool, endpoint: &Endpoint) -> Result<(), String> {
        let Some(path) = &pool.settings.health_path else {
            return within_time(endpoint, async { self.connector().get_http_session(&endpoint.peer).await.map(drop) })
                .await;
        };
        match self.status(pool, endpoint, path.0.as_str()).await? {
            200..=399 => Ok(()),
            status => Err(format!("{} gave status {status}", path.0)),
        }
    }

    pub async fn status(&self, pool: &Pool, endpoint: &Endpoint, path: &str) -> Result<u16, String> {
        within_time(endpoint, self.ask(pool, endpoint, path)).await
    }

    pub fn connector(&self) -> &Connector {
        self.connector.get_or_init(|| Connector::new(None))
    }

    async fn ask(&self, pool: &Pool, endpoint: &Endpoint, path: &str) -> pingora::Result<u16> {
        let public_host = &pool.public_url[Position::BeforeHost..Position::AfterPort];
        let mut request = RequestHeader::build("GET", path.as_bytes(), None)?;
        request.insert_header("Host", pool.settings.host.as_ref().map_or(public_host, |host| host.0.as_str()))?;
        request.insert_header("User-Agent", concat!("Waypost/", env!("CARGO_PKG_VERSION")))?;
        request.insert_header("Accept", "text/html,*/*")?;
        // Without these, a site that insists on its own address would redirect every path alike.
        request.insert_header("X-Forwarded-Host", public_host)?;
        request.insert_header("X-Forwarded-Proto", pool.public_url.scheme())?;

        loop {
            let (mut session, is_reused) = self.connector().get_http_session(&endpoint.peer).await?;
            let exchange = async {
                session.write_request_header(Box::new(request.clone())).await?;
                session.finish_request_body().await?;
                loop {
                    session.read_response_header().await?;
                    if let Some(head) = session.response_header().filter(|head| !head.status.is_informational()) {
                        return Ok::<_, pingora::BError>(head.status.as_u16());
                    }
                }
            };
            let status = match exchange.await {
                Err(_) if is_reused && !pool.settings.http2 => continue,
                answer => answer?,
            };
            let discard_body = async {
                while session.read_response_body().await?.is_some() {}
                Ok::<_, pingora::BError>(())
            };
            if matches!(timeout(BODY_TIMEOUT, discard_body).await, Ok(Ok(()))) {
                self.connector().release_http_session(session, &endpoint.peer, Some(IDLE_CONNECTION_TIMEOUT)).await;
            }
            return Ok(status);
        }
    }
}

async fn within_time<T>(endpoint: &Endpoint, work: impl Future<Output = pingora::Result<T>>) -> Result<T, String> {
    match timeout(TIMEOUT, work).await {
        Ok(result) => result.map_err(|error| format!("{}: {}", endpoint.address, error.root_cause())),
        Err(_) => Err(format!("{}: no answer in {TIMEOUT:?}", endpoint.address)),
    }
}
