//! The front door's part in HTTP/2. Pingora runs the connection, and each stream comes here before a
//! proxy session is built for it, which a redirect does not need.

use std::sync::Arc;

use async_trait::async_trait;
use pingora::apps::{HttpServerApp, HttpServerOptions, ReusedHttpStream};
use pingora::protocols::http::ServerSession;
use pingora::protocols::http::v2::server::H2Options;
use pingora::server::ShutdownWatch;

use super::FrontDoor;
use crate::edge::filters;
use crate::edge::links::{Moment, Scratch, Verdict};
use crate::edge::reply::Reply;

#[async_trait]
impl HttpServerApp for FrontDoor {
    async fn process_new_http(
        self: &Arc<Self>,
        mut session: ServerSession,
        drain: &ShutdownWatch,
    ) -> Option<ReusedHttpStream> {
        let (links, has_body) = (&self.parts.links, !session.is_body_empty());
        let request = filters::read(&session, links.country_header());
        let is_plain = matches!(request.method, "GET" | "HEAD") && !has_body;
        if is_plain && !self.parts.plain_http.may_answer(filters::is_tls(&session), request.path_and_query) {
            let (arrived, mut scratch) = (Moment::now(), Scratch::default());
            let verdict = links.answer(&request, arrived, &mut scratch).await;
            if let Verdict::Reply(reply @ Reply::Redirect { .. }) = verdict {
                self.log(&request, arrived, reply, 0);
                let ServerSession::H2(stream) = &mut session else { return None };
                stream.write_response_header(Box::new(reply.response_header(&scratch.location, true).ok()?), true).ok();
                return None;
            }
            session.req_header_mut().extensions_mut().insert(verdict);
        }
        self.pingora.process_new_http(session, drain).await
    }

    fn h2_options(&self) -> Option<H2Options> {
        self.pingora.h2_options()
    }

    fn server_options(&self) -> Option<&HttpServerOptions> {
        self.pingora.server_options()
    }
}
