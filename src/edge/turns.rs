//! A busy thread does one step for all its connections before the next step for any: it reads for all,
//! answers for all, and writes for all. Each kind of work then finds its code still in the processor's caches.

use std::task::{Context, Poll};

/// Tokio's own yield would poll the sockets first.
#[derive(Debug, Default)]
pub struct Turn {
    has_waited: bool,
}

impl Turn {
    /// Ready at every second call. In between, the task goes to the back of the thread's queue.
    #[inline]
    pub fn poll(&mut self, context: &Context<'_>) -> Poll<()> {
        self.has_waited = !self.has_waited;
        if !self.has_waited {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

#[inline]
pub async fn let_others_catch_up() {
    let mut turn = Turn::default();
    std::future::poll_fn(|context| turn.poll(context)).await
}
