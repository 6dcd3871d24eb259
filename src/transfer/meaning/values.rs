//! Flags, counts, statuses and lists, as products and spreadsheets write them.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::link::Status;
use crate::transfer::row::printable;

/// Sums of counts must fit the store's integers.
const MAX_COUNT: f64 = 1e12;

/// Far more tags or codes than a link may have, so a list that is cut here is still refused.
const MAX_ITEMS: usize = 1000;

/// In order of preference.
const LIST_SEPARATORS: [char; 3] = ['|', ',', ';'];

fn is_among(text: &str, words: &str) -> bool {
    words.split(' ').any(|word| text.eq_ignore_ascii_case(word))
}

pub fn is_nothing(text: &str) -> bool {
    text.len() <= 5 && is_among(text, r"- – — null \N none nil n/a na nan #n/a never")
}

pub fn flag(text: &str) -> Result<bool, &'static str> {
    match text {
        _ if is_among(text, "false 0 no n f off falsch faux falso nein non") => Ok(false),
        _ if is_among(text, "true 1 yes y t on x wahr vrai verdadero ja oui") => Ok(true),
        _ => Err("is neither true nor false"),
    }
}

/// A count has no fraction, so `1.234` and `1,234` can only be a thousand and more.
pub fn count<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    let is_grouping = |mark: char| matches!(mark, ',' | '.' | '\'' | '’') || mark.is_whitespace();
    let ungrouped = |whole: &str| {
        let (first, last) = (whole.split(is_grouping).next()?, whole.rsplit(is_grouping).next()?);
        let is_grouped = first.len() <= 3 && !first.starts_with('0') && last.len() == 3;
        is_grouped.then(|| whole.replace(is_grouping, "").parse::<u64>().ok())?
    };
    let whole = [".0", ",0", ".00", ",00"].iter().find_map(|zeros| text.strip_suffix(zeros)).unwrap_or(text);
    let number = ungrouped(whole).map(|number| number as f64).or_else(|| whole.replace(',', ".").parse().ok());
    let number = number.filter(|number| *number >= 0.0 && number.fract() == 0.0).ok_or("is not a whole number")?;
    T::try_from(number as u64).ok().filter(|_| number <= MAX_COUNT).ok_or("is too large")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Redirect(Status),
    On,
    Archived,
    Off,
}

pub fn state(text: &str) -> Result<State, &'static str> {
    let number = count::<u16>(text.split(' ').next().unwrap_or_default()).ok();
    Ok(match number.map(Status::try_from) {
        Some(status) => State::Redirect(status?),
        None if is_among(text, "permanent") => State::Redirect(Status::MovedPermanently),
        None if is_among(text, "temporary") => State::Redirect(Status::Found),
        None if is_among(text, "active enabled live published") => State::On,
        None if is_among(text, "archived hidden") => State::Archived,
        None if is_among(text, "disabled inactive deactivated paused blocked banned expired deleted") => State::Off,
        None => return Err("is neither a redirect's status nor a word such as active, archived or disabled"),
    })
}

pub fn json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| format!("is not valid: {}", printable(error)))
}

/// A JSON list, or texts with a separator between them.
pub fn list(text: &str) -> Vec<String> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Item {
        Text(String),
        Named { name: String },
    }
    if let Some(Ok(items)) = text.starts_with('[').then(|| serde_json::from_str::<Vec<Item>>(text)) {
        return items.into_iter().take(MAX_ITEMS).map(|(Item::Text(name) | Item::Named { name })| name).collect();
    }
    let separator = LIST_SEPARATORS.into_iter().find(|&separator| text.contains(separator)).unwrap_or(',');
    text.split(separator).map(str::trim).filter(|item| !item.is_empty()).take(MAX_ITEMS).map(str::to_owned).collect()
}

/// What [`list`] reads back exactly, and plain where it can be.
pub fn joined(items: &[String]) -> String {
    let plain = items.join(", ");
    if list(&plain) == items { plain } else { serde_json::Value::from(items).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_read_in_any_spelling() {
        for text in [
            "1234",
            "1,234",
            "1.234",
            "1 234",
            "1\u{202f}234",
            "1'234",
            "1234.0",
            "1.234,00",
            "1,234.00",
            "1.234E+03",
            "+1234",
        ] {
            assert_eq!(count(text), Ok(1234_u64), "{text}");
        }
        assert_eq!((count("1,23,456"), count("0.000"), count("12.0")), (Ok(123_456_u64), Ok(0_u64), Ok(12_u64)));
        for text in ["1.5", "12,34", "1.2K", "-3", "1e30", "inf"] {
            assert!(count::<u64>(text).is_err(), "{text}");
        }
    }
}
