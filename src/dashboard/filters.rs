//! Formats for the templates.

use std::fmt::Display;

use askama::{Result, Values};

/// 1234567 is 1,234,567.
#[askama::filter_fn]
pub fn grouped(number: impl Display, _: &dyn Values) -> Result<String> {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    Ok(groups.join(","))
}

/// A URL as people say it.
#[askama::filter_fn]
pub fn bare(url: impl Display, _: &dyn Values) -> Result<String> {
    let url = url.to_string();
    Ok(url.strip_prefix("https://").unwrap_or(&url).to_owned())
}
