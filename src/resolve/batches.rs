//! A queue that is emptied in batches by short-lived tasks, on the runtime of whoever adds to it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

const MAX_BATCH: usize = 256;

/// Few, so that a busy node sends large batches; more than one, so that a stalled batch stops no other.
const MAX_IN_FLIGHT: usize = 4;

pub struct Batches<T>(Arc<Mutex<State<T>>>);

struct State<T> {
    items: VecDeque<T>,
    workers: usize,
    /// Workers that are about to take a batch, and so will take whatever is added now.
    gathering: usize,
}

impl<T> Default for Batches<T> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State { items: VecDeque::new(), workers: 0, gathering: 0 })))
    }
}

impl<T> Batches<T> {
    /// Gives a worker if one more is needed. The caller must spawn a task that drains it.
    pub fn add(&self, items: impl IntoIterator<Item = T>) -> Option<Worker<T>> {
        let mut state = self.0.lock();
        state.items.extend(items);
        let is_needed = state.items.len() > state.gathering * MAX_BATCH && state.workers < MAX_IN_FLIGHT;
        is_needed.then(|| {
            state.workers += 1;
            state.gathering += 1;
            Worker { state: self.0.clone(), phase: Phase::Gathering }
        })
    }
}

pub struct Worker<T> {
    state: Arc<Mutex<State<T>>>,
    phase: Phase,
}

#[derive(PartialEq)]
enum Phase {
    Gathering,
    Working,
    Retired,
}

impl<T> Worker<T> {
    /// The next batch, or `None` for good once the queue is empty.
    pub async fn next(&mut self) -> Option<Vec<T>> {
        if std::mem::replace(&mut self.phase, Phase::Gathering) == Phase::Working {
            self.state.lock().gathering += 1;
        }
        // Lets the other connections that are ready add their keys first.
        tokio::task::yield_now().await;
        let mut state = self.state.lock();
        state.gathering -= 1;
        let count = state.items.len().min(MAX_BATCH);
        self.phase = if count > 0 { Phase::Working } else { Phase::Retired };
        state.workers -= usize::from(count == 0);
        (count > 0).then(|| state.items.drain(..count).collect())
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        if self.phase != Phase::Retired {
            let mut state = self.state.lock();
            state.workers -= 1;
            state.gathering -= usize::from(self.phase == Phase::Gathering);
        }
    }
}
