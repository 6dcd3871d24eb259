//! Dates as products and spreadsheets write them. Nothing is guessed: `03/04/2025` is read in the order
//! that the caller names, or that the file's other dates show.

use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::transfer::row::quoted;
use crate::transfer::{ImportError, ImportOptions};

const YEAR_FIRST: [&str; 5] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y-%b-%d"];
/// With dots, the day is first everywhere.
const PLAIN: [&str; 8] =
    ["%d.%m.%Y", "%d. %m. %Y", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%d-%B-%Y", "%d-%b-%Y"];
const DAY_FIRST: [&str; 2] = ["%d/%m/%Y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 2] = ["%m/%d/%Y", "%m-%d-%Y"];
const TIMES: [&str; 6] = ["%I:%M:%S%.f %p", "%I:%M:%S%p", "%I:%M %p", "%I:%M%p", "%H:%M:%S%.f", "%H:%M"];

/// Spreadsheets count days from here.
const DAY_ZERO: DateTime = date(1899, 12, 30).at(0, 0, 0, 0);

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
}

/// What a file's dates show of their order.
#[derive(Default)]
pub struct Evidence {
    has_day_first: bool,
    has_month_first: bool,
    /// The first date that differs by the order, with its line.
    doubt: Option<(u64, String)>,
}

impl Evidence {
    pub fn note(&mut self, line: u64, text: &str) {
        // A weekday may come first.
        let text = text.trim_start_matches(|letter: char| letter.is_alphabetic() || matches!(letter, ',' | ' '));
        if !matches!(text.as_bytes(), [_, b'/' | b'-', ..] | [_, _, b'/' | b'-', ..]) {
            return;
        }
        match [DAY_FIRST, MONTH_FIRST].map(|formats| leading_date(text, &formats).map(|(date, _)| date)) {
            [Some(_), None] => self.has_day_first = true,
            [None, Some(_)] => self.has_month_first = true,
            [one, other] if one != other => drop(self.doubt.get_or_insert_with(|| (line, quoted(text)))),
            _ => {}
        }
    }
}

pub struct Calendar {
    /// Unset: no date in the file depends on it.
    order: Option<DateOrder>,
    zone: TimeZone,
}

impl Calendar {
    pub fn new(options: &ImportOptions) -> Result<Self, ImportError> {
        let unknown =
            |name| ImportError::option("tz", format_args!("{} is not a time zone such as Europe/Berlin", quoted(name)));
        let zone =
            options.tz.as_deref().map_or(Ok(TimeZone::UTC), |name| TimeZone::get(name).map_err(|_| unknown(name)))?;
        Ok(Self { order: options.dates, zone })
    }

    pub fn settle(&mut self, evidence: Evidence) -> Result<(), ImportError> {
        let (None, Some((line, text))) = (self.order, evidence.doubt) else { return Ok(()) };
        self.order = Some(match (evidence.has_day_first, evidence.has_month_first) {
            (true, false) => DateOrder::Dmy,
            (false, true) => DateOrder::Mdy,
            _ => {
                return Err(ImportError::layout(format_args!(
                    "line {line}: the date {text} is ambiguous; say whether the day or the month is first, \
                     with --dates dmy or --dates mdy"
                )));
            }
        });
        Ok(())
    }

    /// `None` for the ways in which databases and languages write no date.
    pub fn read(&self, text: &str) -> Result<Option<Timestamp>, &'static str> {
        if text == "0" || text.starts_with("0000-00-00") || text.starts_with("0001-01-01") {
            return Ok(None);
        }
        let time = (text.parse().ok())
            .or_else(|| text.starts_with("9999-12-3").then_some(Timestamp::MAX))
            .or_else(|| self.written(text))
            .or_else(|| self.numbered(text))
            .or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok());
        time.map(Some).ok_or("is not a date such as 2025-04-30 or 2025-04-30T09:00:00Z")
    }

    fn written(&self, text: &str) -> Option<Timestamp> {
        let is_weekday = |word: &str| {
            word.len() >= 3 && ["%A", "%a"].iter().any(|format| BrokenDownTime::parse(format, word).is_ok())
        };
        let words = text.split(|letter: char| letter == ',' || letter.is_whitespace());
        let words =
            words.enumerate().filter(|&(index, word)| !(matches!(word, "" | "at") || index == 0 && is_weekday(word)));
        let text = words.map(|(_, word)| without_ordinal(word)).collect::<Vec<_>>().join(" ");
        let formats: &[&[&str]] = match self.order {
            _ if text.bytes().take(4).all(|byte| byte.is_ascii_digit()) => &[&YEAR_FIRST],
            Some(DateOrder::Dmy) => &[&DAY_FIRST, &PLAIN],
            Some(DateOrder::Mdy) => &[&MONTH_FIRST, &["%m.%d.%Y"], &PLAIN],
            None => &[&DAY_FIRST, &MONTH_FIRST, &PLAIN],
        };
        let (date, rest) = formats.iter().find_map(|formats| leading_date(&text, formats))?;
        let rest = rest.trim_start_matches([' ', 'T']);
        let (time, rest) = leading(rest, &TIMES, |parsed| parsed.to_time().ok()).unwrap_or((Time::midnight(), rest));
        let (zone, time) = (rest.trim_start(), date.to_datetime(time));
        match zone.trim_start_matches("UTC").trim_start_matches("GMT").trim_start_matches('Z') {
            _ if zone.is_empty() => self.zone.to_timestamp(time).ok(),
            "" => TimeZone::UTC.to_timestamp(time).ok(),
            // A zone's name may follow its offset.
            offset => format!("{time}{}", offset.split(' ').next()?).parse().ok(),
        }
    }

    /// By its length: a spreadsheet's day, `20250430`, or Unix seconds or milliseconds.
    fn numbered(&self, text: &str) -> Option<Timestamp> {
        let number: f64 = text.replace(',', ".").parse().ok().filter(|_| !text.contains(['e', 'E']))?;
        match text.bytes().take_while(u8::is_ascii_digit).count() {
            5 => self.zone.to_timestamp(DAY_ZERO + SignedDuration::from_secs((number * 86_400.0).round() as i64)).ok(),
            8 => self.zone.to_timestamp(text.parse::<Date>().ok()?.into()).ok(),
            9 | 10 => Timestamp::from_millisecond((number * 1000.0).round() as i64).ok(),
            13 => Timestamp::from_millisecond(number as i64).ok(),
            _ => None,
        }
    }
}

fn without_ordinal(word: &str) -> &str {
    ["st", "nd", "rd", "th"]
        .iter()
        .find_map(|end| word.strip_suffix(end))
        .filter(|day| day.parse::<u8>().is_ok())
        .unwrap_or(word)
}

/// What the first format that fits makes of the text's start, and the rest of the text.
fn leading<'a, T>(
    text: &'a str,
    formats: &[&str],
    finish: impl Fn(BrokenDownTime) -> Option<T>,
) -> Option<(T, &'a str)> {
    formats.iter().find_map(|format| {
        let (parsed, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        let (read, rest) = text.split_at_checked(length)?;
        // A space in a format also matches none, which would make the 20th of `April 2025`.
        finish(parsed).filter(|_| read.matches(' ').count() >= format.matches(' ').count()).map(|value| (value, rest))
    })
}

fn leading_date<'a>(text: &'a str, formats: &[&str]) -> Option<(Date, &'a str)> {
    leading(text, formats, |parsed| {
        let year = parsed.year().filter(|year| matches!(year, 0..100 | 1900..))?;
        Date::new(if year < 100 { year + 2000 } else { year }, parsed.month()?, parsed.day()?).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        let calendar = Calendar { order: None, zone: TimeZone::get("Europe/Berlin").unwrap() };
        calendar.read(text).ok().map(|time| time.map(|time| time.to_string()).unwrap_or_default())
    }

    #[test]
    fn one_moment_is_read_in_any_spelling() {
        let spellings = "2025-04-30T13:30:00Z|2025-04-30T13:30:00+0000|2025-04-30 15:30|2025-04-30 13:30:00 UTC|2025/4/30 15:30:00|\
            2025-04-30 09:30:00 -0400 EDT|30.04.2025 15:30|30/04/25 15:30|4/30/2025 3:30 PM|4/30/2025, 3:30:00\u{202f}pm|\
            Apr 30, 2025 3:30PM|Wednesday, April 30th, 2025 at 15:30|30-Apr-25 15:30|30 April 2025 14:30 GMT+01:00|\
            Wed, 30 Apr 2025 09:30:00 EDT|1746019800|1746019800000|45777.6458333333";
        for text in spellings.split('|') {
            assert_eq!(read(text).as_deref(), Some("2025-04-30T13:30:00Z"), "{text}");
        }
        assert_eq!(read("20250430"), read("2025-04-30"));
        assert_eq!(read("0000-00-00 00:00:00").as_deref(), Some(""));
    }

    #[test]
    fn what_is_not_wholly_a_date_is_refused() {
        for text in
            ["31/02/2025", "2025", "April 2025", "2025-04-30 25:00", "2025-04-30 12:00 IST", "soon", "12345e300"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
