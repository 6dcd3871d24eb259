//! The load generator: a closed loop on one thread that checks and counts every answer.

mod http1;
mod http2;
pub mod tls;

use std::cell::RefCell;
use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use tokio::net::{TcpSocket, TcpStream};

use crate::wait;
use tls::Identity;

pub const CONNECTIONS: usize = 64;
pub const HOST: &str = "go.example.com";

/// How requests reach the server. A further protocol is a variant here and an arm in `client`.
#[derive(Clone, Copy)]
pub enum Protocol<'a> {
    KeepAlive,
    /// The client closes after one answer, as a browser that leaves for the target does.
    NewConnection,
    /// The same, with a full handshake.
    FirstHttps(&'a Identity),
    Http2(&'a Identity),
}

impl<'a> Protocol<'a> {
    pub fn identity(self) -> Option<&'a Identity> {
        match self {
            Self::KeepAlive | Self::NewConnection => None,
            Self::FirstHttps(identity) | Self::Http2(identity) => Some(identity),
        }
    }
}

pub struct Request<'a> {
    pub path: &'a str,
    /// Blocks of whole header lines.
    pub headers: [&'a str; 2],
    /// Makes it a POST.
    pub body: Option<String>,
    /// When to send it, if not at once.
    pub due: Option<Instant>,
    pub expected: Expected<'a>,
}

#[derive(Clone, Copy)]
pub enum Expected<'a> {
    Redirect { to: &'a str },
    Missing,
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
            Expected::Missing => answer.status == 404,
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
pub fn run<'a>(
    server: SocketAddr,
    protocol: Protocol<'_>,
    requests: impl Iterator<Item = Request<'a>>,
) -> Result<Outcome> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let requests = RefCell::new(drawn_ahead(requests));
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

/// Gives each request its time, at so many a second from the first.
pub fn paced<'a>(requests: impl Iterator<Item = Request<'a>>, rate: u32) -> impl Iterator<Item = Request<'a>> {
    let mut began = None;
    requests.zip(0..).map(move |(request, number)| {
        let due = *began.get_or_insert_with(Instant::now) + Duration::from_secs(number) / rate;
        Request { due: Some(due), ..request }
    })
}

/// Draws requests some at a time and reads their texts side by side. One by one, each less visited link would
/// keep the generator waiting for memory, and a quick server would then be waiting for the generator.
fn drawn_ahead<'a>(requests: impl Iterator<Item = Request<'a>>) -> impl Iterator<Item = Request<'a>> {
    let mut requests = requests.fuse();
    let draw = move || {
        let some: Vec<_> = requests.by_ref().take(CONNECTIONS).collect();
        for request in &some {
            let target = if let Expected::Redirect { to } = request.expected { to.as_bytes() } else { b"" };
            black_box(
                [request.path.as_bytes().first(), target.first(), target.get(64), target.last()]
                    .map(|byte| byte.copied()),
            );
        }
        (!some.is_empty()).then_some(some)
    };
    std::iter::from_fn(draw).flatten()
}

async fn client<'a>(
    server: SocketAddr,
    protocol: Protocol<'_>,
    next: &impl Fn() -> Option<Request<'a>>,
    outcome: &RefCell<Outcome>,
) -> Result<()> {
    let mut codec = http1::Codec::default();
    let (mut kept, mut multiplexed) = (None, None);
    let name = if matches!(protocol, Protocol::Http2(_)) { "h2" } else { "http/1.1" };
    let connector = protocol.identity().map(|identity| identity.connector(name)).transpose()?;
    let secure = async || {
        let connector = connector.as_ref().context("this protocol has no TLS")?;
        anyhow::Ok(connector.connect(HOST.try_into()?, connect(server).await?).await?)
    };
    while let Some(request) = next() {
        // A request that had to wait for a free connection counts that wait too.
        let start = match request.due {
            Some(due) if due <= Instant::now() => due,
            Some(due) => tokio::time::sleep_until(due.into()).map(|()| Instant::now()).await,
            None => Instant::now(),
        };
        match (protocol, &mut kept, &mut multiplexed) {
            (Protocol::KeepAlive, Some(stream), _) => codec.exchange(stream, &request).await?,
            (Protocol::KeepAlive, kept, _) => codec.exchange(kept.insert(connect(server).await?), &request).await?,
            (Protocol::NewConnection, ..) => codec.exchange(&mut connect(server).await?, &request).await?,
            (Protocol::FirstHttps(_), ..) => codec.exchange(&mut secure().await?, &request).await?,
            (Protocol::Http2(_), _, Some(connection)) => http2::Connection::exchange(connection, &request).await?,
            (Protocol::Http2(_), _, multiplexed) => {
                multiplexed.insert(http2::Connection::open(secure().await?).await?).exchange(&request).await?
            }
        }

        let mut outcome = outcome.borrow_mut();
        outcome.latencies.push(start.elapsed().as_secs_f64());
        outcome.redirects += u64::from(matches!(request.expected, Expected::Redirect { .. }));
    }
    Ok(())
}

/// From one of many loopback addresses: visitors then differ, and ports do not run out.
async fn connect(server: SocketAddr) -> Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::new(127, 1, rand::random(), rand::random()), 0).into())?;
    socket.set_nodelay(true)?;
    socket.connect(server).await.context("cannot connect")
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
