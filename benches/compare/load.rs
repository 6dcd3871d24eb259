//! The load generator: a closed loop on one thread that checks and counts every answer.

mod http1;

use std::cell::RefCell;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::net::{TcpSocket, TcpStream};

use crate::wait;

pub const CONNECTIONS: usize = 64;

/// How requests reach the server. A further protocol is a variant here and an arm in `client`.
#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    KeepAlive,
    /// The client closes after one answer, as a browser that leaves for the target does.
    NewConnection,
}

pub struct Request<'a> {
    pub path: &'a str,
    /// Blocks of whole header lines.
    pub headers: [&'a str; 2],
    /// Makes it a POST.
    pub body: Option<String>,
    pub expected: Expected<'a>,
}

#[derive(Clone, Copy)]
pub enum Expected<'a> {
    Redirect { to: &'a str },
    Page { body: &'a str },
    Created { target: &'a str },
}

struct Answer<'a> {
    status: u16,
    location: &'a [u8],
    body: &'a [u8],
}

impl Request<'_> {
    fn check(&self, answer: &Answer<'_>) -> Result<()> {
        let right = match self.expected {
            Expected::Redirect { to } => answer.status == 302 && answer.location == to.as_bytes(),
            Expected::Page { body } => answer.status == 200 && answer.body == body.as_bytes(),
            Expected::Created { target } => answer.status == 201 && str::from_utf8(answer.body)?.contains(target),
        };
        ensure!(
            right,
            "a wrong answer to {}: status {}, Location `{}`, body `{:.300}`",
            self.path,
            answer.status,
            answer.location.escape_ascii(),
            String::from_utf8_lossy(answer.body),
        );
        Ok(())
    }
}

#[derive(Default)]
pub struct Outcome {
    /// In seconds, one for each request.
    pub latencies: Vec<f64>,
    pub redirects: u64,
    pub elapsed: Duration,
}

/// Sends every request and awaits its answer, so that the counts are exact.
pub fn run<'a>(server: SocketAddr, protocol: Protocol, requests: impl Iterator<Item = Request<'a>>) -> Result<Outcome> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let requests = RefCell::new(requests.fuse());
    let outcome = RefCell::new(Outcome::default());
    let next = || requests.borrow_mut().next();
    let clients = futures::future::try_join_all((0..CONNECTIONS).map(|_| client(server, protocol, &next, &outcome)));

    let start = Instant::now();
    runtime.block_on(async {
        tokio::select! {
            // All clients are one task, which the scheduler's budget would keep interrupting.
            done = tokio::task::unconstrained(clients) => done.map(drop),
            stalled = watch(&outcome) => stalled,
        }
    })?;
    Ok(Outcome { elapsed: start.elapsed(), ..outcome.take() })
}

async fn client<'a>(
    server: SocketAddr,
    protocol: Protocol,
    next: &impl Fn() -> Option<Request<'a>>,
    outcome: &RefCell<Outcome>,
) -> Result<()> {
    let mut codec = http1::Codec::default();
    let mut kept = None;
    while let Some(request) = next() {
        let start = Instant::now();
        let mut stream = match kept.take() {
            Some(stream) => stream,
            None => connect(server).await.context("cannot connect")?,
        };
        codec.exchange(&mut stream, &request).await?;
        kept = match protocol {
            Protocol::KeepAlive => Some(stream),
            Protocol::NewConnection => None,
        };

        let mut outcome = outcome.borrow_mut();
        outcome.latencies.push(start.elapsed().as_secs_f64());
        outcome.redirects += u64::from(matches!(request.expected, Expected::Redirect { .. }));
    }
    Ok(())
}

/// From one of many loopback addresses: visitors then differ, and ports do not run out.
async fn connect(server: SocketAddr) -> std::io::Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::new(127, 1, rand::random(), rand::random()), 0).into())?;
    socket.connect(server).await
}

/// One watchdog, because a timer for each request would slow the generator.
async fn watch(outcome: &RefCell<Outcome>) -> Result<()> {
    loop {
        let answers = outcome.borrow().latencies.len();
        tokio::time::sleep(wait::BRIEF).await;
        if outcome.borrow().latencies.len() == answers {
            bail!("no answer for {:?}", wait::BRIEF);
        }
    }
}
