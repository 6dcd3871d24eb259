//! The threads that serve visitors. Each has a runtime and connections of its own, so that no request
//! waits for another thread, or wakes one.

use std::num::NonZeroUsize;

use tokio::runtime::{Builder, Handle};

/// How many tasks run before the sockets are polled again. A page of the site takes several turns, and
/// with Tokio's 61 the next requests would break into the batch.
const TASKS_BETWEEN_POLLS: u32 = 255;

/// They run until the process ends.
pub fn start(threads: NonZeroUsize) -> std::io::Result<Vec<Handle>> {
    let start_one = |_| {
        let runtime = Builder::new_current_thread().event_interval(TASKS_BETWEEN_POLLS).enable_all().build()?;
        let handle = runtime.handle().clone();
        std::thread::Builder::new()
            .name("edge".to_owned())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(handle)
    };
    (0..threads.get()).map(start_one).collect()
}
