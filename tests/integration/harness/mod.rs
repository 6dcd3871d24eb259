//! What the tests stand on. Everything listens on loopback, waits for a bounded time, and ends when dropped.

mod api;
mod authority;
mod batch;
mod daemon;
mod http;
mod nginx;
mod node;
mod postgres;
mod process;
mod redis;
mod relay;
mod response;
mod setup;
mod site;
mod sql;
mod store;

use std::net::SocketAddr;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

pub use self::redis::{Redis, redis_url};
pub use api::{Api, codes_of, only_winner};
pub use authority::Authority;
pub use batch::{Batch, REDIS_HITS, STORE_READS};
pub use http::{BROWSER, Connection, Request, Server, encoded};
pub use nginx::Nginx;
pub use node::{Node, OwnProxy};
pub use postgres::{PASSWORD, PgBouncer, Postgres, postgres_url};
pub use process::{Process, Run};
pub use relay::{Flow, Relay};
pub use response::Response;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use setup::Setup;
pub use site::MockSite;
pub use store::Store;

/// The top of the repository.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The default site's host name.
pub const HOST: &str = "short.test";
/// Targets for the tests that do not care where a link leads.
pub const TARGET: &str = "https://example.com/first";
pub const OTHER_TARGET: &str = "https://example.com/second";

/// Only a hang takes this long, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Runs each named `fn(&Store)` as a test on every kind of store.
macro_rules! on_every_store {
    ($($test:ident),+ $(,)?) => {
        on_every_store!(sqlite: $($test),+);
        on_every_store!(postgres: $($test),+);
    };
    ($kind:ident: $($test:ident),+) => {
        mod $kind {
            $(#[test]
            fn $test() {
                super::$test(&crate::harness::Store::$kind());
            })+
        }
    };
}

/// Polls until there is a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(100)));
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Waits for a count to reach `expected`, and fails as soon as it passes it.
#[track_caller]
pub fn counts_up_to(expected: u64, mut count: impl FnMut() -> u64) {
    let reached = wait_for(&format!("a count of {expected}"), || Some(count()).filter(|&now| now >= expected));
    assert_eq!(reached, expected, "counted too many");
}

/// Runs `work` on that many threads, released together.
pub fn at_once<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (barrier, work) = (&Barrier::new(threads), &work);
    thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                barrier.wait();
                work(index)
            })
        };
        let running: Vec<_> = (0..threads).map(spawn).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// The time that many seconds from now, in RFC 3339.
pub fn from_now(seconds: i64) -> String {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + seconds).unwrap().to_string()
}

pub fn time_of(value: &Value) -> jiff::Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

/// A free port, bound but not listening: it refuses connections, and the kernel gives it to no other
/// test, yet a server that is told the address can listen on it.
pub struct ReservedPort(Socket);

impl ReservedPort {
    pub fn new() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.set_reuse_address(true).unwrap();
        socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
        Self(socket)
    }
}

impl Server for ReservedPort {
    fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap().as_socket().unwrap()
    }
}
