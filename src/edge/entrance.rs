//! What happens to a connection before its first request: the limit on connections, the PROXY
//! protocol, and the TLS handshake, all within the deadline of a request head.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use pingora::server::ShutdownWatch;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::door::FrontDoor;
use super::{Outcome, proxy_protocol};
use crate::metrics::computed_gauge;

pub type Transport = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// Connections past the limit that may be waiting for their 503 to be read. Any more are closed at once.
const MAX_BEING_REFUSED: usize = 64;

static OPEN: AtomicUsize = AtomicUsize::new(0);

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
    }
}

pub struct Entrance {
    door: Arc<FrontDoor>,
    tls: Option<TlsAcceptor>,
    expects_proxy_header: bool,
    max_connections: usize,
}

impl Entrance {
    /// `max_connections` counts those of every entrance.
    pub fn new(
        door: Arc<FrontDoor>,
        tls: Option<TlsAcceptor>,
        expects_proxy_header: bool,
        max_connections: usize,
    ) -> Arc<Self> {
        computed_gauge("waypost_connections", "Visitors' connections that are open.", || OPEN.load(Relaxed) as f64);
        Arc::new(Self { door, tls, expects_proxy_header, max_connections })
    }

    /// Serves one connection to its end. `drain` changes once, when the server begins to stop.
    pub async fn serve(self: Arc<Self>, socket: TcpStream, peer: SocketAddr, drain: ShutdownWatch) {
        let (earlier, _counted) = (OPEN.fetch_add(1, Relaxed), Counted);
        let is_over_limit = earlier >= self.max_connections;
        // A handshake is too much work to spend on a refusal.
        if is_over_limit && (self.tls.is_some() || earlier >= self.max_connections + MAX_BEING_REFUSED) {
            return Outcome::Limited.count();
        }
        if is_over_limit {
            return Box::pin(FrontDoor::turn_away(Either::Left(socket), peer)).await;
        }
        let deadline = Instant::now() + self.door.limits().head_timeout;
        let (transport, peer) = if self.tls.is_some() || self.expects_proxy_header {
            let Some(opened) = Box::pin(self.open(socket, peer, deadline, drain.clone())).await else { return };
            opened
        } else {
            (Either::Left(socket), peer)
        };
        self.door.serve(transport, peer, deadline, drain).await;
    }

    /// Failures here are anyone's junk, and are not logged.
    async fn open(
        &self,
        mut socket: TcpStream,
        peer: SocketAddr,
        deadline: Instant,
        mut drain: ShutdownWatch,
    ) -> Option<(Transport, SocketAddr)> {
        let open = async {
            let has_header = self.expects_proxy_header && self.door.trusts(peer.ip());
            let client = if has_header { proxy_protocol::read(&mut socket).await.ok()? } else { None };
            let transport = match &self.tls {
                Some(acceptor) => Either::Right(Box::new(acceptor.accept(socket).await.ok()?)),
                None => Either::Left(socket),
            };
            Some((transport, client.unwrap_or(peer)))
        };
        let drained = async {
            drain.changed().await.ok();
            tokio::time::sleep(super::DRAIN_GRACE * 4).await;
        };
        tokio::select! {
            opened = tokio::time::timeout_at(deadline.into(), open) => opened.ok()?,
            () = drained => None,
        }
    }
}
