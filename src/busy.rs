//! Work that takes a thread for some milliseconds.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Hands the thread's other tasks to another meanwhile, where the runtime has that to offer.
pub fn with<T>(work: impl FnOnce() -> T) -> T {
    let can_hand_over = Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread);
    if can_hand_over { tokio::task::block_in_place(work) } else { work() }
}
