//! HTTP/1.1 over a plain socket, because a client library would tidy the very bytes under test.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{HOST, PATIENCE, Response, Value};

pub const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0";

/// Percent-encodes text as one path segment or query value.
pub fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Anything that listens.
pub trait Server {
    fn address(&self) -> SocketAddr;

    fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    fn is_listening(&self) -> bool {
        self.try_connect().is_ok()
    }

    fn try_connect(&self) -> io::Result<Connection> {
        TcpStream::connect(self.address()).map(Connection::new)
    }

    fn connect(&self) -> Connection {
        self.try_connect().unwrap()
    }

    /// Sends one request on a connection of its own.
    fn send(&self, request: Request) -> Response {
        self.connect().send(&request)
    }

    /// A browser's GET.
    fn visit(&self, target: &str) -> Response {
        self.send(Request::get(target))
    }
}

impl Server for SocketAddr {
    fn address(&self) -> SocketAddr {
        *self
    }
}

#[derive(Clone)]
pub struct Request {
    line: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

impl Request {
    pub fn new(method: &str, target: &str) -> Self {
        Self { line: format!("{method} {target} HTTP/1.1"), headers: Vec::new(), body: Vec::new() }
            .header("Host", HOST)
            .header("User-Agent", BROWSER)
    }

    pub fn get(target: &str) -> Self {
        Self::new("GET", target)
    }

    pub fn version(mut self, version: &str) -> Self {
        self.line = self.line.replace("HTTP/1.1", version);
        self
    }

    /// Sets a header, in place of any that has its name.
    pub fn header(self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.without(name).also(name, value)
    }

    /// Adds a header line, beside any that has its name.
    pub fn also(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.headers.push((name.to_owned(), value.as_ref().to_vec()));
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self
    }

    pub fn body(mut self, body: impl AsRef<[u8]>) -> Self {
        self.body = body.as_ref().to_vec();
        self.header("Content-Length", body.as_ref().len().to_string())
    }

    pub fn chunked(mut self, body: impl AsRef<[u8]>, chunk_size: usize) -> Self {
        for chunk in body.as_ref().chunks(chunk_size).chain([&[][..]]) {
            self.body.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        self.header("Transfer-Encoding", "chunked")
    }

    pub fn json(self, body: &Value) -> Self {
        self.header("Content-Type", "application/json").body(body.to_string())
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = format!("{}\r\n", self.line).into_bytes();
        for (name, value) in &self.headers {
            bytes.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        [&bytes, &b"\r\n"[..], &self.body].concat()
    }
}

/// A request or response as it was read. Header names are in lower case.
#[derive(Clone, Debug)]
pub struct Message {
    pub line: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Message {
    /// The method, target and version of a request, or the version and status of a response.
    pub fn word(&self, index: usize) -> &str {
        self.line.split(' ').nth(index).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_ref().write_all(bytes)
    }

    pub fn send(&mut self, request: &Request) -> Response {
        self.try_send(request).unwrap_or_else(|error| panic!("no answer to {}: {error}", request.line))
    }

    pub fn try_send(&mut self, request: &Request) -> io::Result<Response> {
        // A server may answer and close before it has read all that it refuses.
        let written = self.write(&request.bytes());
        self.answer_to(request).or_else(|error| written.and(Err(error)))
    }

    /// Reads the answer to a request that is already written.
    pub fn answer_to(&mut self, request: &Request) -> io::Result<Response> {
        let mut response = Response::new(&request.line, self.head()?);
        let bodiless = request.line.starts_with("HEAD ") || matches!(response.status, 100..200 | 204 | 304);
        if !bodiless && !self.framed_body(&mut response.message)? {
            self.0.read_to_end(&mut response.message.body)?;
        }
        Ok(response)
    }

    pub fn request(&mut self) -> io::Result<Message> {
        let mut request = self.head()?;
        self.framed_body(&mut request)?;
        Ok(request)
    }

    /// Waits for the server to close, and gives what it sent until then.
    pub fn rest(&mut self) -> String {
        let mut rest = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut rest) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset, "the server did not close");
        }
        String::from_utf8_lossy(&rest).into_owned()
    }

    pub fn line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        if self.0.read_until(b'\n', &mut line)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned())
    }

    pub fn head(&mut self) -> io::Result<Message> {
        let mut message = Message { line: self.line()?, headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = self.line()?.split_once(':') {
            message.headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        Ok(message)
    }

    /// Reads the body, if the head says where it ends.
    fn framed_body(&mut self, message: &mut Message) -> io::Result<bool> {
        if message.header("transfer-encoding").is_some() {
            loop {
                let size = usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
                self.append(size, &mut message.body)?;
                self.line()?;
                if size == 0 {
                    return Ok(true);
                }
            }
        }
        let Some(length) = message.header("content-length") else { return Ok(false) };
        self.append(length.parse().map_err(io::Error::other)?, &mut message.body)?;
        Ok(true)
    }

    pub fn append(&mut self, length: usize, body: &mut Vec<u8>) -> io::Result<()> {
        let start = body.len();
        body.resize(start + length, 0);
        self.0.read_exact(&mut body[start..])
    }
}
