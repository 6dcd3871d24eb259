//! Two more kinds of site: a real HTTP server with a handler, and a socket that a test works by hand.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use super::client::{Body, RUNTIME, certificates_in, crypto, patiently, read, roots_in, whole};
use crate::harness::{Authority, Connection, Request, Server, wait_for};

pub struct Site {
    address: SocketAddr,
    task: JoinHandle<()>,
}

/// How a [`Site`] listens.
#[derive(Default)]
pub struct Listening {
    pub address: Option<SocketAddr>,
    pub http2: bool,
    pub tls: Option<ServerConfig>,
}

impl Listening {
    /// With the authority's certificate of that name. It may demand one of the same authority from clients.
    pub fn securely(authority: &Authority, name: &str, demands_certificate: bool) -> Self {
        let read = |file: &str| read(authority, file);
        let roots = roots_in(&read("ca.crt"));
        let verifier = match demands_certificate {
            true => WebPkiClientVerifier::builder_with_provider(roots, crypto()).build().unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let key = PrivateKeyDer::from_pem_slice(&read(&format!("{name}.key"))).unwrap();
        let builder = ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().unwrap();
        let builder = builder.with_client_cert_verifier(verifier);
        let tls = builder.with_single_cert(certificates_in(&read(&format!("{name}.crt"))), key).unwrap();
        Self { tls: Some(tls), ..Self::default() }
    }

    /// Answers every request with this text.
    pub fn saying(self, text: &'static str) -> Site {
        self.serve(move |_| async move { http::Response::new(whole(text)) })
    }

    pub fn serve<F: Future<Output = http::Response<Body>> + Send + 'static>(
        self,
        handle: impl Fn(http::Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    ) -> Site {
        let Self { address, http2, tls } = self;
        let listener = patiently(tokio::net::TcpListener::bind(address.unwrap_or(([127, 0, 0, 1], 0).into()))).unwrap();
        let acceptor = tls.map(|mut tls| {
            tls.alpn_protocols.extend(http2.then(|| b"h2".to_vec()));
            TlsAcceptor::from(Arc::new(tls))
        });
        let service = service_fn(move |request| futures::FutureExt::map(handle(request), Ok::<_, Infallible>));
        let address = listener.local_addr().unwrap();
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let (acceptor, service) = (acceptor.clone(), service.clone());
                connections.spawn(async move {
                    socket.set_nodelay(true).ok()?;
                    let stream = TokioIo::new(match acceptor {
                        Some(acceptor) => Either::Right(acceptor.accept(socket).await.ok()?),
                        None => Either::Left(socket),
                    });
                    match http2 {
                        true => http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await.ok(),
                        false => http1::Builder::new().serve_connection(stream, service).with_upgrades().await.ok(),
                    }
                });
            }
        });
        Site { address, task }
    }
}

impl Server for Site {
    fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub const EMPTY_ANSWER: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

/// Does nothing until the test takes a connection and speaks on it.
pub struct BareSite(TcpListener);

impl BareSite {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn try_accept(&self) -> Option<Connection> {
        let (stream, _) = self.0.accept().ok()?;
        stream.set_nonblocking(false).unwrap();
        Some(Connection::new(stream))
    }

    #[track_caller]
    pub fn accept(&self) -> Connection {
        wait_for("a connection to the site", || self.try_accept())
    }

    /// Sends a request through the edge, and gives the visitor's connection and the site's, with the head read.
    #[track_caller]
    pub fn is_asked(&self, edge: &impl Server, request: &Request) -> (Connection, Connection) {
        let visitor = edge.connect();
        visitor.write(&request.bytes()).unwrap();
        let mut upstream = self.accept();
        upstream.head().unwrap();
        (visitor, upstream)
    }
}

impl Server for BareSite {
    fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}
