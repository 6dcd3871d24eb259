//! A visitor's connection while the door has it, with its buffers.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, Write};
use std::mem::take;
use std::net::IpAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant, SystemTime};

use bytes::{Buf, BytesMut};
use futures::FutureExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::either::Either;

use crate::edge::entrance::Transport;
use crate::edge::framing::Framing;
use crate::edge::links::{Moment, Scratch, Verdict, Wait};
use crate::edge::reply::{Page, Reply};

/// Fits most request heads, and keeps an idle connection small.
const READ_BYTES: usize = 2048;

/// Answers to pipelined requests are sent together, up to this much.
const MAX_UNSENT_BYTES: usize = 32 * 1024;

/// After a refusal, closing with input unread would reset the connection before the client reads why.
const LINGER: Duration = Duration::from_secs(1);

pub struct Connection {
    pub transport: Transport,
    pub unread: BytesMut,
    pub exchange: Exchange,
}

/// What may change while a request borrows the unread bytes.
pub struct Exchange {
    pub peer: IpAddr,
    pub is_tls: bool,
    pub deadline: Instant,
    /// How much of the head at the front has been looked at and found partial.
    pub examined: usize,
    /// The length of the request at the front, once it has its answer.
    pub answered: usize,
    /// Takes effect when the answers before it are sent.
    pub pause: Option<Pause>,
    pub scratch: Scratch,
    answers: Vec<u8>,
    sent: usize,
}

/// Why a connection needs its own task.
pub enum Pause {
    ForPingora(Framing, Option<Verdict>),
    ForVerdict(Wait, Moment),
    Http2,
    Refuse(Page),
    Close,
}

impl Connection {
    /// The first request's head is due by `deadline`.
    pub fn new(transport: Transport, peer: IpAddr, deadline: Instant) -> Self {
        let exchange = Exchange {
            peer,
            is_tls: matches!(transport, Either::Right(_)),
            deadline,
            examined: 0,
            answered: 0,
            pause: None,
            scratch: Scratch::default(),
            answers: Vec::new(),
            sent: 0,
        };
        Self { transport, unread: BytesMut::new(), exchange }
    }

    pub fn is_idle(&self) -> bool {
        self.unread.is_empty() && self.exchange.answers.is_empty()
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.exchange.pause.is_some() && self.exchange.answers.is_empty()
    }

    /// If it is not paused, its time has run out.
    pub fn take_pause(&mut self) -> Pause {
        match self.exchange.pause.take() {
            _ if !self.exchange.answers.is_empty() => Pause::Close,
            Some(pause) => pause,
            None if self.exchange.examined > 0 => Pause::Refuse(Page::RequestTimeout),
            None => Pause::Close,
        }
    }

    /// Whether there is input to look at, and room for its answer. It moves on to the next request first.
    #[inline]
    pub fn may_hold_a_request(&mut self) -> bool {
        let Self { unread, exchange, .. } = self;
        let answered = take(&mut exchange.answered);
        unread.advance(answered + unread[answered..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count());
        exchange.pause.is_none() && unread.len() > exchange.examined && exchange.answers.len() <= MAX_UNSENT_BYTES
    }

    /// Sends the answers, and is then ready once there is input to look at, or a pause.
    #[inline]
    pub fn poll_socket(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if ready!(self.poll_send(context)).is_err() {
            self.give_up();
        }
        if !self.may_hold_a_request()
            && self.exchange.pause.is_none()
            && !matches!(ready!(self.poll_receive(context)), Ok(1..))
        {
            self.give_up();
        }
        Poll::Ready(())
    }

    pub fn give_up(&mut self) {
        self.exchange.answers.clear();
        self.exchange.pause = Some(Pause::Close);
    }

    #[inline]
    fn poll_receive(&mut self, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        self.unread.reserve(READ_BYTES);
        // An upload or a long head leaves a large buffer, which an idle connection should not keep.
        if self.unread.is_empty() && self.unread.capacity() > 4 * READ_BYTES {
            self.unread = BytesMut::with_capacity(READ_BYTES);
        }
        tokio_util::io::poll_read_buf(Pin::new(&mut self.transport), context, &mut self.unread)
    }

    #[inline]
    fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let (mut transport, Exchange { answers, sent, .. }) = (Pin::new(&mut self.transport), &mut self.exchange);
        if answers.is_empty() {
            return Poll::Ready(Ok(()));
        }
        while *sent < answers.len() {
            match ready!(transport.as_mut().poll_write(context, &answers[*sent..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => *sent += written,
            }
        }
        ready!(transport.poll_flush(context))?;
        answers.clear();
        *sent = 0;
        Poll::Ready(Ok(()))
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
        self.exchange.write(reply, reply.body(), Moment::now(), true);
        let linger = async {
            poll_fn(|context| self.poll_send(context)).await?;
            self.transport.shutdown().await?;
            tokio::io::copy(&mut self.transport, &mut tokio::io::sink()).await
        };
        tokio::time::timeout(LINGER, linger).await.ok();
    }
}

impl Exchange {
    #[inline]
    pub fn write(&mut self, reply: Reply, body: &[u8], now: Moment, closes: bool) {
        thread_local! {
            static DATE: RefCell<(u64, Vec<u8>)> = const { RefCell::new((u64::MAX, Vec::new())) };
        }
        let out = &mut self.answers;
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
}
