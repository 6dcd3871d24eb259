//! Rate limits. A window opens with a subject's first act, and counts until it closes. Each node
//! counts by itself, and takes the fleet's count in place of its own whenever Redis answers.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::{Duty, Redis};
use crate::config::{ConfigError, Rate, RateLimitSettings, Settings};

/// About 15 MB. Past it the quietest are forgotten, which only lets them start afresh.
const MAX_SUBJECTS: usize = 100_000;

/// The names stand in keys in Redis, which old and new nodes share during an upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Limit {
    KeyCalls,
    CustomCodes,
    FailedSignIns,
    WrongPasswords,
    AnonymousWrites,
    AnonymousReads,
    Misses,
}

/// How long to wait, in whole seconds.
#[derive(Clone, Copy, Debug)]
pub struct RetryAfter(pub u64);

struct Window {
    closes: Instant,
    count: u64,
}

pub struct Limiter {
    rates: ArcSwapOption<RateLimitSettings>,
    windows: Cache<(Limit, u64), Arc<Mutex<Window>>>,
    /// A connection of its own, so that an ACL without its commands harms no lookup.
    redis: Option<Redis>,
}

impl Limiter {
    pub fn new(settings: &Settings) -> Result<Self, ConfigError> {
        let limiter = Self { redis: Redis::configured(settings, Duty::RateLimits)?, ..Self::unlimited() };
        limiter.set_rates(&settings.rate_limits);
        Ok(limiter)
    }

    pub fn unlimited() -> Self {
        Self { rates: ArcSwapOption::empty(), windows: Cache::new(MAX_SUBJECTS), redis: None }
    }

    pub(super) fn set_rates(&self, rates: &RateLimitSettings) {
        self.rates.store(Some(Arc::new(rates.clone())));
    }

    fn rate(&self, limit: Limit) -> Option<Rate> {
        let rates = self.rates.load();
        let rates = rates.as_ref()?;
        match limit {
            Limit::KeyCalls => rates.key_calls,
            Limit::CustomCodes => rates.custom_codes,
            Limit::FailedSignIns => rates.failed_sign_ins,
            Limit::WrongPasswords => rates.wrong_passwords,
            Limit::AnonymousWrites => rates.anonymous_writes,
            Limit::AnonymousReads => rates.anonymous_reads,
            Limit::Misses => rates.misses,
        }
    }

    /// If not, no call here ever waits.
    pub fn is_shared(&self) -> bool {
        self.redis.is_some()
    }

    /// Fails if this node knows that the subject has used up its window. It asks nobody.
    pub fn check(&self, limit: Limit, subject: u64) -> Result<(), RetryAfter> {
        let Some((window, rate)) = self.windows.get(&(limit, subject)).zip(self.rate(limit)) else { return Ok(()) };
        window.lock().verdict(rate.count - 1)
    }

    /// As [`Self::check`], by the fleet's count.
    pub async fn check_everywhere(&self, limit: Limit, subject: u64) -> Result<(), RetryAfter> {
        self.check(limit, subject)?;
        let Some(redis) = self.redis.as_ref().filter(|_| self.rate(limit).is_some()) else { return Ok(()) };
        if let Some((count, left)) = redis.counted(&shared_key(limit, subject)).await {
            *self.window(limit, subject).lock() = Window { closes: Instant::now() + left, count };
        }
        self.check(limit, subject)
    }

    /// Counts acts, and fails if they are past the limit.
    pub async fn take(&self, limit: Limit, subject: u64, acts: u64) -> Result<(), RetryAfter> {
        let Some(rate) = self.rate(limit) else { return Ok(()) };
        self.check(limit, subject)?;
        let window = self.window(limit, subject);
        // This call is judged by its own place in the count, whatever is added meanwhile.
        let own_verdict = {
            let mut window = window.lock();
            if window.closes <= Instant::now() {
                *window = Window { closes: Instant::now() + rate.window, count: 0 };
            }
            window.count += acts;
            window.verdict(rate.count)
        };
        let shared = match &self.redis {
            Some(redis) => redis.count(&shared_key(limit, subject), acts, rate.window).await,
            None => None,
        };
        let Some((count, left)) = shared else { return own_verdict };
        // Even a lower count: the fleet's window closes a moment before this node's copy of it.
        let mut window = window.lock();
        *window = Window { closes: Instant::now() + left, count };
        window.verdict(rate.count)
    }

    /// A new one is closed.
    fn window(&self, limit: Limit, subject: u64) -> Arc<Mutex<Window>> {
        let closed = || Ok::<_, Infallible>(Arc::new(Mutex::new(Window { closes: Instant::now(), count: 0 })));
        let Ok(window) = self.windows.get_or_insert_with(&(limit, subject), closed);
        window
    }
}

fn shared_key(limit: Limit, subject: u64) -> String {
    format!("limit:{limit:?}:{subject:x}")
}

impl Window {
    fn verdict(&self, most: u64) -> Result<(), RetryAfter> {
        match self.closes.saturating_duration_since(Instant::now()) {
            left if self.count > most && left > Duration::ZERO => Err(RetryAfter(left.as_secs() + 1)),
            _ => Ok(()),
        }
    }
}
