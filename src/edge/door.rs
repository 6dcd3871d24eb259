//! The front door. It reads every HTTP/1 request head, within a deadline and a size, and answers
//! the plain ones that are Waypost's with no allocation and no I/O but the socket's. Every other
//! request goes to Pingora with its bytes intact.

mod patience;

use std::cell::RefCell;
use std::io::Write;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::{Buf, BytesMut};
use pingora::apps::HttpServerApp;
use pingora::protocols::http::ServerSession;
use pingora::server::ShutdownWatch;
use pingora_proxy::HttpProxy;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::framing::Framing;
use super::head::{self, Head};
use super::lent::Lent;
use super::links::{Moment, Scratch, Verdict};
use super::proxy::SiteProxy;
use super::reply::{Page, Reply};
use super::{Links, Upstreams};
use crate::config::LimitSettings;
use patience::Patience;

/// Fits most request heads, and keeps an idle connection small.
const READ_BYTES: usize = 2048;
/// Answers to pipelined requests are sent together, up to this much.
const MAX_UNSENT_BYTES: usize = 32 * 1024;
/// After a refusal, closing with input unread would reset the connection before the client reads why.
const LINGER: Duration = Duration::from_secs(1);

pub struct FrontDoor {
    links: Arc<Links>,
    proxy: Arc<HttpProxy<SiteProxy>>,
    limits: LimitSettings,
}

/// Why the door stopped answering on a connection.
enum Pause {
    ForPingora(Framing, Option<Verdict>),
    Refuse(Page),
    Close,
}

struct Connection {
    socket: TcpStream,
    unread: BytesMut,
    unsent: Vec<u8>,
    scratch: Scratch,
}

impl FrontDoor {
    pub fn new(links: Arc<Links>, upstreams: Arc<Upstreams>, limits: LimitSettings) -> Self {
        Self { proxy: Arc::new(SiteProxy::new(links.clone(), upstreams, limits.clone())), links, limits }
    }

    /// Serves one connection to its end. `drain` changes once, when the server begins to stop.
    pub async fn serve(self: Arc<Self>, socket: TcpStream, peer: SocketAddr, drain: ShutdownWatch) {
        let mut connection = Connection {
            socket,
            unread: BytesMut::with_capacity(READ_BYTES),
            unsent: Vec::new(),
            scratch: Scratch::default(),
        };
        let mut drain_to_await = drain.clone();
        let (timer, drained) = (pin!(tokio::time::sleep(self.limits.head_timeout)), pin!(drain_to_await.changed()));
        let mut patience = Patience::new(timer, drained, &drain);
        let mut deadline = Instant::now() + self.limits.head_timeout;
        loop {
            let pause = self.answer_plain_requests(&mut connection, &mut patience, deadline).await;
            if let Pause::Refuse(page) = pause {
                page.outcome().count();
                write_reply(Reply::Page(page), &mut connection, Moment::now(), true, true);
            }
            if self.send(&mut connection, &mut patience).await.is_none() {
                return;
            }
            match pause {
                Pause::Close => return,
                Pause::Refuse(_) => return Box::pin(linger(connection.socket)).await,
                Pause::ForPingora(framing, verdict) => {
                    let mut session =
                        ServerSession::new_http1(Lent::stream(connection.socket, peer, connection.unread, framing));
                    session.set_connection_user_context(verdict.map(|verdict| Box::new(verdict) as _));
                    let Some(reusable) = self.proxy.process_new_http(session, &drain).await else { return };
                    let Some((socket, unread)) = Lent::take_back(reusable.consume().0).await else { return };
                    (connection.socket, connection.unread) = (socket, unread);
                    deadline = Instant::now() + self.limits.idle_timeout;
                }
            }
        }
    }

    async fn answer_plain_requests(
        &self,
        connection: &mut Connection,
        patience: &mut Patience<'_, impl Future>,
        mut deadline: Instant,
    ) -> Pause {
        let max_head = self.limits.head_kb.get() as usize * 1024;
        // How much of the head at the front has been looked at and found partial.
        let mut examined = 0;
        loop {
            let blank = connection.unread.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
            connection.unread.advance(blank);
            let unread = &connection.unread[..];
            // A head can end only with a line, so a dribble of bytes is not parsed again for each.
            let may_be_whole = !unread.is_empty() && (examined == 0 || unread[examined..].contains(&b'\n'));
            match if may_be_whole { head::parse(unread) } else { Head::Partial } {
                Head::Plain { length, .. } | Head::Other { length, .. } if length > max_head => {
                    return Pause::Refuse(Page::HeadTooLarge);
                }
                Head::Partial if unread.len() > max_head => return Pause::Refuse(Page::HeadTooLarge),
                Head::Refused(page) => return Pause::Refuse(page),
                Head::Other { framing, .. } => return Pause::ForPingora(framing, None),
                Head::Plain { request, length, closes } => {
                    let arrived = Moment::now();
                    let verdict = self.links.answer(&request, arrived, &mut connection.scratch).await;
                    let Verdict::Reply(reply) = verdict else {
                        return Pause::ForPingora(Framing::sized(length, 0), Some(verdict));
                    };
                    let closes = closes || (patience.is_draining() && length == unread.len());
                    let has_body = request.method != "HEAD";
                    write_reply(reply, connection, arrived, has_body, closes);
                    if closes {
                        return Pause::Close;
                    }
                    connection.unread.advance(length);
                    (examined, deadline) = (0, arrived.instant + self.limits.idle_timeout);
                    if !connection.unread.is_empty() && connection.unsent.len() < MAX_UNSENT_BYTES {
                        continue;
                    }
                    if self.send(connection, patience).await.is_none() {
                        return Pause::Close;
                    }
                }
                Head::Partial => {
                    if examined == 0 && !unread.is_empty() {
                        deadline = Instant::now() + self.limits.head_timeout;
                    }
                    examined = unread.len();
                    if self.send(connection, patience).await.is_none() {
                        return Pause::Close;
                    }
                    connection.make_room();
                    match patience
                        .wait(connection.socket.read_buf(&mut connection.unread), deadline, examined == 0)
                        .await
                    {
                        Some(Ok(1..)) => {}
                        None if examined > 0 => return Pause::Refuse(Page::HeadTimeout),
                        _ => return Pause::Close,
                    }
                }
            }
        }
    }

    /// `None` if the client is gone, or takes nothing for too long.
    #[inline]
    async fn send(&self, connection: &mut Connection, patience: &mut Patience<'_, impl Future>) -> Option<()> {
        if connection.unsent.is_empty() {
            return Some(());
        }
        let sent = connection.socket.try_write(&connection.unsent).unwrap_or(0);
        let is_sent = sent == connection.unsent.len() || {
            let rest = connection.socket.write_all(&connection.unsent[sent..]);
            matches!(patience.wait(rest, Instant::now() + self.limits.idle_timeout, false).await, Some(Ok(())))
        };
        connection.unsent.clear();
        is_sent.then_some(())
    }
}

impl Connection {
    #[inline]
    fn make_room(&mut self) {
        self.unread.reserve(READ_BYTES);
        // An upload or a long head leaves a large buffer, which an idle connection should not keep.
        if self.unread.is_empty() && self.unread.capacity() > 4 * READ_BYTES {
            self.unread = BytesMut::with_capacity(READ_BYTES);
        }
    }
}

#[inline]
fn write_reply(reply: Reply, connection: &mut Connection, now: Moment, has_body: bool, closes: bool) {
    thread_local! {
        static DATE: RefCell<(u64, Vec<u8>)> = const { RefCell::new((u64::MAX, Vec::new())) };
    }
    let out = &mut connection.unsent;
    out.reserve(256 + connection.scratch.location.len());
    reply.write_head(&connection.scratch.location, out);
    DATE.with_borrow_mut(|(second, line)| {
        let now = now.unix_milliseconds.unsigned_abs() / 1000;
        if std::mem::replace(second, now) != now {
            line.clear();
            write!(line, "Date: {}\r\n", httpdate::HttpDate::from(SystemTime::UNIX_EPOCH + Duration::from_secs(now)))
                .ok();
        }
        out.extend_from_slice(line);
    });
    out.extend_from_slice(if closes { b"Connection: close\r\n\r\n" } else { b"\r\n" });
    if has_body {
        out.extend_from_slice(reply.body());
    }
}

async fn linger(mut socket: TcpStream) {
    socket.shutdown().await.ok();
    tokio::time::timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await.ok();
}
