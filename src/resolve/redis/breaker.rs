//! The one shared connection, and the task that replaces it while callers are turned away.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus::{IntGauge, register_int_gauge};
use redis::RedisResult;
use tokio::sync::{SetOnce, watch};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::Duty;
use super::connection::{Connection, TOO_SLOW, describe, is_fatal};
use super::dialer::Dialer;

/// Failures in a row that open the breaker. One slow answer is not an outage.
const STRIKES: u32 = 3;

/// Finds an outage while no visitor does, and keeps an idle connection from being cut.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// The pause before connecting again doubles from the first to the last.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LAST_PAUSE: Duration = Duration::from_secs(1);

/// A connection that lasted this long resets the pause, so that a flapping server does not.
const STEADY: Duration = Duration::from_secs(10);

static UP: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!("waypost_redis_up", "Whether lookups are using Redis").expect("the name is unique")
});

#[derive(Clone)]
enum State {
    Unstarted,
    /// For the first time, which alone is worth waiting for.
    Connecting,
    Closed(Arc<Circuit>),
    Open,
}

pub struct Breaker {
    duty: Duty,
    dialer: Arc<Dialer>,
    timeout: Duration,
    state: watch::Sender<State>,
    stopped: CancellationToken,
}

impl Breaker {
    pub fn new(duty: Duty, dialer: Arc<Dialer>, timeout: Duration) -> Self {
        LazyLock::force(&UP);
        Self { duty, dialer, timeout, state: watch::Sender::new(State::Unstarted), stopped: CancellationToken::new() }
    }

    pub fn is_open(&self) -> bool {
        matches!(*self.state.borrow(), State::Open)
    }

    /// The connection, unless Redis is down. The first call starts the task, on the caller's runtime.
    pub async fn circuit(self: &Arc<Self>, deadline: Instant) -> Option<Arc<Circuit>> {
        loop {
            let state = self.state.borrow().clone();
            match state {
                State::Closed(circuit) => return Some(circuit),
                State::Open => return None,
                State::Unstarted => self.start(),
                State::Connecting => {}
            }
            let mut changes = self.state.subscribe();
            let settled = changes.wait_for(|state| matches!(state, State::Closed(_) | State::Open));
            if timeout_at(deadline, settled).await.is_err() {
                // One wait is enough: a server that never answers must not delay every caller.
                self.advance(|state| matches!(state, State::Connecting), State::Open);
                return None;
            }
        }
    }

    pub fn stop(&self) {
        self.stopped.cancel();
    }

    fn advance(&self, from: fn(&State) -> bool, to: State) -> bool {
        self.state.send_if_modified(|state| {
            let applies = from(state);
            if applies {
                *state = to;
            }
            applies
        })
    }

    fn start(self: &Arc<Self>) {
        if self.advance(|state| matches!(state, State::Unstarted), State::Connecting) {
            let running = Running(self.clone());
            tokio::spawn(async move { running.0.stopped.run_until_cancelled(running.0.keep_connected()).await });
        }
    }

    fn publish(&self, state: State) {
        if matches!(self.duty, Duty::Lookups) {
            UP.set(matches!(state, State::Closed(_)).into());
        }
        self.state.send_replace(state);
    }

    async fn keep_connected(&self) {
        let mut down = false;
        let mut pause = FIRST_PAUSE;
        loop {
            let cause = match self.dialer.connect().await {
                Ok(connection) => {
                    if std::mem::take(&mut down) {
                        tracing::info!(duty = ?self.duty, "Redis is back");
                    }
                    let since = Instant::now();
                    let cause = self.serve(connection).await;
                    if since.elapsed() >= STEADY {
                        pause = FIRST_PAUSE;
                    }
                    cause
                }
                Err(cause) => cause,
            };
            self.publish(State::Open);
            if !std::mem::replace(&mut down, true) {
                tracing::warn!(cause, "Redis is down, so {}", self.duty.when_down());
            }
            sleep(pause).await;
            pause = LAST_PAUSE.min(pause * 2);
        }
    }

    /// Lends the connection out until it fails, and gives the cause.
    async fn serve(&self, connection: Connection) -> String {
        let circuit = Arc::new(Circuit { connection, strikes: AtomicU32::new(0), tripped: SetOnce::new() });
        self.publish(State::Closed(circuit.clone()));
        loop {
            if let Ok(cause) = timeout(HEARTBEAT, circuit.tripped.wait()).await {
                return cause.clone();
            }
            tokio::select! {
                cause = circuit.tripped.wait() => return cause.clone(),
                answer = timeout(self.timeout, circuit.connection.ping()) => circuit.judge(answer),
            };
        }
    }
}

/// Lets the next caller start the task again, should its runtime end first.
struct Running(Arc<Breaker>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.publish(State::Unstarted);
    }
}

/// One connection with its record, so that late failures cannot count against its successor.
pub struct Circuit {
    pub connection: Connection,
    strikes: AtomicU32,
    tripped: SetOnce<String>,
}

impl Circuit {
    /// Counts an answer for or against the connection.
    pub fn judge<T>(&self, answer: Result<RedisResult<T>, Elapsed>) -> Option<T> {
        let (fatal, cause) = match answer {
            Ok(Ok(value)) => {
                self.strikes.store(0, Relaxed);
                return Some(value);
            }
            Ok(Err(error)) => (is_fatal(&error), describe(&error)),
            Err(_) => (false, TOO_SLOW.to_owned()),
        };
        if fatal || self.strikes.fetch_add(1, Relaxed) + 1 >= STRIKES {
            // The first cause stands.
            let _ = self.tripped.set(cause);
        }
        None
    }
}
