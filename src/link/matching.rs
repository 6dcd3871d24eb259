//! Which link a path means.
//!
//! A path has a few candidates, best first: the whole of it, then each ancestor. A candidate folds
//! to one key, and picks among the links of that key. The first one that picks settles the path.

use std::borrow::Cow;

use percent_encoding::percent_decode;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::code::{FORGIVEN_ENDINGS, MAX_CODE_BYTES, without_case};
use super::route::{Route, State};

/// A prefix link has at most this many segments, which bounds the lookups for one path.
pub const MAX_PREFIX_DEPTH: usize = 16;

/// No longer text can spell a code: decomposing triples it at most, and so does percent-encoding.
const MAX_SPELLING_BYTES: usize = MAX_CODE_BYTES * 9 + 32;

pub struct Candidate<'p> {
    /// Decoded, in NFC, without the leading slash.
    pub spelling: Cow<'p, str>,
    /// For an ancestor, what follows it as it was sent. It begins with a slash.
    rest: Option<&'p [u8]>,
}

/// A link, or a tombstone, and what it is to add to its target.
#[derive(Clone, Copy)]
pub struct Match<'a> {
    pub route: Route<'a>,
    pub rest: &'a [u8],
}

/// The candidates of a [`Site::link_path`](super::Site::link_path). Text that no code can hold has none.
pub fn candidates(link_path: &[u8], with_ancestors: bool) -> impl Iterator<Item = Candidate<'_>> {
    let searched = if with_ancestors { link_path } else { &[] };
    let deepest = memchr::memchr_iter(b'/', searched).take(MAX_PREFIX_DEPTH + 1).last();
    let ancestors = memchr::memrchr_iter(b'/', &searched[..deepest.map_or(0, |slash| slash + 1)])
        .map(|slash| (&link_path[..slash], Some(&link_path[slash..])));
    std::iter::once((link_path, None)).chain(ancestors).filter_map(|(sent, rest)| {
        let sent = sent.get(1..).unwrap_or_default();
        (sent.len() <= MAX_SPELLING_BYTES).then_some(())?;
        Some(Candidate { spelling: decode_path(sent)?, rest })
    })
}

/// Percent-decoded and in NFC. `None` if that is not text, or holds a control character.
pub fn decode_path(sent: &[u8]) -> Option<Cow<'_, str>> {
    if sent.iter().all(|&byte| byte.is_ascii_graphic() && byte != b'%') {
        return str::from_utf8(sent).ok().map(Cow::Borrowed);
    }
    let text = percent_decode(sent).decode_utf8().ok()?;
    if text.chars().any(char::is_control) {
        return None;
    }
    Some(if is_nfc(&text) { text } else { text.nfc().collect::<String>().into() })
}

/// How well a code fits a spelling. Less is better, field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    ignores_case: bool,
    /// Where case is ignored, a live code is not made ambiguous by a deleted one.
    is_deleted_twin: bool,
    adds_slash: bool,
    dropped: usize,
}

impl<'p> Candidate<'p> {
    /// Only prefix links can match an ancestor.
    pub fn is_ancestor(&self) -> bool {
        self.rest.is_some()
    }

    /// The one route that fits best. Two that fit equally well are both passed over.
    #[inline]
    pub fn pick<'a>(&self, routes: impl Iterator<Item = Route<'a>>) -> Option<Match<'a>>
    where
        'p: 'a,
    {
        let mut best: Option<(Fit, Route<'a>)> = None;
        let mut is_tied = false;
        for route in routes {
            let Some(fit) = self.fit(&route) else { continue };
            match best {
                Some((best_fit, _)) if best_fit <= fit => is_tied |= best_fit == fit,
                _ => (best, is_tied) = (Some((fit, route)), false),
            }
        }
        let (_, route) = best.filter(|(fit, _)| !is_tied || fit.is_deleted_twin)?;
        let has_extra_slash = route.prefix && self.spelling.ends_with('/') && !route.code.ends_with('/');
        Some(Match { route, rest: self.rest.unwrap_or(if has_extra_slash { b"/" } else { b"" }) })
    }

    #[inline]
    fn fit(&self, route: &Route<'_>) -> Option<Fit> {
        if self.is_ancestor() && !route.prefix {
            return None;
        }
        let (stem, ending) = split_ending(&self.spelling);
        let (code_stem, code_ending) = split_ending(route.code);
        let ignores_case = stem != code_stem;
        if ignores_case && (route.generated || !without_case(stem).eq(without_case(code_stem))) {
            return None;
        }
        let (adds_slash, dropped) = match ending.strip_prefix(code_ending) {
            Some(dropped) => (false, dropped),
            None => (true, ending.strip_prefix(code_ending.strip_suffix('/')?)?),
        };
        let is_deleted_twin = ignores_case && route.state == State::Deleted;
        (dropped.is_empty() || !self.is_ancestor()).then_some(Fit {
            ignores_case,
            is_deleted_twin,
            adds_slash,
            dropped: dropped.len(),
        })
    }
}

fn split_ending(text: &str) -> (&str, &str) {
    text.split_at(text.trim_end_matches(FORGIVEN_ENDINGS).len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::{Key, Status};

    /// Codes are marked: `*` a prefix, `-` deleted, `#` generated.
    fn matched(codes: &[&'static str], path: &'static str) -> Option<(&'static str, &'static str)> {
        let routes = codes.iter().map(|marked| Route {
            id: 0,
            code: marked.trim_start_matches(['*', '-', '#']),
            target: marked,
            status: Status::Found,
            state: if marked.starts_with('-') { State::Deleted } else { State::Enabled },
            generated: marked.starts_with('#'),
            prefix: marked.starts_with('*'),
            drop_query: false,
            extras: None,
        });
        candidates(path.as_bytes(), true).find_map(|candidate| {
            let key = Key::new("s", &candidate.spelling);
            let found = candidate.pick(routes.clone().filter(|route| Key::new("s", route.code) == key))?;
            Some((found.route.target, str::from_utf8(found.rest).unwrap()))
        })
    }

    #[test]
    fn the_closest_spelling_wins() {
        assert_eq!(matched(&["a", "a:", "a/"], "/a:."), Some(("a:", "")));
        assert_eq!(matched(&["a", "a/"], "/a."), Some(("a", "")));
        assert_eq!(matched(&["A", "a/"], "/a"), Some(("a/", "")));
        assert_eq!(matched(&["a:"], "/a"), None);
    }

    #[test]
    fn case_is_ignored_for_one_custom_code_only() {
        assert_eq!(matched(&["aB", "Ab"], "/ab"), None);
        assert_eq!(matched(&["#aB1"], "/ab1"), None);
        assert_eq!(matched(&["#aB1", "Ab1"], "/ab1."), Some(("Ab1", "")));
        assert_eq!(matched(&["-Sale", "sale"], "/SALE"), Some(("sale", "")));
    }

    #[test]
    fn a_deleted_code_stops_the_search() {
        assert_eq!(matched(&["-Sale", "sale"], "/Sale."), Some(("-Sale", "")));
        assert_eq!(matched(&["-docs/a", "*docs"], "/docs/a"), Some(("-docs/a", "")));
    }

    #[test]
    fn the_longest_prefix_takes_the_rest_as_sent() {
        let codes = ["*/", "*docs", "*docs/v1/", "docs/plain"];
        assert_eq!(matched(&codes, "/Docs/V1/a%2fb/"), Some(("*docs/v1/", "/a%2fb/")));
        assert_eq!(matched(&codes, "/docs/plain/%FF"), Some(("*docs", "/plain/%FF")));
        assert_eq!(matched(&codes, "/docs/"), Some(("*docs", "/")));
        assert_eq!(matched(&codes, "/docs./a"), Some(("*/", "/docs./a")));
        assert_eq!(matched(&codes, "/"), Some(("*/", "")));
    }
}
