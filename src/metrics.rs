//! Metrics for the request path. Each thread counts by itself, and a scrape adds the threads up,
//! so that threads share no cache line. All metrics are in Prometheus's default registry.

use std::sync::Arc;

use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::local::{LocalHistogram, LocalIntCounter};
use prometheus::proto::MetricFamily;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts};
use thread_local::ThreadLocal;

/// A value for each thread, on a cache line of its own.
pub struct PerThread<T: Send>(ThreadLocal<Padded<T>>);

#[repr(align(128))]
struct Padded<T>(Mutex<T>);

impl<T: Send> Default for PerThread<T> {
    fn default() -> Self {
        Self(ThreadLocal::new())
    }
}

impl<T: Send> PerThread<T> {
    #[inline]
    pub fn with<R>(&self, create: impl FnOnce() -> T, act: impl FnOnce(&mut T) -> R) -> R {
        act(&mut self.0.get_or(|| Padded(Mutex::new(create()))).0.lock())
    }

    pub fn for_each(&self, mut act: impl FnMut(&mut T)) {
        self.0.iter().for_each(|value| act(&mut value.0.lock()));
    }
}

struct Flushing<C, L: Send> {
    shared: C,
    locals: Arc<PerThread<L>>,
    flush: fn(&mut L),
}

impl<C: Collector, L: Send> Collector for Flushing<C, L> {
    fn desc(&self) -> Vec<&Desc> {
        self.shared.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.locals.for_each(self.flush);
        self.shared.collect()
    }
}

/// One counter for each of a fixed list of label values, picked by its position in the list.
pub struct Counters<const N: usize> {
    shared: [IntCounter; N],
    locals: Arc<PerThread<[LocalIntCounter; N]>>,
}

impl<const N: usize> Counters<N> {
    pub fn new<const L: usize>(name: &str, help: &str, labels: [&str; L], values: [[&str; L]; N]) -> Self {
        let family = IntCounterVec::new(Opts::new(name, help), &labels).expect("a valid metric");
        let counters = Self { shared: values.map(|values| family.with_label_values(&values)), locals: Arc::default() };
        let flush = |locals: &mut [LocalIntCounter; N]| locals.iter().for_each(LocalIntCounter::flush);
        register(Flushing { shared: family, locals: counters.locals.clone(), flush });
        counters
    }

    #[inline]
    pub fn add(&self, position: usize, count: usize) {
        self.locals
            .with(|| self.shared.each_ref().map(IntCounter::local), |locals| locals[position].inc_by(count as u64));
    }
}

pub struct Durations {
    shared: Histogram,
    locals: Arc<PerThread<LocalHistogram>>,
}

impl Durations {
    /// With buckets at 1, 2.5 and 5 times each of these powers of ten, in seconds.
    pub fn new(name: &str, help: &str, powers: std::ops::RangeInclusive<i32>) -> Self {
        let buckets = powers
            .flat_map(|power| [1.0, 2.5, 5.0].map(|step| format!("{step}e{power}").parse().unwrap_or(step)))
            .collect();
        let shared = Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets)).expect("a valid metric");
        let durations = Self { shared: shared.clone(), locals: Arc::default() };
        register(Flushing { shared, locals: durations.locals.clone(), flush: |local| local.flush() });
        durations
    }

    #[inline]
    pub fn observe(&self, duration: std::time::Duration) {
        self.locals.with(|| self.shared.local(), |local| local.observe(duration.as_secs_f64()));
    }
}

pub fn report_build() {
    let about = Opts::new("waypost_build_info", "Always 1.").const_label("version", env!("CARGO_PKG_VERSION"));
    prometheus::register_int_gauge!(about).expect("a valid metric with a name of its own").set(1);
}

pub fn counter(name: &str, help: &str) -> IntCounter {
    prometheus::register_int_counter!(name, help).expect("a valid metric with a name of its own")
}

pub fn gauge(name: &str, help: &str) -> IntGauge {
    prometheus::register_int_gauge!(name, help).expect("a valid metric with a name of its own")
}

/// A gauge that is worked out at each scrape.
pub fn computed_gauge(name: &str, help: &str, compute: impl Fn() -> f64 + Send + Sync + 'static) {
    let gauge = prometheus::PullingGauge::new(name, help, Box::new(compute)).expect("a valid metric");
    // With two instances of the module in one process, the first one's stands.
    prometheus::register(Box::new(gauge)).ok();
}

fn register(collector: impl Collector + 'static) {
    prometheus::register(Box::new(collector)).expect("a metric with a name of its own");
}
