//! An `.xlsx` workbook. Its cells are streamed, but the texts that they share are held in memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::table::{self, Evidence, Record, Table};
use super::{MAX_COLUMNS, MAX_ROW_BYTES, Visit, is_sample_enough, no_usable_row, too_large};
use crate::transfer::columns::{Field, Mapping};
use crate::transfer::row::{printable, quoted};
use crate::transfer::{ImportError, ImportOptions};

/// Unpacked. A full sheet of a million links has about 400 MiB of cells, and 150 MiB of shared texts.
const MAX_BYTES: u64 = 1 << 30;
const MAX_SHARED_TEXT_BYTES: u64 = 192 << 20;
/// Styles and the like, which take far more memory than bytes.
const MAX_OTHER_PART_BYTES: u64 = 16 << 20;

pub struct Workbook {
    book: Xlsx<BufReader<File>>,
    sheet: String,
}

impl Workbook {
    /// Finds the one sheet with links.
    pub fn open(file: File, mapping: &Mapping, options: &ImportOptions) -> Result<(Self, Table), ImportError> {
        require_modest_size(&file)?;
        let book = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
        let is_wanted = |sheet: &&calamine::Sheet| match &options.sheet {
            Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
            None => sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
        };
        let names: Vec<String> =
            book.sheets_metadata().iter().filter(is_wanted).map(|sheet| sheet.name.clone()).collect();
        if names.is_empty() {
            return Err(ImportError::option(
                "sheet",
                format_args!("must be one of {}", listed(book.sheet_names().iter())),
            ));
        }
        let (mut workbook, mut found) = (Self { book, sheet: String::new() }, Vec::new());
        for name in names {
            workbook.sheet.clone_from(&name);
            let (mut sample, mut bytes) = (Vec::new(), 0);
            workbook.each_record(|record, _| {
                bytes += record.cells.iter().flatten().map(String::len).sum::<usize>();
                sample.push(record);
                Ok(if is_sample_enough(sample.len(), bytes) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            })?;
            found.extend(table::find(&sample, true, mapping, options.layout).map(|guess| (name, guess)));
        }
        let has_links = |guess: &table::Guess| !matches!(guess.evidence, Evidence::Names(_));
        let with_links = || found.iter().filter(|(_, guess)| has_links(guess)).map(|(name, _)| name);
        if with_links().count() > 1 {
            return Err(ImportError::layout(format_args!(
                "the sheets {} have links; pick one with --sheet",
                listed(with_links())
            )));
        }
        let (sheet, guess) = found.into_iter().max_by_key(|(_, guess)| guess.evidence).ok_or_else(no_usable_row)?;
        Ok((Self { sheet, ..workbook }, guess.table?))
    }

    pub fn each_row(&mut self, table: &Table, visit: Visit<'_>) -> Result<(), ImportError> {
        let codes = table.columns.place(Field::Code).or(table.columns.place(Field::Source));
        self.each_record(|record, dates| {
            if let Some(mut row) = table.row(record) {
                if codes.is_some_and(|column| dates.contains(&column)) {
                    row.fault = Some(
                        "the spreadsheet has made a date or a number of the code; format the cell as text, and type it again"
                            .to_owned(),
                    );
                }
                visit(row)?;
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Hands over each row that is not empty, with the columns that the spreadsheet took for dates or for numbers like `1E5`.
    fn each_record(
        &mut self,
        mut take: impl FnMut(Record, &[usize]) -> Result<ControlFlow<()>, ImportError>,
    ) -> Result<(), ImportError> {
        let mut reader = self.book.worksheet_cells_reader(&self.sheet).map_err(damaged)?;
        let empty = |line| (Record { line, cells: Ok(Vec::new()), text: Vec::new() }, Vec::new(), 0);
        let (mut record, mut dates, mut bytes) = empty(0);
        while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(damaged)? {
            let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
            let format = format.map_or("", |format| &format.format_code);
            let text = shown(cell.get_value(), format);
            let (line, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
            if text.is_empty() {
                continue;
            }
            if line != record.line {
                if record.line > 0 && take(record, &dates)?.is_break() {
                    return Ok(());
                }
                (record, dates, bytes) = empty(line);
            }
            bytes += text.len();
            match &mut record.cells {
                Ok(cells) if column < MAX_COLUMNS && bytes <= MAX_ROW_BYTES => {
                    cells.resize(cells.len().max(column + 1), String::new());
                    cells[column] = text;
                    let is_recast = match cell.get_value() {
                        DataRef::DateTime(_) | DataRef::DateTimeIso(_) => true,
                        DataRef::Int(_) | DataRef::Float(_) => format.contains("E+"),
                        _ => false,
                    };
                    dates.extend(is_recast.then_some(column));
                }
                cells => *cells = Err(too_large()),
            }
        }
        if record.line > 0 { take(record, &dates).map(drop) } else { Ok(()) }
    }
}

fn shown(value: &DataRef<'_>, number_format: &str) -> String {
    // A format of zeros is how a spreadsheet keeps 007.
    let digits = if number_format.bytes().all(|byte| byte == b'0') { number_format.len().min(100) } else { 0 };
    match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Int(number) => format!("{number:0digits$}"),
        DataRef::Float(number) => format!("{number:0digits$}"),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
        }
    }
}

/// A small file can unpack to more than memory holds, so it is measured first.
fn require_modest_size(file: &File) -> Result<(), ImportError> {
    let too_large = |what: &str, most: u64| {
        ImportError::too_large(format_args!(
            "the workbook is too large: {what} is over {} MiB; save it as CSV",
            most >> 20
        ))
    };
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    if archive.decompressed_size().is_none_or(|size| size > MAX_BYTES.into()) {
        return Err(too_large("unpacked, it", MAX_BYTES));
    }
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let (name, size) = (String::from_utf8_lossy(part.name_raw()).to_lowercase(), part.size());
        let most = match name.rsplit('/').next().unwrap_or_default() {
            "sharedstrings.xml" => MAX_SHARED_TEXT_BYTES,
            "styles.xml" | "theme1.xml" | "workbook.xml" | "workbook.xml.rels" | ".rels" => MAX_OTHER_PART_BYTES,
            other if other.ends_with(".xml") => MAX_BYTES,
            _ => continue,
        };
        if size > most {
            return Err(too_large(&format!("its part {}", quoted(&name)), most));
        }
        let mut text = BufReader::new(part.take(size + 1));
        if has_long_text(&mut text).map_err(damaged)? {
            return Err(too_large("one cell", MAX_ROW_BYTES as u64));
        }
        if text.get_ref().limit() == 0 {
            return Err(damaged("a part is larger than it says"));
        }
    }
    Ok(())
}

fn has_long_text(xml: &mut impl BufRead) -> io::Result<bool> {
    loop {
        match xml.by_ref().take(MAX_ROW_BYTES as u64).skip_until(b'<')? {
            0 => return Ok(false),
            MAX_ROW_BYTES => return Ok(true),
            _ => {}
        }
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}

fn damaged(cause: impl std::fmt::Display) -> ImportError {
    let cause = printable(cause);
    ImportError::layout(format_args!("the file is not a readable .xlsx workbook ({cause}); save it as .xlsx or CSV"))
}
