//! Tells a file's form from its first bytes and lines, and reads it as rows, as often as asked.

mod delimited;
mod headless;
mod json;
mod lines;
mod netlify;
mod table;
mod workbook;

use std::fs::File;
use std::io::{Read, Seek};

use encoding_rs::Encoding;

use super::columns::Mapping;
use super::row::{Row, quoted};
use super::{ImportError, ImportOptions, Layout};
use lines::{Line, Lines};
use table::Table;
use workbook::Workbook;

/// Twice what the API takes for one link.
const MAX_ROW_BYTES: usize = 2 << 20;
const MAX_COLUMNS: usize = 1000;
/// Enough to tell the layout by, past any title.
const SAMPLE_ROWS: usize = 200;

/// In order of preference: a tab is never part of a URL, and a comma often is.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];

type Visit<'a> = &'a mut dyn FnMut(Row) -> Result<(), ImportError>;

pub struct List {
    file: File,
    encoding: Option<&'static Encoding>,
    mapping: Mapping,
    kind: Kind,
}

enum Kind {
    Delimited(u8, Table),
    Workbook(Box<Workbook>, Table),
    JsonLines,
    JsonDocument,
    Netlify,
}

impl List {
    pub fn open(mut file: File, options: &ImportOptions) -> Result<Self, ImportError> {
        let unknown =
            |label| ImportError::option("encoding", format!("{} is not one such as windows-1252", quoted(label)));
        let encoding = options
            .encoding
            .as_deref()
            .map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label)));
        let (encoding, mapping) = (encoding.transpose()?, Mapping::new(&options.column)?);
        let mut start = Vec::new();
        file.rewind().and_then(|()| (&file).take(4).read_to_end(&mut start))?;
        let kind = match start[..] {
            [b'P', b'K', 3, 4] => {
                let (workbook, table) = Workbook::open(file.try_clone()?, &mapping, options)?;
                Kind::Workbook(Box::new(workbook), table)
            }
            [0xd0, 0xcf, 0x11, 0xe0] => {
                return Err(ImportError::layout(
                    "the workbook is an .xls file or has a password; save it as plain .xlsx or CSV",
                ));
            }
            [0x1f, 0x8b, ..] => return Err(ImportError::layout("the file is compressed; unpack it first")),
            _ => kind_of_text(&lines::sample(Lines::new(&file, encoding)?)?, &mapping, options.layout)?,
        };
        Ok(Self { file, encoding, mapping, kind })
    }

    pub fn bytes(&self) -> std::io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    pub fn each_row(&mut self, visit: Visit<'_>) -> Result<(), ImportError> {
        let lines = || Lines::new(&self.file, self.encoding);
        match &mut self.kind {
            Kind::Delimited(separator, table) => delimited::Records::new(lines()?, *separator)
                .try_for_each(|record| table.row(record?).map_or(Ok(()), &mut *visit)),
            Kind::Workbook(workbook, table) => workbook.each_row(table, visit),
            Kind::JsonLines => json::each_line(lines()?, &self.mapping, visit),
            Kind::JsonDocument => json::each_item(lines::decoded(&self.file, self.encoding)?, &self.mapping, visit),
            Kind::Netlify => netlify::each_rule(lines()?, visit),
        }
    }
}

fn kind_of_text(sample: &[Line], mapping: &Mapping, layout: Option<Layout>) -> Result<Kind, ImportError> {
    if layout == Some(Layout::Netlify) {
        return Ok(Kind::Netlify);
    }
    if sample.iter().find(|line| !line.is_blank()).is_some_and(json::is_start) {
        return Ok(if json::has_a_link_a_line(sample, mapping) { Kind::JsonLines } else { Kind::JsonDocument });
    }
    // Excel names the separator in a first line of its own.
    let stated = sample.first().and_then(|line| delimited::stated_separator(&line.bytes));
    let table_by = |separator| {
        let records: Vec<_> = delimited::Records::new(sample.iter().cloned().map(Ok), separator).flatten().collect();
        Some((separator, table::find(&records, separator == b'\t', mapping, layout)?))
    };
    let separators = stated.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
    let best = separators.iter().rev().copied().filter_map(table_by).max_by_key(|(_, guess)| guess.evidence);
    if layout.is_none() && netlify::evidence(sample) > best.as_ref().map(|(_, guess)| guess.evidence) {
        return Ok(Kind::Netlify);
    }
    match best {
        Some((separator, guess)) => Ok(Kind::Delimited(separator, guess.table?)),
        None => Err(match sample.iter().find_map(|line| Some((line.number, line.text().err()?))) {
            Some((line, fault)) => ImportError::layout(format_args!("no usable row: line {line}: {fault}")),
            None => no_usable_row(),
        }),
    }
}

pub fn no_usable_row() -> ImportError {
    ImportError::layout(
        "no usable row: expected a code and a target in each, such as `spring,https://example.com/sale`",
    )
}

fn is_sample_enough(rows: usize, bytes: usize) -> bool {
    rows >= SAMPLE_ROWS || bytes > 2 * MAX_ROW_BYTES
}

fn too_large() -> String {
    format!("the row has more than {} MiB or {MAX_COLUMNS} cells", MAX_ROW_BYTES >> 20)
}

pub fn is_url(cell: &str) -> bool {
    begins_with_any(cell, &["http://", "https://"])
}

pub fn is_target(cell: &str) -> bool {
    let has_scheme =
        cell.split_once("://").is_some_and(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    has_scheme || begins_with_any(cell, &["/", "mailto:", "tel:", "sms:"])
}

fn begins_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start)))
}

/// Three digits, and in a `_redirects` file perhaps a `!`.
pub fn is_status(word: &str) -> bool {
    matches!(word.trim_end_matches('!').as_bytes(), [b'2'..=b'5', b'0'..=b'9', b'0'..=b'9'])
}
