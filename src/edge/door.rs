//! The front door. It reads every HTTP/1 request head, within a deadline and a size, and answers
//! the plain ones that are Waypost's with no allocation and no I/O but the socket's. Every other
//! request goes to Pingora with its bytes intact.

mod connection;
mod http2;
mod lobby;
mod patience;
mod usher;

use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use pingora::apps::HttpServerApp;
use pingora::protocols::http::ServerSession;
use pingora::server::ShutdownWatch;
use pingora_proxy::HttpProxy;

use super::entrance::Transport;
use super::framing::Framing;
use super::head::{self, Head};
use super::lent::{Lent, Protocol};
use super::links::{Moment, Verdict};
use super::proxy::SiteProxy;
use super::reply::{Page, Reply};
use super::request::Request;
use crate::config::LimitSettings;
use connection::{Connection, Exchange, Pause};
use lobby::Lobby;
use patience::Patience;

/// One thread's.
pub struct FrontDoor {
    parts: SiteProxy,
    pingora: Arc<HttpProxy<SiteProxy>>,
    lobby: Arc<Lobby>,
}

/// A request that the door may answer by itself.
struct Plain<'a> {
    request: Request<'a>,
    length: usize,
    closes: bool,
    /// Nothing is pipelined behind it.
    is_last: bool,
}

fn is_draining(drain: &ShutdownWatch) -> bool {
    drain.has_changed().unwrap_or(true)
}

impl FrontDoor {
    pub fn new(parts: SiteProxy) -> Arc<Self> {
        Arc::new(Self { pingora: Arc::new(parts.clone().into_pingora()), parts, lobby: Arc::default() })
    }

    pub(super) fn limits(&self) -> &LimitSettings {
        &self.parts.limits
    }

    pub(super) fn trusts(&self, peer: IpAddr) -> bool {
        self.parts.links.scope().trusts(peer)
    }

    #[inline]
    fn log(&self, request: &Request<'_>, arrived: Moment, reply: Reply, body_bytes: usize) {
        if let Some(log) = &self.parts.access_log {
            log.note(request, self.parts.links.scope().visitor(request), arrived, reply.status().as_u16(), body_bytes);
        }
    }

    pub(super) async fn turn_away(transport: Transport, peer: SocketAddr) {
        Connection::new(transport, peer.ip(), Instant::now()).refuse(Page::TooManyConnections).await;
    }

    /// A connection's own task, which does whatever the usher cannot. The first request's head is due by `deadline`.
    pub(super) async fn serve(
        self: &Arc<Self>,
        transport: Transport,
        peer: SocketAddr,
        deadline: Instant,
        drain: ShutdownWatch,
    ) {
        let (seat, mut connection) = (self.lobby.seat(), Connection::new(transport, peer.ip(), deadline));
        let mut drain_to_await = drain.clone();
        let (timer, drained) = (pin!(tokio::time::sleep_until(deadline.into())), pin!(drain_to_await.changed()));
        let mut patience = Patience::new(timer, drained, &drain);
        loop {
            let pause;
            (connection, pause) = seat.wait(connection, &mut patience).await;
            match pause {
                Pause::Close => return connection.close(),
                Pause::Refuse(page) => return Box::pin(connection.refuse(page)).await,
                Pause::Http2 => {
                    let Connection { transport, unread, .. } = connection;
                    let lent = Lent::stream(transport, peer, Protocol::Http2, unread, Framing::open());
                    return Box::pin(self.serve_http2(lent, &mut patience, &drain)).await;
                }
                Pause::ForVerdict(wait, arrived) => {
                    let Connection { unread, exchange, .. } = &mut connection;
                    let Some(plain) = self.read_head(unread, exchange) else { continue };
                    let verdict = self.parts.links.answer_after(wait, &plain.request, arrived, &mut exchange.scratch);
                    // Boxed so that every connection does not carry room for it.
                    self.carry_out(Box::pin(verdict).await, &plain, arrived, is_draining(&drain), exchange);
                }
                Pause::ForPingora(framing, verdict) => {
                    let added = if verdict.is_none() { head::escape_target(&mut connection.unread) } else { 0 };
                    let Connection { transport, unread, mut exchange } = connection;
                    let lent = Lent::stream(transport, peer, Protocol::Http1, unread, framing.grown_by(added));
                    let mut session = ServerSession::new_http1(lent);
                    session.set_connection_user_context(verdict.map(|verdict| Box::new(verdict) as _));
                    let Some(reusable) = self.pingora.process_new_http(session, &drain).await else { return };
                    let Some((transport, unread)) = Lent::take_back(reusable.consume().0).await else { return };
                    exchange.deadline = Instant::now() + self.limits().idle_timeout;
                    connection = Connection { transport, unread, exchange };
                }
            }
        }
    }

    /// The request at the front, if it is whole and plain. Any other whole one pauses the connection.
    #[inline]
    fn read_head<'a>(&self, unread: &'a [u8], exchange: &mut Exchange) -> Option<Plain<'a>> {
        let SiteProxy { links, plain_http, limits, .. } = &self.parts;
        let (max_head, examined) = (limits.head_bytes() as usize, std::mem::take(&mut exchange.examined));
        // A head can end only with a line, so a dribble of bytes is not parsed again for each.
        let may_be_whole = examined == 0 || unread[examined..].contains(&b'\n');
        let head =
            if may_be_whole { head::parse(unread, exchange.peer, links.country_header()) } else { Head::Partial };
        exchange.pause = Some(match head {
            Head::Plain { length, .. } | Head::Other { length, .. } if length > max_head => {
                Pause::Refuse(head::too_large(unread, max_head))
            }
            Head::Partial if unread.len() > max_head => Pause::Refuse(head::too_large(unread, max_head)),
            Head::Refused(page) => Pause::Refuse(page),
            Head::Http2 => Pause::Http2,
            Head::Other { framing, .. } if framing.is_broken_in(unread) => Pause::Refuse(Page::BadRequest),
            Head::Other { framing, .. } => Pause::ForPingora(framing, None),
            Head::Plain { request, length, .. } if plain_http.may_answer(exchange.is_tls, request.path_and_query) => {
                Pause::ForPingora(Framing::sized(length, 0), None)
            }
            Head::Plain { request, length, closes } => {
                return Some(Plain { request, length, closes, is_last: length == unread.len() });
            }
            Head::Partial => {
                if examined == 0 {
                    exchange.deadline = Instant::now() + limits.head_timeout;
                }
                exchange.examined = unread.len();
                return None;
            }
        });
        None
    }

    #[inline]
    fn carry_out(
        &self,
        verdict: Verdict,
        plain: &Plain<'_>,
        arrived: Moment,
        is_draining: bool,
        exchange: &mut Exchange,
    ) {
        let Verdict::Reply(reply) = verdict else {
            exchange.pause = Some(Pause::ForPingora(Framing::sized(plain.length, 0), Some(verdict)));
            return;
        };
        let closes = plain.closes || (is_draining && plain.is_last);
        let body = if plain.request.method == "HEAD" { b"" } else { Reply::body(reply) };
        self.log(&plain.request, arrived, reply, body.len());
        exchange.write(reply, body, arrived, closes);
        (exchange.answered, exchange.deadline) = (plain.length, arrived.instant + self.limits().idle_timeout);
        if closes {
            exchange.pause = Some(Pause::Close);
        }
    }
}
