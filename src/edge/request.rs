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

    /// Gives the field back, for a caller who reads further ones.
    #[inline(always)]
    pub fn note_header(&mut self, name: &str, value: &'a [u8], country_header: &str) -> Field {
        let field = Field::named(name);
        match field {
            Field::Host => self.host = value,
            Field::UserAgent => self.user_agent = value,
            Field::ForwardedFor => {
                self.forwarded_for.rotate_right(1);
                self.forwarded_for[0] = value;
            }
            Field::Upgrade => self.is_upgrade |= !is_routine_offer(value),
            Field::Referer => self.referrer = value,
            Field::AcceptLanguage => self.languages = value,
            Field::Purpose => self.is_prefetch = true,
            Field::Other if name.eq_ignore_ascii_case(country_header) => self.country = value,
            _ => {}
        }
        field
    }
}

#[derive(Clone, Copy)]
pub enum Field {
    AcceptLanguage,
    Connection,
    ContentLength,
    Expect,
    ForwardedFor,
    Host,
    Purpose,
    Referer,
    TransferEncoding,
    Upgrade,
    UserAgent,
    Other,
}

impl Field {
    #[inline(always)]
    fn named(name: &str) -> Self {
        // A browser sends a dozen others, which their length and first letter rule out in one jump.
        let (known, field) = match (name.len(), name.bytes().next().map(|letter| letter.to_ascii_lowercase())) {
            (4, Some(b'h')) => ("host", Self::Host),
            (5, Some(b'x')) => ("x-moz", Self::Purpose),
            (6, Some(b'e')) => ("expect", Self::Expect),
            (7, Some(b'p')) => ("purpose", Self::Purpose),
            (7, Some(b'r')) => ("referer", Self::Referer),
            (7, Some(b'u')) => ("upgrade", Self::Upgrade),
            (9, Some(b'x')) => ("x-purpose", Self::Purpose),
            (10, Some(b'c')) => ("connection", Self::Connection),
            (10, Some(b'u')) => ("user-agent", Self::UserAgent),
            (11, Some(b's')) => ("sec-purpose", Self::Purpose),
            (14, Some(b'c')) => ("content-length", Self::ContentLength),
            (15, Some(b'a')) => ("accept-language", Self::AcceptLanguage),
            (15, Some(b'x')) => ("x-forwarded-for", Self::ForwardedFor),
            (17, Some(b't')) => ("transfer-encoding", Self::TransferEncoding),
            _ => return Self::Other,
        };
        // Without a branch for each letter. Of the bytes in a name, only a capital differs by this bit alone.
        let differences = name.bytes().zip(known.bytes()).fold(0, |all, (sent, known)| all | (sent | 0x20) ^ known);
        if differences == 0 { field } else { Self::Other }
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
