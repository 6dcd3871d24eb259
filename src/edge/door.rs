//! The front door. It reads every HTTP/1 request head, within a deadline and a size, and answers
//! the plain ones that are Waypost's with no allocation and no I/O but the socket's. Every other
//! request goes to Pingora with its bytes intact.

mod connection;
mod http2;
mod patience;

use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use bytes::Buf;
use pingora::apps::{HttpServerApp, ServerApp};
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
use super::turns::let_others_catch_up;
use crate::config::LimitSettings;
use connection::Connection;
use patience::Patience;

/// Answers to pipelined requests are sent together, up to this much.
const MAX_UNSENT_BYTES: usize = 32 * 1024;

pub struct FrontDoor {
    parts: SiteProxy,
    pingora: Arc<HttpProxy<SiteProxy>>,
}

/// Why the door stopped answering on a connection.
enum Pause {
    ForPingora(Framing, Option<Verdict>),
    Http2,
    Refuse(Page),
    Close,
}

impl FrontDoor {
    pub fn new(parts: SiteProxy) -> Arc<Self> {
        Arc::new(Self { pingora: Arc::new(parts.clone().into_pingora()), parts })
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

    pub(super) async fn turn_away(transport: Transport) {
        Connection::new(transport).refuse(Page::TooManyConnections).await;
    }

    /// The first request's head is due by `deadline`.
    pub(super) async fn serve(
        self: &Arc<Self>,
        transport: Transport,
        peer: SocketAddr,
        mut deadline: Instant,
        drain: ShutdownWatch,
    ) {
        let mut connection = Connection::new(transport);
        let mut drain_to_await = drain.clone();
        let (timer, drained) = (pin!(tokio::time::sleep_until(deadline.into())), pin!(drain_to_await.changed()));
        let mut patience = Patience::new(timer, drained, &drain);
        loop {
            let pause = self.answer_plain_requests(&mut connection, peer.ip(), &mut patience, &mut deadline).await;
            if connection.send(&mut patience, deadline).await.is_none() {
                return;
            }

            match pause {
                Pause::Close => return connection.close(),
                Pause::Refuse(page) => return Box::pin(connection.refuse(page)).await,
                Pause::Http2 => {
                    let Connection { transport, unread, .. } = connection;
                    let lent = Lent::stream(transport, peer, Protocol::Http2, unread, Framing::open());
                    return drop(self.process_new(lent, &drain).await);
                }
                Pause::ForPingora(framing, verdict) => {
                    let lent = Lent::stream(connection.transport, peer, Protocol::Http1, connection.unread, framing);
                    let mut session = ServerSession::new_http1(lent);
                    session.set_connection_user_context(verdict.map(|verdict| Box::new(verdict) as _));
                    let Some(reusable) = self.pingora.process_new_http(session, &drain).await else { return };
                    let Some(returned) = Lent::take_back(reusable.consume().0).await else { return };
                    (connection.transport, connection.unread) = returned;
                    deadline = Instant::now() + self.limits().idle_timeout;
                }
            }
        }
    }

    async fn answer_plain_requests(
        &self,
        connection: &mut Connection,
        peer: IpAddr,
        patience: &mut Patience<'_, impl Future>,
        deadline: &mut Instant,
    ) -> Pause {
        let SiteProxy { links, plain_http, limits, .. } = &self.parts;
        let (max_head, is_tls) = (limits.head_bytes() as usize, connection.is_tls());
        // How much of the head at the front has been looked at and found partial.
        let mut examined = 0;
        loop {
            let blank = connection.unread.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
            connection.unread.advance(blank);
            let unread = &connection.unread[..];
            // A head can end only with a line, so a dribble of bytes is not parsed again for each.
            let may_be_whole = !unread.is_empty() && (examined == 0 || unread[examined..].contains(&b'\n'));
            match if may_be_whole { head::parse(unread, peer, links.country_header()) } else { Head::Partial } {
                Head::Plain { length, .. } | Head::Other { length, .. } if length > max_head => {
                    return Pause::Refuse(head::too_large(unread, max_head));
                }
                Head::Partial if unread.len() > max_head => return Pause::Refuse(head::too_large(unread, max_head)),
                Head::Refused(page) => return Pause::Refuse(page),
                Head::Http2 => return Pause::Http2,
                Head::Other { framing, .. } if framing.is_broken_in(unread) => return Pause::Refuse(Page::BadRequest),
                Head::Other { framing, .. } => {
                    return Pause::ForPingora(framing.grown_by(head::escape_target(&mut connection.unread)), None);
                }
                Head::Plain { request, length, .. } if plain_http.may_answer(is_tls, request.path_and_query) => {
                    return Pause::ForPingora(Framing::sized(length, 0), None);
                }
                Head::Plain { request, length, closes } => {
                    links.expect(&request, &mut connection.scratch);
                    let_others_catch_up().await;
                    links.resolver.get_ready();
                    let arrived = Moment::now();
                    let verdict = links.answer(&request, arrived, &mut connection.scratch).await;
                    let Verdict::Reply(reply) = verdict else {
                        return Pause::ForPingora(Framing::sized(length, 0), Some(verdict));
                    };
                    let closes = closes || (patience.is_draining() && length == unread.len());
                    let body = if request.method == "HEAD" { b"" } else { Reply::body(reply) };
                    self.log(&request, arrived, reply, body.len());
                    connection.write(reply, body, arrived, closes);
                    connection.unread.advance(length);
                    (examined, *deadline) = (0, arrived.instant + limits.idle_timeout);
                    if closes {
                        return Pause::Close;
                    }
                    if connection.unsent_bytes() > MAX_UNSENT_BYTES
                        && connection.send(patience, *deadline).await.is_none()
                    {
                        return Pause::Close;
                    }
                }
                Head::Partial => {
                    if examined == 0 && !unread.is_empty() {
                        *deadline = Instant::now() + limits.head_timeout;
                    }
                    examined = unread.len();
                    if connection.unsent_bytes() > 0 {
                        let_others_catch_up().await;
                    }
                    if connection.send(patience, *deadline).await.is_none() {
                        return Pause::Close;
                    }
                    match connection.receive(patience, *deadline).await {
                        Some(Ok(1..)) => {}
                        None if examined > 0 => return Pause::Refuse(Page::RequestTimeout),
                        _ => return Pause::Close,
                    }
                }
            }
        }
    }
}
