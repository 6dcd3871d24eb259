//! Writes a `Location`: the target, the rest of a prefix link's path, and the visitor's query.

use std::borrow::Cow;

use memchr::{memchr, memchr2};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};
use smallvec::SmallVec;

use super::target::PATH_PLACEHOLDER;

const ESCAPED_IN_QUERIES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Bounds the growth of a `Location`: a target that repeats the placeholder multiplies the path.
const MAX_PLACEHOLDERS: usize = 8;

pub fn write_with_rest(target: &str, rest: &[u8], location: &mut Vec<u8>) {
    let mut pieces = target.splitn(MAX_PLACEHOLDERS + 1, PATH_PLACEHOLDER).map(str::as_bytes);
    let first = pieces.next().unwrap_or_default();
    let bare_rest = rest.strip_prefix(b"/").unwrap_or(rest);
    if first.len() == target.len() {
        let (path, tail) = first.split_at(memchr2(b'?', b'#', first).unwrap_or(first.len()));
        location.extend_from_slice(path);
        location.extend_from_slice(if path.ends_with(b"/") { bare_rest } else { rest });
        location.extend_from_slice(tail);
        return;
    }
    let (mut has_query, mut has_fragment, mut before) = (false, false, first);
    location.extend_from_slice(first);
    for piece in pieces {
        has_query |= before.contains(&b'?');
        has_fragment |= before.contains(&b'#');
        if has_query && !has_fragment {
            let decoded: Cow<'_, [u8]> = percent_decode(bare_rest).into();
            location.extend(percent_encode(&decoded, ESCAPED_IN_QUERIES).flat_map(str::bytes));
        } else {
            location.extend_from_slice(bare_rest);
        }
        location.extend_from_slice(piece);
        before = piece;
    }
}

/// Adds the visitor's pairs byte for byte, before the fragment, but for names that are there already.
pub fn add_query(query: &[u8], location: &mut Vec<u8>) {
    let end = memchr(b'#', location).unwrap_or(location.len());
    let own_query = memchr(b'?', &location[..end]).map(|mark| &location[mark + 1..end]);
    let mut separator: &[u8] = match own_query {
        None => b"?",
        Some([] | [.., b'&']) => b"",
        Some(_) => b"&",
    };
    let mut own_names: SmallVec<[Cow<'_, [u8]>; 8]> =
        pairs(own_query.unwrap_or_default()).filter(|pair| !pair.is_empty()).map(name).collect();
    own_names.sort_unstable();

    let mut added = SmallVec::<[u8; 256]>::new();
    for pair in pairs(query).filter(|pair| own_names.binary_search(&name(pair)).is_err()) {
        added.extend_from_slice(separator);
        added.extend_from_slice(pair);
        separator = b"&";
    }
    drop(own_names);
    location.splice(end..end, added);
}

fn pairs(query: &[u8]) -> impl Iterator<Item = &[u8]> {
    query.split(|&byte| byte == b'&')
}

/// Decoded as the target's server will, so that `%72ef` cannot stand in for `ref`.
fn name(pair: &[u8]) -> Cow<'_, [u8]> {
    decoded(&pair[..memchr(b'=', pair).unwrap_or(pair.len())])
}

pub fn values_of<'a>(query: &'a [u8], wanted: &[u8]) -> impl Iterator<Item = Cow<'a, [u8]>> {
    pairs(query)
        .filter(move |pair| name(pair) == wanted)
        .map(|pair| decoded(memchr(b'=', pair).map_or(&[], |at| &pair[at + 1..])))
}

fn decoded(sent: &[u8]) -> Cow<'_, [u8]> {
    if !sent.contains(&b'+') {
        return percent_decode(sent).into();
    }
    let spaced: Vec<u8> = sent.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    percent_decode(&spaced).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_rest(target: &str, rest: &str) -> String {
        let mut location = Vec::new();
        write_with_rest(target, rest.as_bytes(), &mut location);
        String::from_utf8(location).unwrap()
    }

    fn with_query(target: &str, query: &str) -> String {
        let mut location = target.into();
        add_query(query.as_bytes(), &mut location);
        String::from_utf8(location).unwrap()
    }

    #[test]
    fn the_rest_goes_before_the_query_with_one_slash() {
        assert_eq!(with_rest("https://d.example/v2/?a=1#b", "/x/"), "https://d.example/v2/x/?a=1#b");
        assert_eq!(with_rest("https://d.example", "/@x"), "https://d.example/@x");
    }

    #[test]
    fn the_placeholder_is_encoded_in_a_query_only() {
        assert_eq!(with_rest("/s/{path}?q={path}#{path}", "/a%20b/c&d"), "/s/a%20b/c&d?q=a%20b%2Fc%26d#a%20b/c&d");
    }

    #[test]
    fn the_target_keeps_its_own_names() {
        assert_eq!(with_query("/a?ref=x#f?g", "%72ef=y&&g=1"), "/a?ref=x&&g=1#f?g");
        assert_eq!(with_query("/a?ref=x", "ref=y"), "/a?ref=x");
        assert_eq!(with_query("/a?", "b"), "/a?b");
        assert_eq!(with_query("/a#b?c", "c=1"), "/a?c=1#b?c");
    }
}
