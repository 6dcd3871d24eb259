//! Where a link leads: checked as a browser would read it, and kept as it was given.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use url::{ParseError, Position, Url};

const MAX_TARGET_BYTES: usize = 8192;

/// Where a prefix link puts the rest of the path.
pub const PATH_PLACEHOLDER: &str = "{path}";

const ESCAPED_IN_HEADERS: &AsciiSet = &CONTROLS.add(b' ');

/// Printable ASCII, fit for a `Location` header as it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetFault {
    #[error("is empty")]
    Empty,
    #[error("is longer than {MAX_TARGET_BYTES} bytes")]
    TooLong,
    #[error("holds a control character")]
    Control,
    #[error("has no scheme: begin with https://, or with a single / for a path on the same site")]
    NoScheme,
    #[error("has the scheme `{0}`, which is not allowed")]
    Scheme(String),
    #[error("holds credentials (a name or password before @)")]
    Credentials,
    #[error("is not a valid URL: {0}")]
    Invalid(ParseError),
}

impl Target {
    pub fn parse(given: &str, further_schemes: &[Scheme]) -> Result<Self, TargetFault> {
        let given = given.trim_ascii();
        if given.is_empty() {
            return Err(TargetFault::Empty);
        }
        if given.len() > MAX_TARGET_BYTES {
            return Err(TargetFault::TooLong);
        }
        if given.chars().any(char::is_control) {
            return Err(TargetFault::Control);
        }
        let spelled = if leaves_the_host(given.as_bytes()) {
            return Err(TargetFault::NoScheme);
        } else if given.starts_with('/') {
            Cow::Borrowed(given)
        } else {
            absolute(given, further_schemes)?
        };
        let encoded = encode_for_header(&spelled).into_owned();
        if encoded.len() > MAX_TARGET_BYTES {
            return Err(TargetFault::TooLong);
        }
        Ok(Self(encoded))
    }

    /// For a target that was parsed before it was stored.
    pub fn trusted(target: String) -> Self {
        Self(target)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether a visitor's path can be added without any say in the host.
    pub fn can_take_a_path(&self) -> bool {
        let fixed = self.0.split_once(PATH_PLACEHOLDER).map(|(fixed, _)| fixed);
        let text = fixed.unwrap_or(&self.0);
        if text.starts_with('/') {
            return true;
        }
        match authority_span(text) {
            Some(span) => !span.is_empty() && (fixed.is_none() || span.end < text.len()),
            // `tel:{path}` has no host to change, but `app:` followed by `//host` would gain one.
            None => fixed.is_some() && ["mailto:", "tel:", "sms:"].iter().any(|scheme| text.starts_with(scheme)),
        }
    }
}

/// Percent-encodes spaces and non-ASCII bytes, and nothing else.
pub fn encode_for_header(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, ESCAPED_IN_HEADERS).into()
}

/// Whether a browser would read this `Location` as another host's address, though it looks like a path.
pub(super) fn leaves_the_host(location: &[u8]) -> bool {
    matches!(location, [b'/', b'/' | b'\\', ..])
}

fn absolute<'a>(given: &'a str, further_schemes: &[Scheme]) -> Result<Cow<'a, str>, TargetFault> {
    let url = Url::parse(given).map_err(|error| match error {
        ParseError::RelativeUrlWithoutBase => TargetFault::NoScheme,
        other => TargetFault::Invalid(other),
    })?;
    let scheme = url.scheme();
    let is_web = matches!(scheme, "http" | "https");
    if !is_web && !matches!(scheme, "mailto" | "tel" | "sms") && further_schemes.iter().all(|listed| listed.0 != scheme)
    {
        // `example.com:8080/a` parses with `example.com` as its scheme.
        let is_port = url.path().split('/').next().is_some_and(|text| text.parse::<u16>().is_ok());
        return Err(if is_port { TargetFault::NoScheme } else { TargetFault::Scheme(scheme.to_owned()) });
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(TargetFault::Credentials);
    }
    if !is_web {
        return Ok(given.into());
    }
    Ok(match authority_span(given) {
        Some(span) if given[span.clone()].is_ascii() => given.into(),
        Some(span) => {
            let punycode = &url[Position::BeforeHost..Position::AfterPort];
            [&given[..span.start], punycode, &given[span.end..]].concat().into()
        }
        // Typed, `http:example.com` names a host; as a `Location` it would be a relative path.
        None => {
            let (scheme, rest) = given.split_at(scheme.len() + 1);
            absolute(&format!("{scheme}//{}", rest.trim_start_matches(['/', '\\'])), &[])?.into_owned().into()
        }
    })
}

/// Where the host and port stand in `scheme://host:port/...`. Browsers take `\` for `/`.
pub(super) fn authority_span(target: &str) -> Option<Range<usize>> {
    let bytes = target.as_bytes();
    let after_scheme = bytes.iter().position(|&byte| byte == b':')? + 1;
    let slashes = bytes[after_scheme..].iter().take_while(|byte| matches!(byte, b'/' | b'\\')).count();
    let start = after_scheme + slashes;
    let length = bytes[start..].iter().take_while(|byte| !matches!(byte, b'/' | b'\\' | b'?' | b'#')).count();
    (slashes >= 2).then_some(start..start + length)
}

/// A scheme that the operator allows besides the usual ones.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Scheme(String);

impl TryFrom<String> for Scheme {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim_end_matches([':', '/']).to_ascii_lowercase();
        if matches!(name.as_str(), "javascript" | "vbscript" | "data") {
            return Err(format!("`{name}` would run code in a visitor's browser"));
        }
        match Url::parse(&format!("{name}://host")) {
            Ok(url) if url.scheme() == name => Ok(Self(name)),
            _ => Err(format!("`{text}` is not a scheme such as `slack`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_host_without_slashes_gets_them() {
        let target = Target::parse("http:bücher.example/a", &[]).unwrap();
        assert_eq!(target.as_str(), "http://xn--bcher-kva.example/a");
    }

    #[test]
    fn the_placeholder_may_not_touch_the_host() {
        let can = |text| Target::parse(text, &[]).unwrap().can_take_a_path();
        assert!(can("https://a.example") && can("https://a.example/{path}") && can("https://a.example?q={path}"));
        assert!(can("/{path}") && can("tel:{path}"));
        assert!(!can("https://a.example{path}") && !can("https://{path}.example/") && !can("mailto:a@example.com"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_browser_lands_where_typing_would(given in "(https?|HTTP):[/\\\\]{0,3}[aBü.:@0-9]{1,6}[/\\\\?#%2eé .a]{0,12}") {
            if let Ok(target) = Target::parse(&given, &[]) {
                for base in ["http://short.example/x", "https://short.example/x"] {
                    prop_assert_eq!(Url::parse(base)?.join(target.as_str())?, Url::parse(&given)?);
                }
                prop_assert_eq!(Target::parse(target.as_str(), &[]), Ok(target));
            }
        }
    }
}
