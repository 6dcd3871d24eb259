//! The Markdown table.

use std::fmt;

use crate::sample::{Measure, Sample, quantile};

const HEAD: &str = "\
Each figure is the median of the rounds, and pairs give Waypost first. A ratio above 1 favours Waypost.

| Work | Peer | Waypost | Peer's figure | Ratio (range) | CPU µs: user + system + folding | Requests | p99 | Peak memory |
|---|---|---|---|---|---|---|---|---|";

#[derive(Default)]
pub struct Report {
    lines: Vec<String>,
    notes: Vec<String>,
}

impl Report {
    /// Adds a row. `sides` are Waypost's samples and the peer's, round by round.
    pub fn add(&mut self, work: &str, peer: &str, measure: Measure, sides: [&[Sample]; 2]) {
        let [ours, theirs] = sides;
        let cells = [
            work.to_owned(),
            peer.to_owned(),
            figure(measure, ours).unwrap_or_default(),
            figure(measure, theirs).unwrap_or_default(),
            ratio(measure, ours, theirs).unwrap_or_default(),
            pair(sides.map(cpu_parts)),
            pair(sides.map(|side| figure(Measure::Rate, side))),
            pair(sides.map(|side| figure(Measure::P99, side))),
            pair(sides.map(|side| figure(Measure::Peak, side))),
        ];
        self.lines.push(format!("| {} |", cells.join(" | ")));
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEAD}")?;
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\n- {note}"))
    }
}

fn median(samples: &[Sample], value: impl Fn(&Sample) -> Option<f64>) -> Option<f64> {
    quantile(0.5, samples.iter().filter_map(value))
}

fn figure(measure: Measure, samples: &[Sample]) -> Option<String> {
    Some(measure.show(median(samples, |sample| measure.of(sample))?))
}

fn ratio(measure: Measure, ours: &[Sample], theirs: &[Sample]) -> Option<String> {
    let ratios = ours.iter().zip(theirs).filter_map(|(ours, theirs)| measure.ratio(ours, theirs));
    let at = |share| quantile(share, ratios.clone());
    Some(format!("**{:.2}×** ({:.2}–{:.2})", at(0.5)?, at(0.0)?, at(1.0)?))
}

fn cpu_parts(samples: &[Sample]) -> Option<String> {
    let parts = [
        Some(median(samples, |sample| Some(sample.cpu?.user))?),
        median(samples, |sample| Some(sample.cpu?.system)),
        median(samples, |sample| sample.folding),
    ];
    let shown: Vec<_> = parts.iter().flatten().map(|seconds| format!("{:.2}", seconds * 1e6)).collect();
    Some(shown.join(" + "))
}

fn pair(sides: [Option<String>; 2]) -> String {
    match sides {
        [None, None] => String::new(),
        sides => sides.map(|side| side.unwrap_or_else(|| "–".to_owned())).join(" vs "),
    }
}
