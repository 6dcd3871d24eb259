//! CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;

use crate::manage::Report;

/// Without it, Excel reads UTF-8 as another encoding.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn csv_of<C: AsRef<str>>(rows: impl IntoIterator<Item = impl IntoIterator<Item = C>>) -> Vec<u8> {
    let write = || {
        let mut writer = csv::WriterBuilder::new().flexible(true).buffer_capacity(512).from_writer(Vec::new());
        for row in rows {
            row.into_iter().try_for_each(|cell| writer.write_field(as_text(cell.as_ref()).as_bytes()))?;
            writer.write_record(None::<&[u8]>)?;
        }
        writer.into_inner().map_err(csv::IntoInnerError::into_error)
    };
    write().expect("memory takes any write")
}

/// A spreadsheet would run such a cell. Apostrophes before it count too, so that [`unguard`] can undo the guard.
fn is_like_a_formula(cell: &str) -> bool {
    cell.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

fn as_text(cell: &str) -> Cow<'_, str> {
    if is_like_a_formula(cell) { format!("'{cell}").into() } else { cell.into() }
}

/// Also takes `="007"`, by which files keep a spreadsheet from making a number of a text.
pub fn unguard(cell: &mut String) {
    if cell.starts_with('\'') && is_like_a_formula(cell) {
        cell.remove(0);
    } else if let Some(text) =
        cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|text| !text.contains('"'))
    {
        *cell = text.to_owned();
    }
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
    let rows =
        report_rows(report).map(|(section, name, count)| [section.to_owned(), name.to_owned(), count.to_string()]);
    let header = ["section", "name", "count"].map(str::to_owned);
    String::from_utf8(csv_of(std::iter::once(header).chain(rows))).expect("every cell is text")
}
