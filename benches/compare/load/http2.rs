//! HTTP/2, one stream at a time, as a browser that follows a link.

use anyhow::{Context, Result};
use bytes::Bytes;
use h2::client::SendRequest;
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Answer, HOST, Request};

pub struct Connection(SendRequest<Bytes>);

impl Connection {
    pub async fn open(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Result<Self> {
        let (sender, driver) = h2::client::handshake(stream).await?;
        tokio::spawn(driver);
        Ok(Self(sender))
    }

    /// Sends a GET and checks its answer.
    pub async fn exchange(&mut self, request: &Request<'_>) -> Result<()> {
        let fields = request.headers.iter().flat_map(|block| block.lines()).filter_map(|line| line.split_once(": "));
        let head = http::Request::get(format!("https://{HOST}{}", request.path));
        let head =
            fields.filter(|(name, _)| *name != "Connection").fold(head, |head, (name, value)| head.header(name, value));
        std::future::poll_fn(|context| self.0.poll_ready(context)).await?;
        let (head, mut stream) = self.0.send_request(head.body(())?, true)?.0.await?.into_parts();
        let mut body = Vec::new();
        while let Some(piece) = stream.data().await.transpose()? {
            stream.flow_control().release_capacity(piece.len())?;
            body.extend_from_slice(&piece);
        }
        let location = head.headers.get("location").context("an answer has no Location")?.as_bytes();
        request.check(&Answer { status: head.status.as_u16(), location, body: &body })
    }
}
