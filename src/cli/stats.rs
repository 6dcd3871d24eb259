//! `waypost stats`.

use clap::Args;

use super::output::{Output, table};
use crate::manage::{Actor, Manager, Report, ReportFormat, ReportQuery};
use crate::transfer::{report_csv, report_rows};

const ROWS_PER_BREAKDOWN: usize = 10;
const BAR_WIDTH: u64 = 30;

#[derive(Args)]
pub struct Stats {
    /// Without it, the whole site
    code: Option<String>,
    #[command(flatten)]
    query: ReportQuery,
}

impl Stats {
    pub async fn run(self, manager: &Manager, actor: &Actor, output: Output) -> anyhow::Result<()> {
        let report = manager.report(actor, self.code.as_deref(), &self.query).await?;
        match self.query.format {
            Some(format) => Output { is_json: format == ReportFormat::Json }
                .print(&report, |report| report_csv(report).trim_end().to_owned()),
            None => output.print(&report, describe),
        }
    }
}

fn describe(report: &Report) -> String {
    let mut text =
        format!("{} clicks by about {} visitors, and {} by bots", report.clicks, report.visitors, report.bots);
    let rows: Vec<_> = report_rows(report).filter(|(section, ..)| *section != "totals").collect();
    for rows in rows.chunk_by(|a, b| a.0 == b.0) {
        let (section, most) = (rows[0].0, rows.iter().map(|(.., count)| *count).max().unwrap_or(0).max(1));
        let (shown, hidden) =
            rows.split_at(if section == "series" { rows.len() } else { rows.len().min(ROWS_PER_BREAKDOWN) });
        let lines = shown.iter().map(|(_, name, count)| {
            [format!("  {name}"), count.to_string(), "#".repeat((count * BAR_WIDTH).div_ceil(most) as usize)]
        });
        let rest = (!hidden.is_empty()).then(|| {
            [format!("  {} more", hidden.len()), hidden.iter().map(|row| row.2).sum::<u64>().to_string(), String::new()]
        });
        text += &format!("\n\n{}\n{}", section.replace('_', " "), table(lines.chain(rest)));
    }
    text
}
