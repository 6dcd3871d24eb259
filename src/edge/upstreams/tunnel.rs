//! Connections for requests that ask to upgrade, such as WebSockets.
//!
//! Pingora queues the end of such a request's empty body, then waits for that and for the site's
//! answer in random order. If it takes a prompt 101 first, it mistakes the other for the end of the
//! tunnel. So on these connections the read that follows the request yields once.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use async_trait::async_trait;
use pingora::connectors::L4Connect;
use pingora::protocols::ALPN;
use pingora::protocols::l4::socket::SocketAddr;
use pingora::protocols::l4::stream::Stream;
use pingora::protocols::l4::virt::{VirtualSockOpt, VirtualSocket, VirtualSocketStream};
use pingora::upstreams::peer::HttpPeer;
use pingora::{ErrorType, OkOrErr, OrErr, Result};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// Covers a TLS handshake and then the request. Yielding for good would let writes starve reads.
const YIELDS: u8 = 8;

pub fn prepare_for_tunnel(peer: &mut HttpPeer) {
    peer.options.alpn = ALPN::H1;
    peer.options.custom_l4 = Some(Arc::new(Connector));
    // Keeps it from taking an ordinary connection out of the pool.
    peer.group_key = !peer.group_key;
}

#[derive(Debug)]
struct Connector;

#[async_trait]
impl L4Connect for Connector {
    async fn connect(&self, address: &SocketAddr) -> Result<Stream> {
        let address = address.as_inet().or_err(ErrorType::InternalError, "not an IP address")?;
        let stream = TcpStream::connect(address).await.or_err(ErrorType::ConnectError, "connecting")?;
        Ok(VirtualSocketStream::new(Box::new(Socket { stream, has_written: false, yields_left: YIELDS })).into())
    }
}

#[derive(Debug)]
struct Socket {
    stream: TcpStream,
    has_written: bool,
    yields_left: u8,
}

impl VirtualSocket for Socket {
    fn set_socket_option(&self, option: VirtualSockOpt) -> io::Result<()> {
        if matches!(option, VirtualSockOpt::NoDelay) { self.stream.set_nodelay(true) } else { Ok(()) }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if std::mem::take(&mut self.has_written) && self.yields_left > 0 {
            self.yields_left -= 1;
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.has_written = true;
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
