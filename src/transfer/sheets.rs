//! CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;
use std::io::Write;

use crate::manage::Report;

pub struct Sheet<W: Write>(csv::Writer<W>);

impl<W: Write> Sheet<W> {
    pub fn new(sink: W, header: &[&str]) -> csv::Result<Self> {
        let mut sheet = Self(csv::Writer::from_writer(sink));
        sheet.row(header).map(|()| sheet)
    }

    pub fn row(&mut self, cells: &[&str]) -> csv::Result<()> {
        cells.iter().try_for_each(|cell| self.0.write_field(as_text(cell).as_bytes()))?;
        self.0.write_record(None::<&[u8]>)
    }

    pub fn finish(self) -> std::io::Result<W> {
        self.0.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

/// A spreadsheet would run a cell that begins like a formula.
fn as_text(cell: &str) -> Cow<'_, str> {
    if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{cell}").into() } else { cell.into() }
}

/// A report as sections of names and numbers.
pub fn report_rows(report: &Report) -> impl Iterator<Item = (&'static str, &str, u64)> {
    let totals = [("clicks", report.clicks), ("bots", report.bots), ("visitors", report.visitors)];
    let breakdowns = report
        .breakdowns()
        .into_iter()
        .flat_map(|(section, shares)| shares.iter().map(move |share| (section, &*share.name, share.clicks)));
    (totals.into_iter().map(|(name, count)| ("totals", name, count)))
        .chain(report.series.iter().map(|period| ("series", &*period.label, period.clicks)))
        .chain(breakdowns)
        .chain(report.top_links.iter().flatten().map(|link| ("top_links", &*link.code, link.clicks)))
        .chain(report.missed_paths.iter().flatten().map(|missed| ("missed_paths", &*missed.path, missed.count)))
}

pub fn report_csv(report: &Report) -> String {
    let write = || {
        let mut sheet = Sheet::new(Vec::new(), &["section", "name", "count"])?;
        report_rows(report).try_for_each(|(section, name, count)| sheet.row(&[section, name, &count.to_string()]))?;
        sheet.finish()
    };
    String::from_utf8(write().expect("memory takes any write")).expect("every cell is text")
}
