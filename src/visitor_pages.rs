//! The frame around the pages that visitors see, and the operator's own files in its place.

use std::fmt::Display;
use std::path::Path;
use std::sync::OnceLock;

use askama::filters::{Html, escape};

use crate::config::{ConfigError, Settings};

const BUILT_IN: &str = include_str!("../admin/visitor/page.html");
const PLACEHOLDERS: [&str; 4] = ["title", "content", "target", "fault"];
const MAX_FILE_BYTES: usize = 1 << 20;

/// The front door writes its pages from bytes that never change, so these last as long as the process.
static INSTALLED: OnceLock<Frames> = OnceLock::new();

#[derive(Clone, Copy)]
pub enum Kind {
    Other,
    NotFound,
    Gone,
    Password,
    Limited,
    Warning,
    Preview,
}

/// In the order of [`Kind`]. The first stands in for any that is missing.
const FILES: [&str; 7] =
    ["page.html", "not-found.html", "gone.html", "password.html", "limited.html", "warning.html", "preview.html"];

pub struct Frames([Option<String>; FILES.len()]);

impl Frames {
    pub fn read(settings: &Settings) -> Result<Self, ConfigError> {
        let mut frames = Self(Default::default());
        let Some(folder) = &settings.visitor_pages else { return Ok(frames) };
        let fault = |path: &Path, cause: &dyn Display| {
            ConfigError::one("visitor_pages", format_args!("{}: {cause}", path.display()))
        };
        let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        for path in entries.map_err(|error| fault(folder, &error))?.iter().map(std::fs::DirEntry::path) {
            match FILES.iter().position(|name| path.ends_with(name)) {
                Some(index) => frames.0[index] = Some(read_frame(&path).map_err(|cause| fault(&path, &cause))?),
                None if path.extension().is_some_and(|ending| ending == "html") => {
                    return Err(fault(&path, &format_args!("is none of {}", FILES.join(", "))));
                }
                None => {}
            }
        }
        Ok(frames)
    }

    pub fn install(self) {
        INSTALLED.get_or_init(|| self);
    }
}

fn read_frame(path: &Path) -> Result<String, String> {
    let frame = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    let names: Vec<&str> = pieces(&frame).filter_map(|(_, name)| name).collect();
    let shows_a_form = !path.ends_with(FILES[Kind::NotFound as usize]) && !path.ends_with(FILES[Kind::Gone as usize]);
    let has_own_form = !path.ends_with(FILES[Kind::Other as usize]) && frame.contains("<form");
    match names.iter().find(|name| !PLACEHOLDERS.contains(name)) {
        Some(name) => Err(format!("has the placeholder `{name}`, which is none of {}", PLACEHOLDERS.join(", "))),
        None if frame.len() > MAX_FILE_BYTES => Err(format!("is larger than {MAX_FILE_BYTES} bytes")),
        None if shows_a_form && !has_own_form && !names.contains(&"content") => {
            Err("needs {{content}}, or visitors could not go on".to_owned())
        }
        None => Ok(frame),
    }
}

/// Each stretch of text, and the name of the placeholder that follows it.
fn pieces(frame: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let mut rest = Some(frame);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some((before, (name, after))) =
            text.split_once("{{").and_then(|(before, more)| Some((before, more.split_once("}}")?)))
        else {
            return Some((text, None));
        };
        rest = Some(after);
        Some((before, Some(name.trim())))
    })
}

fn escaped(text: &str) -> String {
    let Ok(text) = escape(text, Html);
    text.to_string()
}

impl Kind {
    /// `content` is HTML, and the rest is text.
    pub fn page(self, title: &str, content: &dyn Display, target: Option<&str>, fault: Option<&str>) -> String {
        let own = INSTALLED.get().and_then(|frames| frames.0[self as usize].as_ref().or(frames.0[0].as_ref()));
        let value = |name| match name {
            Some("title") => escaped(title),
            Some("content") => content.to_string(),
            Some("target") => escaped(target.unwrap_or_default()),
            Some("fault") => escaped(fault.unwrap_or_default()),
            _ => String::new(),
        };
        pieces(own.map_or(BUILT_IN, String::as_str)).map(|(text, name)| text.to_owned() + &value(name)).collect()
    }

    pub fn notice(self, title: &str, text: &str) -> String {
        self.page(title, &format_args!("<p>{}</p>", escaped(text)), None, None)
    }
}
