//! Writes what became of each row as it happens, so that a million refusals take no memory.

use std::io::{self, BufWriter, Write};

use serde::Deserialize;
use serde_json::Value;

use super::columns::Field;
use super::row::{Form, Row};
use super::sheets::{BYTE_ORDER_MARK, csv_of};
use super::{Outcome, Summary};

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ResultsFormat {
    /// JSON: the counts, and the line and reason of each refused row.
    #[default]
    Summary,
    /// CSV: every row, with its short URL or its fault.
    Rows,
    /// The refused rows as the file has them, under its header, to mend and import again.
    Refused,
}

pub struct Results<W: Write> {
    format: ResultsFormat,
    sink: BufWriter<W>,
    is_begun: bool,
}

const SUMMARY_START: &str = "{\"refused\":[";

impl<W: Write> Results<W> {
    pub fn new(format: ResultsFormat, sink: W) -> Self {
        Self { format, sink: BufWriter::new(sink), is_begun: false }
    }

    pub fn add(&mut self, &Outcome { row, result, is_decoded, .. }: &Outcome<'_>) -> io::Result<()> {
        let is_first = !self.is_begun;
        match (self.format, result) {
            (ResultsFormat::Rows, _) => self.add_with_result(row, result.map(|(_, short_url)| short_url))?,
            (_, Ok(_)) => return Ok(()),
            (ResultsFormat::Refused, Err(_)) => {
                // The mark overrules the same `--encoding` when this file is imported.
                if is_first && is_decoded && !matches!(row.form, Form::Workbook) {
                    self.sink.write_all(BYTE_ORDER_MARK.as_bytes())?;
                }
                self.add_as_it_was(row)?
            }
            (ResultsFormat::Summary, Err(reason)) => {
                let before = if is_first { SUMMARY_START } else { "," };
                write!(self.sink, "{before}\n{{\"line\":{},\"reason\":{}}}", row.line, Value::from(reason))?;
            }
        }
        self.is_begun = true;
        Ok(())
    }

    pub fn finish(mut self, summary: &Summary) -> io::Result<W> {
        if self.format == ResultsFormat::Summary {
            let counts = serde_json::to_string(summary)?;
            writeln!(self.sink, "{}],{}", if self.is_begun { "\n" } else { SUMMARY_START }, &counts[1..])?;
        }
        self.sink.into_inner().map_err(io::IntoInnerError::into_error)
    }

    /// A table keeps its columns, and so can be imported again.
    fn add_with_result(&mut self, row: &Row, result: Result<&str, &str>) -> io::Result<()> {
        let whole;
        let (names, cells): (&[String], &[String]) = match row.form {
            Form::Delimited(_) | Form::Workbook => (&row.columns.header, &row.cells),
            Form::Line | Form::Item(_) => {
                whole = ["row".to_owned(), String::from_utf8_lossy(&row.text).into_owned()];
                whole.split_at(1)
            }
        };
        if !self.is_begun {
            let has_short_urls = names.len() > 1 && row.columns.place(Field::Source).is_some();
            let added = [if has_short_urls { "new_short_url" } else { "short_url" }, "fault"];
            self.sink.write_all(BYTE_ORDER_MARK.as_bytes())?;
            self.sink
                .write_all(&csv_of([["line"].into_iter().chain(names.iter().map(String::as_str)).chain(added)]))?;
        }
        let (line, cell) = (row.line.to_string(), |index: usize| cells.get(index).map_or("", String::as_str));
        let (named, beyond) = ((0..names.len()).map(cell), (names.len()..cells.len()).map(cell));
        let added = [result.unwrap_or_default(), result.err().unwrap_or_default()];
        self.sink.write_all(&csv_of([[line.as_str()].into_iter().chain(named).chain(added).chain(beyond)]))
    }

    fn add_as_it_was(&mut self, row: &Row) -> io::Result<()> {
        match &row.form {
            Form::Workbook => {
                if !self.is_begun {
                    self.sink.write_all(BYTE_ORDER_MARK.as_bytes())?;
                    self.sink.write_all(&csv_of([&row.columns.header]))?;
                }
                return self.sink.write_all(&csv_of([&row.cells]));
            }
            Form::Delimited(Some(header)) if !self.is_begun => self.sink.write_all(&[header, &b"\n"[..]].concat())?,
            _ => {}
        }
        self.sink.write_all(&row.text)?;
        self.sink.write_all(b"\n")
    }
}
