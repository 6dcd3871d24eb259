//! Hands the listening sockets from a running process to its successor, so that no connection is refused.
//!
//! The successor connects, receives the sockets, starts to serve, and says so. Only then does the
//! old process stop accepting, so a successor that fails to start changes nothing.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;

/// The meeting point, and the edge, TLS and admin listeners.
const MAX_SOCKETS: usize = 4;
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(10);

/// Each instance has its own, by its edge address. Linux's abstract names need no file and leave none.
fn meeting_point(edge: SocketAddr) -> std::path::PathBuf {
    if cfg!(target_os = "linux") {
        format!("\0waypost/{edge}").into()
    } else {
        std::env::temp_dir().join(format!("waypost-{edge}.sock"))
    }
}

/// Anyone on the machine can connect, or take the name first.
fn require_same_user(stream: &UnixStream) -> Result<()> {
    let (theirs, ours) = (stream.peer_cred()?.uid(), rustix::process::geteuid().as_raw());
    ensure!(
        theirs == ours || theirs == 0,
        "the other process belongs to user {theirs}; upgrade as the user that runs Waypost"
    );
    Ok(())
}

/// The process that is being replaced.
pub struct Predecessor {
    stream: UnixStream,
    meeting_point: OwnedFd,
    listeners: Vec<TcpListener>,
}

impl Predecessor {
    pub async fn meet(edge: SocketAddr) -> Result<Self> {
        let stream = UnixStream::connect(meeting_point(edge)).await;
        let stream = stream.with_context(|| format!("--upgrade: no Waypost is running with `listen: {edge}`"))?;
        require_same_user(&stream).context("--upgrade")?;
        let receive = stream.async_io(Interest::READABLE, || {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_SOCKETS))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            rustix::net::recvmsg(&stream, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
            let sockets = control.drain().flat_map(|message| match message {
                RecvAncillaryMessage::ScmRights(sockets) => sockets.collect(),
                _ => Vec::new(),
            });
            Ok(sockets.collect::<Vec<OwnedFd>>())
        });
        let mut sockets = timeout(HAND_OVER_TIMEOUT, receive)
            .await
            .context("--upgrade: the running process did not answer")??
            .into_iter();
        let meeting_point =
            sockets.next().context("--upgrade: the running process refused; upgrade as the user that runs it")?;
        Ok(Self { stream, meeting_point, listeners: sockets.map(TcpListener::from).collect() })
    }

    pub fn take_listener(&mut self, address: SocketAddr) -> Option<TcpListener> {
        let position =
            self.listeners.iter().position(|listener| listener.local_addr().is_ok_and(|bound| bound == address))?;
        Some(self.listeners.swap_remove(position))
    }

    /// Tells it to drain, and takes over its meeting point.
    pub async fn dismiss(mut self) -> Result<Succession> {
        // If it has died meanwhile, the sockets are this process's all the same.
        self.stream.write_all(b"!").await.ok();
        Ok(Succession(UnixListener::from_std(self.meeting_point.into())?))
    }
}

/// Where a successor finds this process.
pub struct Succession(UnixListener);

impl Succession {
    pub fn open(edge: SocketAddr) -> Result<Self> {
        let path = meeting_point(edge);
        // This process holds the port, so a file of this name is a dead one's.
        std::fs::remove_file(&path).ok();
        Ok(Self(UnixListener::bind(path)?))
    }

    /// Returns once a successor serves on these listeners.
    pub async fn hand_over(&self, listeners: &[TcpListener]) {
        let sockets: Vec<BorrowedFd<'_>> =
            std::iter::once(self.0.as_fd()).chain(listeners.iter().map(AsFd::as_fd)).collect();
        loop {
            match self.offer(&sockets).await {
                Ok(()) => return,
                Err(error) => tracing::warn!(error = format!("{error:#}"), "an upgrade did not happen; still serving"),
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn offer(&self, sockets: &[BorrowedFd<'_>]) -> Result<()> {
        let (mut stream, _) = self.0.accept().await?;
        require_same_user(&stream)?;
        let send = stream.async_io(Interest::WRITABLE, || {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_SOCKETS))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            control.push(SendAncillaryMessage::ScmRights(sockets));
            Ok(rustix::net::sendmsg(&stream, &[IoSlice::new(b"?")], &mut control, SendFlags::empty())?)
        });
        send.await?;
        // No deadline: the successor may have a long migration to run, and this process serves meanwhile.
        stream.read_u8().await.map(drop).context("the new process ended before it served")
    }
}
