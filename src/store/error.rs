//! What can go wrong with a store. No message holds a password.

use std::fmt::Display;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Down, stalled, busy or failing over: waiting may mend it.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// A wrong password, certificate, database name or path: only the operator can mend it.
    #[error("the store cannot be used: {0}")]
    Misconfigured(String),
    #[error(
        "the store has format version {found}, and this Waypost reads up to version {supported}: \
         upgrade Waypost"
    )]
    Newer { found: i64, supported: i64 },
    /// A statement failed, or gave something that Waypost does not write.
    #[error("the store failed: {0}")]
    Failed(String),
}

impl StoreError {
    pub fn damaged(cause: impl Display) -> Self {
        Self::Failed(format!("damaged data: {cause}"))
    }
}

/// Logs once when a background job begins to fail, and once when it works again.
pub struct Outage {
    job: &'static str,
    is_failing: bool,
}

impl Outage {
    pub fn of(job: &'static str) -> Self {
        Self { job, is_failing: false }
    }

    pub fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        match (&result, std::mem::replace(&mut self.is_failing, result.is_err())) {
            (Err(error), false) => tracing::warn!(%error, "{} fails, and will be tried again", self.job),
            (Ok(_), true) => tracing::info!("{} works again", self.job),
            _ => {}
        }
        result.ok()
    }
}
