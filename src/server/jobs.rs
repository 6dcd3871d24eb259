//! Keeps background jobs running through their panics.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;

use crate::clicks::Saver;

/// Runs a job that never ends, and starts it again if it panics.
pub fn keep_running<T: Clone + Send + 'static, F: Future<Output = Infallible> + Send + 'static>(
    name: &'static str,
    subject: &T,
    job: fn(T) -> F,
) {
    let subject = subject.clone();
    tokio::spawn(async move {
        while tokio::spawn(job(subject.clone())).await.is_err_and(|error| error.is_panic()) {
            pause_after_panic(name).await;
        }
    });
}

/// As [`Saver::run`]. After a panic it goes on with the clicks that it holds, unless it was stopping.
pub async fn keep_saving(saver: &mut Saver, stop: impl Future<Output = ()>) -> u64 {
    let stop = stop.shared();
    loop {
        match AssertUnwindSafe(saver.run(stop.clone())).catch_unwind().await {
            Ok(lost) => return lost,
            Err(panic) if stop.peek().is_some() => std::panic::resume_unwind(panic),
            Err(_) => pause_after_panic("saving clicks").await,
        }
    }
}

async fn pause_after_panic(job: &str) {
    tracing::error!("{job} panicked, and starts again");
    tokio::time::sleep(Duration::from_secs(1)).await;
}
