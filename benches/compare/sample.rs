//! What one side's turn measured.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::usage::Cpu;

const CALLS_A_TURN: usize = 5;

/// A row fills in what applies to it. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    /// For each request.
    pub cpu: Option<Cpu>,
    /// CPU for each request, spent after the last round.
    pub folding: Option<f64>,
    pub rate: Option<f64>,
    pub p99: Option<f64>,
    pub p999: Option<f64>,
    pub elapsed: Option<f64>,
    pub resident_bytes: Option<f64>,
    pub peak_bytes: Option<f64>,
}

impl Sample {
    pub fn timed(elapsed: Duration) -> Self {
        Self { elapsed: Some(elapsed.as_secs_f64()), ..Self::default() }
    }

    /// The median time of a few calls, or of one if it is slow.
    pub fn of_calls(call: impl Fn() -> Result<()>) -> Result<Self> {
        let (began, mut times) = (Instant::now(), Vec::new());
        while times.len() < CALLS_A_TURN && began.elapsed() < Duration::from_millis(500) {
            let start = Instant::now();
            call()?;
            times.push(start.elapsed().as_secs_f64());
        }
        Ok(Self { elapsed: quantile(0.5, times), ..Self::default() })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Cpu,
    Rate,
    P99,
    P999,
    Elapsed,
    Resident,
    Peak,
}

impl Measure {
    pub fn of(self, sample: &Sample) -> Option<f64> {
        match self {
            Self::Cpu => Some(sample.cpu?.total() + sample.folding.unwrap_or(0.0)),
            Self::Rate => sample.rate,
            Self::P99 => sample.p99,
            Self::P999 => sample.p999,
            Self::Elapsed => sample.elapsed,
            Self::Resident => sample.resident_bytes,
            Self::Peak => sample.peak_bytes,
        }
    }

    /// Above 1 where Waypost is ahead.
    pub fn ratio(self, ours: &Sample, theirs: &Sample) -> Option<f64> {
        let (ours, theirs) = (self.of(ours)?, self.of(theirs)?);
        Some(if self == Self::Rate { ours / theirs } else { theirs / ours })
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Cpu => format!("{:.2} µs", value * 1e6),
            Self::Rate => format!("{value:.0}/s"),
            Self::P99 | Self::P999 | Self::Elapsed if value < 1.0 => format!("{:.2} ms", value * 1e3),
            Self::P99 | Self::P999 | Self::Elapsed => format!("{value:.2} s"),
            Self::Resident | Self::Peak => format!("{:.0} MB", value / 1e6),
        }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let measures = [Measure::Cpu, Measure::Rate, Measure::P99, Measure::Elapsed];
        let shown: Vec<_> = measures.iter().filter_map(|measure| Some(measure.show(measure.of(self)?))).collect();
        f.write_str(&shown.join(", "))
    }
}

/// The value below which `share` of the values lie, interpolated between neighbours.
pub fn quantile(share: f64, values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    let place = share * values.len().checked_sub(1)? as f64;
    let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}
