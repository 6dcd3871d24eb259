//! Reads an HTTP/1 request head, far enough to know its length and whether it is a plain one.

use std::mem::MaybeUninit;
use std::net::IpAddr;

use bytes::BytesMut;
use httparse::{Error, Header, Status};

use super::framing::Framing;
use super::reply::Page;
use super::request::{Field, Request};

/// As many as Pingora takes.
const MAX_HEADERS: usize = 256;
const MAX_PLAIN_TARGET_BYTES: usize = 16 * 1024;
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

pub enum Head<'a> {
    Partial,
    /// An HTTP/1.1 GET or HEAD without a body, in which Pingora would find nothing to mend or refuse.
    Plain {
        request: Request<'a>,
        length: usize,
        closes: bool,
    },
    Other {
        length: usize,
        framing: Framing,
    },
    /// The preface of HTTP/2, whether TLS agreed on it or the client knew.
    Http2,
    Refused(Page),
}

#[inline]
pub fn parse<'a>(bytes: &'a [u8], peer: IpAddr, country_header: &str) -> Head<'a> {
    let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
    let mut parsed = httparse::Request::new(&mut []);
    match parsed.parse_with_uninit_headers(bytes, &mut headers) {
        Ok(Status::Partial) => Head::Partial,
        Ok(Status::Complete(length)) => {
            let request =
                Request::new(parsed.method.unwrap_or_default(), parsed.path.unwrap_or_default().as_bytes(), peer);
            classify(request, parsed.headers, length, parsed.version == Some(1), country_header)
        }
        Err(Error::Token | Error::Version) if parsed.method.is_some() => with_odd_request_line(bytes, peer),
        Err(error) => refusal(error),
    }
}

/// A target that holds spaces or bytes that are not UTF-8 is served once they are escaped.
#[cold]
fn with_odd_request_line(bytes: &[u8], peer: IpAddr) -> Head<'_> {
    if bytes.starts_with(HTTP2_PREFACE) {
        return Head::Http2;
    }
    if HTTP2_PREFACE.starts_with(bytes) {
        return Head::Partial;
    }
    let Some(line_end) = memchr::memchr(b'\n', bytes) else { return Head::Partial };
    let is_http_11 = bytes[..line_end].ends_with(b" HTTP/1.1\r");
    if !is_http_11 && !bytes[..line_end].ends_with(b" HTTP/1.0\r") {
        return Head::Refused(Page::BadRequest);
    }
    match httparse::parse_headers(&bytes[line_end + 1..], &mut [httparse::EMPTY_HEADER; MAX_HEADERS]) {
        Ok(Status::Partial) => Head::Partial,
        Ok(Status::Complete((length, headers))) => {
            classify(Request::new("", b"", peer), headers, line_end + 1 + length, is_http_11, "")
        }
        Err(error) => refusal(error),
    }
}

/// Pingora refuses a few characters, and text that is not UTF-8, which browsers always encode and most
/// servers take bare. This encodes them in the request line at the front of `unread`, and gives the
/// number of bytes added.
pub fn escape_target(unread: &mut BytesMut) -> usize {
    let line = &unread[..memchr::memchr(b'\n', unread).unwrap_or(0)];
    let (start, query) = (memchr::memchr(b' ', line).unwrap_or(0), memchr::memchr(b'?', line).unwrap_or(line.len()));
    let is_utf8 = str::from_utf8(line).is_ok();
    let is_refused = |(at, &byte): (usize, &u8)| match byte {
        _ if at <= start => false,
        b'<' | b'>' => true,
        b'`' => at < query,
        b'"' => at > query,
        _ => !is_utf8 && !byte.is_ascii(),
    };
    if !line.iter().enumerate().any(is_refused) {
        return 0;
    }
    let mut escaped = BytesMut::new();
    for (at, byte) in line.iter().enumerate() {
        escaped.extend_from_slice(if is_refused((at, byte)) {
            percent_encoding::percent_encode_byte(*byte).as_bytes()
        } else {
            &line[at..=at]
        });
    }
    let added = escaped.len() - line.len();
    escaped.extend_from_slice(&unread[line.len()..]);
    *unread = escaped;
    added
}

/// The refusal of a head that is longer than `max_bytes`.
#[cold]
pub fn too_large(bytes: &[u8], max_bytes: usize) -> Page {
    if bytes.iter().take(max_bytes).any(|&byte| byte == b'\n') { Page::HeadTooLarge } else { Page::TargetTooLong }
}

fn refusal(error: Error) -> Head<'static> {
    Head::Refused(if error == Error::TooManyHeaders { Page::HeadTooLarge } else { Page::BadRequest })
}

#[inline]
fn classify<'a>(
    mut request: Request<'a>,
    headers: &[Header<'a>],
    length: usize,
    is_http_11: bool,
    country_header: &str,
) -> Head<'a> {
    let (mut is_plain, mut hosts, mut connections, mut closes) = (is_http_11, 0, 0, false);
    let (mut body_length, mut is_chunked) = (None, false);
    for &Header { name, value } in headers {
        match request.note_header(name, value, country_header) {
            Field::Host => hosts += 1,
            Field::Connection => {
                connections += 1;
                closes = value.eq_ignore_ascii_case(b"close");
                is_plain &= closes || value.eq_ignore_ascii_case(b"keep-alive");
            }
            Field::ContentLength => match number(value) {
                Some(stated) if body_length.is_none_or(|earlier| earlier == stated) => body_length = Some(stated),
                _ => return Head::Refused(Page::BadRequest),
            },
            Field::TransferEncoding if is_chunked || !value.eq_ignore_ascii_case(b"chunked") => {
                return Head::Refused(Page::BadRequest);
            }
            Field::TransferEncoding => is_chunked = true,
            Field::Expect | Field::Upgrade => is_plain = false,
            _ => {}
        }
    }

    let framing = match (body_length, is_chunked) {
        // Two hops could disagree on where this request ends.
        (Some(_), true) => return Head::Refused(Page::BadRequest),
        // RFC 9112 demands this, and Pingora lets it pass.
        _ if is_http_11 && hosts == 0 => return Head::Refused(Page::BadRequest),
        (_, true) => Framing::chunked(length),
        _ if request.is_upgrade => Framing::open(),
        (Some(body_length), _) => Framing::sized(length, body_length),
        (None, false) if is_plain && hosts == 1 && connections <= 1 && has_plain_parts(&request) => {
            return Head::Plain { request, length, closes };
        }
        (None, false) => Framing::sized(length, 0),
    };
    Head::Other { length, framing }
}

#[inline]
fn has_plain_parts(request: &Request<'_>) -> bool {
    let is_plain_byte = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'#' | b'<' | b'>' | b'`');
    let target = request.path_and_query;
    matches!(request.method, "GET" | "HEAD")
        && target.starts_with(b"/")
        && target.len() <= MAX_PLAIN_TARGET_BYTES
        && target.iter().all(|&byte| is_plain_byte(byte))
        && !request.host.contains(&b'@')
}

fn number(digits: &[u8]) -> Option<u64> {
    digits.iter().all(u8::is_ascii_digit).then(|| str::from_utf8(digits).ok()?.parse().ok())?
}
