//! The clients. They judge nothing, and record every call.
//!
//! Each link has one writer, who sends `If-Match` or an idempotency key. So a write that got no
//! answer cannot land after a later one, and a link's states are committed in rising order.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{Scope, sleep};
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;

use super::checker::PULSE_EVERY;
use super::fleet::{Fleet, PAGE};
use super::history::{Call, Cost, DELETED, Kind, NODES, Recorder, State};
use crate::harness::*;

/// With their padded targets, these take twice the memory of the smaller nodes.
const SHELF: usize = 300;
const PADDING: usize = 7000;
/// Never edited, so a node that has it in memory needs no store for it.
const ANCHOR: &str = "anchor";
const EDITS_OF_A_HOT_LINK: State = 12;

const VISITORS_PER_NODE: usize = 2;
const PAUSE: Duration = Duration::from_millis(12);

fn shelved(index: usize) -> String {
    format!("shelf{index}")
}

fn hot(writer: usize, generation: usize) -> String {
    format!("hot{writer}-{generation}")
}

fn target(code: &str, state: State) -> String {
    format!("{TARGET}/{code}/{state}/{}", "x".repeat(if code.starts_with("shelf") { PADDING } else { 0 }))
}

fn state_in(target: &str, code: &str) -> Option<State> {
    target.strip_prefix(&format!("{TARGET}/{code}/"))?.split('/').next()?.parse().ok()
}

fn new_link(code: &str) -> Value {
    json!({"custom_alias": code, "long_url": target(code, 1), "override_site": true})
}

pub struct Traffic<'a> {
    /// Both outlast a restart.
    nodes: Vec<(SocketAddr, Api)>,
    recorder: &'a Recorder,
    is_over: &'a AtomicBool,
    /// The hot link that each writer is at.
    generations: [AtomicUsize; NODES],
}

impl<'a> Traffic<'a> {
    pub fn new(nodes: &[&Node], recorder: &'a Recorder, is_over: &'a AtomicBool) -> Self {
        let codes: Vec<_> = (0..SHELF).map(shelved).chain([ANCHOR.to_owned()]).collect();
        let began = recorder.now();
        assert_eq!(codes_of(&nodes[0].api.bulk(codes.iter().map(|code| new_link(code))).into()), codes);
        let span = recorder.since(began);
        let made = |code| Call { kind: Kind::Write(1), node: 0, code, span, status: Some(201), shown: None };
        recorder.history().calls.extend(codes.into_iter().map(made));
        let nodes = nodes.iter().map(|node| (node.address(), node.api.clone())).collect();
        Self { nodes, recorder, is_over, generations: Default::default() }
    }

    pub fn start<'s>(&'s self, scope: &'s Scope<'s, '_>, random: &mut impl FnMut() -> StdRng) {
        for node in 0..NODES {
            for _ in 0..VISITORS_PER_NODE {
                let mut random = random();
                self.repeat(scope, node, PAUSE, move |client| client.visit(&self.any_code(&mut random)));
            }
            // These never wait for the store, so they go on while the other visitors are held up.
            self.repeat(scope, node, PAUSE * 3, |client| drop(client.call(Kind::Page, "", Request::get(PAGE))));
            self.repeat(scope, node, PAUSE * 3, |client| client.visit(ANCHOR));
            self.repeat(scope, node, PULSE_EVERY, |client| {
                client.call(Kind::Pulse, "", client.api.request("GET", "/api/stats"));
            });
            let mut writer = Writer { random: random(), generation: &self.generations[node], links: HashMap::new() };
            self.repeat(scope, node, PAUSE * 3, move |client| writer.step(client));
        }
    }

    /// With the faults over: visits every link everywhere, measures costs, and reads what the store holds.
    pub fn wind_up(&self, mut fleet: Fleet) {
        let codes: BTreeSet<_> = self.recorder.history().calls.iter().map(|call| call.code.clone()).collect();
        let codes = || codes.iter().filter(|code| !code.is_empty());
        at_once(NODES, |node| {
            let mut client = self.client(node);
            codes().for_each(|code| client.visit(code));
        });
        for (index, node) in fleet.nodes().into_iter().enumerate() {
            self.measure_costs(index, node);
        }

        fleet.stop_all_and_start_one(self.recorder);
        let mut client = self.client(0);
        for code in codes() {
            if let Some(link) = client.read(code).filter(|answer| answer.status == 200) {
                self.recorder.history().clicks.insert(code.clone(), link.json()["click_count"].as_u64().unwrap());
            }
        }
        self.recorder.history().clicks.insert(String::new(), client.api.totals("default").0);
    }

    fn measure_costs(&self, index: usize, node: &Node) {
        let code = format!("launch{index}");
        self.client(index).create(&code);
        node.wait_for_its_filter();
        let reads_of = |visit: &(dyn Fn(usize) + Sync)| {
            let before = node.api.metric(STORE_READS);
            at_once(20, visit);
            node.api.metric(STORE_READS) - before
        };
        let of_a_burst = reads_of(&|_| self.client(index).visit(&code));
        let of_pages = reads_of(&|number| drop(node.visit(&format!("/blog{number}")).is_from_the_site()));
        self.recorder.history().costs.push(Cost { node: index, of_a_burst, of_pages });
    }

    /// A link on the shelf, or a hot one: the next to be made, a recent one, or any.
    fn any_code(&self, random: &mut StdRng) -> String {
        let writer = random.random_range(0..NODES);
        let next = self.generations[writer].load(SeqCst) + 1;
        match random.random_range(0..8) {
            0..4 => shelved(random.random_range(0..SHELF)),
            4..7 => hot(writer, next.saturating_sub(random.random_range(0..4))),
            _ => hot(writer, random.random_range(0..next)),
        }
    }

    fn repeat<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        node: usize,
        pause: Duration,
        mut step: impl FnMut(&mut Client) + Send + 's,
    ) {
        scope.spawn(move || {
            let mut client = self.client(node);
            while !self.is_over.load(SeqCst) {
                step(&mut client);
                sleep(pause);
            }
        });
    }

    fn client(&self, node: usize) -> Client<'_> {
        let (edge, api) = &self.nodes[node];
        Client { node, edge: *edge, api, recorder: self.recorder, connections: HashMap::new() }
    }
}

struct Client<'a> {
    node: usize,
    edge: SocketAddr,
    api: &'a Api,
    recorder: &'a Recorder,
    /// Each with the time at which it was last used.
    connections: HashMap<SocketAddr, (Connection, Duration)>,
}

impl Client<'_> {
    fn call(&mut self, kind: Kind, code: &str, request: Request) -> Option<Response> {
        let server = if matches!(kind, Kind::Visit | Kind::Page) { self.edge } else { self.api.address() };
        let began = self.recorder.now();
        let (connection, last_used) = self.connections.remove(&server).unzip();
        let answer = connection.or_else(|| server.try_connect().ok()).and_then(|mut connection| {
            let answer = connection.try_send(&request).ok()?;
            if answer.header("connection") != Some("close") {
                self.connections.insert(server, (connection, began));
            }
            Some(answer)
        });
        // A connection that failed may have broken at any time since its last use.
        let span = self.recorder.since(last_used.filter(|_| answer.is_none()).unwrap_or(began));
        let shown = answer.as_ref().and_then(|answer| match (kind, answer.status) {
            (Kind::Visit, 302) => state_in(answer.header("location")?, code),
            (Kind::Read, 200) => state_in(answer.json()["long_url"].as_str()?, code),
            _ => None,
        });
        let status = answer.as_ref().map(|answer| answer.status);
        self.recorder.history().calls.push(Call { kind, node: self.node, code: code.to_owned(), span, status, shown });
        answer
    }

    fn visit(&mut self, code: &str) {
        self.call(Kind::Visit, code, Request::get(&format!("/{code}")));
    }

    fn read(&mut self, code: &str) -> Option<Response> {
        self.call(Kind::Read, code, self.api.about("GET", code))
    }

    fn create(&mut self, code: &str) -> Option<Response> {
        let request = self.api.request("POST", "/api/shorten").header("Idempotency-Key", code);
        self.call(Kind::Write(1), code, request.json(&new_link(code)))
    }
}

/// Writes through one node: its share of the shelf, and one hot link after another.
struct Writer<'a> {
    random: StdRng,
    generation: &'a AtomicUsize,
    /// The last state that was tried, and the ETag if it is known.
    links: HashMap<String, (State, Option<String>)>,
}

impl Writer<'_> {
    fn step(&mut self, client: &mut Client) {
        let generation = self.generation.load(SeqCst);
        let mut code = hot(client.node, generation);
        if self.random.random_bool(0.3) {
            code = shelved(self.random.random_range(0..SHELF / NODES) * NODES + client.node);
            self.change(client, &code, false);
        } else if let Some(&(state, _)) = self.links.get(&code) {
            // Every other link stays, so that its clicks can be read at the end.
            let is_last = state >= EDITS_OF_A_HOT_LINK;
            if self.change(client, &code, is_last && generation.is_multiple_of(2)) && is_last {
                self.generation.fetch_add(1, SeqCst);
            }
        } else if client.create(&code).is_some_and(|answer| answer.status < 300) {
            self.links.insert(code.clone(), (1, None));
        }
        client.visit(&code);
    }

    /// Whether it is done.
    fn change(&mut self, client: &mut Client, code: &str, deletes: bool) -> bool {
        let (state, etag) = self.links.entry(code.to_owned()).or_insert((1, None));
        let answer = match etag.as_ref() {
            None => client.read(code),
            Some(etag) if deletes => {
                client.call(Kind::Write(DELETED), code, client.api.about("DELETE", code).header("If-Match", etag))
            }
            Some(etag) => {
                *state += 1;
                let patch = json!({"long_url": target(code, *state), "override_site": true});
                let request = client.api.about("PATCH", code).header("If-Match", etag).json(&patch);
                client.call(Kind::Write(*state), code, request)
            }
        };
        let Some(answer) = answer.filter(|answer| answer.status != 503) else { return false };
        let was_a_write = std::mem::replace(etag, answer.header("etag").map(str::to_owned)).is_some();
        was_a_write && answer.status < 300 || answer.status == 404
    }
}
