//! The range of a report, and its periods in the reader's time zone.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan, ZonedDateTime};
use serde::Deserialize;

use super::{Period, ReportQuery};
use crate::manage::{Refusal, Result};
use crate::store::{Counts, SLOT_MILLISECONDS, Slot, slot_of};

/// More than a year of hours.
const MAX_PERIODS: usize = 10_000;

/// Clicks that lie this long before the next come from a wrong clock, such as one that began in 1970.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_hours(24 * 365 * 5);

#[derive(Clone, Copy, Debug, Default, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Interval {
    Hour,
    #[default]
    Day,
    Week,
    Month,
}

pub struct Calendar {
    /// The range, widened to whole slots.
    pub slots: Range<Slot>,
    from: Option<Timestamp>,
    to: Option<Timestamp>,
    zone: TimeZone,
    interval: Interval,
}

impl Calendar {
    pub fn new(query: &ReportQuery) -> Result<Self> {
        let given = |text: &'_ Option<String>| text.clone().filter(|text| !text.is_empty());
        let zone = given(&query.tz).map_or(Ok(TimeZone::UTC), |name| zone(&name))?;
        let from = given(&query.from).map(|text| moment("from", &text, &zone, 0)).transpose()?;
        let to = given(&query.to).map(|text| moment("to", &text, &zone, 1)).transpose()?;
        if from.zip(to).is_some_and(|(from, to)| from >= to) {
            return Err(Refusal::invalid("from", "must be before `to`"));
        }
        let first = from.map_or(0, |from| slot_of(from.as_millisecond()).max(0));
        let end = slot_of(to.unwrap_or(Timestamp::MAX).as_millisecond() - 1).max(first) + 1;
        Ok(Self { slots: first..end, from, to, zone, interval: query.interval.unwrap_or_default() })
    }

    /// The periods of the range, with zeros for the empty ones. Clicks that a wrong clock saved have their periods
    /// too, but the way to them is not filled in, or it would be too long to show.
    pub fn series(&self, slots: &[(Slot, Counts)]) -> Result<Vec<Period>> {
        let start_of = |&(slot, _): &(Slot, Counts)| Timestamp::from_millisecond(slot * SLOT_MILLISECONDS).ok();
        let mut slots = slots.iter().filter(|(_, counts)| *counts != Counts::default()).peekable();
        let end = self.to.map_or_else(Timestamp::now, |to| to.saturating_sub(1.millisecond()).unwrap_or(to));
        let first = self.from.or_else(|| slots.peek().copied().and_then(start_of)).unwrap_or(end);

        let out_of_range = |_| Refusal::invalid("to", "and `from` must be between the years 1970 and 9000");
        let mut start = self.period_start(first).map_err(out_of_range)?;
        let mut periods = Vec::new();
        loop {
            if periods.len() == MAX_PERIODS {
                return Err(Refusal::invalid(
                    "interval",
                    format_args!("gives more than {MAX_PERIODS} periods; choose a longer one, or a shorter range"),
                ));
            }
            let (next, mut counts) = (self.next_start(&start).map_err(out_of_range)?, Counts::default());
            while let Some((_, of_slot)) =
                slots.next_if(|(slot, _)| slot * SLOT_MILLISECONDS < next.timestamp().as_millisecond())
            {
                counts.add(*of_slot);
            }
            let pattern = if matches!(self.interval, Interval::Hour) { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d" };
            periods.push(Period {
                at: start.timestamp(),
                clicks: counts.people,
                bots: counts.bots,
                label: start.strftime(pattern).to_string(),
            });

            let next_click = slots.peek().copied().and_then(start_of);
            let silence_ends = next_click.map_or(end, |click| click.min(end));
            let jumps_to = if next.timestamp() > end {
                let Some(click) = next_click else { return Ok(periods) };
                Some(click)
            } else {
                let is_long = silence_ends.duration_since(next.timestamp()) > LONGEST_SILENCE;
                (is_long && self.from.is_none()).then_some(silence_ends)
            };
            start = match jumps_to {
                Some(moment) => self.period_start(moment).map_err(out_of_range)?.max(next),
                None => next,
            };
        }
    }

    fn period_start(&self, moment: Timestamp) -> Result<ZonedDateTime, jiff::Error> {
        let local = moment.to_zoned_datetime(self.zone.clone());
        let date = match self.interval {
            Interval::Hour => {
                return local.checked_sub(local.time().duration_since(jiff::civil::time(local.hour(), 0, 0, 0)));
            }
            Interval::Day => local.date(),
            Interval::Week => local.date().checked_sub(local.weekday().to_monday_zero_offset().days())?,
            Interval::Month => local.date().first_of_month(),
        };
        date.to_zoned_datetime(self.zone.clone())
    }

    /// By the calendar, so that the day on which clocks change has 23 or 25 hours.
    fn next_start(&self, start: &ZonedDateTime) -> Result<ZonedDateTime, jiff::Error> {
        let step = match self.interval {
            Interval::Hour => {
                // Some zones move their clocks by half an hour.
                let later = start.checked_add(1.hour())?;
                return Ok(Some(self.period_start(later.timestamp())?)
                    .filter(|aligned| aligned > start)
                    .unwrap_or(later));
            }
            Interval::Day => 1.day(),
            Interval::Week => 1.week(),
            Interval::Month => 1.month(),
        };
        start.date().checked_add(step)?.to_zoned_datetime(self.zone.clone())
    }
}

/// In a query, a `+` that was not encoded arrives as a space.
fn zone(name: &str) -> Result<TimeZone> {
    let offset = || jiff::fmt::strtime::parse("%:z", name.replace(' ', "+")).ok()?.offset().map(Offset::to_time_zone);
    let found = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).or_else(offset);
    found
        .ok_or_else(|| Refusal::invalid("tz", "must be a time zone such as Europe/Berlin, or an offset such as +05:30"))
}

/// A date means its start, or the start of the day that is `days_later`.
fn moment(field: &str, text: &str, zone: &TimeZone, days_later: i64) -> Result<Timestamp> {
    let with_offset = || text.parse().or_else(|_| text.replace(' ', "+").parse()).ok();
    let local = || {
        let is_date = !text.contains(['T', 't', ' ']);
        let time: DateTime = if is_date {
            text.parse::<Date>().ok()?.checked_add(days_later.days()).ok()?.into()
        } else {
            text.parse().ok()?
        };
        zone.to_timestamp(time).ok()
    };
    with_offset().or_else(local).ok_or_else(|| {
        Refusal::invalid(field, "must be a date such as 2030-06-01, or a time such as 2030-06-01T12:00:00Z")
    })
}
