//! Works out, from the first lines of a list, which column is the code and which the target.

use super::ImportError;
use super::lines::{Line, Splitter};

/// In order of preference: a tab is never part of a URL, and a comma often is.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];

/// Headers, without case, spaces or punctuation.
const CODE_NAMES: [&str; 20] = [
    "code",
    "shortcode",
    "slug",
    "alias",
    "customalias",
    "keyword",
    "key",
    "short",
    "shorturl",
    "shortlink",
    "path",
    "source",
    "sourceurl",
    "sourcepath",
    "src",
    "from",
    "fromurl",
    "old",
    "oldurl",
    "oldpath",
];
const TARGET_NAMES: [&str; 19] = [
    "url",
    "longurl",
    "long",
    "longlink",
    "link",
    "target",
    "targeturl",
    "dest",
    "destination",
    "destinationurl",
    "originalurl",
    "location",
    "redirect",
    "redirectto",
    "to",
    "tourl",
    "new",
    "newurl",
    "newpath",
];

pub struct Columns {
    pub separator: u8,
    pub code: Option<usize>,
    pub target: usize,
    /// The header says that the code column holds URLs, so `exa.mp/a` is one too.
    pub holds_urls: bool,
    /// The header's line. What stands above it is a title.
    pub header_line: u64,
}

pub fn find(sample: &[Line]) -> Result<Columns, ImportError> {
    let lines: Vec<(u64, &str)> =
        sample.iter().filter_map(|line| Some((line.number, line.text.as_deref().ok()?))).collect();
    let split_by = |separator| {
        let mut splitter = Splitter::new(separator);
        let rows = lines.iter().filter_map(|&(number, text)| Some((number, splitter.cells(text)?)));
        Table { separator, rows: rows.filter(|(_, cells)| !cells.is_empty()).collect() }
    };
    // Excel names the separator in a first line of its own.
    let stated = lines.first().and_then(|(_, text)| stated_separator(text));
    let tables: Vec<Table> =
        stated.map_or_else(|| SEPARATORS.map(split_by).into(), |separator| vec![split_by(separator)]);

    let mut faults = Vec::new();
    for found in tables.iter().filter_map(Table::by_header) {
        match found {
            Ok(columns) => return Ok(columns),
            Err(fault) => faults.push(fault),
        }
    }
    let by_content = tables.iter().rev().filter_map(Table::by_content).max_by_key(|(fitting_rows, _)| *fitting_rows);
    match (faults.into_iter().next(), by_content) {
        (Some(fault), _) => Err(ImportError::Layout(fault)),
        (None, Some((_, columns))) if columns.code == Some(1) => {
            let table = tables.iter().find(|table| table.separator == columns.separator);
            match table.and_then(Table::doubtful_line) {
                Some(line) => Err(ImportError::Layout(format!(
                    "line {line}: cannot tell whether what follows the URL is its code; add a header, `url,code` or `url`"
                ))),
                None => Ok(columns),
            }
        }
        (None, Some((_, columns))) => Ok(columns),
        (None, None) => Err(ImportError::Layout(
            "no usable row: expected a code and a target on each line, such as `spring,https://example.com/sale`"
                .to_owned(),
        )),
    }
}

pub fn stated_separator(line: &str) -> Option<u8> {
    match line.trim_matches('"').as_bytes() {
        [name @ .., b'=', separator] if name.eq_ignore_ascii_case(b"sep") => Some(*separator),
        _ => None,
    }
}

struct Table {
    separator: u8,
    rows: Vec<(u64, Vec<String>)>,
}

impl Table {
    fn by_header(&self) -> Option<Result<Columns, String>> {
        let position =
            |cells: &[String], names: &[&str]| cells.iter().position(|cell| names.contains(&plain(cell).as_str()));
        let above_the_data =
            self.rows.iter().take_while(|(_, cells)| !cells.iter().any(|cell| is_target(cell) && !cell.contains(' ')));
        let headers = above_the_data.filter_map(|(line, cells)| Some((*line, cells, position(cells, &TARGET_NAMES)?)));
        let (header_line, cells, target) =
            headers.max_by_key(|(_, cells, _)| position(cells, &CODE_NAMES).is_some())?;
        let code = position(cells, &CODE_NAMES);
        let is_other = |(index, cell): &(usize, &String)| *index != target && Some(*index) != code && !cell.is_empty();
        let others: Vec<String> =
            cells.iter().enumerate().filter(is_other).map(|(_, cell)| format!("`{}`", cell.escape_debug())).collect();
        if !others.is_empty() {
            let others = others.join(", ");
            return Some(Err(format!(
                "line {header_line}: cannot keep the columns {others}; a list has two, such as `code` and `url`"
            )));
        }
        let holds_urls = code.is_some_and(|code| matches!(plain(&cells[code]).as_str(), "shorturl" | "shortlink"));
        Some(Ok(Columns { separator: self.separator, code, target, holds_urls, header_line }))
    }

    /// A row of `url,code` that could as well be a URL and a title, or one URL that holds the separator.
    fn doubtful_line(&self) -> Option<u64> {
        let is_plain = |code: &str| code.chars().all(|letter| letter.is_alphanumeric() || "-_/".contains(letter));
        let is_clear = |cells: &[String]| match cells {
            [url, code] if is_url(url) => {
                is_plain(code)
                    && (self.separator == b'\t' || !url.contains('?') || code.starts_with(char::is_alphabetic))
            }
            [url] if is_url(url) => self.separator == b'\t',
            _ => true,
        };
        self.rows.iter().find(|(_, cells)| !is_clear(cells)).map(|(line, _)| *line)
    }

    /// The order of columns that most rows fit, and how many do.
    fn by_content(&self) -> Option<(usize, Columns)> {
        let rows = || self.rows.iter().map(|(_, cells)| cells.as_slice()).filter(|cells| !cells[0].starts_with('#'));
        let code_first = rows().filter(|cells| matches!(cells, [_, target, ..] if is_target(target))).count();
        let target_first =
            rows().filter(|cells| matches!(cells, [target, code] if is_url(target) && !is_target(code))).count();
        let alone = rows().filter(|cells| matches!(cells, [target] if is_url(target))).count();
        // Twice for a pair: under the wrong separator, `url,code` lines look like bare URLs.
        let layouts = [(alone, None, 0), (2 * target_first, Some(1), 0), (2 * code_first, Some(0), 1)];
        let (weight, code, target) =
            layouts.into_iter().max_by_key(|(weight, ..)| *weight).filter(|(weight, ..)| *weight > 0)?;
        Some((weight, Columns { separator: self.separator, code, target, holds_urls: false, header_line: 0 }))
    }
}

fn plain(header: &str) -> String {
    header.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

pub fn is_url(cell: &str) -> bool {
    ["http://", "https://"]
        .iter()
        .any(|scheme| cell.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

pub fn is_target(cell: &str) -> bool {
    cell.starts_with('/') || url::Url::parse(cell).is_ok()
}
