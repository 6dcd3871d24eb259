//! The geometry of charts and sparklines, which the templates draw as SVG in a box of 100 by 100.

use jiff::tz::TimeZone;

use crate::manage::{Interval, Period};

const GRID_STEPS: u64 = 4;
const MOST_DATES: usize = 7;

pub struct Chart {
    pub people: String,
    pub bots: String,
    /// Each with its distance from the top.
    pub levels: Vec<(u64, String)>,
    /// Each with its distance from the left.
    pub dates: Vec<(String, String)>,
    /// Each period's name, people and bots.
    pub rows: Vec<(String, u64, u64)>,
}

impl Chart {
    pub fn new(series: &[Period], interval: Interval, zone: &TimeZone) -> Self {
        let (short, long) = match interval {
            Interval::Hour => ("%H:%M", "%a %-d %b, %H:%M"),
            Interval::Day | Interval::Week => ("%-d %b", "%a %-d %b %Y"),
            Interval::Month => ("%b %Y", "%B %Y"),
        };
        let name = |period: &Period, pattern| zone.to_datetime(period.at).strftime(pattern).to_string();
        let step = round_step(series.iter().map(|period| period.clicks.max(period.bots)).max().unwrap_or(0));
        let line_of =
            |count: fn(&Period) -> u64| line(&series.iter().map(count).collect::<Vec<_>>(), step * GRID_STEPS);
        let dated = series.iter().enumerate().step_by(series.len().div_ceil(MOST_DATES).max(1));
        Self {
            people: line_of(|period| period.clicks),
            bots: line_of(|period| period.bots),
            levels: (0..=GRID_STEPS).map(|level| (100 - level * 100 / GRID_STEPS, abbreviated(level * step))).collect(),
            dates: dated
                .map(|(index, period)| (format!("{:.2}", across(index, series.len())), name(period, short)))
                .collect(),
            rows: series.iter().map(|period| (name(period, long), period.clicks, period.bots)).collect(),
        }
    }
}

pub fn sparkline(counts: &[u64]) -> String {
    line(counts, counts.iter().copied().max().unwrap_or(0).max(1))
}

fn across(index: usize, count: usize) -> f64 {
    index as f64 * 100.0 / count.saturating_sub(1).max(1) as f64
}

/// The points of a polyline. A single count is a level line.
fn line(counts: &[u64], top: u64) -> String {
    let counts = if let [only] = counts { &[*only; 2] } else { counts };
    let point = |(index, count): (usize, &u64)| {
        format!("{:.2},{:.2}", across(index, counts.len()), 100.0 - *count as f64 * 100.0 / top as f64)
    };
    counts.iter().enumerate().map(point).collect::<Vec<_>>().join(" ")
}

/// The least round distance between grid lines under which `most` fits.
fn round_step(most: u64) -> u64 {
    let least = most.div_ceil(GRID_STEPS).max(1);
    let unit = 10_u64.pow(least.ilog10());
    [10, 15, 20, 25, 30, 40, 50, 60, 80]
        .into_iter()
        .map(|tenths| tenths * unit / 10)
        .find(|step| *step >= least)
        .unwrap_or(unit * 10)
}

fn abbreviated(count: u64) -> String {
    let unit = [(1e9, "B"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| count as f64 >= *size);
    unit.map_or_else(|| count.to_string(), |(size, letter)| format!("{}{letter}", count as f64 / size))
}
