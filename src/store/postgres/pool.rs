//! The connections of one lane.
//!
//! bb8 hides why a connection could not be made, so it lends out places, and whoever finds theirs
//! empty makes the connection and learns the cause.

use std::convert::Infallible;
use std::sync::Arc;

use bb8::{ManageConnection, PooledConnection, QueueStrategy};
use tokio::time::{Instant, timeout, timeout_at};

use super::connection::{Batch, State};
use super::failure::{Failure, Kind};
use super::server::{Server, Session};
use super::values::Results;

struct Places;

impl ManageConnection for Places {
    type Connection = Option<Session>;
    type Error = Infallible;

    async fn connect(&self) -> Result<Self::Connection, Infallible> {
        Ok(None)
    }

    async fn is_valid(&self, _: &mut Self::Connection) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, place: &mut Self::Connection) -> bool {
        !place.as_ref().is_some_and(|session| session.connection.is_reusable())
    }
}

pub struct Pool {
    server: Arc<Server>,
    places: bb8::Pool<Places>,
    size: u32,
}

impl Pool {
    pub fn new(server: Arc<Server>, size: u32) -> Self {
        let places = bb8::Pool::builder()
            .max_size(size)
            .connection_timeout(server.timeout)
            .test_on_check_out(false)
            .queue_strategy(QueueStrategy::Lifo)
            // Either would start a task, and there may be no runtime yet.
            .idle_timeout(None)
            .max_lifetime(None)
            .build_unchecked(Places);
        Self { server, places, size }
    }

    /// Places in use, and places in all.
    pub fn usage(&self) -> (u32, u32) {
        let state = self.places.state();
        (state.connections - state.idle_connections, self.size)
    }

    /// Waits for a place and a connection, both within one timeout.
    pub async fn lease(&self) -> Result<Lease, Failure> {
        let deadline = Instant::now() + self.server.timeout;
        let mut place =
            self.places.get_owned().await.map_err(|_| Failure::new(Kind::Busy, "no connection came free in time"))?;
        let reused = place.as_ref().is_some_and(|session| self.server.still_trusts(session));
        if !reused {
            *place = None;
            let server = self.server.clone();
            // In a task with time of its own, so that callers who give up before a handshake is done,
            // as all do in a long queue, still fill the pool.
            let connect = tokio::spawn(async move {
                *place = Some(server.connect().await?);
                Ok::<_, Failure>(place)
            });
            let connected = timeout_at(deadline, connect).await.map_err(|_| Failure::stalled(self.server.timeout))?;
            place = connected.map_err(|_| Failure::new(Kind::Lost, "connecting was interrupted"))??;
        }
        Ok(Lease { server: self.server.clone(), place, reused })
    }
}

/// The use of one connection. Unless it is idle when this is dropped, it is closed.
pub struct Lease {
    server: Arc<Server>,
    place: PooledConnection<'static, Places>,
    reused: bool,
}

impl Lease {
    /// Sends the first batch. If the connection turns out to have gone bad in the pool, and nothing
    /// can have been committed, sends it again on a new one.
    pub async fn start(&mut self, batch: Batch<'_>) -> Result<Results, Failure> {
        let may_commit = batch.commit && batch.during == State::Writing;
        match self.send(batch).await {
            Err(Failure { kind, .. })
                if self.reused && (kind == Kind::ReadOnly || kind == Kind::Lost && !may_commit) =>
            {
                *self.place = None;
                *self.place = Some(self.server.connect().await?);
                self.send(batch).await
            }
            outcome => outcome,
        }
    }

    /// Sends a batch that must be answered within the timeout.
    pub async fn send(&mut self, batch: Batch<'_>) -> Result<Results, Failure> {
        let session = self.place.as_mut().ok_or_else(closed)?;
        let outcome = timeout(self.server.timeout, session.connection.exchange(batch))
            .await
            .unwrap_or_else(|_| Err(Failure::stalled(self.server.timeout)));
        outcome.inspect_err(|failure| self.server.note(session, failure))
    }

    /// Sends a batch that may take any time, as long as its host shows signs of life.
    pub async fn send_patiently(&mut self, batch: Batch<'_>) -> Result<Results, Failure> {
        let session = self.place.as_mut().ok_or_else(closed)?;
        let outcome = tokio::select! {
            outcome = session.connection.exchange(batch) => outcome,
            failure = self.server.falls_silent(session.host) => Err(failure),
        };
        outcome.inspect_err(|failure| self.server.note(session, failure))
    }
}

fn closed() -> Failure {
    Failure::new(Kind::Lost, "the connection is closed")
}
