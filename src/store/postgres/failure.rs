//! The driver's errors, sorted by what can be done about them.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use tokio_postgres::error::{DbError, Severity};

use crate::store::error::StoreError;

/// PgBouncer gives every fault one code, so only its words tell these from an outage.
const POOLER_MISCONFIGURED: [&str; 7] = [
    "authentication failed",
    "no such database",
    "no such user",
    "login rejected",
    "SSL required",
    "unsupported startup parameter",
    "does not exist",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The connection is gone, and what it was doing may or may not have happened.
    Lost,
    /// No answer in time.
    Stalled,
    /// The server takes no writes, so none happened.
    ReadOnly,
    /// The server is there and cannot do it now.
    Busy,
    Misconfigured,
    Failed,
}

pub struct Failure {
    pub kind: Kind,
    pub cause: String,
}

impl Failure {
    pub fn new(kind: Kind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into() }
    }

    pub fn stalled(timeout: Duration) -> Self {
        Self::new(Kind::Stalled, format!("no answer within {}", humantime::format_duration(timeout)))
    }

    pub fn connecting(error: tokio_postgres::Error) -> Self {
        // With no statement yet, a denied right or a bad value can only come from the URL, and
        // the driver's own complaints are about passwords and TLS.
        let from_url = error.code().is_none_or(|code| matches!(code.code().get(..2), Some("22" | "42")));
        match Self::from(error) {
            Self { kind: Kind::Failed, cause } if from_url => Self::new(Kind::Misconfigured, cause),
            failure => failure,
        }
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(error) = error.as_db_error() {
            // The detail is left out: it quotes rows.
            return Self::new(kind_of(error), format!("{} ({})", error.message(), error.code().code()));
        }
        let kind = match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
            Some(io) if io.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) => Kind::Misconfigured,
            // What the driver could not encode.
            Some(io) if io.kind() == io::ErrorKind::InvalidInput => Kind::Failed,
            Some(_) => Kind::Lost,
            None if error.is_closed() => Kind::Lost,
            None => Kind::Failed,
        };
        Self::new(kind, error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}")))
    }
}

fn kind_of(error: &DbError) -> Kind {
    let code = error.code().code();
    // PgBouncer sends only the translatable form of the severity.
    let fatal = error.parsed_severity() == Some(Severity::Fatal) || error.severity() == "FATAL";
    match (code.get(..2).unwrap_or_default(), code) {
        ("28", _) | (_, "3D000") => Kind::Misconfigured,
        (_, "08P01") if POOLER_MISCONFIGURED.iter().any(|words| error.message().contains(words)) => Kind::Misconfigured,
        (_, "08P01") if !fatal => Kind::Failed,
        (_, "25006") => Kind::ReadOnly,
        ("08", _) | (_, "57P01" | "57P02" | "57P05") => Kind::Lost,
        // Rolled back, out of resources, interrupted, failing disks; then timeouts, and a database
        // that is closed to connections.
        ("40" | "53" | "57" | "58", _) | (_, "55P03" | "25P03" | "25P04") => Kind::Busy,
        (_, "55000") if fatal => Kind::Busy,
        _ => Kind::Failed,
    }
}

impl From<Failure> for StoreError {
    fn from(Failure { kind, cause }: Failure) -> Self {
        match kind {
            Kind::Lost | Kind::Stalled | Kind::ReadOnly | Kind::Busy => Self::Unavailable(cause),
            Kind::Misconfigured => Self::Misconfigured(cause),
            Kind::Failed => Self::Failed(cause),
        }
    }
}
