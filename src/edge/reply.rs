//! The answers that Waypost makes itself, in the two forms that the two ways in need.

use std::sync::LazyLock;
use std::time::Duration;

use askama::Template;
use bytes::Bytes;
use http::StatusCode;
use pingora::http::ResponseHeader;
use pingora_proxy::Session;

use super::Outcome;

#[derive(Clone, Copy)]
pub enum Reply {
    /// To the location beside it. A `max_age` of 0 forbids caching.
    Redirect {
        status: StatusCode,
        max_age: u32,
    },
    Page(Page),
}

#[derive(Clone, Copy)]
pub enum Page {
    NotFound,
    Gone,
    Unavailable,
    BadGateway,
    GatewayTimeout,
    BadRequest,
    RequestTimeout,
    HeadTooLarge,
    TooManyConnections,
}

/// In the order of [`Page`].
const PAGES: [(StatusCode, Outcome, &str, &str); 9] = [
    (
        StatusCode::NOT_FOUND,
        Outcome::NotFound,
        "Link not found",
        "There is no link at this address. Check it for typing mistakes.",
    ),
    (StatusCode::GONE, Outcome::Gone, "Link no longer available", "This link has expired, or was turned off."),
    (
        StatusCode::SERVICE_UNAVAILABLE,
        Outcome::Error,
        "Try again shortly",
        "This address cannot be looked up just now.",
    ),
    (StatusCode::BAD_GATEWAY, Outcome::Error, "Site unavailable", "The site could not be reached. Try again shortly."),
    (
        StatusCode::GATEWAY_TIMEOUT,
        Outcome::Error,
        "Site too slow",
        "The site did not answer in time. Try again shortly.",
    ),
    (StatusCode::BAD_REQUEST, Outcome::Error, "Bad request", "The request is malformed, or its length is ambiguous."),
    (StatusCode::REQUEST_TIMEOUT, Outcome::Limited, "Request too slow", "The request did not arrive in time."),
    (
        StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
        Outcome::Limited,
        "Request too large",
        "The address or the headers, cookies included, are too long.",
    ),
    (
        StatusCode::SERVICE_UNAVAILABLE,
        Outcome::Limited,
        "Too many connections",
        "The server is at its limit. Try again shortly.",
    ),
];

const RETRY_AFTER_SECONDS: &[u8] = b"5";
pub const DISCARD_BODY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Template)]
#[template(path = "visitor/page.html", config = "admin/askama.toml")]
struct PageTemplate {
    title: &'static str,
    text: &'static str,
}

static BODIES: LazyLock<[String; PAGES.len()]> =
    LazyLock::new(|| PAGES.map(|(_, _, title, text)| PageTemplate { title, text }.to_string()));

impl Page {
    pub fn outcome(self) -> Outcome {
        PAGES[self as usize].1
    }
}

impl Reply {
    pub fn status(self) -> StatusCode {
        match self {
            Self::Redirect { status, .. } => status,
            Self::Page(page) => PAGES[page as usize].0,
        }
    }

    pub fn body(self) -> &'static [u8] {
        match self {
            Self::Redirect { .. } => b"",
            Self::Page(page) => BODIES[page as usize].as_bytes(),
        }
    }

    /// Every header but `Date` and `Connection`.
    #[inline]
    fn headers(self, location: &[u8], mut add: impl FnMut(&'static str, &[u8])) {
        match self {
            Self::Redirect { .. } => add("Location", location),
            Self::Page(_) => add("Content-Type", b"text/html; charset=utf-8"),
        }
        add("Content-Length", itoa::Buffer::new().format(self.body().len()).as_bytes());
        match self {
            Self::Redirect { max_age: seconds @ 1.., .. } => {
                let mut value = smallvec::SmallVec::<[u8; 32]>::from_slice(b"public, max-age=");
                value.extend_from_slice(itoa::Buffer::new().format(seconds).as_bytes());
                add("Cache-Control", &value);
            }
            _ => add("Cache-Control", b"no-store"),
        }
        if self.status() == StatusCode::SERVICE_UNAVAILABLE {
            add("Retry-After", RETRY_AFTER_SECONDS);
        }
    }

    /// Appends an HTTP/1.1 status line and headers, and leaves the head open.
    #[inline]
    pub fn write_head(self, location: &[u8], out: &mut Vec<u8>) {
        let status = self.status();
        for text in ["HTTP/1.1 ", status.as_str(), " ", status.canonical_reason().unwrap_or_default(), "\r\n"] {
            out.extend_from_slice(text.as_bytes());
        }
        self.headers(location, |name, value| {
            for bytes in [name.as_bytes(), b": ", value, b"\r\n"] {
                out.extend_from_slice(bytes);
            }
        });
    }

    pub fn response_header(self, location: &[u8]) -> pingora::Result<ResponseHeader> {
        let mut header = ResponseHeader::build(self.status(), Some(6))?;
        let mut result = Ok(());
        self.headers(location, |name, value| {
            if let Err(error) = header.insert_header(name, value) {
                result = Err(error);
            }
        });
        result.map(|()| header)
    }

    pub async fn send(self, location: &[u8], session: &mut Session) -> pingora::Result<()> {
        // Closing with a body unread would reset the connection, perhaps before the answer is read.
        if !session.req_header().headers.contains_key(http::header::EXPECT) {
            session.set_close_on_response_before_downstream_finish(false);
            session.set_total_drain_timeout(Some(DISCARD_BODY_TIMEOUT));
        }
        let has_body = !self.body().is_empty() && session.req_header().method != http::Method::HEAD;
        session.write_response_header(Box::new(self.response_header(location)?), !has_body).await?;
        if has_body {
            session.write_response_body(Some(Bytes::from_static(self.body())), true).await?;
        }
        Ok(())
    }
}
