//! Serves the connections of the admin listener.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use super::node::Node;
use super::status::Surroundings;
use crate::edge::{DRAIN_GRACE, Links};
use crate::extract::Caller;
use crate::manage::Refusal;

/// Keeps the admin listener from using up the file descriptors that visitors need.
const MAX_CONNECTIONS: usize = 1024;

pub struct AdminListener {
    router: Router,
    links: Arc<Links>,
    tls: Option<TlsAcceptor>,
    connections: Semaphore,
    idle_timeout: Duration,
}

impl AdminListener {
    pub fn new(
        node: &Node,
        is_stopping: watch::Receiver<bool>,
        drain: watch::Receiver<bool>,
    ) -> anyhow::Result<Arc<Self>> {
        let close_when_draining = move |mut response: Response| {
            if *drain.borrow() {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            std::future::ready(response)
        };
        let has_tls = !node.settings.admin.certificates.is_empty();
        let dashboard = crate::dashboard::router(node.manager.clone(), Arc::new(Surroundings::of(node)?));
        Ok(Arc::new(Self {
            router: crate::api::router(node.manager.clone(), is_stopping)
                .merge(dashboard)
                .layer(map_response(close_when_draining)),
            links: node.links(),
            tls: has_tls.then(|| node.admin_certificates.acceptor(&["http/1.1"])).transpose()?,
            connections: Semaphore::new(MAX_CONNECTIONS),
            idle_timeout: node.settings.limits.idle_timeout,
        }))
    }

    pub async fn serve(self: Arc<Self>, socket: TcpStream, peer: SocketAddr, mut drain: watch::Receiver<bool>) {
        let Ok(_permit) = self.connections.try_acquire() else { return };
        let mut drained = std::pin::pin!(async {
            drain.changed().await.ok();
            tokio::time::sleep(DRAIN_GRACE).await;
        });
        let transport = match &self.tls {
            None => Either::Left(socket),
            Some(acceptor) => tokio::select! {
                handshake = tokio::time::timeout(self.idle_timeout, acceptor.accept(socket)) => match handshake {
                    Ok(Ok(stream)) => Either::Right(stream),
                    _ => return,
                },
                () = &mut drained => return,
            },
        };
        let router = TowerToHyperService::new(self.router.clone());
        let service = service_fn(|mut request: http::Request<hyper::body::Incoming>| {
            let scope = self.links.scope();
            let caller = scope.client(
                peer.ip(),
                request.headers().get_all("x-forwarded-for").iter().rev().map(HeaderValue::as_bytes),
            );
            request.extensions_mut().insert(Caller(caller));
            let answer = (!scope.blocks(caller)).then(|| router.call(request));
            async {
                match answer {
                    Some(answer) => answer.await,
                    None => Ok(Refusal::forbidden("requests from this address are not accepted").into_response()),
                }
            }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(self.idle_timeout);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(transport), service));
        tokio::select! {
            _ = connection.as_mut() => return,
            () = drained => connection.as_mut().graceful_shutdown(),
        }
        connection.await.ok();
    }
}
