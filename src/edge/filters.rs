//! The ordinary way in: the filters that a Pingora proxy calls.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use bytes::Bytes;
use http::{StatusCode, header};
use pingora::http::{RequestHeader, ResponseHeader};
use pingora::protocols::http::ServerSession;
use pingora::protocols::http::authority::raw_target_authority;
use pingora::{Error, ErrorType};
use pingora_proxy::Session;

use super::Links;
use super::links::{Moment, Scratch, Verdict};
use super::reply::{Page, Reply};
use super::request::Request;

/// The longest target, percent-encoded, fits.
const MAX_FORM_BYTES: usize = 32 * 1024;
const FORM_TIMEOUT: Duration = Duration::from_secs(30);
const FORM_TOO_LARGE: ErrorType = ErrorType::HTTPStatus(413);

/// Marks a request whose path may be a link that could not be looked up.
#[derive(Clone)]
struct MayBeALink;

impl Links {
    /// `true` if the request has been answered.
    pub async fn request_filter(&self, session: &mut Session) -> pingora::Result<bool> {
        let mut scratch = Scratch::default();
        let verdict = self.answer(&read(session, self.country_header()), Moment::now(), &mut scratch).await;
        self.carry_out(verdict, &scratch.location, session).await
    }

    /// A 404 would tell browsers and crawlers that a link is gone, when it only could not be looked up.
    pub fn response_filter(&self, session: &Session, response: &mut ResponseHeader) -> pingora::Result<()> {
        if response.status != StatusCode::NOT_FOUND {
            return Ok(());
        }
        if session.req_header().extensions.get::<MayBeALink>().is_none() {
            self.note_miss(&read(session, ""));
            return Ok(());
        }
        // The site's body stays, so only the headers that do not describe a body are taken over.
        let unavailable = Reply::Page(Page::Unavailable).response_header(b"", false)?;
        response.set_status(unavailable.status)?;
        response.set_reason_phrase(None)?;
        response.remove_header(&header::EXPIRES);
        for name in [header::RETRY_AFTER, header::CACHE_CONTROL] {
            response.insert_header(&name, &unavailable.headers[&name])?;
        }
        Ok(())
    }

    pub(super) async fn carry_out(
        &self,
        verdict: Verdict,
        location: &[u8],
        session: &mut Session,
    ) -> pingora::Result<bool> {
        super::cookies::strip_ours(session.req_header_mut())?;
        let answered = match verdict {
            Verdict::Site => return Ok(false),
            Verdict::SiteOrUnavailable => {
                session.req_header_mut().extensions_mut().insert(MayBeALink);
                return Ok(false);
            }
            Verdict::Reply(reply) => reply.send(location, session).await,
            // Boxed so that every request does not carry room for them.
            Verdict::Gate => match Box::pin(self.keep_gate(session)).await {
                Ok(false) => return Ok(false),
                answered => answered.map(drop),
            },
            Verdict::Preview => Box::pin(self.show_preview(session)).await,
            Verdict::Desk => Box::pin(self.send_to_desk(session)).await,
        };
        match answered {
            Err(error) if *error.etype() == FORM_TOO_LARGE => {
                Page::BodyTooLarge.outcome().count();
                Reply::Page(Page::BodyTooLarge).send(b"", session).await.map(|()| true)
            }
            answered => answered.map(|()| true),
        }
    }
}

/// The body of one of Waypost's own forms or calls.
pub(super) async fn read_body(session: &mut Session) -> pingora::Result<Vec<u8>> {
    if session.get_header_bytes(header::EXPECT).eq_ignore_ascii_case(b"100-continue") {
        session.set_close_on_response_before_downstream_finish(false);
        session.write_continue_response().await?;
    }
    let (mut body, deadline) = (Vec::new(), tokio::time::Instant::now() + FORM_TIMEOUT);
    let too_slow = |_| Error::new_down(ErrorType::ReadTimedout);
    while let Some(piece) = tokio::time::timeout_at(deadline, session.read_request_body()).await.map_err(too_slow)?? {
        body.extend_from_slice(&piece);
        if body.len() > MAX_FORM_BYTES {
            return Err(Error::new_down(FORM_TOO_LARGE));
        }
    }
    Ok(body)
}

pub(super) async fn respond(session: &mut Session, response: http::Response<Bytes>) -> pingora::Result<()> {
    let (mut head, body) = response.into_parts();
    head.headers.insert(header::CONTENT_LENGTH, body.len().into());
    super::reply::send(session, head.into(), body).await
}

/// A target that is neither a path nor a URL is given as it stands.
pub(super) fn path_and_query(head: &RequestHeader) -> &[u8] {
    match head.raw_path() {
        raw @ [b'/', ..] => raw,
        // Pingora's URI for it is `/`, which could be a link.
        raw if raw_target_authority(raw).authority().is_none() => raw,
        _ => head.uri.path_and_query().map_or(&b""[..], |path| path.as_str().as_bytes()),
    }
}

pub(super) fn read<'a>(session: &'a ServerSession, country_header: &str) -> Request<'a> {
    let head = session.req_header();
    let mut request = Request::new(head.method.as_str(), path_and_query(head), peer(session));
    request.host = host(head);
    for (name, value) in &head.headers {
        request.note_header(name.as_str(), value.as_bytes(), country_header);
    }
    request
}

/// A peer on a Unix socket is on this machine.
pub(super) fn peer(session: &ServerSession) -> IpAddr {
    session
        .client_addr()
        .and_then(|address| address.as_inet())
        .map_or(Ipv4Addr::LOCALHOST.into(), |address| address.ip().to_canonical())
}

pub(super) fn is_tls(session: &ServerSession) -> bool {
    session.digest().is_some_and(|digest| digest.ssl_digest.is_some())
}

/// `Host`, HTTP/2's `:authority`, or the host of an absolute target. Pingora has checked that they agree.
pub(super) fn host(head: &RequestHeader) -> &[u8] {
    match (head.headers.get(header::HOST), head.uri.authority()) {
        (Some(host), _) => host.as_bytes(),
        (None, Some(authority)) => authority.as_str().as_bytes(),
        (None, None) => raw_target_authority(head.raw_path()).authority().unwrap_or_default(),
    }
}
