//! A report as a page shows it: its range, chart and breakdowns.

use std::fmt::Display;

use axum::response::Response;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};

use super::chart::Chart;
use super::{Form, User, download, page, refused};
use crate::manage::{Interval, Refusal, Report, ReportQuery, Result, Share};
use crate::transfer::report_csv;

/// Each with its name in the address, its label, and how many days it has.
const PRESETS: [(&str, &str, Option<i32>); 6] = [
    ("today", "Today", Some(1)),
    ("7d", "7 days", Some(7)),
    ("30d", "30 days", Some(30)),
    ("90d", "90 days", Some(90)),
    ("12m", "12 months", Some(365)),
    ("all", "All time", None),
];
const USUAL_PRESET: usize = 2;
const MOST_DAYS_BY_HOUR: i32 = 3;
const MOST_DAYS_BY_DAY: i32 = 370;

pub struct Range {
    /// Empty for dates that the user chose.
    pub preset: &'static str,
    /// With `from` and `to`.
    pub form: Form,
}

pub struct Summary {
    pub range: Range,
    pub report: Report,
    pub chart: Chart,
    /// Why the dates that were typed are not those shown.
    refusal: Option<Refusal>,
}

impl Range {
    pub fn of(user: &User) -> Self {
        if user.query.has("from") || user.query.has("to") {
            return Self { preset: "", form: user.view() };
        }
        Self::preset(
            user,
            PRESETS.iter().position(|(name, ..)| *name == user.query.get("range")).unwrap_or(USUAL_PRESET),
        )
    }

    fn preset(user: &User, index: usize) -> Self {
        let ((preset, _, days), today) = (PRESETS[index], user.zone.to_datetime(Timestamp::now()).date());
        let from = days.map(|days| today.saturating_sub((days - 1).days()).to_string());
        // An open end would take in the clicks that a wrong clock has dated ahead.
        let to = days.map(|_| today.to_string());
        Self { preset, form: user.view().with("from", from.unwrap_or_default()).with("to", to.unwrap_or_default()) }
    }

    pub fn is_custom(&self) -> bool {
        self.preset.is_empty()
    }

    /// The name, label and address of each preset.
    pub fn choices(&self, user: &User) -> Vec<(&'static str, &'static str, String)> {
        let url = |name| user.view().with("from", "").with("to", "").with("range", name).url(&user.path);
        PRESETS.iter().map(|&(name, label, _)| (name, label, url(name))).collect()
    }

    fn query(&self, user: &User) -> ReportQuery {
        let date = |name| self.form.get(name).parse::<Date>().ok();
        let last = date("to").unwrap_or_else(|| user.zone.to_datetime(Timestamp::now()).date());
        let interval = match date("from").map(|first| (last - first).get_days()) {
            Some(..MOST_DAYS_BY_HOUR) => Interval::Hour,
            Some(..MOST_DAYS_BY_DAY) | None => Interval::Day,
            Some(_) => Interval::Month,
        };
        ReportQuery {
            site: Some(user.site.clone()),
            tag: self.form.text("tag"),
            from: self.form.text("from"),
            to: self.form.text("to"),
            interval: Some(interval),
            tz: Some(user.zone_name().to_owned()),
            format: None,
        }
    }

    /// Faulty dates stay in their fields, above a report on the usual range.
    pub async fn summary(mut self, user: &User, code: Option<&str>) -> Result<Summary> {
        let (mut query, mut refusal) = (self.query(user), None);
        let report = match user.manager.report(&user.actor, code, &query).await {
            Err(cause) if matches!(cause.field.as_deref(), Some("from" | "to" | "interval")) => {
                self.form = self.form.refusing(&cause, &["from", "to"]);
                (query, refusal) = (Self::preset(user, USUAL_PRESET).query(user), Some(cause));
                user.manager.report(&user.actor, code, &query).await?
            }
            report => report?,
        };
        let chart = Chart::new(&report.series, query.interval.unwrap_or_default(), &user.zone);
        Ok(Summary { range: self, report, chart, refusal })
    }
}

impl Summary {
    pub fn respond<T: Display>(self, user: &User, template: impl FnOnce(Self) -> T) -> Result<Response> {
        match self.refusal.clone() {
            Some(refusal) => Ok(refused(refusal, template(self))),
            None if user.query.get("format") == "csv" => {
                Ok(download("text/csv; charset=utf-8", "clicks.csv", report_csv(&self.report)))
            }
            None => page(template(self)),
        }
    }

    pub fn breakdowns(&self) -> [(&'static str, Vec<Bar<'_>>); 5] {
        let Report { referrers, countries, devices, browsers, systems, clicks, .. } = &self.report;
        [
            ("Referrers", referrers),
            ("Countries", countries),
            ("Devices", devices),
            ("Browsers", browsers),
            ("Systems", systems),
        ]
        .map(|(title, shares)| (title, bars(shares, *clicks)))
    }
}

pub struct Bar<'a> {
    pub name: &'a str,
    pub clicks: u64,
    pub share: String,
    /// Of the longest.
    pub length: String,
}

fn bars(shares: &[Share], total: u64) -> Vec<Bar<'_>> {
    let most = shares.iter().map(|share| share.clicks).max().unwrap_or(0);
    let bars = shares.iter().map(|Share { name, clicks }| Bar {
        name,
        clicks: *clicks,
        share: percent(*clicks, total),
        length: percent(*clicks, most),
    });
    bars.collect()
}

pub fn percent(part: u64, whole: u64) -> String {
    let share = part as f64 * 100.0 / whole.max(1) as f64;
    format!("{share:.*}%", usize::from(share > 0.0 && share < 1.0))
}
