//! A file as numbered lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};

use encoding_rs::Encoding;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::{MAX_ROW_BYTES, SAMPLE_ROWS, is_sample_enough, too_large};

pub type Decoded<'a> = BufReader<DecodeReaderBytes<&'a File, Vec<u8>>>;

/// The file from its start, in UTF-8. Bytes that are not UTF-8 pass, so that only their line is refused.
pub fn decoded<'a>(mut file: &'a File, encoding: Option<&'static Encoding>) -> io::Result<Decoded<'a>> {
    file.rewind()?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(encoding.is_none()).strip_bom(true);
    Ok(BufReader::with_capacity(64 * 1024, decoder.build(file)))
}

#[derive(Clone)]
pub struct Line {
    pub number: u64,
    /// Of a line past the limit, only one byte more is kept.
    pub bytes: Vec<u8>,
}

impl Line {
    pub fn text(&self) -> Result<&str, String> {
        if self.bytes.len() > MAX_ROW_BYTES {
            return Err(too_large());
        }
        str::from_utf8(&self.bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
            "the text is not UTF-8; save the file as CSV UTF-8, or name its encoding, as in --encoding windows-1252"
                .to_owned()
        })
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }
}

pub struct Lines<'a> {
    reader: Decoded<'a>,
    number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(file: &'a File, encoding: Option<&'static Encoding>) -> io::Result<Self> {
        Ok(Self { reader: decoded(file, encoding)?, number: 0 })
    }

    /// Up to a CR, an LF or both.
    fn read_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        loop {
            let available = self.reader.fill_buf()?;
            if available.is_empty() {
                return Ok((!line.is_empty()).then_some(line));
            }
            let end = memchr::memchr2(b'\r', b'\n', available);
            let (length, ending) = (end.unwrap_or(available.len()), end.map(|end| available[end]));
            line.extend_from_slice(&available[..length.min(MAX_ROW_BYTES + 1 - line.len())]);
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

impl Iterator for Lines<'_> {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.number += 1;
        self.read_line().transpose().map(|bytes| Ok(Line { number: self.number, bytes: bytes? }))
    }
}

/// The first rows, and the first comments among them.
pub fn sample(lines: Lines<'_>) -> io::Result<Vec<Line>> {
    let (mut sample, mut rows, mut bytes) = (Vec::new(), 0, 0);
    for line in lines {
        let line = line?;
        let is_comment = line.bytes.starts_with(b"#");
        if line.is_blank() || (is_comment && sample.len() >= SAMPLE_ROWS) {
            continue;
        }
        (rows, bytes) = (rows + usize::from(!is_comment), bytes + line.bytes.len());
        sample.push(line);
        if is_sample_enough(rows, bytes) {
            break;
        }
    }
    Ok(sample)
}
