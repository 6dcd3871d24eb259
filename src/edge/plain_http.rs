//! What comes before links and the site: a pending ACME challenge, and the redirect to HTTPS.

use std::sync::Arc;

use http::StatusCode;
use pingora_proxy::Session;

use super::Scope;
use super::reply::Reply;
use super::tls::{Acme, CHALLENGE_PATH};
use super::{Outcome, filters};
use crate::link::host_name;

/// Short, so that turning the redirect off takes effect.
const CACHE_SECONDS: u32 = 300;

#[derive(Default)]
pub struct PlainHttp {
    pub acme: Option<Arc<Acme>>,
    /// The port of the TLS listener, if plain requests are sent there.
    pub redirect_port: Option<u16>,
}

impl PlainHttp {
    /// If not, the request need not come here.
    #[inline]
    pub(super) fn may_answer(&self, is_tls: bool, path: &[u8]) -> bool {
        (self.redirect_port.is_some() && !is_tls) || (self.acme.is_some() && path.starts_with(CHALLENGE_PATH))
    }

    /// `true` if the request has been answered.
    pub(super) async fn answer(&self, scope: &Scope, session: &mut Session) -> pingora::Result<bool> {
        let request = filters::read(session, "");
        let is_challenge = request.path_and_query.starts_with(CHALLENGE_PATH);
        if let Some(acme) = self.acme.as_ref().filter(|_| is_challenge)
            && let Some(proof) = acme.challenge(request.path_and_query).await
        {
            return filters::respond(session, http::Response::new(proof.into())).await.map(|()| true);
        }

        let was_https =
            session.get_header_bytes("x-forwarded-proto").eq_ignore_ascii_case(b"https") && scope.trusts(request.peer);
        // The site may be getting certificates of its own, which needs plain HTTP.
        let is_exempt =
            filters::is_tls(session) || was_https || is_challenge || !request.path_and_query.starts_with(b"/");
        let Some(listener_port) = self.redirect_port.filter(|_| !is_exempt) else { return Ok(false) };

        let site = scope.sites.for_host(request.host);
        // Only a configured name, so that a forged `Host` cannot make this lead elsewhere.
        let asked = site.hosts.iter().find(|host| host.as_bytes().eq_ignore_ascii_case(host_name(request.host)));
        let host = asked.map_or(site.public_url.host_str().unwrap_or_default(), String::as_str);
        let port = if site.public_url.scheme() == "https" { site.public_url.port() } else { Some(listener_port) };
        let port = port.filter(|&port| port != 443).map(|port| format!(":{port}")).unwrap_or_default();
        let location = [format!("https://{host}{port}").as_bytes(), request.path_and_query].concat();
        let status = if matches!(request.method, "GET" | "HEAD") {
            StatusCode::MOVED_PERMANENTLY
        } else {
            StatusCode::PERMANENT_REDIRECT
        };
        Outcome::Https.count();
        Reply::Redirect { status, max_age: CACHE_SECONDS }.send(&location, session).await.map(|()| true)
    }
}
