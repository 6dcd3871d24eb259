//! A client for what a plain socket cannot do: TLS and HTTP/2.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http::{HeaderMap, Version};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::harness::{Authority, HOST, PATIENCE, Server};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub type Body = UnsyncBoxBody<Bytes, Infallible>;

#[track_caller]
pub fn patiently<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, work).await }).expect("gave up waiting")
}

/// A body whose length is known.
pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).boxed_unsync()
}

/// A body whose length is not known.
pub fn streamed(frames: impl futures::Stream<Item = Frame<Bytes>> + Send + 'static) -> Body {
    StreamBody::new(futures::StreamExt::map(frames, Ok)).boxed_unsync()
}

/// A request or a response, read to its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    pub headers: HeaderMap,
    pub body: Bytes,
    pub trailers: Option<HeaderMap>,
}

impl Content {
    pub async fn read(headers: HeaderMap, body: Incoming) -> hyper::Result<Self> {
        let collected = body.collect().await?;
        Ok(Self { headers, trailers: collected.trailers().cloned(), body: collected.to_bytes() })
    }
}

pub fn read(authority: &Authority, file: &str) -> Vec<u8> {
    std::fs::read(authority.path(file)).unwrap()
}

pub fn crypto() -> Arc<CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

pub fn certificates_in(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).map(Result::unwrap).collect()
}

pub fn roots_in(pem: &[u8]) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates_in(pem));
    roots.into()
}

/// The authorities that a client believes, and the sessions that it can resume.
pub struct Trust(ClientConfig);

impl Trust {
    pub fn new(pem: &[u8], versions: &[&'static SupportedProtocolVersion]) -> Self {
        let builder = ClientConfig::builder_with_provider(crypto()).with_protocol_versions(versions).unwrap();
        Self(builder.with_root_certificates(roots_in(pem)).with_no_client_auth())
    }

    pub fn of(authority: &Authority) -> Self {
        Self::new(&read(authority, "ca.crt"), rustls::ALL_VERSIONS)
    }

    /// Begins with `preamble`, in the clear.
    pub fn handshake(
        &self,
        address: SocketAddr,
        preamble: &[u8],
        name: &str,
        version: Version,
    ) -> io::Result<TlsStream<TcpStream>> {
        let mut config = self.0.clone();
        config.alpn_protocols = vec![alpn(version).to_vec()];
        patiently(async {
            let mut socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            tokio::io::AsyncWriteExt::write_all(&mut socket, preamble).await?;
            TlsConnector::from(Arc::new(config)).connect(ServerName::try_from(name.to_owned()).unwrap(), socket).await
        })
    }

    /// The certificate that the server shows for a name, if it is a valid one.
    pub fn certificate(&self, address: SocketAddr, name: &str) -> Option<CertificateDer<'static>> {
        let mut forgetful = self.0.clone();
        forgetful.resumption = rustls::client::Resumption::disabled();
        let stream = Self(forgetful).handshake(address, b"", name, Version::HTTP_11).ok()?;
        stream.get_ref().1.peer_certificates()?.first().cloned()
    }

    #[track_caller]
    pub fn client(&self, address: SocketAddr, version: Version) -> Client {
        let stream = self.handshake(address, b"", HOST, version).unwrap();
        assert_eq!(stream.get_ref().1.alpn_protocol(), Some(alpn(version)));
        Client::over(stream, version)
    }
}

fn alpn(version: Version) -> &'static [u8] {
    if version == Version::HTTP_2 { b"h2" } else { b"http/1.1" }
}

/// One connection.
pub enum Client {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Client {
    pub fn plain(server: &impl Server, version: Version) -> Self {
        let socket = patiently(TcpStream::connect(server.address())).unwrap();
        socket.set_nodelay(true).unwrap();
        Self::over(socket, version)
    }

    pub fn over(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, version: Version) -> Self {
        patiently(async {
            if version == Version::HTTP_2 {
                let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
                tokio::spawn(connection);
                Self::Http2(sender)
            } else {
                let (sender, connection) = http1::handshake(TokioIo::new(stream)).await.unwrap();
                tokio::spawn(connection);
                Self::Http1(sender)
            }
        })
    }

    /// Sends a request for a path to the default site, and gives the answer with its body unread.
    pub fn begin(&mut self, mut request: http::Request<Body>) -> hyper::Result<http::Response<Incoming>> {
        patiently(async {
            match self {
                Self::Http1(sender) => {
                    request.headers_mut().insert("host", HOST.parse().unwrap());
                    sender.ready().await?;
                    sender.send_request(request).await
                }
                Self::Http2(sender) => {
                    *request.uri_mut() = format!("https://{HOST}{}", request.uri()).parse().unwrap();
                    sender.send_request(request).await
                }
            }
        })
    }

    pub fn try_send(&mut self, request: http::Request<Body>) -> hyper::Result<(u16, Content)> {
        let (head, body) = self.begin(request)?.into_parts();
        Ok((head.status.as_u16(), patiently(Content::read(head.headers, body))?))
    }

    #[track_caller]
    pub fn send(&mut self, request: http::Request<Body>) -> (u16, Content) {
        self.try_send(request).unwrap()
    }

    #[track_caller]
    pub fn visit(&mut self, path: &str) -> (u16, Content) {
        self.send(get(path, &[]))
    }
}

pub fn get(path: &str, headers: &[(&str, &str)]) -> http::Request<Body> {
    let request = http::Request::get(path).header("user-agent", "Mozilla/5.0");
    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).body(whole("")).unwrap()
}
