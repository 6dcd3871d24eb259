//! Takes replicas in turn, and rests those that failed or were behind.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub const REST_WHEN_BEHIND: Duration = Duration::from_millis(100);
pub const REST_WHEN_FAILED: Duration = Duration::from_secs(5);

pub struct Replicas {
    resting_until: Box<[Mutex<Instant>]>,
    turn: AtomicUsize,
}

impl Replicas {
    pub fn new(count: usize) -> Self {
        Self { resting_until: (0..count).map(|_| Mutex::new(Instant::now())).collect(), turn: 0.into() }
    }

    pub fn pick(&self) -> Option<usize> {
        let (count, turn) = (self.resting_until.len(), self.turn.fetch_add(1, Relaxed));
        (0..count)
            .map(|step| turn.wrapping_add(step) % count)
            .find(|&index| *self.resting_until[index].lock() <= Instant::now())
    }

    pub fn rest(&self, index: usize, time: Duration) {
        *self.resting_until[index].lock() = Instant::now() + time;
    }
}
