//! What is kept of an import's rows, to show: the first of them, the first refusals, and a file of all.

use std::io::Cursor;

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::dashboard::{User, filters};
use crate::manage::{Effect, Kind, Refusal, Result};
use crate::transfer::{Outcome, Results, ResultsFormat, Summary};

const ACCEPTED_SHOWN: usize = 10;
const REFUSED_SHOWN: usize = 100;
const CELL_CHARS_SHOWN: usize = 300;
/// The file travels inside the page. This holds some 25,000 rows.
const MAX_FILE_BYTES: usize = 4 << 20;

/// The importer names the command line's flags, which are fields here.
const FLAGS: [(&str, &str); 6] = [
    ("--on-conflict update", "“Update it from the file”"),
    ("--dates dmy or --dates mdy", "the option Dates"),
    ("--column", "the option Columns"),
    ("--host", "the option Old hosts"),
    ("--encoding", "the option Encoding"),
    ("--sheet", "the option Sheet"),
];

fn in_form_words(message: &str) -> String {
    let message = FLAGS.iter().fold(message.to_owned(), |message, (flag, field)| message.replace(flag, field));
    Refusal::new(Kind::Invalid, message).as_sentence()
}

pub struct Rows {
    is_preview: bool,
    percent: u64,
    accepted: Vec<Shown>,
    refused: Vec<Shown>,
    /// `None` once it has grown too large.
    file: Option<Results<Cursor<Box<[u8]>>>>,
}

struct Shown {
    line: u64,
    source: String,
    target: String,
    result: String,
}

#[derive(Template)]
#[template(path = "dashboard/import_progress.html", config = "admin/askama.toml")]
struct Progress {
    is_preview: bool,
    done: u64,
    total: u64,
}

#[derive(Template)]
#[template(path = "dashboard/import_outcome.html", config = "admin/askama.toml")]
struct Ending<'a> {
    user: &'a User,
    rows: Rows,
    summary: Result<Summary>,
    file_url: Option<String>,
}

impl Rows {
    pub fn new(is_preview: bool) -> Self {
        let file = Some(Results::new(ResultsFormat::Rows, Cursor::new(vec![0; MAX_FILE_BYTES].into())));
        Self { is_preview, percent: 0, accepted: Vec::new(), refused: Vec::new(), file }
    }

    /// Gives a progress bar if that has moved.
    pub fn add(&mut self, outcome: &Outcome<'_>) -> Option<String> {
        self.file.take_if(|file| file.add(outcome).is_err());
        let (list, most, result) = match outcome.result {
            Ok((Effect::Created, _)) => (&mut self.accepted, ACCEPTED_SHOWN, "New"),
            Ok((Effect::Updated, _)) => (&mut self.accepted, ACCEPTED_SHOWN, "Updated"),
            Ok((Effect::Unchanged, _)) => (&mut self.accepted, ACCEPTED_SHOWN, "Already there"),
            Err(reason) => (&mut self.refused, REFUSED_SHOWN, reason),
        };
        if list.len() < most {
            let row = outcome.row;
            let [source, target, result] =
                [row.source(), row.target(), result].map(|text| text.chars().take(CELL_CHARS_SHOWN).collect());
            list.push(Shown { line: row.line, source, target, result });
        }
        let percent = outcome.done * 100 / outcome.total.max(1);
        (std::mem::replace(&mut self.percent, percent) != percent).then(|| self.progress(outcome.done, outcome.total))
    }

    pub fn progress(&self, done: u64, total: u64) -> String {
        Progress { is_preview: self.is_preview, done, total }.to_string()
    }

    pub fn outcome(mut self, user: &User, summary: Result<Summary>) -> String {
        let file = self.file.take().zip(summary.as_ref().ok()).and_then(|(file, summary)| file.finish(summary).ok());
        let encoded = file.map(|file| STANDARD.encode(&file.get_ref()[..file.position() as usize]));
        Ending { user, rows: self, summary, file_url: encoded.map(|text| format!("data:text/csv;base64,{text}")) }
            .to_string()
    }
}
