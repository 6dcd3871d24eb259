//! An answer, and what tests assert about it. Each assertion gives the answer back, so that they chain.

use std::fmt;

use super::Value;
use super::http::Message;

/// The header by which the test sites sign their answers.
pub(super) const SITE_MARK: &str = "x-site";

pub struct Response {
    pub status: u16,
    pub message: Message,
    request_line: String,
}

#[expect(clippy::wrong_self_convention, reason = "each `is_*` asserts, and gives the answer back")]
impl Response {
    pub(super) fn new(request_line: &str, message: Message) -> Self {
        let status = message.word(1).parse().unwrap_or_else(|_| panic!("not a response: {message:?}"));
        Self { status, message, request_line: request_line.to_owned() }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.message.header(name)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.message.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let parsed = serde_json::from_slice(&self.message.body);
        assert!(parsed.is_ok(), "expected JSON: {self}");
        parsed.unwrap()
    }

    /// Everything but the headers that belong to the moment or the connection.
    pub fn substance(&self) -> (u16, Vec<(String, String)>, String) {
        let mut headers = self.message.headers.clone();
        headers.retain(|(name, _)| name != "date" && name != "connection");
        headers.sort();
        (self.status, headers, self.message.body.escape_ascii().to_string())
    }

    #[track_caller]
    fn must(self, holds: impl FnOnce(&Self) -> bool, expected: impl fmt::Display) -> Self {
        assert!(holds(&self), "expected {expected}: {self}");
        self
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        self.must(|it| it.status == status, status)
    }

    #[track_caller]
    pub fn has(self, name: &str, value: &str) -> Self {
        self.must(|it| it.header(name) == Some(value), format_args!("{name}: {value}"))
    }

    /// The body holds the text, in any case.
    #[track_caller]
    pub fn mentions(self, text: &str) -> Self {
        self.must(|it| it.text().to_lowercase().contains(&text.to_lowercase()), format_args!("{text:?}"))
    }

    #[track_caller]
    pub fn leads_to(self, target: &str) -> Self {
        self.is(302).has("location", target)
    }

    #[track_caller]
    pub fn is_from_the_site(self) -> Self {
        self.must(|it| it.header(SITE_MARK).is_some(), "the site's answer")
    }

    #[track_caller]
    pub fn is_our_page(self, status: u16) -> Self {
        self.is(status)
            .must(|it| it.header(SITE_MARK).is_none() && it.header("location").is_none(), "our own page")
            .must(|it| !it.message.body.is_empty(), "a body")
            .has("cache-control", "no-store")
    }

    #[track_caller]
    pub fn is_problem(self, status: u16, code: &str) -> Self {
        let problem = self.is(status).has("content-type", "application/problem+json");
        let body = problem.json();
        let worded = ["type", "title", "detail"].iter().all(|key| body[key].is_string());
        problem.must(|_| worded && body["status"] == status && body["code"] == code, code)
    }

    /// A 400 that names the field.
    #[track_caller]
    pub fn faults(self, field: &str) -> Self {
        self.is_problem(400, "invalid").must(|it| it.json()["field"] == field, format_args!("field {field}"))
    }
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Message { line, headers, .. } = &self.message;
        write!(f, "{:.300} got {line} {headers:?} {:.1000}", self.request_line, self.text())
    }
}
