//! Codes, and the keys that their spellings fold to.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

pub const MAX_CODE_BYTES: usize = 512;

/// What a sentence or a careless copy leaves at the end of a URL.
pub const FORGIVEN_ENDINGS: [char; 8] = ['/', '.', ',', ';', ':', '!', ')', ']'];

/// What would end a path, or change its meaning, if a code held it bare.
const ESCAPED_IN_PATHS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// The path of a link without its leading slash, decoded and in NFC. `/` is the root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeFault {
    #[error("is empty; `/` names the root")]
    Empty,
    #[error("is longer than {MAX_CODE_BYTES} bytes")]
    TooLong,
    #[error("holds a control character")]
    Control,
    #[error("holds an empty, `.` or `..` segment, which browsers rewrite")]
    Segment,
}

impl Code {
    /// Takes a code as typed. One leading slash is dropped, so a path is a code too.
    pub fn parse(typed: &str) -> Result<Self, CodeFault> {
        match typed {
            "" => return Err(CodeFault::Empty),
            "/" => return Ok(Self(typed.to_owned())),
            _ => {}
        }
        let code: String = typed.strip_prefix('/').unwrap_or(typed).nfc().take(MAX_CODE_BYTES + 1).collect();
        if code.len() > MAX_CODE_BYTES {
            return Err(CodeFault::TooLong);
        }
        if code.chars().any(char::is_control) {
            return Err(CodeFault::Control);
        }
        let mut segments = code.strip_suffix('/').unwrap_or(&code).split('/');
        if segments.any(|segment| matches!(segment, "" | "." | "..")) {
            return Err(CodeFault::Segment);
        }
        Ok(Self(code))
    }

    /// For a code that was parsed before it was stored, or that Waypost generated.
    pub fn trusted(code: String) -> Self {
        Self(code)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The code as it follows a site's link prefix: empty for the root.
    pub fn relative_path(&self) -> &str {
        self.0.strip_prefix('/').unwrap_or(&self.0)
    }

    pub(super) fn encoded(&self) -> impl fmt::Display {
        utf8_percent_encode(self.relative_path(), ESCAPED_IN_PATHS)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `site/folded code`. Every spelling that could match a link folds to that link's key, so one
/// lookup finds all the links that a path might mean.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(String);

impl Key {
    pub fn new(site: &str, spelling: &str) -> Self {
        let mut key = Self(String::with_capacity(site.len() + 1 + spelling.len()));
        key.set(site, spelling);
        key
    }

    /// Becomes another key without allocating.
    pub fn set(&mut self, site: &str, spelling: &str) {
        let spelling = spelling.trim_end_matches(FORGIVEN_ENDINGS);
        self.0.clear();
        self.0.push_str(site);
        self.0.push('/');
        if spelling.is_ascii() {
            self.0.push_str(spelling);
            self.0[site.len()..].make_ascii_lowercase();
        } else {
            self.0.extend(without_case(spelling));
        }
    }

    pub fn trusted(key: String) -> Self {
        Self(key)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The same on every node and in every release: saved filters and stamps depend on it.
    pub fn fixed_hash(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.0.as_bytes())
    }

    /// The number of segments, counting the root as one.
    pub fn depth(&self) -> usize {
        self.0.bytes().filter(|&byte| byte == b'/').count()
    }
}

pub(super) fn without_case(text: &str) -> impl Iterator<Item = char> {
    // Capital sigma has two small forms.
    text.chars().flat_map(char::to_lowercase).map(|letter| if letter == 'ς' { 'σ' } else { letter })
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Alphabet {
    #[default]
    Base62,
    /// One case, and without `0`, `o`, `1` and `l`.
    Print,
}

impl Alphabet {
    pub fn characters(self) -> &'static [u8] {
        match self {
            Self::Base62 => b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
            Self::Print => b"23456789abcdefghijkmnpqrstuvwxyz",
        }
    }
}

/// With both a digit and a letter, a generated code is neither a word nor a number of the site.
pub fn is_wordless(code: &str) -> bool {
    code.bytes().any(|byte| byte.is_ascii_digit()) && code.bytes().any(|byte| byte.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_a_browser_would_rewrite() {
        for typed in ["a//b", "//a", "a/./b", "a/..", "..", "a//", "//"] {
            assert_eq!(Code::parse(typed), Err(CodeFault::Segment), "{typed}");
        }
    }

    #[test]
    fn the_limit_is_in_bytes() {
        assert!(Code::parse(&"é".repeat(256)).is_ok());
        assert_eq!(Code::parse(&"é".repeat(257)), Err(CodeFault::TooLong));
    }

    #[test]
    fn spellings_share_a_key() {
        assert_eq!(Key::new("s", "Menu/.)"), Key::new("s", "menu"));
        assert_eq!(Key::new("s", "ΟΔΟΣ"), Key::new("s", "οδος"));
        assert_eq!(Key::new("s", "/"), Key::new("s", ""));
        assert_ne!(Key::new("s", "menu"), Key::new("t", "menu"));
    }
}
