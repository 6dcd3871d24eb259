//! One row of a file, whatever the file's form.

use std::sync::Arc;

use super::columns::{Columns, Field, Producer};
use super::read::is_status;

const QUOTED_CHARS: usize = 60;

pub struct Row {
    /// Where it begins, from 1.
    pub line: u64,
    pub(super) columns: Arc<Columns>,
    pub(super) cells: Vec<String>,
    pub(super) form: Form,
    /// As it stands in the file. Empty for a workbook's row.
    pub(super) text: Vec<u8>,
    /// Why it cannot be read.
    pub(super) fault: Option<String>,
}

#[derive(Clone)]
pub enum Form {
    /// With the header's line as it stands in the file, if there is one.
    Delimited(Option<Arc<[u8]>>),
    Workbook,
    /// A line of JSON or of a `_redirects` file.
    Line,
    /// The nth object of a JSON document, which may have all of them on one line.
    Item(u64),
}

impl Row {
    /// Its code or short URL, as in the file. Empty asks for a generated code.
    pub fn source(&self) -> &str {
        self.get(Field::Code).or_else(|| self.get(Field::Source)).unwrap_or_default()
    }

    pub fn target(&self) -> &str {
        self.get(Field::Target).unwrap_or_default()
    }

    /// A cell that is not empty.
    pub(super) fn get(&self, field: Field) -> Option<&str> {
        match field {
            Field::Code if self.has_a_status_for_a_code() => None,
            Field::HttpStatus if self.has_a_status_for_a_code() => self.cell(Field::Code),
            _ => self.cell(field),
        }
    }

    /// Lists of redirects have the header `source,target,code`.
    fn has_a_status_for_a_code(&self) -> bool {
        let is_so_named = || self.name_of(Field::Code).eq_ignore_ascii_case("`code`");
        let code = self
            .cell(Field::Code)
            .filter(|code| is_status(code) && self.columns.producer != Producer::Waypost && is_so_named());
        code.zip(self.cell(Field::Source)).is_some_and(|(code, source)| !source.trim_end_matches('/').ends_with(code))
    }

    fn cell(&self, field: Field) -> Option<&str> {
        let cell = self.cells.get(self.columns.place(field)?)?;
        let is_exact = self.columns.producer == Producer::Waypost
            && matches!(field, Field::Code | Field::Aliases | Field::Title | Field::Tags | Field::Owner);
        Some(if is_exact { cell } else { cell.trim_matches(is_padding) }).filter(|cell| !cell.is_empty())
    }

    /// The column's name in the file, for a message.
    pub(super) fn name_of(&self, field: Field) -> String {
        quoted(self.columns.place(field).map_or(field.name(), |place| &self.columns.header[place]))
    }

    /// About the memory that it takes.
    pub(super) fn weight(&self) -> usize {
        self.text.len() + self.cells.iter().map(|cell| size_of::<String>() + cell.len()).sum::<usize>()
    }
}

/// White space, and the invisible marks that come along when text is pasted.
pub fn is_padding(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\u{200b}' | '\u{feff}')
}

/// A file's text within a message: short, and safe to print on a terminal.
pub fn quoted(text: &str) -> String {
    let shown = text.chars().take(QUOTED_CHARS).collect::<String>();
    let more = if text.chars().nth(QUOTED_CHARS).is_some() { "..." } else { "" };
    format!("`{}{more}`", printable(shown))
}

/// A parser's error may repeat the file's text.
pub fn printable(text: impl ToString) -> String {
    text.to_string().replace(char::is_control, "\u{fffd}")
}
