//! Holds a history to the promises. It knows nothing of how a node works.
//!
//! - P1: an acknowledged write is never lost.
//! - P2: its node shows it at once, every node that reaches the store within a second, and none goes back.
//! - P3: no fault of Redis excuses a wrong answer, or the lack of one.
//! - P4: without the store, pages and cached links work, no link is reported missing, and writes get 503.
//! - P5: a burst on a cold link costs one store read, and pages cost none.
//! - P6: no click counts twice, and only a crash loses any: those of its last 5 s.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::fleet::{CLICKS_DROPPED, TIERS};
use super::history::{ABSENT, Call, DELETED, Fault, History, Kind, NODES, ROOMY_NODE, Span, State};

/// The second of P2 is counted in a node's unbroken round trips to the store, with this pause after
/// each. So it stretches on a machine that is too loaded to keep time.
pub const PULSE_EVERY: Duration = Duration::from_millis(50);
const PULSES_IN_A_SECOND: usize = 20;

/// After this, even a node that is cut off must not deny a new link.
const SILENCE: Duration = Duration::from_millis(5010);
const LOST_IN_A_CRASH: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Report {
    violations: BTreeMap<&'static str, Vec<String>>,
    figures: BTreeMap<String, u64>,
}

impl Report {
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    fn require(&mut self, holds: bool, promise: &'static str, evidence: impl fmt::Debug) {
        if !holds {
            self.violations.entry(promise).or_default().push(format!("{evidence:?}"));
        }
    }

    fn count(&mut self, name: &str, amount: u64) {
        *self.figures.entry(name.to_owned()).or_default() += amount;
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.figures.iter().try_for_each(|(name, value)| writeln!(f, "{value:>8} {name}"))?;
        for (promise, cases) in &self.violations {
            writeln!(f, "BROKEN {} times: {promise}", cases.len())?;
            cases.iter().take(3).try_for_each(|case| writeln!(f, "    {case}"))?;
        }
        Ok(())
    }
}

/// Figures that show that the run put a promise to the test.
const DUE: &str = "visits that had to show another node's write";
const WITHOUT_REDIS: &str = "redirects during a fault of Redis";
const WITHOUT_STORE: &str = "cached redirects while the store was away";
const REFUSED: &str = "writes refused with 503";
const EXACT: &str = "links whose count had to be exact";

pub fn check(history: &History) -> Report {
    let mut checker = Checker { history, pulses: Default::default(), report: Report::default() };
    let mut by_code = BTreeMap::<&str, Vec<&Call>>::new();
    for call in &history.calls {
        checker.availability(call);
        match call.kind {
            Kind::Pulse => checker.pulses[call.node].push(call),
            Kind::Page => {}
            _ => by_code.entry(&call.code).or_default().push(call),
        }
    }
    for calls in by_code.values() {
        checker.states(calls);
        checker.cached_links(calls);
    }
    for (code, &counted) in &history.clicks {
        match by_code.get(code.as_str()) {
            Some(calls) => checker.clicks(code, counted, calls.iter().copied()),
            None => checker.clicks("the site", counted, history.calls.iter()),
        }
    }

    let mut report = checker.report;
    for cost in &history.costs {
        report.require(cost.of_a_burst <= 1, "P5: a burst costs one read", (cost.node, cost.of_a_burst));
        report.require(cost.of_pages == 0, "P5: pages cost no read", (cost.node, cost.of_pages));
    }
    report.require(history.metrics[CLICKS_DROPPED] == 0, "P6: no click is dropped", &history.metrics);
    history.metrics.iter().for_each(|(name, &value)| report.count(name, value));
    for outage in &history.outages {
        report.count(&format!("faults: {}", format!("{:?}", outage.fault).split('(').next().unwrap()), 1);
    }
    for figure in [DUE, WITHOUT_REDIS, WITHOUT_STORE, REFUSED, EXACT].into_iter().chain(TIERS) {
        report.require(report.figures.get(figure) > Some(&0), "the run tries every promise and tier", figure);
    }
    report
}

struct Checker<'a> {
    history: &'a History,
    pulses: [Vec<&'a Call>; NODES],
    report: Report,
}

impl Checker<'_> {
    fn felt(&self, span: Span, applies: impl Fn(Fault) -> bool) -> bool {
        self.history.outages.iter().any(|outage| applies(outage.fault) && outage.felt.overlaps(span))
    }

    fn held(&self, span: Span, applies: impl Fn(Fault) -> bool) -> bool {
        self.history.outages.iter().any(|outage| applies(outage.fault) && outage.held.contains(span))
    }

    /// Every failure needs a fault that explains it.
    fn availability(&mut self, call: &Call) {
        let Call { kind, node, span, .. } = *call;
        let is_allowed = match (kind, call.status) {
            (_, None) => self.felt(span, |fault| fault.ends(node)),
            (Kind::Visit, Some(503)) => self.felt(span, |fault| fault.keeps_from_the_store(node)),
            (Kind::Visit, Some(status)) => matches!(status, 302 | 404),
            (Kind::Page, Some(status)) => status == 200,
            // A write also waits for the standby, and for a lock that a stalled node holds.
            (_, Some(503)) => self.felt(span, |fault| !fault.is_of_redis()),
            (_, Some(status)) => matches!(status, 200 | 201 | 204 | 404 | 412),
        };
        self.report.require(is_allowed, "P3, P4: only a fault of a node or the store fails a request", call);

        match kind {
            Kind::Write(_) if call.succeeded() => {
                let is_away = self.held(span, |fault| fault.keeps_from_the_store(node) || fault == Fault::KillStandby);
                self.report.require(!is_away, "P1, P4: no write is acknowledged that cannot be synced", call);
                self.report.count("writes acknowledged", 1);
            }
            Kind::Write(_) if call.status == Some(503) => self.report.count(REFUSED, 1),
            Kind::Visit => {
                self.report.count(&format!("visits answered {}", call.status.unwrap_or_default()), 1);
                self.report.count(WITHOUT_REDIS, (call.succeeded() && self.held(span, Fault::is_of_redis)).into());
            }
            Kind::Page => self.report.count("pages served", call.succeeded().into()),
            _ => {}
        }
    }

    /// When a node has reached the store for a second since `time`.
    fn a_second_after(&self, time: Duration, node: usize) -> Option<Duration> {
        let pulses = &self.pulses[node];
        let later = &pulses[pulses.partition_point(|pulse| pulse.span.began < time)..];
        let unbroken = later.windows(PULSES_IN_A_SECOND).find(|run| run.iter().all(|pulse| pulse.succeeded()))?;
        unbroken.last().map(|pulse| pulse.span.ended)
    }

    /// Each answer about one link shows a state that was written, and none older than it must.
    fn states(&mut self, calls: &[&Call]) {
        let writes: Vec<(State, &Call)> = calls
            .iter()
            .filter_map(|&call| if let Kind::Write(state) = call.kind { Some((state, call)) } else { None })
            .collect();
        let mut acknowledged = Floor::default();
        let [mut own, mut due, mut seen] = <[[Floor; NODES]; 3]>::default();
        for &(state, write) in writes.iter().filter(|(_, write)| write.succeeded()) {
            acknowledged.raise(write.span.ended, state);
            own[write.node].raise(write.span.ended, state);
            for node in (0..NODES).filter(|&node| node != write.node) {
                due[node].raise(self.a_second_after(write.span.ended, node).unwrap_or(Duration::MAX), state);
            }
        }

        for call in calls.iter().filter(|call| matches!(call.kind, Kind::Visit | Kind::Read)) {
            let Call { node, span: Span { began, ended }, .. } = **call;
            let floors = if call.kind == Kind::Read {
                vec![("P1: the store keeps an acknowledged write", acknowledged.at(began))]
            } else {
                let long_known = acknowledged.at(began.saturating_sub(SILENCE)).min((call.status == Some(404)).into());
                vec![
                    ("P2: the node that took a write shows it at once", own[node].at(began)),
                    ("P2, P3: every node shows a write within a second", due[node].at(began)),
                    ("P2, P3: no node goes back", seen[node].at(began)),
                    ("P4: no link is reported missing", long_known),
                ]
            };
            let was_tried = |state| {
                let could_land = |write: &Call| write.span.began < ended && write.status != Some(412);
                writes.iter().any(|&(tried, write)| tried == state && could_land(write))
            };
            let state = match call.status {
                // A miss is taken as the earliest state that would be right.
                Some(404) if floors.iter().any(|&(_, floor)| floor > ABSENT) && was_tried(DELETED) => DELETED,
                Some(404) => ABSENT,
                _ if call.succeeded() => {
                    self.report.require(
                        call.shown.is_some_and(was_tried),
                        "P3: a target is one that was written",
                        call,
                    );
                    call.shown.unwrap_or(ABSENT)
                }
                _ => continue,
            };
            for (promise, floor) in floors {
                self.report.require(state >= floor, promise, format_args!("expected state {floor} or later: {call:?}"));
            }
            if call.kind == Kind::Visit {
                seen[node].raise(ended, state);
                self.report.count(DUE, (due[node].at(began) > ABSENT).into());
            }
        }
    }

    /// The node with room for all links never needs the store for one that it has served and that has not changed.
    fn cached_links(&mut self, calls: &[&Call]) {
        if calls.iter().filter(|call| matches!(call.kind, Kind::Write(_))).count() != 1 {
            return;
        }
        let mut served: Option<Span> = None;
        for call in calls.iter().filter(|call| call.kind == Kind::Visit && call.node == ROOMY_NODE) {
            let is_cached = served.is_some_and(|served| {
                let since = Span { began: served.began, ended: call.span.ended };
                served.ended < call.span.began && !self.felt(since, |fault| fault.ends(ROOMY_NODE))
            });
            if is_cached {
                self.report.require(call.succeeded(), "P4: a cached link works without the store", call);
                let is_away = self.held(call.span, |fault| fault.keeps_from_the_store(ROOMY_NODE));
                self.report.count(WITHOUT_STORE, is_away.into());
            }
            served = Some(call.span).filter(|_| call.succeeded()).or(served);
        }
    }

    fn clicks<'c>(&mut self, name: &str, counted: u64, calls: impl Iterator<Item = &'c Call>) {
        let (mut least, mut most) = (0, 0);
        for visit in calls.filter(|call| call.kind == Kind::Visit) {
            let until_saved = Span { ended: visit.span.ended + LOST_IN_A_CRASH, ..visit.span };
            let may_be_lost = self.history.outages.iter().any(|outage| {
                let killing = Span { began: outage.felt.began, ended: outage.held.began };
                outage.fault == Fault::KillNode(visit.node) && killing.overlaps(until_saved)
            });
            least += u64::from(visit.succeeded() && !may_be_lost);
            // A node may have counted a visit whose answer never came, unless it was not running.
            let was_down = self.held(visit.span, |fault| fault.ends(visit.node));
            most += u64::from(visit.succeeded() || visit.status.is_none() && !was_down);
        }
        let evidence = format_args!("{name} has {counted} clicks, for {least} to {most} redirects");
        self.report.require(counted >= least, "P6: only a crash loses clicks", evidence);
        self.report.require(counted <= most, "P6: no click counts twice", evidence);
        self.report.count(EXACT, (least == most && least > 0).into());
        if name == "the site" {
            self.report.count("clicks counted", counted);
        }
    }
}

/// The lowest state that may still be shown, as it rises with time.
#[derive(Default)]
struct Floor(Vec<(Duration, State)>);

impl Floor {
    /// Times must come in order.
    fn raise(&mut self, time: Duration, state: State) {
        if self.0.last().is_none_or(|&(_, highest)| state > highest) {
            self.0.push((time, state));
        }
    }

    fn at(&self, time: Duration) -> State {
        self.0[..self.0.partition_point(|&(since, _)| since < time)].last().map_or(ABSENT, |&(_, state)| state)
    }
}
