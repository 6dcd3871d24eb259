//! Tells the columns of a table without a header by what its rows hold.

use super::table::{Record, is_whole_target};
use super::{is_status, is_target, is_url};
use crate::transfer::columns::Field::{self, *};
use crate::transfer::columns::{Columns, Mapping};
use crate::transfer::meaning::{host_and_path, is_shortener};
use crate::transfer::row::quoted;
use crate::transfer::{ImportError, Layout};

const CLOUDFLARE: [Field; 7] = [Source, Target, Status, ForwardQuery, Subdomains, Subpaths, KeepsSuffix];

/// A row with a code and a target counts this much. Under the wrong separator, it can pass for a bare URL, which counts 1.
pub const PAIR: usize = 2;

type Words<'a> = (u64, Vec<&'a str>);

/// The columns that most rows fit, and the weight of those rows.
pub fn find(
    sample: &[Record],
    has_sure_cells: bool,
    mapping: &Mapping,
    layout: Option<Layout>,
) -> Option<(usize, Result<Columns, ImportError>)> {
    let records = sample.iter().filter(|record| !record.is_marked_as_comment());
    let mut rows: Vec<Words<'_>> = records.map(|record| (record.line, record.words())).collect();
    rows.retain(|(_, words)| !words.is_empty());
    if let Some(columns) = mapping.by_number() {
        let target = columns.place(Target)?;
        let fitting = rows.iter().filter(|(_, words)| words.get(target).is_some_and(|word| is_whole_target(word)));
        return Some((fitting.map(|(_, words)| words.len().min(columns.header.len())).sum(), Ok(columns)));
    }
    // A table in a sheet need not begin in the first column. One that is empty may be that of the codes.
    let margin = rows.iter().filter_map(|(_, words)| words.iter().position(|word| !word.is_empty())).min()?;
    let margin =
        if rows.iter().all(|(_, words)| words.len() == margin + 1) { margin.saturating_sub(1) } else { margin };
    rows.iter_mut().for_each(|(_, words)| drop(words.drain(..margin)));

    let count = |fits: fn(&[&str]) -> bool| rows.iter().filter(|(_, words)| fits(words)).count();
    let code_first = PAIR * count(|words| matches!(words, [_, target, ..] if is_whole_target(target)));
    let coded_urls = count(|words| matches!(words, [url, code, ..] if is_url(url) && !is_target(code)));
    let bare_urls = count(|words| matches!(words, [url] if is_url(url) && !url.ends_with([',', ';'])));
    let url_first = PAIR * coded_urls + bare_urls;
    let (weight, fields) = match code_first.max(url_first) {
        0 => return None,
        weight if weight == code_first => (weight, Ok(fields_after_a_source(&rows, layout))),
        weight if coded_urls == 0 => (weight, Ok(vec![Target])),
        weight => {
            let has_no_separator =
                |record: &&Record| record.words().first().is_some_and(|url| url.len() == record.text.len());
            let is_mostly_bare = sample.iter().filter(has_no_separator).count() > 2 * coded_urls;
            (weight, fields_after_a_url(&rows, has_sure_cells, is_mostly_bare))
        }
    };
    let unnamed = |name| format!("--column names {}, and the file seems to have no header", quoted(name));
    let fields = require_no_unknown_header(&rows).and(fields);
    let fields = mapping.stray(&[]).map_or(fields, |name| Err(ImportError::layout(unnamed(name))));
    let padded = |fields: Vec<Field>| {
        Columns::of(std::iter::repeat_n(None, margin).chain(fields.into_iter().map(Some)), mapping)
    };
    Some((weight, fields.map(padded)))
}

fn fields_after_a_source(rows: &[Words<'_>], layout: Option<Layout>) -> Vec<Field> {
    let rows = || rows.iter().map(|(_, words)| words).filter(|words| words.get(1).is_some_and(|word| is_target(word)));
    let has_host = |source: &str| host_and_path(source, true).0.is_some();
    // Other lists give whole URLs, or a shortener's links, and nothing after the target.
    let is_telling = |words: &Vec<&str>| {
        let host = host_and_path(words[0], false).0;
        host.is_some_and(|host| words.len() > 2 || !(is_url(words[0]) || is_shortener(host)))
    };
    let is_cloudflare = rows().all(|words| has_host(words[0])) && rows().any(is_telling);
    if layout.map_or(is_cloudflare, |layout| layout == Layout::Cloudflare) {
        return CLOUDFLARE.into();
    }
    let source = if rows().any(|words| host_and_path(words[0], false).0.is_some()) { Source } else { Code };
    let has_statuses = rows().any(|words| words.get(2).is_some_and(|word| is_status(word)));
    [source, Target].into_iter().chain(has_statuses.then_some(Status)).collect()
}

/// As YOURLS's import plugin takes them: a URL, a code that may be missing, and perhaps a title.
fn fields_after_a_url(
    rows: &[Words<'_>],
    has_sure_cells: bool,
    is_mostly_bare: bool,
) -> Result<Vec<Field>, ImportError> {
    let is_plain = |code: &str| code.chars().all(|letter| letter.is_alphanumeric() || "-_/".contains(letter));
    // It could as well be a title, or the rest of a URL that holds the separator.
    let is_doubtful = |words: &[&str]| match words {
        [url, code, ..] if is_url(url) => {
            !is_plain(code) || (!has_sure_cells && (is_mostly_bare || url.contains('?') && code.parse::<u64>().is_ok()))
        }
        _ => false,
    };
    match rows.iter().find(|(_, words)| is_doubtful(words)) {
        Some((line, _)) => Err(ImportError::layout(format_args!(
            "line {line}: cannot tell whether what follows the URL is its code; add a header, such as `url,code`, `url,title` or `url`"
        ))),
        None => Ok(vec![Target, Code, Title]),
    }
}

/// Under a header of unknown names, a third column could hold anything.
fn require_no_unknown_header(rows: &[Words<'_>]) -> Result<(), ImportError> {
    let first = rows.iter().position(|(_, words)| words.iter().any(|word| is_target(word))).unwrap_or_default();
    let Some((line, words)) = rows[..first].last() else { return Ok(()) };
    let header = Columns::new(words.iter().map(|&word| word.to_owned()).collect(), &Mapping::default());
    match header.doubt().filter(|_| words.len() > 2 || (words.len() == 2 && header.known() > 0)) {
        Some(doubt) => Err(ImportError::layout(format_args!("line {line}: {doubt}"))),
        None => Ok(()),
    }
}
