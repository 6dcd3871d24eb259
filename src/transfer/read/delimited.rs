//! Lines as cells. A quoted cell may hold line breaks, yet a stray quote spoils one row and not all that follow.

use std::collections::VecDeque;
use std::io;

use csv_core::ReadFieldResult;

use super::lines::Line;
use super::table::Record;
use super::{MAX_COLUMNS, MAX_ROW_BYTES, too_large};

const MAX_LINES_IN_A_CELL: usize = 100;

pub fn stated_separator(line: &[u8]) -> Option<u8> {
    match line.strip_prefix(b"\"").unwrap_or(line) {
        [s, e, p, b'=', separator, ..] if [*s, *e, *p].eq_ignore_ascii_case(b"sep") => Some(*separator),
        _ => None,
    }
}

pub struct Records<L> {
    lines: L,
    /// Read while looking for a closing quote.
    ahead: VecDeque<Line>,
    reader: csv_core::Reader,
    separator: u8,
    cell: Vec<u8>,
}

enum Unsplit {
    OpenQuote,
    TooWide,
}

impl<L: Iterator<Item = io::Result<Line>>> Records<L> {
    pub fn new(lines: L, separator: u8) -> Self {
        let reader = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self { lines, ahead: VecDeque::new(), reader, separator, cell: Vec::new() }
    }

    fn record(&mut self, mut line: Line) -> io::Result<Record> {
        let cells = match line.text().map(|_| ()).map(|()| self.split(&mut line.bytes)) {
            Err(fault) => Err(fault),
            Ok(Ok(cells)) => Ok(cells),
            Ok(Err(Unsplit::TooWide)) => Err(too_large()),
            Ok(Err(Unsplit::OpenQuote)) => {
                self.join(&mut line)?.ok_or_else(|| "a quote is opened and not closed".to_owned())
            }
        };
        Ok(Record { line: line.number, cells, text: line.bytes })
    }

    /// Adds the following lines to `first`, if they close its quote as a CSV writer would.
    fn join(&mut self, first: &mut Line) -> io::Result<Option<Vec<String>>> {
        let mut joined = first.clone();
        for count in 1..=MAX_LINES_IN_A_CELL {
            if self.ahead.len() < count {
                self.ahead.extend(self.lines.next().transpose()?);
            }
            let Some(next) = self.ahead.get(count - 1).filter(|_| joined.bytes.len() <= MAX_ROW_BYTES) else { break };
            joined.bytes.push(b'\n');
            joined.bytes.extend(&next.bytes);
            if !next.bytes.contains(&b'"') {
                continue;
            }
            let Ok(cells) = self.split(&mut joined.bytes) else { continue };
            let is_whole = |cell: &String| {
                !cell.contains('\n')
                    || joined.text().is_ok_and(|text| text.contains(&format!("\"{}\"", cell.replace('"', "\"\""))))
            };
            if !cells.iter().all(is_whole) {
                break;
            }
            self.ahead.drain(..count);
            *first = joined;
            return Ok(Some(cells));
        }
        Ok(None)
    }

    /// The cells, without empty ones at the end. `line` is left as it was.
    fn split(&mut self, line: &mut Vec<u8>) -> Result<Vec<String>, Unsplit> {
        line.push(b'\n');
        let cells = self.split_ended(line);
        line.pop();
        cells
    }

    fn split_ended(&mut self, mut input: &[u8]) -> Result<Vec<String>, Unsplit> {
        self.reader.reset();
        self.cell.resize(self.cell.len().max(input.len() + 1), 0);
        let (mut cells, mut empty_cells) = (Vec::new(), 0);
        while !matches!(input, [] | [b'\n']) {
            // People type a space after the separator, which would make a quote part of the cell.
            let spaces = input.iter().take_while(|&&byte| byte == b' ').count();
            if input[spaces] == b'"' && self.separator != b'\t' {
                input = &input[spaces..];
            }
            let (ReadFieldResult::Field { .. }, read, written) = self.reader.read_field(input, &mut self.cell) else {
                return Err(Unsplit::OpenQuote);
            };
            input = &input[read..];
            if written == 0 {
                empty_cells += 1;
            } else if cells.len() + empty_cells >= MAX_COLUMNS {
                return Err(Unsplit::TooWide);
            } else {
                cells.resize(cells.len() + std::mem::take(&mut empty_cells), String::new());
                cells.push(String::from_utf8_lossy(&self.cell[..written]).into_owned());
            }
        }
        Ok(cells)
    }
}

impl<L: Iterator<Item = io::Result<Line>>> Iterator for Records<L> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.ahead.pop_front().map(Ok).or_else(|| self.lines.next())?;
        Some(line.and_then(|line| self.record(line)))
    }
}
