//! Where a thread's connections wait for their sockets.
//!
//! A socket that is ready does not wake its connection's task. It rings for the thread's usher, who serves
//! all that have rung in one round. The task keeps the time, and gets the connection back when it pauses.

use std::future::poll_fn;
use std::mem::swap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Instant;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::connection::{Connection, Pause};
use super::patience::Patience;

#[derive(Default)]
pub struct Lobby(Mutex<Bells>);

#[derive(Default)]
struct Bells {
    /// Each seat at most once.
    rung: Vec<Arc<Seat>>,
    usher: Option<Waker>,
}

pub struct Seat {
    lobby: Arc<Lobby>,
    has_rung: AtomicBool,
    sitter: Mutex<Option<Sitter>>,
}

pub struct Sitter {
    pub connection: Connection,
    bell: Waker,
    task: Waker,
    /// The deadline by which the task will wake. Without one, it waits for the usher.
    watched: Option<Instant>,
}

impl Lobby {
    pub fn seat(self: &Arc<Self>) -> Arc<Seat> {
        Arc::new(Seat { lobby: self.clone(), has_rung: false.into(), sitter: Mutex::new(None) })
    }

    pub fn has_rung(&self) -> bool {
        !self.0.lock().rung.is_empty()
    }

    /// Waits for seats to ring, and puts them in `seats`, which must be empty.
    pub async fn take_rung(&self, seats: &mut Vec<Arc<Seat>>) {
        poll_fn(|context| {
            let mut bells = self.0.lock();
            if bells.rung.is_empty() {
                bells.usher = Some(context.waker().clone());
                return Poll::Pending;
            }
            swap(&mut bells.rung, seats);
            Poll::Ready(())
        })
        .await
    }
}

impl Wake for Seat {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.has_rung.swap(true, AcqRel) {
            return;
        }
        let mut bells = self.lobby.0.lock();
        bells.rung.push(self.clone());
        if let Some(usher) = bells.usher.take() {
            usher.wake();
        }
    }
}

impl Seat {
    /// Leaves a connection to the usher until it pauses, or patience runs out. It must be awaited to the end.
    pub fn wait(
        self: &Arc<Self>,
        connection: Connection,
        patience: &mut Patience<'_, impl Future>,
    ) -> impl Future<Output = (Connection, Pause)> {
        let (bell, task, mut overrun) = (self.clone().into(), Waker::noop().clone(), None);
        *self.sitter.lock() = Some(Sitter { connection, bell, task, watched: None });
        self.wake_by_ref();
        poll_fn(move |context| {
            let mut place = self.sitter.lock();
            let Sitter { connection, task, watched, .. } = place.as_mut().expect("only this takes the sitter");
            task.clone_from(context.waker());
            if !connection.is_paused() {
                let deadline = *watched.insert(connection.exchange.deadline);
                ready!(patience.poll_deadline(context, deadline, connection.is_idle()));
                // What came in time is still served, but a client that keeps sending gains nothing.
                if self.has_rung.load(Acquire) && overrun.replace(deadline) != Some(deadline) {
                    *watched = None;
                    return Poll::Pending;
                }
            }
            let Sitter { mut connection, .. } = place.take().expect("it was just there");
            let pause = connection.take_pause();
            Poll::Ready((connection, pause))
        })
    }

    /// For the usher. A seat may ring after its sitter has left.
    #[inline]
    pub fn attend(&self) -> Option<MappedMutexGuard<'_, Sitter>> {
        self.has_rung.store(false, Release);
        MutexGuard::try_map(self.sitter.lock(), Option::as_mut).ok()
    }
}

impl Sitter {
    /// Sends and receives as far as the socket lets it. `false` if it must wait, and then it will ring.
    #[inline]
    pub fn use_socket(&mut self) -> bool {
        self.connection.poll_socket(&mut Context::from_waker(&self.bell)).is_ready()
    }

    /// Ends its part in a round. In a drain the task must see each change, since an idle connection is closed.
    #[inline]
    pub fn part(&mut self, has_more: bool, is_draining: bool) {
        let is_paused = self.connection.is_paused();
        if is_paused || is_draining || self.watched.is_none_or(|watched| self.connection.exchange.deadline < watched) {
            self.task.wake_by_ref();
        }
        if has_more && !is_paused {
            self.bell.wake_by_ref();
        }
    }
}
