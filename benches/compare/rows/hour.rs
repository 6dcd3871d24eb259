//! Whether saving and folding clicks gets dearer in an hour at full rate.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::clicks::fold::FOLDS_PER_SETTLING;
use crate::config::ClickSettings;
use crate::lab::Lab;
use crate::pipeline::{CLICKS_A_SECOND, Pipeline};
use crate::report::Report;
use crate::sample::{Measure, Sample};
use crate::servers::store::Store;
use crate::store::PARTS;
use crate::usage::{self, Cpu};

const STRETCHES: i64 = 6;
const STRETCH_SECONDS: i64 = 600;

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let parts_due = |second: i64| second * PARTS / ClickSettings::default().fold_every.as_secs().cast_signed();
    let settlings_due = |second| parts_due(second) / i64::from(FOLDS_PER_SETTLING);
    for engine in lab.options.engines() {
        let store = Store::filled(lab, engine, &lab.links)?;
        let mut pipeline = Pipeline::new(lab, &store)?;
        let cpu = || anyhow::Ok(usage::own_cpu()? + usage::cpu(&Vec::from_iter(store.process()))?);
        // On the hour, and within one UTC day, whose rows then grow the most.
        let began = Timestamp::now().as_second() / 86_400 * 86_400;
        let mut samples = Vec::new();
        for stretch in 0..STRETCHES {
            let mut used = Cpu::default();
            for second in stretch * STRETCH_SECONDS..(stretch + 1) * STRETCH_SECONDS {
                let visits = pipeline.visits(CLICKS_A_SECOND, (began + second) * 1000)?;
                let before = cpu()?;
                pipeline.save(&visits)?;
                pipeline.fold(parts_due(second)..parts_due(second + 1))?;
                pipeline.settle(settlings_due(second)..settlings_due(second + 1))?;
                used = used + (cpu()? - before);
            }
            let cpu = Some(used / (STRETCH_SECONDS as f64 * CLICKS_A_SECOND as f64));
            let sample = samples.push_mut(Sample { cpu, ..Sample::default() });
            eprintln!("  {engine}, to minute {}: {sample}", (stretch + 1) * STRETCH_SECONDS / 60);
        }
        // Most of the hour's rows would be settled in the hours that follow.
        let before = cpu()?;
        pipeline.settle(0..PARTS)?;
        let settling = cpu()? - before;
        let (sent, saved) = ((STRETCHES * STRETCH_SECONDS) as u64 * CLICKS_A_SECOND as u64, pipeline.saved()?);
        ensure!(saved == [sent; 2], "{sent} clicks were sent, and the links and the site have {saved:?}");

        // In the first stretch the log is still filling, so less is folded.
        let (work, last) = (format!("A click in minutes 50 to 60, {engine}"), samples.len() - 1);
        report.add(&work, "In minutes 10 to 20", Measure::Cpu, [&samples[last..], &samples[1..2]]);
        let all: Vec<_> = samples.iter().map(Sample::to_string).collect();
        let rest = Measure::Cpu.show(settling.total() / sent as f64);
        report.note(format!("{engine}, a click in each ten minutes: {}. Settling the rest: {rest}.", all.join(", ")));
    }
    Ok(())
}
