//! How long a connection waits for its socket.
//!
//! Setting a timer and watching for the drain at every request would cost a tenth of a redirect.
//! So each is registered once for the connection's task, and looked at again only when it is due.

use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Instant;

use pingora::server::ShutdownWatch;
use tokio::time::Sleep;

use crate::edge::DRAIN_GRACE;

pub struct Patience<'a, D> {
    timer: Pin<&'a mut Sleep>,
    /// Polled once, so that the drain wakes this task.
    drain_alarm: Option<Pin<&'a mut D>>,
    drain: &'a ShutdownWatch,
    grace_ends: Option<Instant>,
}

impl<'a, D: Future> Patience<'a, D> {
    pub fn new(timer: Pin<&'a mut Sleep>, drain_alarm: Pin<&'a mut D>, drain: &'a ShutdownWatch) -> Self {
        Self { timer, drain_alarm: Some(drain_alarm), drain, grace_ends: None }
    }

    /// Ready at the deadline or, for a connection that is idle, shortly after a drain begins.
    pub fn poll_deadline(&mut self, context: &mut Context<'_>, mut deadline: Instant, is_idle: bool) -> Poll<()> {
        if let Some(alarm) = self.drain_alarm.take() {
            // If either is due already, the lines below see it.
            let _ = (register(alarm, context), register(self.timer.as_mut(), context));
        }
        if is_idle && super::is_draining(self.drain) {
            deadline = deadline.min(*self.grace_ends.get_or_insert_with(|| Instant::now() + DRAIN_GRACE));
        }
        if !self.timer.is_elapsed() && self.timer.deadline().into_std() <= deadline {
            return Poll::Pending;
        }
        self.timer.as_mut().reset(deadline.into());
        if deadline <= Instant::now() { Poll::Ready(()) } else { register(self.timer.as_mut(), context) }
    }
}

/// In a task that has spent its budget, a plain poll would register no waker.
fn register<F: Future>(future: Pin<&mut F>, context: &mut Context<'_>) -> Poll<()> {
    pin!(tokio::task::unconstrained(future)).poll(context).map(drop)
}
