//! Group commit: writes that arrive while one transaction runs share the next, and its sync.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Instant;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{Ledger, Result, Store, StoreError};
use crate::metrics::Durations;

/// Bounds how long one transaction keeps other writers waiting.
pub const MAX_ROWS_PER_COMMIT: usize = 1000;

const MAX_WAITING_WRITES: usize = 10_000;

pub static COMMIT_DURATION: LazyLock<Durations> = LazyLock::new(|| {
    Durations::new("waypost_store_commit_duration_seconds", "Of one transaction of link changes.", -4..=0)
});

/// A change of links. It sees the writes before it, and no other writer runs meanwhile.
#[async_trait]
pub trait Write: Send + 'static {
    type Output: Send;

    /// How many links it may change, up to [`MAX_ROWS_PER_COMMIT`] unless it is an import.
    fn rows(&self) -> usize;

    /// Names what it expects to read, so that the whole group needs one round trip for it.
    fn prepare(&mut self, ledger: &mut Ledger);

    /// A refusal belongs in the output. An error fails the whole group.
    async fn apply(&mut self, ledger: &mut Ledger) -> Result<Self::Output>;
}

#[derive(Default)]
pub struct Queue(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    jobs: VecDeque<Box<dyn Job>>,
    has_committer: bool,
}

impl Queue {
    /// Empty when nothing waits, and then the committer must stop.
    fn next_group(&self) -> Vec<Box<dyn Job>> {
        let mut waiting = self.0.lock();
        waiting.jobs.retain(|job| job.is_awaited());
        let (mut group, mut rows) = (Vec::new(), 0);
        while let Some(job) = waiting.jobs.pop_front_if(|job| rows == 0 || rows + job.rows() <= MAX_ROWS_PER_COMMIT) {
            rows += job.rows().max(1);
            group.push(job);
        }
        waiting.has_committer = !group.is_empty();
        group
    }
}

impl Store {
    /// Returns once the write is on disk. After an error it may or may not have been made.
    pub async fn write<W: Write>(&self, write: W) -> Result<W::Output> {
        let (reply, answer) = oneshot::channel();
        {
            let mut waiting = self.0.writes.0.lock();
            if waiting.jobs.len() >= MAX_WAITING_WRITES {
                return Err(StoreError::Unavailable("too many writes are waiting".to_owned()));
            }
            waiting.jobs.push_back(Box::new(Pending { write, output: None, reply }));
            if !std::mem::replace(&mut waiting.has_committer, true) {
                // Not on the thread of a visitor who made a link, since an import may join the queue.
                self.0.home.clone().unwrap_or_else(Handle::current).spawn(self.clone().commit_groups());
            }
        }
        // Time enough for the group ahead to time out, and then this one.
        match tokio::time::timeout(self.0.timeout * 2, answer).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(StoreError::Failed("the write was abandoned".to_owned())),
            Err(_) => Err(StoreError::Unavailable("the write timed out".to_owned())),
        }
    }

    pub fn most_rows_per_import(&self) -> usize {
        self.0.database.most_rows_per_import()
    }

    /// A failure only leaves the work to a later commit.
    pub async fn rest_between_imports(&self) {
        self.0.database.rest_between_imports().await.ok();
    }

    /// What a write would give now. Nothing is kept.
    pub async fn rehearse<W: Write>(&self, mut write: W) -> Result<W::Output> {
        Ledger::open(self, write.rows()).await?.enter(&mut write).await
    }

    async fn commit_groups(self) {
        loop {
            // Lets requests that have already arrived join the group.
            tokio::task::yield_now().await;
            let mut group = self.0.writes.next_group();
            if group.is_empty() {
                return;
            }
            let store = self.clone();
            // In a task of its own, a panic fails one group and not the queue.
            let commit = tokio::spawn(async move {
                let began = Instant::now();
                let outcome = store.commit_group(&mut group).await;
                COMMIT_DURATION.observe(began.elapsed());
                group.into_iter().for_each(|job| job.finish(outcome.clone()));
            });
            commit.await.ok();
        }
    }

    async fn commit_group(&self, group: &mut [Box<dyn Job>]) -> Result<()> {
        let mut ledger = Ledger::open(self, group.iter().map(|job| job.rows()).sum()).await?;
        group.iter_mut().for_each(|job| job.prepare(&mut ledger));
        ledger.load().await?;
        for job in group {
            job.apply(&mut ledger).await?;
        }
        let (transaction, statements) = ledger.close();
        transaction.commit(statements).await
    }
}

/// A [`Write`] of any output, with whoever waits for it.
#[async_trait]
trait Job: Send {
    fn is_awaited(&self) -> bool;
    fn rows(&self) -> usize;
    fn prepare(&mut self, ledger: &mut Ledger);
    async fn apply(&mut self, ledger: &mut Ledger) -> Result<()>;
    fn finish(self: Box<Self>, commit: Result<()>);
}

struct Pending<W: Write> {
    write: W,
    output: Option<W::Output>,
    reply: oneshot::Sender<Result<W::Output>>,
}

#[async_trait]
impl<W: Write> Job for Pending<W> {
    fn is_awaited(&self) -> bool {
        !self.reply.is_closed()
    }

    fn rows(&self) -> usize {
        self.write.rows()
    }

    fn prepare(&mut self, ledger: &mut Ledger) {
        self.write.prepare(ledger);
    }

    async fn apply(&mut self, ledger: &mut Ledger) -> Result<()> {
        self.output = Some(self.write.apply(ledger).await?);
        Ok(())
    }

    fn finish(self: Box<Self>, commit: Result<()>) {
        let Self { output, reply, .. } = *self;
        if let Some(result) = commit.map(|()| output).transpose() {
            reply.send(result).ok();
        }
    }
}
