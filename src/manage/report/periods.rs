//! The range of a report, and its periods in the reader's time zone.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde::Deserialize;

use super::{Period, ReportQuery};
use crate::manage::{Refusal, Result};
use crate::store::{Counts, SLOT_MILLISECONDS, Slot, slot_of};

/// More than a year of hours.
const MAX_PERIODS: usize = 10_000;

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

    /// Every period of the range, with zeros for the empty ones.
    pub fn series(&self, slots: &[(Slot, Counts)]) -> Result<Vec<Period>> {
        let start_of = |&(slot, _): &(Slot, Counts)| Timestamp::from_millisecond(slot * SLOT_MILLISECONDS).ok();
        // A node whose clock is ahead can have saved clicks after now.
        let present = Timestamp::now().max(slots.last().and_then(start_of).unwrap_or_default());
        let last = self.to.map_or(present, |to| to.saturating_sub(1.millisecond()).unwrap_or(to));
        let first = self
            .from
            .or_else(|| slots.iter().find(|(_, counts)| *counts != Counts::default()).and_then(start_of))
            .unwrap_or(last);

        let out_of_range = |_| Refusal::invalid("to", "and `from` must be between the years 1970 and 9000");
        let (mut start, mut slots) = (self.period_start(first).map_err(out_of_range)?, slots.iter().peekable());
        let mut periods = Vec::new();
        while start.timestamp() <= last.max(first) {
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
            start = next;
        }
        Ok(periods)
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
