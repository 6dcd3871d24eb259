//! The rows of a list, and the link that each asks for.

use std::io::{self, Read};

use percent_encoding::percent_decode_str;

use super::columns::{self, Columns, is_url};
use super::lines::{Line, Lines, Splitter};
use super::{ImportError, ImportOptions};
use crate::link::{DEFAULT_SITE, Site, Sites, Status};
use crate::manage::{Kind, LinkFields, Refusal};

/// Enough to tell the columns by, past any title and comments.
const SAMPLE_LINES: usize = 1000;

pub struct Row {
    pub line: u64,
    /// A code, a path or a short URL. Empty asks for a generated code.
    pub source: String,
    pub target: String,
    fault: Option<String>,
}

pub fn read(file: impl Read) -> Result<impl Iterator<Item = io::Result<Row>>, ImportError> {
    let mut lines =
        Lines::new(file).filter(|line| !matches!(line, Ok(Line { text: Ok(text), .. }) if text.trim().is_empty()));
    let sample: Vec<Line> = lines.by_ref().take(SAMPLE_LINES).collect::<io::Result<_>>()?;
    let columns = columns::find(&sample)?;
    let mut splitter = Splitter::new(columns.separator);
    let all = sample.into_iter().map(Ok).chain(lines);
    let mut rows =
        all.filter_map(move |line| line.map(|line| Row::read(line, &columns, &mut splitter)).transpose()).peekable();
    if rows.peek().is_none() {
        return Err(ImportError::Layout("no usable row: the file has a header and nothing under it".to_owned()));
    }
    Ok(rows)
}

impl Row {
    /// `None` for a line that is no row: a title, the header, a comment or empty cells.
    fn read(line: Line, columns: &Columns, splitter: &mut Splitter) -> Option<Self> {
        let faulty =
            |fault| Self { line: line.number, source: String::new(), target: String::new(), fault: Some(fault) };
        let text = match &line.text {
            _ if line.number <= columns.header_line => return None,
            Ok(text) if is_comment(text, columns) || columns::stated_separator(text).is_some() => return None,
            Ok(text) => text,
            Err(fault) => return Some(faulty(fault.clone())),
        };
        let Some(mut cells) = splitter.cells(text) else {
            return Some(faulty("a quote is opened and not closed".to_owned()));
        };
        if cells.is_empty() {
            return None;
        }
        let mut take = |index: usize| cells.get_mut(index).map(std::mem::take).unwrap_or_default();
        let (source, target) = (columns.code.map(&mut take).unwrap_or_default(), take(columns.target));
        let is_bare_url = columns.holds_urls
            && !is_url(&source)
            && source.split_once('/').is_some_and(|(host, _)| host.contains('.'));
        let source = if is_bare_url { format!("https://{source}") } else { source };
        let is_a_second_cell = |word: &str| {
            is_url(word)
                || word.trim_end_matches('!').parse::<u16>().is_ok_and(|status| Status::try_from(status).is_ok())
        };
        if target.split(' ').skip(1).any(is_a_second_cell) {
            return Some(faulty("the target goes on after a space; separate cells by tabs or commas".to_owned()));
        }
        let fault = cells.iter().any(|cell| !cell.is_empty()).then(|| {
            format!(
                "the row has more cells than a code and a target; put quotes around one that holds {:?}",
                char::from(columns.separator)
            )
        });
        Some(Self { line: line.number, source, target, fault })
    }

    pub(super) fn fields(&self, sites: &Sites, options: &ImportOptions) -> Result<LinkFields, Refusal> {
        let place = match &self.fault {
            Some(fault) => Err(fault.clone()),
            None => self.place(sites, options.site.as_deref().unwrap_or(DEFAULT_SITE)),
        };
        let (site, code) = place.map_err(|fault| Refusal::new(Kind::Invalid, fault))?;
        Ok(LinkFields {
            long_url: Some(Some(self.target.clone())),
            custom_alias: code,
            site: Some(site.name.to_string()),
            status: options.status.map(Some),
            override_site: Some(options.overrides_site),
            ..LinkFields::default()
        })
    }

    /// The site and code that the source stands for.
    fn place<'a>(&self, sites: &'a Sites, site_name: &str) -> Result<(&'a Site, Option<String>), String> {
        let (site, source) = (sites.named(site_name).ok_or("the site is gone")?, self.source.as_str());
        if source.is_empty() {
            return Ok((site, None));
        }
        // A final `?` asks nothing, so it can only be part of a page's name.
        if source.trim_end_matches('?').contains(['?', '#']) {
            return Err("the source has a query or a fragment, and a code is a path alone".to_owned());
        }
        if !source.starts_with('/') && !is_url(source) {
            return Ok((site, Some(decoded(source))));
        }
        let (site, path) = match is_url(source) {
            true => sites.follow(site, source).ok_or("the source's host is not one of a configured site")?,
            false => (site, source.to_owned()),
        };
        let link_path = site
            .link_path(path.as_bytes())
            .ok_or_else(|| format!("the source is outside the link prefix {}", site.link_prefix))?;
        let code = decoded(&path[path.len() - link_path.len()..]);
        Ok((site, Some(if code.is_empty() { "/".to_owned() } else { code })))
    }
}

/// `#1,https://example.com` is more likely a row than a row commented out, and is refused rather than lost.
fn is_comment(line: &str, columns: &Columns) -> bool {
    let is_row = || line.split(char::from(columns.separator)).skip(1).any(columns::is_target);
    line.strip_prefix('#').is_some_and(|rest| rest.starts_with([' ', '/', '#']) || !is_row())
}

/// Lists give paths both encoded and plain. A `%` that encodes no text is taken as it stands.
fn decoded(source: &str) -> String {
    percent_decode_str(source).decode_utf8().map_or_else(|_| source.to_owned(), Into::into)
}
