//! The front door's part in HTTP/2. Pingora reads and checks the streams. A redirect is answered on the
//! connection's own task; Pingora's loop would give each a task, a timer and a proxy session.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Instant;

use pingora::apps::HttpServerApp;
use pingora::protocols::http::ServerSession;
use pingora::protocols::http::v2::server::{H2Accept, HttpSession, handshake};
use pingora::protocols::{Digest, Stream};
use pingora::server::ShutdownWatch;
use tokio::task::JoinSet;

use super::patience::Patience;
use super::{FrontDoor, is_draining};
use crate::edge::filters;
use crate::edge::links::{Moment, Scratch, Verdict};
use crate::edge::reply::Reply;
use crate::edge::turns::let_others_catch_up;

/// Streams that arrive together are answered together, and their answers leave in one write.
const MAX_STREAMS_AT_A_TIME: usize = 64;

/// As in Pingora's loop.
const MAX_MALFORMED_STREAMS: usize = 32;

enum Event {
    Drain,
    /// Nothing more has arrived for now.
    Lull,
    Deadline,
    Closed,
    Malformed,
    Stream,
}

impl FrontDoor {
    pub(super) async fn serve_http2(
        self: &Arc<Self>,
        stream: Stream,
        patience: &mut Patience<'_, impl Future>,
        drain: &ShutdownWatch,
    ) {
        let (ssl_digest, socket_digest) = (stream.get_ssl_digest(), stream.get_socket_digest());
        let digest = Arc::new(Digest { ssl_digest, socket_digest, ..Digest::default() });
        let idle_timeout = self.limits().idle_timeout;
        let greeting = tokio::time::timeout(idle_timeout, handshake(stream, self.pingora.h2_options()));
        let Ok(Ok(mut connection)) = Box::pin(greeting).await else { return };

        let (mut arrivals, mut tasks, mut scratch) = (Vec::with_capacity(1), JoinSet::new(), Scratch::default());
        let (mut deadline, mut malformed, mut is_leaving) = (Instant::now() + idle_timeout, 0, false);
        loop {
            let event = {
                let mut accept = pin!(HttpSession::from_h2_conn(&mut connection, digest.clone()));
                poll_fn(|context| {
                    if !is_leaving && is_draining(drain) {
                        return Poll::Ready(Event::Drain);
                    }
                    Poll::Ready(match accept.as_mut().poll(context) {
                        Poll::Ready(Ok(Some(H2Accept::Session(stream)))) => {
                            arrivals.push(ServerSession::new_http2(stream));
                            if arrivals.len() < MAX_STREAMS_AT_A_TIME { Event::Stream } else { Event::Lull }
                        }
                        Poll::Ready(Ok(Some(H2Accept::Rejected))) => Event::Malformed,
                        Poll::Ready(Ok(None) | Err(_)) => Event::Closed,
                        Poll::Pending if !arrivals.is_empty() => Event::Lull,
                        Poll::Pending => {
                            while let Poll::Ready(Some(_)) = tasks.poll_join_next(context) {
                                deadline = Instant::now() + idle_timeout;
                            }
                            ready!(patience.poll_deadline(context, deadline, false));
                            Event::Deadline
                        }
                    })
                })
                .await
            };
            match event {
                Event::Stream => {}
                Event::Lull => {
                    let_others_catch_up().await;
                    let arrived = Moment::now();
                    for session in arrivals.drain(..) {
                        self.begin_stream(session, arrived, &mut scratch, &mut tasks, drain);
                    }
                    arrivals.shrink_to(1);
                    // A busy connection may never come to wait.
                    while tasks.try_join_next().is_some() {}
                    deadline = arrived.instant + idle_timeout;
                    let_others_catch_up().await;
                }
                Event::Drain => {
                    connection.graceful_shutdown();
                    is_leaving = true;
                }
                Event::Malformed if malformed + 1 < MAX_MALFORMED_STREAMS => malformed += 1,
                Event::Deadline if !tasks.is_empty() => deadline = Instant::now() + idle_timeout,
                // Each stream's task sees that the connection is gone, and ends with its own log line.
                Event::Malformed | Event::Deadline | Event::Closed => return tasks.detach_all(),
            }
        }
    }

    #[inline]
    fn begin_stream(
        self: &Arc<Self>,
        mut session: ServerSession,
        arrived: Moment,
        scratch: &mut Scratch,
        tasks: &mut JoinSet<()>,
        drain: &ShutdownWatch,
    ) {
        let (links, has_body) = (&self.parts.links, !session.is_body_empty());
        let request = filters::read(&session, links.country_header());
        let is_plain = matches!(request.method, "GET" | "HEAD")
            && !has_body
            && !self.parts.plain_http.may_answer(filters::is_tls(&session), request.path_and_query);
        let wait = match is_plain.then(|| links.answer_at_once(&links.scope(), &request, arrived, scratch)) {
            Some(Ok(verdict)) if self.redirect_stream(&mut session, verdict, arrived, scratch) => return,
            Some(Err(wait)) => Some(wait),
            Some(Ok(_)) | None => None,
        };
        let (door, drain) = (self.clone(), drain.clone());
        tasks.spawn(async move {
            if let Some(wait) = wait {
                let (links, mut scratch) = (&door.parts.links, Scratch::default());
                let request = filters::read(&session, links.country_header());
                let verdict = Box::pin(links.answer_after(wait, &request, arrived, &mut scratch)).await;
                if door.redirect_stream(&mut session, verdict, arrived, &scratch) {
                    return;
                }
            }
            door.pingora.process_new_http(session, &drain).await;
        });
    }

    /// `false` for any other verdict, which goes with the request to Pingora.
    #[inline]
    fn redirect_stream(
        &self,
        session: &mut ServerSession,
        verdict: Verdict,
        arrived: Moment,
        scratch: &Scratch,
    ) -> bool {
        let Verdict::Reply(reply @ Reply::Redirect { .. }) = verdict else {
            session.req_header_mut().extensions_mut().insert(verdict);
            return false;
        };
        if self.parts.access_log.is_some() {
            self.log(&filters::read(session, ""), arrived, reply, 0);
        }
        if let (ServerSession::H2(stream), Ok(head)) = (session, reply.response_header(&scratch.location, true)) {
            stream.write_response_header(Box::new(head), true).ok();
        }
        true
    }
}
