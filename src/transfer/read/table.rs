//! Finds the header of a table, be it delimited text or a sheet, and tells its rows from what surrounds them.

use std::sync::Arc;

use super::{delimited, headless, is_status, is_target, is_url};
use crate::transfer::columns::{Columns, Field, Mapping};
use crate::transfer::row::{Form, Row, is_padding, quoted};
use crate::transfer::sheets::unguard;
use crate::transfer::{ImportError, Layout};

pub struct Record {
    pub line: u64,
    pub cells: Result<Vec<String>, String>,
    /// Empty for a workbook's row.
    pub text: Vec<u8>,
}

impl Record {
    /// Trimmed, and without empty ones at the end.
    pub fn words(&self) -> Vec<&str> {
        let mut words: Vec<&str> = self.cells.iter().flatten().map(|cell| cell.trim_matches(is_padding)).collect();
        words.truncate(words.iter().rposition(|word| !word.is_empty()).map_or(0, |last| last + 1));
        words
    }

    pub fn has_target(&self) -> bool {
        self.cells.iter().flatten().any(|cell| is_target(cell.trim_matches(is_padding)))
    }

    pub fn is_marked_as_comment(&self) -> bool {
        self.text.starts_with(b"#")
    }
}

pub struct Table {
    pub columns: Arc<Columns>,
    /// Without a header, the last line of the title, or 0.
    header_line: u64,
    form: Form,
}

/// One way to read a file.
pub struct Guess {
    pub evidence: Evidence,
    pub table: Result<Table, ImportError>,
}

/// Later is stronger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// This many known names, above no target.
    Names(usize),
    /// The weight of the rows that fit.
    Rows(usize),
    /// This many known names, above targets.
    Header(usize),
}

/// `has_sure_cells` says that no URL can hold the separator.
pub fn find(sample: &[Record], has_sure_cells: bool, mapping: &Mapping, layout: Option<Layout>) -> Option<Guess> {
    let headers = (0..sample.len()).rev().filter_map(|index| by_header(&sample[index], &sample[index + 1..], mapping));
    let by_rows = headless::find(sample, has_sure_cells, mapping, layout).map(|(weight, columns)| {
        let form =
            if sample.iter().all(|record| record.text.is_empty()) { Form::Workbook } else { Form::Delimited(None) };
        let table =
            columns.map(|columns| Table { columns: Arc::new(columns), header_line: end_of_title(sample), form });
        Guess { evidence: Evidence::Rows(weight), table }
    });
    headers.chain(by_rows).max_by_key(|guess| guess.evidence)
}

/// A word with a dot may be a URL that lacks its scheme, and is refused rather than lost.
fn end_of_title(sample: &[Record]) -> u64 {
    let is_title = |record: &&Record| match record.words()[..] {
        [] => record.cells.is_ok(),
        [text] => !is_target(text) && (text.contains(' ') || !text.contains('.')) && !text.contains("://"),
        _ => false,
    };
    sample.iter().take_while(is_title).last().map_or(0, |record| record.line)
}

fn by_header(record: &Record, below: &[Record], mapping: &Mapping) -> Option<Guess> {
    if record.has_target() {
        return None;
    }
    let below: Vec<Vec<&str>> =
        below.iter().filter(|record| !record.is_marked_as_comment()).map(Record::words).collect();
    let name = |(index, word): (usize, &str)| match word {
        "" if below.iter().any(|words| words.get(index).is_some_and(|word| !word.is_empty())) => {
            format!("{}", index + 1)
        }
        _ => word.to_owned(),
    };
    let header: Vec<String> = record.words().into_iter().enumerate().map(name).collect();
    // Numbers in the mapping fit any row, so the names alone must make it a header.
    let columns = Columns::new(header.clone(), &mapping.by_name());
    columns.place(Field::Target).filter(|_| columns.has_codes() || !record.is_marked_as_comment())?;
    let columns = Columns::new(header, mapping);
    let (target, width) = (columns.place(Field::Target), columns.header.len());
    let fits = |words: &Vec<&str>| {
        words.len() <= width && target.and_then(|target| words.get(target)).is_some_and(|word| is_whole_target(word))
    };
    let evidence = if below.iter().any(fits) { Evidence::Header } else { Evidence::Names }(columns.known());
    let stray =
        mapping.stray(&columns.header).map(|name| format!("--column names {}, which is no header here", quoted(name)));
    let form =
        if record.text.is_empty() { Form::Workbook } else { Form::Delimited(Some(record.text.as_slice().into())) };
    let table = match stray.or_else(|| columns.doubt()) {
        Some(doubt) => Err(ImportError::layout(format_args!("line {}: {doubt}", record.line))),
        None => Ok(Table { columns: Arc::new(columns), header_line: record.line, form }),
    };
    Some(Guess { evidence, table })
}

pub fn is_whole_target(word: &str) -> bool {
    is_target(word) && !goes_on(word)
}

/// Whether what follows a space is another cell, and not part of the target.
fn goes_on(target: &str) -> bool {
    let last = memchr::memrchr2(b' ', b'\t', target.as_bytes()).map(|space| &target[space + 1..]);
    last.is_some_and(|last| is_url(last) || last.starts_with('/') || (is_status(last) && last.starts_with("30")))
}

impl Table {
    /// `None` for what is no row: a title, the header, a comment or empty cells.
    pub fn row(&self, record: Record) -> Option<Row> {
        let is_above = record.line < self.header_line;
        if record.line == self.header_line || self.is_filler(&record) || (is_above && !record.has_target()) {
            return None;
        }
        let (mut cells, fault) = record.cells.map_or_else(|fault| (Vec::new(), Some(fault)), |cells| (cells, None));
        cells.iter_mut().for_each(unguard);
        let (columns, form) = (self.columns.clone(), self.form.clone());
        let mut row = Row { line: record.line, columns, cells, form, text: record.text, fault };
        row.fault = row.fault.take().or_else(|| self.fault_of(&row, is_above).map(str::to_owned));
        Some(row)
    }

    fn is_filler(&self, record: &Record) -> bool {
        let header = &self.columns.header;
        // `#1,https://example.com` is more likely a row than a row commented out, and is refused rather than lost.
        let is_commented_out = header.len() <= 3
            && self.columns.place(Field::Title) != Some(0)
            && matches!(record.text[..], [_, b' ' | b'/' | b'#', ..]);
        let words = || record.cells.iter().flatten().map(|cell| cell.trim_matches(is_padding));
        (record.is_marked_as_comment() && (is_commented_out || !record.has_target()))
            || (record.line == 1 && delimited::stated_separator(&record.text).is_some())
            || (record.cells.is_ok() && words().all(str::is_empty))
            // Pages of an export that were joined have a header each.
            || (self.header_line > 0 && words().eq(header))
    }

    fn fault_of(&self, row: &Row, is_above: bool) -> Option<&'static str> {
        let mut beyond = row.cells.iter().skip(self.columns.header.len());
        if is_above {
            Some("the row stands above the header")
        } else if beyond.any(|cell| !cell.trim_matches(is_padding).is_empty()) {
            Some(
                "the row has more cells than there are columns; add a header, or put quotes around a cell that holds the separator",
            )
        } else if goes_on(row.target()) {
            Some("the target goes on after a space; separate cells by tabs or commas")
        } else {
            None
        }
    }
}
