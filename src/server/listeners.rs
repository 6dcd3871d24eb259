//! Listening sockets, and the tasks that serve their connections.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::Context;
use rustix::net::{SocketFlags, acceptfrom_with};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{Domain, Socket, Type};
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use super::upgrade::Predecessor;
use crate::config::{LimitSettings, Settings};

/// About 900 MB of idle connections.
const USUAL_MAX_CONNECTIONS: u64 = 100_000;

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;

const LAST_ACCEPTS: usize = 4096;

/// Out of file descriptors, `accept` fails at once until a connection closes.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

pub struct Listeners {
    pub edge: std::net::TcpListener,
    pub tls: Option<std::net::TcpListener>,
    pub admin: std::net::TcpListener,
}

/// Where the listeners are, which the settings do not say if they ask for port 0.
pub struct Addresses([Option<SocketAddr>; 3]);

impl Listeners {
    pub fn open(settings: &Settings, mut predecessor: Option<&mut Predecessor>) -> anyhow::Result<Self> {
        let mut open = |key, address| {
            predecessor.as_mut().and_then(|old| old.take_listener(address)).map_or_else(|| bind(key, address), Ok)
        };
        Ok(Self {
            edge: open("listen", settings.listen)?,
            tls: settings.tls.as_ref().map(|tls| open("tls.listen", tls.listen)).transpose()?,
            admin: open("admin.listen", settings.admin.listen)?,
        })
    }

    pub fn addresses(&self) -> std::io::Result<Addresses> {
        let tls = self.tls.as_ref().map(|tls| tls.local_addr()).transpose()?;
        Ok(Addresses([Some(self.edge.local_addr()?), tls, Some(self.admin.local_addr()?)]))
    }

    pub fn duplicates(&self) -> std::io::Result<Vec<std::net::TcpListener>> {
        [&self.edge, &self.admin].into_iter().chain(&self.tls).map(std::net::TcpListener::try_clone).collect()
    }
}

impl Addresses {
    pub fn fill_in(&self, settings: &mut Settings) {
        let asked = [
            Some(&mut settings.listen),
            settings.tls.as_mut().map(|tls| &mut tls.listen),
            Some(&mut settings.admin.listen),
        ];
        for (asked, bound) in asked.into_iter().zip(self.0) {
            if let Some((asked, bound)) = asked.filter(|asked| asked.port() == 0).zip(bound) {
                *asked = bound;
            }
        }
    }
}

/// Raises the limit on open files as far as it may go, and keeps a third of them for upstreams and stores.
pub fn connection_limit(limits: &LimitSettings) -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
    let room = getrlimit(Resource::Nofile).current.map_or(u64::MAX, |files| files / 3 * 2);
    let limit = limits.connections.map_or(USUAL_MAX_CONNECTIONS.min(room), |set| set.get().into());
    if limit > room {
        tracing::warn!("the limit on open files leaves room for {room} connections, fewer than limits.connections");
    }
    limit as usize
}

fn bind(key: &str, address: SocketAddr) -> anyhow::Result<std::net::TcpListener> {
    let listen = || {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        // Connections inherit it, which saves each a system call.
        socket.set_tcp_nodelay(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        std::io::Result::Ok(socket.into())
    };
    listen().with_context(|| format!("{key}: cannot listen on {address}"))
}

/// Serves connections until `drain` changes, and returns when the last of them has ended. Each goes to the
/// runtime that has the fewest, and to the way of serving beside it.
pub async fn accept<S, F>(
    listener: std::net::TcpListener,
    mut drain: watch::Receiver<bool>,
    servers: Vec<(Handle, S)>,
) -> std::io::Result<()>
where
    S: Fn(TcpStream, SocketAddr, watch::Receiver<bool>) -> F,
    F: Future<Output = ()> + Send + 'static,
{
    // As a stream it only tells when to accept. Tokio's listener would register each socket with this runtime,
    // whichever serves it, and spend a read on it before its request has come.
    let listener = TcpStream::from_std(OwnedFd::from(listener).into())?;
    let take = || {
        let (socket, peer) = acceptfrom_with(&listener, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC)?;
        std::io::Result::Ok((socket, peer.ok_or(ErrorKind::ConnectionAborted)?.try_into()?))
    };
    let servers: Vec<_> = servers.into_iter().map(|(runtime, serve)| (runtime, serve, TaskTracker::new())).collect();
    // This one never marks the change as seen, so that a connection's copy sees it whenever it was made.
    let unseen = drain.clone();
    let begin = |(socket, peer): (OwnedFd, SocketAddr)| {
        let (runtime, serve, connections) =
            servers.iter().min_by_key(|(.., connections)| connections.len()).ok_or(ErrorKind::NotConnected)?;
        // A socket is polled by the runtime that it was made in.
        let _entered = runtime.enter();
        connections.spawn(serve(TcpStream::from_std(socket.into())?, peer, unseen.clone()));
        std::io::Result::Ok(())
    };
    let keep_accepting = async {
        let mut is_failing = false;
        loop {
            match listener.async_io(Interest::READABLE, take).await.and_then(begin) {
                Ok(()) => is_failing = false,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(%error, "cannot accept connections");
                    }
                    tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
        }
    };
    tokio::select! {
        () = keep_accepting => {}
        _ = drain.changed() => {}
    }
    // Closing would reset the connections that the kernel has already taken.
    std::iter::from_fn(|| take().ok()).take(LAST_ACCEPTS).try_for_each(begin)?;
    drop(listener);
    for (.., connections) in servers {
        connections.close();
        connections.wait().await;
    }
    Ok(())
}
