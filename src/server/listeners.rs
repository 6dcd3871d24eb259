//! Listening sockets, and the tasks that serve their connections.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;

/// Out of file descriptors, `accept` fails at once until a connection closes.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

pub fn bind(key: &str, address: SocketAddr) -> anyhow::Result<std::net::TcpListener> {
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

/// Serves connections until `drain` changes, and returns when the last of them has ended.
pub async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: std::net::TcpListener,
    mut drain: watch::Receiver<bool>,
    serve: impl Fn(TcpStream, SocketAddr) -> F,
) -> std::io::Result<()> {
    let (listener, connections) = (TcpListener::from_std(listener)?, TaskTracker::new());
    let keep_accepting = async {
        let mut is_failing = false;
        loop {
            match listener.accept().await {
                Ok((socket, peer)) => {
                    connections.spawn(serve(socket, peer));
                    is_failing = false;
                }
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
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
    drop(listener);
    connections.close();
    connections.wait().await;
    Ok(())
}

pub async fn serve_admin(socket: TcpStream, router: Router, idle_timeout: Duration, mut drain: watch::Receiver<bool>) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(idle_timeout);
    let mut connection =
        std::pin::pin!(builder.serve_connection(TokioIo::new(socket), TowerToHyperService::new(router)));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = drain.changed() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.ok();
}
