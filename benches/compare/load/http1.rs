//! HTTP/1.1 over any stream, with buffers that outlive connections.

use std::io::Write;
use std::mem::MaybeUninit;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Answer, HOST, Request};

/// More than any answer: a read that leaves room tells tokio not to try another.
const READ_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct Codec {
    buffer: Vec<u8>,
}

impl Codec {
    /// Sends a request and checks its answer.
    pub async fn exchange(
        &mut self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
        request: &Request<'_>,
    ) -> Result<()> {
        self.encode(request)?;
        stream.write_all(&self.buffer).await?;
        self.buffer.clear();
        loop {
            self.buffer.reserve(READ_BYTES);
            let read = stream.read_buf(&mut self.buffer).await?;
            ensure!(read > 0, "the server closed the connection instead of answering {}", request.path);
            if let Some(answer) = decode(&self.buffer)? {
                return request.check(&answer);
            }
        }
    }

    fn encode(&mut self, request: &Request<'_>) -> Result<()> {
        let method = if request.body.is_some() { "POST " } else { "GET " };
        let [first, second] = request.headers;
        self.buffer.clear();
        for part in [method, request.path, " HTTP/1.1\r\nHost: ", HOST, "\r\n", first, second] {
            self.buffer.extend_from_slice(part.as_bytes());
        }
        match &request.body {
            Some(body) => write!(self.buffer, "Content-Length: {}\r\n\r\n{body}", body.len())?,
            None => self.buffer.extend_from_slice(b"\r\n"),
        }
        Ok(())
    }
}

/// `None` until the answer is whole.
fn decode(bytes: &[u8]) -> Result<Option<Answer<'_>>> {
    let mut headers = [MaybeUninit::uninit(); 32];
    let mut head = httparse::Response::new(&mut []);
    let parser = httparse::ParserConfig::default();
    let httparse::Status::Complete(head_length) =
        parser.parse_response_with_uninit_headers(&mut head, bytes, &mut headers)?
    else {
        return Ok(None);
    };
    let header = |name| head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
    let length = header("content-length").context("an answer has no Content-Length")?;
    let length: usize = str::from_utf8(length.value)?.parse()?;
    let body = &bytes[head_length..];
    ensure!(body.len() <= length, "an answer is longer than it says");
    Ok((body.len() == length).then(|| Answer {
        status: head.code.unwrap_or_default(),
        location: header("location").map(|header| header.value).unwrap_or_default(),
        body,
    }))
}
