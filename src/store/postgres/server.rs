//! The hosts of one URL, and which of them to use.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rand::seq::SliceRandom;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_postgres::config::{LoadBalanceHosts, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::Connection;
use super::failure::{Failure, Kind};
use super::tls::Mode;
use super::url::{Access, Host, Url};

/// How long a silent host has to itself before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

pub struct Server {
    pub timeout: Duration,
    url: Url,
    tls: MakeRustlsConnect,
    /// The host that last took a connection, which is tried first.
    favourite: AtomicUsize,
    /// Moves on to retire every connection made so far.
    generation: AtomicU64,
}

/// A connection, with where and when it was made.
pub struct Session {
    pub connection: Connection,
    pub host: usize,
    generation: u64,
}

impl Server {
    pub fn new(mut url: Url, timeout: Duration) -> Result<Self, String> {
        if url.config.get_connect_timeout().is_none() {
            // The addresses of one name are tried in turn, so the first must leave time for another.
            url.config.connect_timeout(timeout / 2);
        }
        let tls = url.tls.connector()?;
        Ok(Self { timeout, url, tls, favourite: AtomicUsize::new(0), generation: AtomicU64::new(0) })
    }

    pub fn still_trusts(&self, session: &Session) -> bool {
        session.generation == self.generation.load(Relaxed) && session.connection.is_reusable()
    }

    /// When a host dies, stalls or is demoted, its other connections need not each find that out.
    pub fn note(&self, session: &Session, failure: &Failure) {
        if matches!(failure.kind, Kind::Lost | Kind::Stalled | Kind::ReadOnly) {
            self.generation.fetch_max(session.generation + 1, Relaxed);
        }
    }

    /// Connects to the first host that will do. A failure gives the cause for each.
    pub async fn connect(&self) -> Result<Session, Failure> {
        // A little before the caller gives up, so that it hears the causes.
        let limit = self.timeout - self.timeout / 20;
        let deadline = Instant::now() + limit;
        let mut order: Vec<_> = (0..self.url.hosts.len()).collect();
        let balanced = self.url.config.get_load_balance_hosts() == LoadBalanceHosts::Random;
        if balanced {
            order.shuffle(&mut rand::rng());
        } else {
            order.rotate_left(self.favourite.load(Relaxed));
        }
        let head_start = HEAD_START.min(self.timeout / 4);
        let mut untried = order.into_iter();
        let mut attempts = FuturesUnordered::new();
        let mut failures = Vec::new();
        loop {
            attempts.extend(untried.next().map(|host| async move {
                let outcome = timeout_at(deadline, self.attempt(&self.url.hosts[host])).await;
                (host, outcome.unwrap_or_else(|_| Err(Failure::stalled(limit))))
            }));
            let finished = tokio::select! {
                finished = attempts.next() => finished,
                () = sleep(head_start), if untried.len() > 0 => continue,
            };
            match finished {
                Some((host, Ok(connection))) => {
                    // All lanes move together, or the feed could stay on a deposed primary.
                    if !balanced && self.favourite.swap(host, Relaxed) != host {
                        self.generation.fetch_add(1, Relaxed);
                    }
                    return Ok(Session { connection, host, generation: self.generation.load(Relaxed) });
                }
                Some((host, Err(failure))) => failures.push((&self.url.hosts[host], failure)),
                None => return Err(summarise(&failures)),
            }
        }
    }

    /// Ends once the host leaves a new connection unanswered. Even a refusal is a sign of life.
    pub async fn falls_silent(&self, host: usize) -> Failure {
        loop {
            sleep(self.timeout / 2).await;
            if timeout(self.timeout / 2, self.log_in(&self.url.hosts[host])).await.is_err() {
                return Failure::stalled(self.timeout);
            }
        }
    }

    async fn attempt(&self, host: &Host) -> Result<Connection, Failure> {
        let connection = self.log_in(host).await?;
        if self.url.access == Access::Any {
            return Ok(connection);
        }
        match (self.url.access, connection.is_read_only().await?) {
            (Access::ReadWrite, true) => Err(Failure::new(Kind::ReadOnly, "the server is read-only")),
            (Access::ReadOnly, false) => Err(Failure::new(Kind::Busy, "the server is not a standby")),
            _ => Ok(connection),
        }
    }

    /// As in libpq, `allow` and `prefer` try the other way when the first is turned down.
    async fn log_in(&self, host: &Host) -> Result<Connection, Failure> {
        let (first, second) = match self.url.tls.mode {
            _ if host.is_socket() => (SslMode::Disable, None),
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Prefer)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
        };
        let open = |mode| Connection::open(self.url.config.clone(), host, mode, self.tls.clone());
        match (open(first).await, second) {
            (Err(refusal), Some(second)) if refusal.kind == Kind::Misconfigured => {
                open(second).await.map_err(|failure| {
                    if failure.cause == refusal.cause {
                        return failure;
                    }
                    Failure::new(failure.kind, format!("{}, then {}", refusal.cause, failure.cause))
                })
            }
            (outcome, _) => outcome,
        }
    }
}

/// A fault that waiting will not mend outranks the hosts that are only down.
fn summarise(failures: &[(&Host, Failure)]) -> Failure {
    let kind = [Kind::Misconfigured, Kind::Failed]
        .into_iter()
        .find(|kind| failures.iter().any(|(_, failure)| failure.kind == *kind));
    let causes: Vec<_> = failures.iter().map(|(host, failure)| format!("{host}: {}", failure.cause)).collect();
    Failure::new(kind.unwrap_or(Kind::Busy), causes.join("; "))
}
