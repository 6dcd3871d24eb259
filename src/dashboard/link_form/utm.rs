//! UTM parameters, which are no field of a link but a part of its targets.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::dashboard::Form;

const NAMES: [&str; 5] = ["utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content"];
const TARGETS: [&str; 3] = ["long_url", "rule_url", "variant_url"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The form, with the parameters that are filled in set in each target that is a web page.
pub fn fold_into_targets(typed: &Form) -> Form {
    let mut form = typed.clone();
    for (name, value) in NAMES.into_iter().filter_map(|name| Some((name, typed.text(name)?))) {
        for input in TARGETS {
            let is_web =
                |url: &&mut String| ["http:", "https:", "/"].iter().any(|it| url.trim().to_lowercase().starts_with(it));
            form.all_mut(input).filter(is_web).for_each(|url| *url = with_parameter(url.trim(), name, &value));
        }
    }
    form
}

/// Every other byte stays as it was typed.
fn with_parameter(url: &str, name: &str, value: &str) -> String {
    let (url, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
    let (page, query) = url.split_once('?').unwrap_or((url, ""));
    let added = format!("{name}={}", utf8_percent_encode(value, ESCAPED));
    let kept = query.split_terminator('&').filter(|pair| pair.split('=').next() != Some(name));
    format!("{page}?{}{fragment}", kept.chain([added.as_str()]).collect::<Vec<_>>().join("&"))
}
