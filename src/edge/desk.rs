//! Passes what strangers ask of a public site, and their reports of abuse, to whoever may write links.

use async_trait::async_trait;
use bytes::Bytes;
use pingora_proxy::Session;

use super::reply::protect;
use super::{Links, Outcome, filters};
use crate::link::PublicRequest;

#[async_trait]
pub trait Desk: Send + Sync {
    async fn answer(&self, request: PublicRequest<'_>) -> http::Response<Bytes>;
}

impl Links {
    /// Without one, no site is public and none takes reports.
    pub fn open_desk(&self, desk: impl Desk + 'static) {
        self.desk.get_or_init(|| Box::new(desk));
    }

    pub(super) async fn send_to_desk(&self, session: &mut Session) -> pingora::Result<()> {
        let Some(desk) = self.desk.get() else { return Ok(()) };
        let body = filters::read_body(session).await?;
        let (scope, request) = (self.scope().clone(), filters::read(session, ""));
        let visit = request.visit();
        let link_path = scope.sites.for_host(request.host).link_path(visit.path).unwrap_or_default();
        let (path, from) = (&String::from_utf8_lossy(visit.path), scope.visitor(&request));
        let response = desk
            .answer(PublicRequest {
                method: request.method,
                host: request.host,
                path,
                link_path,
                query: visit.query,
                body: &body,
                from,
            })
            .await;
        if response.status() == http::StatusCode::TOO_MANY_REQUESTS { Outcome::Limited } else { Outcome::Page }.count();
        filters::respond(session, protect(response)).await
    }
}
