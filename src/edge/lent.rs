//! A connection that the front door lends to Pingora for one request, or for good if it speaks HTTP/2.
//!
//! Pingora reads that request's bytes and no more, so whatever was pipelined behind it is still
//! here, in order, when the connection comes back.

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use bytes::{Buf, BytesMut};
use futures::FutureExt;
use pingora::protocols::raw_connect::ProxyDigest;
use pingora::protocols::tls::SslDigest;
use pingora::protocols::{
    ALPN, GetProxyDigest, GetSocketDigest, GetTimingDigest, Peek, Shutdown, SocketDigest, Ssl, Stream, TimingDigest,
    UniqueID,
};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufWriter, ReadBuf};
use tokio_util::either::Either;

use super::entrance::Transport;
use super::framing::Framing;
use super::turns::Turn;

/// Lets a response's head and a small body leave in one packet.
const WRITE_BUFFER_BYTES: usize = 8 * 1024;
const BODY_READ_BYTES: usize = 32 * 1024;

#[derive(Debug, PartialEq)]
pub enum Protocol {
    Http1,
    Http2,
}

#[derive(Debug)]
pub struct Lent {
    /// Taken only when the connection goes back.
    socket: Option<BufWriter<Transport>>,
    unread: BytesMut,
    framing: Framing,
    digest: Arc<SocketDigest>,
    descriptor: i32,
    protocol: Protocol,
    turn_to_flush: Turn,
}

impl Lent {
    pub fn stream(
        socket: Transport,
        peer: SocketAddr,
        protocol: Protocol,
        unread: BytesMut,
        framing: Framing,
    ) -> Stream {
        let descriptor = match &socket {
            Either::Left(tcp) => tcp.as_raw_fd(),
            Either::Right(tls) => tls.as_raw_fd(),
        };
        let digest = SocketDigest::from_raw_fd(descriptor);
        digest.peer_addr.get_or_init(|| Some(peer.into()));
        let socket = Some(BufWriter::with_capacity(WRITE_BUFFER_BYTES, socket));
        Box::new(Self {
            socket,
            unread,
            framing,
            digest: Arc::new(digest),
            descriptor,
            protocol,
            turn_to_flush: Turn::default(),
        })
    }

    /// The socket and the bytes after the request, unless Pingora saw the request end elsewhere.
    pub async fn take_back(stream: Stream) -> Option<(Transport, BytesMut)> {
        let mut lent = stream.into_any().downcast::<Self>().ok()?;
        lent.flush().await.ok()?;
        (lent.framing.has_ended() || lent.framing.is_open()).then_some(())?;
        Some((lent.socket.take()?.into_inner(), std::mem::take(&mut lent.unread)))
    }

    fn socket(&mut self) -> io::Result<Pin<&mut BufWriter<Transport>>> {
        self.socket.as_mut().map(Pin::new).ok_or_else(|| io::ErrorKind::NotConnected.into())
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        // Pingora drops a connection after an error page without flushing it.
        self.socket.as_mut().map(|socket| socket.flush().now_or_never());
    }
}

impl AsyncRead for Lent {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { socket: Some(socket), unread, framing, .. } = self.get_mut() else { return Poll::Ready(Ok(())) };
        // Pingora flushes an answer of known length only at its end, but reads whenever it has nothing
        // to write. A failure shows again at the next write.
        let _ = Pin::new(&mut *socket).poll_flush(context);
        loop {
            // Nothing is left to frame, so nothing needs a copy.
            if framing.is_open() && unread.is_empty() {
                *unread = BytesMut::new();
                return Pin::new(socket).poll_read(context, buffer);
            }
            let taken = framing.take(unread, buffer.remaining())?;
            if taken > 0 || buffer.remaining() == 0 {
                buffer.put_slice(&unread[..taken]);
                unread.advance(taken);
                return Poll::Ready(Ok(()));
            }
            // After the request Pingora reads only to notice a client that leaves, and this one has not.
            if framing.has_ended() && !unread.is_empty() {
                return Poll::Pending;
            }
            unread.reserve(if framing.has_ended() { 1024 } else { BODY_READ_BYTES });
            if ready!(tokio_util::io::poll_read_buf(Pin::new(socket), context, unread))? == 0 {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl AsyncWrite for Lent {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.socket()?.poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.socket()?.poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.protocol == Protocol::Http1 && !self.socket()?.buffer().is_empty() {
            ready!(self.turn_to_flush.poll(context));
        }
        self.socket()?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket()?.poll_shutdown(context)
    }
}

#[async_trait]
impl Shutdown for Lent {
    async fn shutdown(&mut self) {
        AsyncWriteExt::shutdown(self).await.ok();
    }
}

impl UniqueID for Lent {
    fn id(&self) -> i32 {
        self.descriptor
    }
}

impl GetSocketDigest for Lent {
    fn get_socket_digest(&self) -> Option<Arc<SocketDigest>> {
        Some(self.digest.clone())
    }
}

impl GetTimingDigest for Lent {
    fn get_timing_digest(&self) -> Vec<Option<TimingDigest>> {
        Vec::new()
    }
}

impl GetProxyDigest for Lent {
    fn get_proxy_digest(&self) -> Option<Arc<ProxyDigest>> {
        None
    }
}

impl Ssl for Lent {
    /// Its presence is all that anything reads.
    fn get_ssl_digest(&self) -> Option<Arc<SslDigest>> {
        let is_tls = matches!(self.socket.as_ref()?.get_ref(), Either::Right(_));
        is_tls.then(|| Arc::new(SslDigest::new("", "", None, None, Vec::new())))
    }

    fn selected_alpn_proto(&self) -> Option<ALPN> {
        (self.protocol == Protocol::Http2).then_some(ALPN::H2)
    }
}

impl Peek for Lent {}
