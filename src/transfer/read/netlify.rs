//! A `_redirects` file: `from to [status][!] [conditions]`, where the first rule that matches wins.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::headless::PAIR;
use super::lines::{Line, Lines};
use super::table::Evidence;
use super::{SEPARATORS, Visit, is_status, is_target, is_url};
use crate::link::PATH_PLACEHOLDER;
use crate::transfer::ImportError;
use crate::transfer::columns::{Columns, Field, Mapping, Producer};
use crate::transfer::meaning::host_and_path;
use crate::transfer::row::{Form, Row, quoted};

/// Bounds the work for each rule. Real files have a handful.
const MAX_SHAPES: usize = 200;

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().take_while(|word| !word.starts_with('#')).take(100).collect()
}

/// A file with tabs alone is a plain table too, unless it has a splat or a `!`.
pub fn evidence(sample: &[Line]) -> Option<Evidence> {
    let is_rule = |words: &Vec<&str>| match &words[..] {
        [from, rest @ ..]
            if (from.starts_with('/') || is_url(from))
                && !from.bytes().last().is_some_and(|end| SEPARATORS.contains(&end)) =>
        {
            rest.iter().find(|word| is_target(word) || !word.contains('=')).is_some_and(|to| is_target(to))
        }
        _ => false,
    };
    let rules: Vec<_> = sample.iter().filter_map(|line| line.text().ok()).map(words).filter(is_rule).collect();
    let is_telling =
        |word: &&str| word.ends_with("/*") || word.contains("/:") || (is_status(word) && word.ends_with('!'));
    let weight = PAIR * rules.len() + usize::from(rules.iter().flatten().any(is_telling));
    (weight > 0).then_some(Evidence::Rows(weight))
}

pub fn each_rule(lines: Lines<'_>, visit: Visit<'_>) -> Result<(), ImportError> {
    let fields = [Field::Source, Field::Target, Field::Status, Field::Prefix].map(Some);
    let mut columns = Columns::of(fields, &Mapping::default());
    columns.producer = Producer::Netlify;
    let (columns, mut earlier) = (Arc::new(columns), Patterns::default());
    for line in lines {
        let line = line?;
        let (cells, fault) = match line.text().map(words) {
            Ok(words) if words.is_empty() => continue,
            Ok(words) => match cells(&words, line.number, &mut earlier) {
                Ok(cells) => (cells.into(), None),
                Err(fault) => (words.iter().take(2).map(|&word| word.to_owned()).collect(), Some(fault)),
            },
            Err(fault) => (Vec::new(), Some(fault)),
        };
        visit(Row { line: line.number, columns: columns.clone(), cells, form: Form::Line, text: line.bytes, fault })?;
    }
    Ok(())
}

fn cells(words: &[&str], line: u64, earlier: &mut Patterns) -> Result<[String; 4], String> {
    let (from, to, status, conditions) = match words {
        [_, query, ..] if query.contains('=') && !is_target(query) => {
            return Err("the rule matches a query, and a code is a path alone".to_owned());
        }
        [from, to, status, rest @ ..] if is_status(status) => (*from, *to, status.trim_end_matches('!'), rest),
        [from, to, rest @ ..] => (*from, *to, "", rest),
        _ => return Err("a rule needs a source and a target".to_owned()),
    };
    if let Some(condition) = conditions.first() {
        let kind = if condition.contains('=') { "is a condition, which is not imported" } else { "is no status" };
        return Err(format!("{} {kind}", quoted(condition)));
    }
    let (host, path) = host_and_path(from, false);
    let (stem, is_splat) = path.strip_suffix("/*").map_or((path, false), |stem| (stem, true));
    let segments: Vec<&str> = stem.split('/').filter(|segment| !segment.is_empty()).collect();
    if let Some(first) = earlier.covering(host, &segments, is_splat) {
        return Err(format!("the rule never applies, since line {first} matches first"));
    }
    let has_placeholder = segments.iter().any(|segment| segment.starts_with(':'));
    if is_splat || has_placeholder {
        earlier.add(host, &segments, is_splat, line);
    }
    let fault = match status {
        "200" => "status 200 serves another page, and is not a redirect",
        _ if status.starts_with(['4', '5']) => "the rule serves an error page, and is not a redirect",
        _ if to.ends_with(';') => "the target ends with a semicolon, as in an nginx map; remove it, or write %3B",
        _ if has_placeholder => "the source has a placeholder; only a final /* can be kept",
        _ if stem.contains('*') => "the source has a * within it; only a final /* can be kept",
        _ if is_splat && !to.contains(":splat") => {
            "the rule drops what its * matches, and a prefix link passes that on"
        }
        _ => {
            // Netlify ignores a final slash, and so does a code that lacks it.
            let source = format!("{}/{}", &from[..from.len() - path.len()], stem.trim_matches('/'));
            let target = if is_splat { to.replace(":splat", PATH_PLACEHOLDER) } else { to.to_owned() };
            return Ok([source, target, status.to_owned(), is_splat.to_string()]);
        }
    };
    Err(fault.to_owned())
}

/// The earlier rules that match many paths. Waypost would prefer a closer match that comes later, and Netlify does not.
#[derive(Default)]
struct Patterns {
    /// For each segment whether it is a placeholder, and whether a splat follows.
    shapes: BTreeSet<(Vec<bool>, bool)>,
    lines: HashMap<String, u64>,
}

impl Patterns {
    fn add(&mut self, host: Option<&str>, segments: &[&str], is_splat: bool, line: u64) {
        let shape = (segments.iter().map(|segment| segment.starts_with(':')).collect(), is_splat);
        self.lines.entry(pattern(host, segments, &shape)).or_insert(line);
        if self.shapes.len() < MAX_SHAPES {
            self.shapes.insert(shape);
        }
    }

    /// The first line that matches all that this source does.
    fn covering(&self, host: Option<&str>, segments: &[&str], is_splat: bool) -> Option<u64> {
        let can_cover = |(places, has_splat): &&(Vec<bool>, bool)| {
            if *has_splat { places.len() <= segments.len() } else { places.len() == segments.len() && !is_splat }
        };
        let patterns = self
            .shapes
            .iter()
            .filter(can_cover)
            .flat_map(|shape| [host, None].map(|host| pattern(host, segments, shape)));
        patterns.filter_map(|pattern| self.lines.get(&pattern).copied()).min()
    }
}

fn pattern(host: Option<&str>, segments: &[&str], (places, has_splat): &(Vec<bool>, bool)) -> String {
    let segments =
        segments.iter().zip(places).map(|(segment, is_placeholder)| if *is_placeholder { ":" } else { segment });
    std::iter::once(host.unwrap_or_default())
        .chain(segments)
        .chain(has_splat.then_some("*"))
        .collect::<Vec<_>>()
        .join("/")
}
