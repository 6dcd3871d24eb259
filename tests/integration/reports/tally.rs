//! What reports should say, worked out from a plain list of visits, with a calendar of its own.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::*;

const QUARTER: i64 = 900;
const HOUR: i64 = 3600;
const DAY: i64 = 86_400;
const BREAKDOWNS: [&str; 5] = ["referrers", "countries", "devices", "browsers", "systems"];

pub fn seconds(time: &str) -> i64 {
    time.parse::<Timestamp>().unwrap().as_second()
}

fn written(seconds: i64) -> String {
    Timestamp::from_second(seconds).unwrap().to_string()
}

pub struct Link {
    pub site: &'static str,
    pub code: String,
    pub is_anns: bool,
    pub is_tagged: bool,
}

pub struct Visit<'a> {
    pub at: i64,
    pub link: &'a Link,
    pub person: Option<Person>,
}

pub struct Person {
    pub identity: (usize, &'static str),
    /// One for each of the breakdowns.
    pub names: [&'static str; 5],
}

/// A question about time, and the range that it means.
pub struct View {
    pub query: String,
    zone: &'static str,
    interval: &'static str,
    from: Option<i64>,
    to: Option<i64>,
}

impl View {
    pub fn all(zone: &'static str, interval: &'static str) -> Self {
        Self { query: format!("tz={}&interval={interval}", encoded(zone)), zone, interval, from: None, to: None }
    }

    /// Each end as it is typed, and as it is meant.
    pub fn between(self, from: [&str; 2], to: [&str; 2]) -> Self {
        let query = format!("{}&from={}&to={}", self.query, encoded(from[0]), encoded(to[0]));
        Self { query, from: Some(seconds(from[1])), to: Some(seconds(to[1])), ..self }
    }

    /// Changes exactly where a period begins.
    fn period_at(&self, at: i64) -> (i64, i64) {
        const SUMMER_OF_2030: std::ops::Range<i64> = 1_901_149_200..1_919_293_200;
        let offset = match self.zone {
            "Europe/Berlin" if SUMMER_OF_2030.contains(&at) => 2 * HOUR,
            "Europe/Berlin" => HOUR,
            "Asia/Kolkata" => 5 * HOUR + 2 * QUARTER,
            "+05:45" => 5 * HOUR + 3 * QUARTER,
            "UTC" => 0,
            other => panic!("no rule for {other}"),
        };
        let local = at + offset;
        match self.interval {
            "hour" => (local / HOUR, offset),
            "day" => (local / DAY, 0),
            // 1970 began on a Thursday.
            "week" => ((local / DAY + 3) / 7, 0),
            _ => (written(local)[5..7].parse().unwrap(), 0),
        }
    }

    fn series(&self, visits: &[&Visit<'_>], now: i64) -> Value {
        let first = self.from.or(visits.first().map(|visit| visit.at)).unwrap_or(now) / QUARTER * QUARTER;
        let begins = |at: &i64| self.period_at(*at) != self.period_at(at - QUARTER);
        let start = (0..).map(|back| first - back * QUARTER).find(begins).unwrap();
        let starts: Vec<i64> = (start..self.to.unwrap_or(now)).step_by(QUARTER as usize).filter(begins).collect();
        let period_of = |visit: &Visit<'_>| starts.partition_point(|&start| start <= visit.at) - 1;
        let counts = counted(visits.iter().map(|visit| (period_of(visit), visit.person.is_some())));
        let count = |period, is_person| counts.get(&(period, is_person)).copied().unwrap_or(0);
        let period =
            |(index, &at)| json!({"at": written(at), "clicks": count(index, true), "bots": count(index, false)});
        starts.iter().enumerate().map(period).collect()
    }

    /// Holds a report to the visits of its subject, which are in order of time.
    pub fn check<'a>(&self, subject: &str, report: &Value, visits: impl Iterator<Item = &'a Visit<'a>>, now: i64) {
        let what = format!("{subject}, {}", self.query);
        let range = self.from.unwrap_or(0)..self.to.unwrap_or(i64::MAX);
        let visits: Vec<_> = visits.filter(|visit| range.contains(&visit.at)).collect();
        let people: Vec<_> = visits.iter().filter_map(|visit| visit.person.as_ref()).collect();
        assert_eq!(report["clicks"], people.len(), "{what}");
        assert_eq!(report["bots"], visits.len() - people.len(), "{what}");
        assert_eq!(report["series"], self.series(&visits, now), "{what}");

        // Of a hundred visitors, five share their marks once in ten million stores.
        let visitors = people.iter().map(|person| person.identity).collect::<BTreeSet<_>>().len() as u64;
        let estimate = report["visitors"].as_u64().unwrap();
        assert!((visitors.saturating_sub(4)..=visitors).contains(&estimate), "{what}: {estimate} of {visitors}");

        for (index, section) in BREAKDOWNS.into_iter().enumerate() {
            let shown = rows(report, section);
            assert!(shown.iter().filter(|row| row.0 != "other").is_sorted_by(|a, b| a.1 >= b.1), "{what}: {shown:?}");
            assert_eq!(BTreeMap::from_iter(shown), counted(people.iter().map(|it| it.names[index])), "{what}");
        }

        if report["top_links"].is_null() {
            return assert_eq!(subject, "link");
        }
        // Links with equal counts may come in any order.
        let by_link = counted(visits.iter().filter(|visit| visit.person.is_some()).map(|visit| &*visit.link.code));
        let mut most: Vec<u64> = by_link.values().copied().collect();
        most.sort_by(|a, b| b.cmp(a));
        most.truncate(20);
        let top = rows(report, "top_links");
        assert_eq!(top.iter().map(|row| row.1).collect::<Vec<_>>(), most, "{what}");
        assert!(top.iter().all(|(code, clicks)| by_link[code] == *clicks), "{what}: {top:?}");
    }
}
