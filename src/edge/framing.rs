//! Where an HTTP/1 request ends, found as its bytes go by.

use std::io;

use httparse::Status;

const MAX_LINE_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy, Debug)]
pub struct Framing {
    /// Bytes that are known to belong to the request.
    remaining: u64,
    then: Next,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Next {
    End,
    ChunkSize,
    Trailer,
    /// An upgrade: the rest of the connection is the request's.
    Everything,
}

impl Framing {
    pub fn sized(head_length: usize, body_length: u64) -> Self {
        Self { remaining: body_length.saturating_add(head_length as u64), then: Next::End }
    }

    pub fn chunked(head_length: usize) -> Self {
        Self { remaining: head_length as u64, then: Next::ChunkSize }
    }

    pub fn open() -> Self {
        Self { remaining: 0, then: Next::Everything }
    }

    /// For a head that was made longer.
    pub fn grown_by(self, bytes: usize) -> Self {
        Self { remaining: self.remaining.saturating_add(bytes as u64), ..self }
    }

    pub fn has_ended(self) -> bool {
        self.remaining == 0 && self.then == Next::End
    }

    pub fn is_open(self) -> bool {
        self.then == Next::Everything
    }

    /// Whether the part of the request that has arrived already shows a fault.
    pub fn is_broken_in(mut self, bytes: &[u8]) -> bool {
        self.take(bytes, usize::MAX).is_err()
    }

    /// How many of `bytes`, up to `room`, belong to the request. They must be consumed.
    pub fn take(&mut self, bytes: &[u8], room: usize) -> io::Result<usize> {
        let (available, mut taken) = (bytes.len().min(room), 0);
        while taken < available {
            if self.remaining == 0 && !self.look_ahead(&bytes[taken..])? {
                break;
            }
            let step = self.remaining.min((available - taken) as u64);
            self.remaining -= step;
            taken += step as usize;
        }
        Ok(taken)
    }

    /// Whether more of the request was found in `bytes`.
    fn look_ahead(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let malformed = || io::Error::new(io::ErrorKind::InvalidData, "malformed chunked body");
        let line = match (self.then, memchr::memchr(b'\n', &bytes[..bytes.len().min(MAX_LINE_BYTES)])) {
            (Next::End, _) => return Ok(false),
            (Next::Everything, _) => {
                self.remaining = u64::MAX;
                return Ok(true);
            }
            (_, Some(end)) => &bytes[..=end],
            (_, None) if bytes.len() >= MAX_LINE_BYTES => return Err(malformed()),
            (_, None) => return Ok(false),
        };
        self.remaining = line.len() as u64;
        match self.then {
            Next::Trailer if line == b"\r\n" => self.then = Next::End,
            Next::Trailer if line.ends_with(b"\r\n") => {}
            Next::ChunkSize if line[0].is_ascii_hexdigit() => match httparse::parse_chunk_size(line) {
                Ok(Status::Complete((_, 0))) => self.then = Next::Trailer,
                Ok(Status::Complete((_, size))) => self.remaining = size.saturating_add(self.remaining + 2),
                _ => return Err(malformed()),
            },
            _ => return Err(malformed()),
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunked_request_ends_at_the_same_byte_however_it_is_split() {
        let request = b"HEAD4;x=y\r\n\r\n\r\n\r\n0\r\nSum: 1\r\n\r\n";
        let stream = [request, &b"GET / HTTP/1.1\r\n\r\n"[..]].concat();
        for piece in 1..stream.len() {
            let (mut framing, mut taken) = (Framing::chunked(4), 0);
            for arrived in (piece..stream.len() + piece).step_by(piece) {
                taken += framing.take(&stream[taken..arrived.min(stream.len())], usize::MAX).unwrap();
            }
            assert_eq!((taken, framing.has_ended()), (request.len(), true), "pieces of {piece}");
        }
    }

    #[test]
    fn bare_line_feeds_are_refused() {
        for body in ["1\nx\r\n", "1;a\nx\r\n", "0\r\n\n", "\r\n"] {
            assert!(Framing::chunked(0).take(body.as_bytes(), usize::MAX).is_err(), "{body:?}");
        }
    }
}
