//! Files to links, and links to files.
//!
//! `read` turns a file of any form into rows, whose `columns` say what each cell is. `meaning` turns a
//! row into links. An import reads its file twice: what the whole file settles comes before any write.

mod columns;
mod export;
#[cfg(test)]
#[path = "../tests/fuzz/transfer.rs"]
pub mod fuzz;
mod import;
mod meaning;
mod options;
mod read;
mod results;
mod row;
mod sheets;
mod upload;

pub use export::{ExportQuery, export};
pub use import::{ImportError, Outcome, Summary, import};
pub use options::{ImportOptions, Layout};
pub use read::is_url;
pub use results::{Results, ResultsFormat};
pub use sheets::{report_csv, report_rows};
pub use upload::{chunks_of, receive, require_receivable};
