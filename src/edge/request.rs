//! What Waypost reads of a request, whichever way it came in.

use std::net::IpAddr;

use crate::link::Visit;

pub struct Request<'a> {
    pub method: &'a str,
    pub path_and_query: &'a [u8],
    pub host: &'a [u8],
    pub peer: IpAddr,
    pub user_agent: &'a [u8],
    /// The last lines of it, last first.
    pub forwarded_for: [&'a [u8]; 4],
    pub referrer: &'a [u8],
    pub languages: &'a [u8],
    pub country: &'a [u8],
    pub is_upgrade: bool,
    is_prefetch: bool,
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, path_and_query: &'a [u8], peer: IpAddr) -> Self {
        Self {
            method,
            path_and_query,
            host: b"",
            peer,
            user_agent: b"",
            forwarded_for: [b""; 4],
            referrer: b"",
            languages: b"",
            country: b"",
            is_upgrade: false,
            is_prefetch: false,
        }
    }

    #[inline]
    pub fn visit(&self) -> Visit<'a> {
        Visit::new(self.method, self.host, self.path_and_query)
    }

    pub fn path(&self) -> &'a [u8] {
        self.visit().path
    }

    /// Whether it says itself that nobody is looking at the answer.
    pub fn is_automatic(&self) -> bool {
        self.method == "HEAD" || self.is_prefetch
    }

    #[inline]
    pub fn note_header(&mut self, name: &str, value: &'a [u8], country_header: &str) {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        if is("host") {
            self.host = value;
        } else if is("user-agent") {
            self.user_agent = value;
        } else if is("x-forwarded-for") {
            self.forwarded_for.rotate_right(1);
            self.forwarded_for[0] = value;
        } else if is("upgrade") {
            self.is_upgrade |= !is_routine_offer(value);
        } else if is("referer") {
            self.referrer = value;
        } else if is("accept-language") {
            self.languages = value;
        } else if is("sec-purpose") || is("purpose") || is("x-purpose") || is("x-moz") {
            self.is_prefetch = true;
        } else if is(country_header) {
            self.country = value;
        }
    }
}

/// Java's clients offer HTTP/2 or TLS in an `Upgrade` with every request, and still want the link. The
/// offer is never passed on: past it, a visitor could send the site requests that Waypost does not see.
pub fn is_routine_offer(protocols: &[u8]) -> bool {
    let begins =
        |name: &[u8], known: &[u8]| name.get(..known.len()).is_some_and(|start| start.eq_ignore_ascii_case(known));
    protocols
        .split(|&byte| byte == b',')
        .map(<[u8]>::trim_ascii)
        .any(|name| begins(name, b"h2") || begins(name, b"tls/"))
}
