//! What the clients saw and what was done to the servers, on one clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

pub const NODES: usize = 3;
/// The node whose memory holds every link. The others keep going back to Redis and the store.
pub const ROOMY_NODE: usize = 0;

/// A link's states only ever rise: absent, then a number for each target, then deleted.
pub type State = u32;
pub const ABSENT: State = 0;
pub const DELETED: State = State::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub began: Duration,
    pub ended: Duration,
}

impl Span {
    pub fn overlaps(self, other: Self) -> bool {
        self.began <= other.ended && other.began <= self.ended
    }

    pub fn contains(self, other: Self) -> bool {
        self.began <= other.began && other.ended <= self.ended
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A browser asks for a link.
    Visit,
    /// The API reads a link from the store.
    Read,
    /// The API is asked to put a link in this state.
    Write(State),
    /// A browser asks for a page of the site.
    Page,
    /// A request that shows whether a node reaches the store.
    Pulse,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub kind: Kind,
    pub node: usize,
    pub code: String,
    pub span: Span,
    /// `None` if the connection failed.
    pub status: Option<u16>,
    /// The state in the answer's target, if that is a target of this code.
    pub shown: Option<State>,
}

impl Call {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status < 400)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    KillNode(usize),
    StopNode(usize),
    StallNode(usize),
    /// From Postgres.
    CutOffNode(usize),
    StallNetwork(usize),
    KillPrimary,
    StallPrimary,
    CutOffStore,
    KillStandby,
    Failover,
    KillRedis,
    StallRedis,
    CutOffRedis,
    FlushRedis,
    RestoreRedis,
}

impl Fault {
    pub fn is_of_redis(self) -> bool {
        matches!(self, Self::KillRedis | Self::StallRedis | Self::CutOffRedis | Self::FlushRedis | Self::RestoreRedis)
    }

    pub fn ends(self, node: usize) -> bool {
        self == Self::KillNode(node) || self == Self::StopNode(node)
    }

    pub fn keeps_from_the_store(self, node: usize) -> bool {
        match self {
            Self::KillNode(it) | Self::StopNode(it) | Self::StallNode(it) => it == node,
            Self::CutOffNode(it) | Self::StallNetwork(it) => it == node,
            Self::KillPrimary | Self::StallPrimary | Self::CutOffStore | Self::Failover => true,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub fault: Fault,
    /// While it was certainly in force.
    pub held: Span,
    /// From before it was caused until every node had recovered.
    pub felt: Span,
}

/// The store reads of one node, with no other traffic.
#[derive(Debug)]
pub struct Cost {
    pub node: usize,
    pub of_a_burst: u64,
    pub of_pages: u64,
}

#[derive(Default)]
pub struct History {
    pub calls: Vec<Call>,
    pub outages: Vec<Outage>,
    pub costs: Vec<Cost>,
    /// By code, after every node has stopped. The site's total is under the empty code.
    pub clicks: BTreeMap<String, u64>,
    /// Sums of the metrics of every process.
    pub metrics: BTreeMap<&'static str, u64>,
}

pub struct Recorder {
    start: Instant,
    history: Mutex<History>,
}

impl Recorder {
    pub fn new() -> Self {
        Self { start: Instant::now(), history: Mutex::default() }
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn since(&self, began: Duration) -> Span {
        Span { began, ended: self.now() }
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock()
    }

    /// Gives the calls in the order in which they ended.
    pub fn finish(self) -> History {
        let mut history = self.history.into_inner();
        history.calls.sort_by_key(|call| call.span.ended);
        history
    }
}
