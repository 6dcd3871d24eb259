//! A file as numbered lines, and a line as cells.
//!
//! No cell of a list holds a line break, so each line stands alone, and a stray quote spoils one
//! row rather than all that follow it.

use std::io::{self, BufRead, BufReader, Read};

use csv_core::ReadFieldResult;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// Several times the longest code and target.
const MAX_LINE_BYTES: usize = 64 * 1024;

pub struct Line {
    pub number: u64,
    pub text: Result<String, String>,
}

pub struct Lines<R> {
    reader: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    number: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(file: R) -> Self {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        Self { reader: BufReader::with_capacity(MAX_LINE_BYTES, decoded), number: 0 }
    }

    /// Up to a CR, an LF or both. Of a line past the limit, only one byte more is kept.
    fn read_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        loop {
            let available = self.reader.fill_buf()?;
            if available.is_empty() {
                return Ok((!line.is_empty()).then_some(line));
            }
            let end = memchr::memchr2(b'\r', b'\n', available);
            let (length, ending) = (end.unwrap_or(available.len()), end.map(|end| available[end]));
            line.extend_from_slice(&available[..length.min(MAX_LINE_BYTES + 1 - line.len())]);
            self.reader.consume(length + usize::from(end.is_some()));
            if ending == Some(b'\r') && self.reader.fill_buf()?.starts_with(b"\n") {
                self.reader.consume(1);
            }
            if ending.is_some() {
                return Ok(Some(line));
            }
        }
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.number += 1;
        let text = |bytes: Vec<u8>| match bytes.len() {
            ..=MAX_LINE_BYTES => {
                String::from_utf8(bytes).map_err(|_| "the line is not UTF-8; save the file as CSV UTF-8".to_owned())
            }
            _ => Err(format!("the line is longer than {MAX_LINE_BYTES} bytes")),
        };
        self.read_line().transpose().map(|bytes| Ok(Line { number: self.number, text: text(bytes?) }))
    }
}

pub struct Splitter {
    reader: csv_core::Reader,
    cell: Vec<u8>,
}

impl Splitter {
    pub fn new(separator: u8) -> Self {
        Self { reader: csv_core::ReaderBuilder::new().delimiter(separator).build(), cell: vec![0; MAX_LINE_BYTES + 2] }
    }

    /// Trimmed cells, without empty ones at the end. `None` if a quote is left open.
    pub fn cells(&mut self, line: &str) -> Option<Vec<String>> {
        self.reader.reset();
        let ended = format!("{line}\n");
        let (mut input, mut cells) = (ended.as_bytes(), Vec::new());
        while !line.is_empty() && !input.is_empty() {
            let (ReadFieldResult::Field { .. }, read, written) = self.reader.read_field(input, &mut self.cell) else {
                return None;
            };
            cells.push(String::from_utf8_lossy(&self.cell[..written]).trim().to_owned());
            input = &input[read..];
        }
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        Some(cells)
    }
}
