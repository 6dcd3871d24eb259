//! Asks the server to stop a statement that nobody waits for any more.
//!
//! The driver hangs up as soon as it has asked, which crashes PgBouncer 1.18. Like libpq, we leave
//! the hanging up to the server.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::TryFutureExt;
use futures::future::{MapOk, join_all};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, UnixStream, lookup_host};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_postgres::CancelToken;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::Host;

/// Long, because a pooler answers only when its own server has.
const PATIENCE: Duration = Duration::from_mins(1);

/// A stalled server must not collect sockets of ours without end.
static IN_FLIGHT: Semaphore = Semaphore::const_new(32);

#[derive(Clone)]
pub struct Canceller {
    pub token: CancelToken,
    pub host: Host,
    pub tls: MakeRustlsConnect,
}

impl Canceller {
    /// Does its best: the server never says whether it worked.
    pub async fn cancel(self) {
        if let Ok(_permit) = IN_FLIGHT.try_acquire() {
            let _ = timeout(PATIENCE, self.ask_host()).await;
        }
    }

    async fn ask_host(&self) -> io::Result<()> {
        let Host { name, address, port } = &self.host;
        if self.host.is_socket() {
            return self.ask(UnixStream::connect(format!("{name}/.s.PGSQL.{port}")).await?).await;
        }
        // The driver does not tell which address it chose. The others ignore a key that is not theirs.
        let name = address.map_or_else(|| name.clone(), |address| address.to_string());
        let addresses = lookup_host((name, *port)).await?;
        join_all(addresses.map(|address| async move { self.ask(TcpStream::connect(address).await?).await })).await;
        Ok(())
    }

    async fn ask<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(&self, socket: S) -> io::Result<()> {
        let Ok(tls) = MakeTlsConnect::<Linger<S>>::make_tls_connect(&mut self.tls.clone(), &self.host.name);
        self.token.cancel_query_raw(Linger(socket), Linger(tls)).await.map_err(io::Error::other)
    }
}

/// A stream whose shutdown only waits for the other side's, or a TLS connector that makes one.
struct Linger<T>(T);

impl<T: AsyncRead + Unpin> AsyncRead for Linger<T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Linger<T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_read(cx, &mut ReadBuf::new(&mut [0]))
    }
}

impl<T: TlsStream + Unpin> TlsStream for Linger<T> {
    fn channel_binding(&self) -> ChannelBinding {
        self.0.channel_binding()
    }
}

impl<S, T: TlsConnect<S>> TlsConnect<S> for Linger<T> {
    type Stream = Linger<T::Stream>;
    type Error = T::Error;
    type Future = MapOk<T::Future, fn(T::Stream) -> Self::Stream>;

    fn connect(self, stream: S) -> Self::Future {
        self.0.connect(stream).map_ok(Linger)
    }
}
