//! What a command prints on standard output: JSON for programs, or text for people.

use std::io::{ErrorKind, Write};

use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Output {
    pub is_json: bool,
}

impl Output {
    pub fn mention_more(self, next_cursor: Option<String>) {
        if let Some(cursor) = next_cursor.filter(|_| !self.is_json) {
            eprintln!("There are more: add --cursor {cursor}");
        }
    }

    pub fn print<T: Serialize>(self, value: &T, text: impl FnOnce(&T) -> String) -> anyhow::Result<()> {
        let printed = if self.is_json { serde_json::to_string_pretty(value)? } else { text(value) };
        if printed.is_empty() {
            return Ok(());
        }
        match writeln!(std::io::stdout(), "{printed}") {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

/// Rows with their columns aligned.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn titled_table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    table(std::iter::once(titles.map(String::from)).chain(rows))
}
