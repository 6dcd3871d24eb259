//! What was typed into a form or stands in a query, and what is wrong with it.

use std::str::FromStr;

use axum::body::Body;
use clap::ValueEnum;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use crate::extract;
use crate::manage::{Kind, Refusal, Result};

const MAX_FIELDS: usize = 10_000;

#[derive(Clone, Default)]
pub struct Form {
    pairs: Vec<(String, String)>,
    /// By field. The empty name is the whole form's.
    faults: Vec<(String, String)>,
}

impl Form {
    pub fn parse(encoded: &[u8]) -> Result<Self> {
        let pairs: Vec<_> = form_urlencoded::parse(encoded).into_owned().take(MAX_FIELDS + 1).collect();
        if pairs.len() > MAX_FIELDS {
            return Err(Refusal::new(Kind::TooLarge, format_args!("a form may have at most {MAX_FIELDS} fields")));
        }
        Ok(Self { pairs, faults: Vec::new() })
    }

    pub async fn read(body: Body, max_bytes: usize) -> Result<Self> {
        Self::parse(&extract::bytes(body, max_bytes).await?)
    }

    pub fn pairs(&self) -> &[(String, String)] {
        &self.pairs
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        self.pairs.iter().filter(|(key, _)| key == name).map(|(_, value)| value.as_str()).collect()
    }

    pub fn all_mut(&mut self, name: &str) -> impl Iterator<Item = &mut String> {
        self.pairs.iter_mut().filter(move |(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn get(&self, name: &str) -> &str {
        self.all(name).first().copied().unwrap_or_default()
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name) == value
    }

    pub fn has(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    /// Trimmed, unless that leaves nothing.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name).trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn number<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let parse = |text: String| text.parse().map_err(|_| Refusal::invalid(name, format_args!("must be {expected}")));
        self.text(name).map(parse).transpose()
    }

    pub fn choice<T: ValueEnum>(&self, name: &str) -> Result<T> {
        T::from_str(self.get(name), false).map_err(|_| Refusal::invalid(name, "is none of those offered"))
    }

    /// These fields, where they are filled in, as the API would read them from a query.
    pub fn read_as<T: DeserializeOwned>(&self, names: &[&str]) -> Result<T> {
        let wanted = names.iter().fold(Self::default(), |wanted, name| wanted.with(name, self.get(name).trim()));
        extract::query(wanted.encoded().as_bytes())
    }

    /// Fields that repeat together, without the rows that are blank.
    pub fn rows(&self, names: &[&str]) -> Vec<Vec<&str>> {
        let columns: Vec<_> = names.iter().map(|name| self.all(name)).collect();
        let row = |index| columns.iter().map(|column| column.get(index).copied().unwrap_or_default()).collect();
        let rows = (0..columns.iter().map(Vec::len).max().unwrap_or(0)).map(row);
        rows.filter(|row: &Vec<&str>| row.iter().any(|cell| !cell.is_empty())).collect()
    }

    pub fn push(&mut self, name: &str, value: impl ToString) {
        self.pairs.push((name.to_owned(), value.to_string()));
    }

    /// An empty value removes the field.
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.pairs.retain(|(key, _)| key != name);
        self.pairs.extend(Some((name.to_owned(), value.to_string())).filter(|(_, value)| !value.is_empty()));
        self
    }

    pub fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.pairs).finish()
    }

    pub fn url(&self, path: &str) -> String {
        let joint = if path.contains('?') { '&' } else { '?' };
        if self.pairs.is_empty() { path.to_owned() } else { format!("{path}{joint}{}", self.encoded()) }
    }

    pub fn note(&mut self, field: &str, fault: String) {
        self.faults.push((field.to_owned(), fault));
    }

    /// Puts the refusal beside its field, if that is one of those shown, and otherwise above them all.
    pub fn refusing(mut self, refusal: &Refusal, shown: &[&str]) -> Self {
        self.note(
            refusal.field.as_deref().filter(|field| shown.contains(field)).unwrap_or_default(),
            refusal.as_sentence(),
        );
        self
    }

    pub fn fault(&self, field: &str) -> Option<&str> {
        self.faults.iter().find(|(name, _)| name == field).map(|(_, fault)| fault.as_str())
    }

    pub fn first_fault(&self) -> &str {
        self.faults.first().map_or("", |(_, fault)| fault)
    }

    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }

    /// Whether a fold with these fields has anything to show.
    pub fn uses(&self, names: &str) -> bool {
        names.split(' ').any(|name| self.fault(name).is_some() || !self.rows(&[name]).is_empty())
    }
}

/// Reads a `datetime-local` field.
pub fn read_time(field: &str, typed: &str, zone: &TimeZone) -> Result<Option<Timestamp>> {
    let parse = |text: &str| text.parse::<DateTime>().and_then(|time| zone.to_timestamp(time));
    let time = Some(typed.trim()).filter(|text| !text.is_empty()).map(parse).transpose();
    time.map_err(|_| Refusal::invalid(field, "must be a date and time, such as 2030-06-01T12:00"))
}

pub fn write_time(at: Option<Timestamp>, zone: &TimeZone) -> String {
    let write = |time: DateTime| {
        time.strftime(if time.second() == 0 { "%Y-%m-%dT%H:%M" } else { "%Y-%m-%dT%H:%M:%S" }).to_string()
    };
    at.map(|at| write(zone.to_datetime(at))).unwrap_or_default()
}

/// Reads a list with commas, in which `\,` is a comma that belongs to an item.
pub fn read_list(typed: &str) -> Vec<String> {
    let guarded = typed.replace("\\,", "\0");
    guarded.split(',').map(|item| item.trim().replace('\0', ",")).filter(|item| !item.is_empty()).collect()
}

pub fn write_list(items: &[String]) -> String {
    let item = |item: &String| item.replace(',', "\\,") + if item.ends_with('\\') { " " } else { "" };
    items.iter().map(item).collect::<Vec<_>>().join(", ")
}
