//! A visitor's connection while the door has it, with its buffers.

use std::cell::RefCell;
use std::io::{self, Write};
use std::time::{Duration, Instant, SystemTime};

use bytes::BytesMut;
use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::either::Either;

use super::patience::Patience;
use crate::edge::entrance::Transport;
use crate::edge::links::{Moment, Scratch};
use crate::edge::reply::{Page, Reply};

/// Fits most request heads, and keeps an idle connection small.
const READ_BYTES: usize = 2048;

/// After a refusal, closing with input unread would reset the connection before the client reads why.
const LINGER: Duration = Duration::from_secs(1);

pub struct Connection {
    pub transport: Transport,
    pub unread: BytesMut,
    pub scratch: Scratch,
    unsent: Vec<u8>,
}

impl Connection {
    pub fn new(transport: Transport) -> Self {
        Self { transport, unread: BytesMut::new(), scratch: Scratch::default(), unsent: Vec::new() }
    }

    pub fn is_tls(&self) -> bool {
        matches!(self.transport, Either::Right(_))
    }

    pub fn unsent_bytes(&self) -> usize {
        self.unsent.len()
    }

    /// `None` when patience runs out.
    #[inline]
    pub async fn receive(
        &mut self,
        patience: &mut Patience<'_, impl Future>,
        deadline: Instant,
    ) -> Option<io::Result<usize>> {
        let is_idle = self.unread.is_empty();
        self.unread.reserve(READ_BYTES);
        // An upload or a long head leaves a large buffer, which an idle connection should not keep.
        if is_idle && self.unread.capacity() > 4 * READ_BYTES {
            self.unread = BytesMut::with_capacity(READ_BYTES);
        }
        patience.wait(self.transport.read_buf(&mut self.unread), deadline, is_idle).await
    }

    /// `None` if the client is gone, or takes too long.
    #[inline]
    pub async fn send(&mut self, patience: &mut Patience<'_, impl Future>, deadline: Instant) -> Option<()> {
        if self.unsent.is_empty() {
            return Some(());
        }
        let sent = patience.wait(flush(&mut self.transport, &self.unsent), deadline, false).await;
        self.unsent.clear();
        sent?.ok()
    }

    #[inline]
    pub fn write(&mut self, reply: Reply, body: &[u8], now: Moment, closes: bool) {
        thread_local! {
            static DATE: RefCell<(u64, Vec<u8>)> = const { RefCell::new((u64::MAX, Vec::new())) };
        }
        let out = &mut self.unsent;
        out.reserve(256 + self.scratch.location.len());
        reply.write_head(&self.scratch.location, out);
        DATE.with_borrow_mut(|(second, line)| {
            let now = now.unix_milliseconds.unsigned_abs() / 1000;
            if std::mem::replace(second, now) != now {
                line.clear();
                write!(
                    line,
                    "Date: {}\r\n",
                    httpdate::HttpDate::from(SystemTime::UNIX_EPOCH + Duration::from_secs(now))
                )
                .ok();
            }
            out.extend_from_slice(line);
        });
        out.extend_from_slice(if closes { b"Connection: close\r\n\r\n" } else { b"\r\n" });
        out.extend_from_slice(body);
    }

    /// TLS has a closing message, without which a client cannot tell the end from a cut.
    pub fn close(self) {
        if let Either::Right(mut tls) = self.transport {
            tls.shutdown().now_or_never();
        }
    }

    pub async fn refuse(mut self, page: Page) {
        page.outcome().count();
        let reply = Reply::Page(page);
        self.write(reply, reply.body(), Moment::now(), true);
        let linger = async {
            flush(&mut self.transport, &self.unsent).await?;
            self.transport.shutdown().await?;
            tokio::io::copy(&mut self.transport, &mut tokio::io::sink()).await
        };
        tokio::time::timeout(LINGER, linger).await.ok();
    }
}

#[inline]
async fn flush(transport: &mut Transport, bytes: &[u8]) -> io::Result<()> {
    transport.write_all(bytes).await?;
    transport.flush().await
}
