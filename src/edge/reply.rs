//! The answers that Waypost makes itself, in the two forms that the two ways in need.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use pingora::http::ResponseHeader;
use pingora_proxy::Session;

use super::Outcome;
use crate::resolve::RetryAfter;
use crate::visitor_pages::Kind;

#[derive(Clone, Copy)]
pub enum Reply {
    /// To the location beside it. A `max_age` of 0 forbids caching.
    Redirect {
        status: StatusCode,
        max_age: u32,
    },
    Page(Page),
    Limited(RetryAfter),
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
    TargetTooLong,
    TooManyConnections,
    Forbidden,
    TooManyRequests,
    BodyTooLarge,
}

/// In the order of [`Page`].
const PAGES: [(StatusCode, Outcome, &str, &str); 13] = [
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
    (StatusCode::URI_TOO_LONG, Outcome::Limited, "Request too large", "The address is too long."),
    (
        StatusCode::SERVICE_UNAVAILABLE,
        Outcome::Limited,
        "Too many connections",
        "The server is at its limit. Try again shortly.",
    ),
    (StatusCode::FORBIDDEN, Outcome::Limited, "Not allowed", "Requests from your address are not accepted."),
    (StatusCode::TOO_MANY_REQUESTS, Outcome::Limited, "Too many requests", "Wait a little, and try again."),
    (StatusCode::PAYLOAD_TOO_LARGE, Outcome::Limited, "Request too large", "The form is too long."),
];

const HTML: &str = "text/html; charset=utf-8";
const RETRY_AFTER_SECONDS: &[u8] = b"5";
pub const DISCARD_BODY_TIMEOUT: Duration = Duration::from_secs(5);

static BODIES: LazyLock<[String; PAGES.len()]> = LazyLock::new(|| {
    PAGES.map(|(status, _, title, text)| match status {
        StatusCode::NOT_FOUND => Kind::NotFound.notice(title, text),
        StatusCode::GONE => Kind::Gone.notice(title, text),
        _ => Kind::Other.notice(title, text),
    })
});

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
            Self::Limited(_) => StatusCode::TOO_MANY_REQUESTS,
        }
    }

    pub fn body(self) -> &'static [u8] {
        match self {
            Self::Redirect { .. } => b"",
            Self::Page(page) => BODIES[page as usize].as_bytes(),
            Self::Limited(_) => Self::Page(Page::TooManyRequests).body(),
        }
    }

    /// Every header but `Date` and `Connection`.
    #[inline]
    fn headers(self, location: &[u8], mut add: impl FnMut(&'static str, &[u8])) {
        match self {
            Self::Redirect { .. } => add("Location", location),
            _ => add("Content-Type", HTML.as_bytes()),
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
        match self {
            Self::Limited(wait) => add("Retry-After", itoa::Buffer::new().format(wait.0).as_bytes()),
            Self::Page(_) if self.status() == StatusCode::SERVICE_UNAVAILABLE => {
                add("Retry-After", RETRY_AFTER_SECONDS)
            }
            _ => {}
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

    pub fn response_header(self, location: &[u8], is_http2: bool) -> pingora::Result<ResponseHeader> {
        let build = if is_http2 { ResponseHeader::build_no_case } else { ResponseHeader::build };
        let mut header = build(self.status(), Some(6))?;
        let mut result = Ok(());
        self.headers(location, |name, value| {
            if let Err(error) = header.insert_header(name, value) {
                result = Err(error);
            }
        });
        result.map(|()| header)
    }

    pub async fn send(self, location: &[u8], session: &mut Session) -> pingora::Result<()> {
        send(session, self.response_header(location, session.is_http2())?, Bytes::from_static(self.body())).await
    }
}

pub async fn send(session: &mut Session, head: ResponseHeader, body: Bytes) -> pingora::Result<()> {
    // Closing with a body unread would reset the connection, perhaps before the answer is read.
    if !session.req_header().headers.contains_key(header::EXPECT) {
        session.set_close_on_response_before_downstream_finish(false);
        session.set_total_drain_timeout(Some(DISCARD_BODY_TIMEOUT));
    }
    let has_body = !body.is_empty() && session.req_header().method != http::Method::HEAD;
    session.write_response_header(Box::new(head), !has_body).await?;
    if has_body {
        session.write_response_body(Some(body), true).await?;
    }
    Ok(())
}

/// A page that is made for one visit.
pub fn html(status: StatusCode, page: String, wait: Option<RetryAfter>) -> Response<Bytes> {
    let mut response = protect(Response::new(page.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(HTML));
    response.headers_mut().extend(wait.map(|wait| (header::RETRY_AFTER, HeaderValue::from(wait.0))));
    response
}

/// These pages share the site's origin and show strangers' text, so no script may run in them.
pub fn protect(mut response: Response<Bytes>) -> Response<Bytes> {
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; img-src https: http: data:; base-uri 'none'; frame-ancestors 'none'",
        ),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
