//! Request heads, and where requests end.

use std::net::{IpAddr, Ipv4Addr};

use bytes::BytesMut;

use super::framing::Framing;
use super::head::{self, Head};
use crate::fuzz::texts;

pub fn heads() -> Vec<Vec<u8>> {
    texts(&[
        "GET /a?b=c HTTP/1.1\r\nHost: short.test\r\nConnection: close\r\nX-Forwarded-For: 192.0.2.1\r\n\r\nGET",
        "HEAD / HTTP/1.1\r\nHost: a\r\nUser-Agent: b\r\nSec-Purpose: prefetch\r\nCountry: DE\r\n\r\n",
        "POST /a HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\nokGET",
        "PUT /a HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
        "GET /a b<é>`?\" HTTP/1.0\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    ])
}

fn parse(bytes: &[u8]) -> Head<'_> {
    head::parse(bytes, IpAddr::V4(Ipv4Addr::LOCALHOST), "country")
}

fn length_of(head: &Head<'_>) -> Option<usize> {
    match head {
        Head::Plain { length, .. } | Head::Other { length, .. } => Some(*length),
        _ => None,
    }
}

pub fn head(input: &[u8]) {
    // The door skips these.
    let input = &input[input.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count()..];
    let parsed = parse(input);
    let Some(length) = length_of(&parsed) else { return };
    assert_eq!(length_of(&parse(&input[..length])), Some(length), "what follows a head changed it");
    for cut in (1..length).rev().step_by(length / 16 + 1) {
        assert!(matches!(parse(&input[..cut]), Head::Partial), "judged from its first {cut} bytes");
    }

    let text = input[..length].to_ascii_lowercase();
    let lines = || text.split(|&byte| byte == b'\n').skip(1);
    let count = |name: &str| lines().filter(|line| line.starts_with(name.as_bytes())).count();
    assert_eq!(lines().filter(|line| matches!(line, [] | [b'\r'])).count(), 2, "it ends at the first empty line");
    let (lengths, encodings) = (count("content-length:"), count("transfer-encoding:"));
    assert!(encodings == 0 || (lengths, encodings) == (0, 1), "its body has two ends");
    match parsed {
        Head::Plain { request, .. } => {
            assert_eq!((count("host:"), lengths, encodings), (1, 0, 0));
            assert!(http::Uri::try_from(request.path_and_query).is_ok(), "Pingora would refuse the target");
            assert!(http::HeaderValue::from_bytes(request.host).is_ok());
        }
        Head::Other { mut framing, .. } => {
            assert_eq!(framing.take(&input[..length], usize::MAX).unwrap(), length);
            let mut escaped = BytesMut::from(input);
            let added = head::escape_target(&mut escaped);
            assert_eq!(escaped[length + added..], input[length..], "escaping reached the body");
            assert_eq!(head::escape_target(&mut escaped), 0);
            assert!(length_of(&parse(&escaped)).is_none_or(|grown| grown == length + added));
        }
        _ => {}
    }
}

pub fn bodies() -> Vec<Vec<u8>> {
    texts(&["\x034;x=y\r\nbody\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\nGET / HTTP/1.1\r\n\r\n"])
}

/// The first byte is the size of the pieces in which a chunked body arrives.
pub fn framing(input: &[u8]) {
    let [piece, body @ ..] = input else { return };
    let read = |piece: usize, room: usize| {
        let (mut framing, mut taken) = (Framing::chunked(0), 0);
        for arrived in (piece..body.len() + piece).step_by(piece) {
            while let step @ 1.. = framing.take(&body[taken..arrived.min(body.len())], room).ok()? {
                assert!(step <= room);
                taken += step;
            }
        }
        Some((taken, framing.has_ended()))
    };
    let whole = read(body.len() + 1, usize::MAX);
    assert_eq!(read(usize::from(piece % 16) + 1, usize::from(piece / 16) + 1), whole);
    assert_eq!(Framing::chunked(0).is_broken_in(body), whole.is_none());
    if let Some((taken, true)) = whole {
        assert_eq!(after_chunks(body), Some(&body[taken..]));
    }
}

/// A second reader, of whole bodies.
fn after_chunks(mut rest: &[u8]) -> Option<&[u8]> {
    fn line<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        rest.split_off(..=memchr::memchr(b'\n', rest)?)?.strip_suffix(b"\r\n")
    }
    loop {
        let digits = line(&mut rest)?.split(|byte| !byte.is_ascii_hexdigit()).next()?;
        match usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()? {
            0 => break,
            // Pingora checks the two bytes after a chunk.
            size => rest = rest.get(size..)?.get(2..)?,
        }
    }
    while !line(&mut rest)?.is_empty() {}
    Some(rest)
}
