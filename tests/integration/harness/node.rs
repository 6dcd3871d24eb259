//! Running servers: the binary, and the example proxy that uses the library.

use std::net::SocketAddr;
use std::path::Path;

use super::process::Process;
use super::setup::{ADMIN_KEY, CONFIG};
use super::{Api, ReservedPort, Server, Setup, Signal, Store, TARGET, eventually, json};

pub struct Node {
    pub process: Process,
    pub api: Api,
    pub setup: Setup,
    edge: SocketAddr,
}

impl Server for Node {
    fn address(&self) -> SocketAddr {
        self.edge
    }
}

impl Node {
    /// A dedicated short domain.
    pub fn start() -> Self {
        Setup::new().start()
    }

    pub fn on(store: &Store) -> Self {
        Setup::on(store).start()
    }

    pub fn in_front_of(site: &impl Server) -> Self {
        Setup::new().in_front_of(site).start()
    }

    pub(super) fn once_up(mut process: Process, setup: Setup) -> Self {
        process.wait_until_up(|process| ["Edge:", "Admin:"].iter().all(|it| printed(process, it).is_some()));
        let api = Api { address: printed(&process, "Admin:").unwrap(), key: ADMIN_KEY.to_owned() };
        Self { edge: printed(&process, "Edge:").unwrap(), process, api, setup }
    }

    pub fn tls_address(&self) -> SocketAddr {
        printed(&self.process, "TLS:").unwrap()
    }

    /// From here on the node knows, without asking, that a path is no link.
    pub fn wait_for_its_filter(&self) {
        eventually("the set of codes", || self.api.metric("waypost_filter_ready") == 1);
    }

    pub fn once_filtered(self) -> Self {
        self.wait_for_its_filter();
        self
    }

    /// From here on the node shows every earlier write, since it acknowledges its own only then.
    #[track_caller]
    pub fn catch_up(&self) {
        eventually("a write to be taken", || self.api.shorten(json!({"long_url": TARGET})).status == 201);
    }

    /// Waits until a visit leads to `location`, or with `None` to no redirect.
    #[track_caller]
    pub fn comes_to_answer(&self, path: &str, location: Option<&str>) {
        eventually(&format!("{path} to lead to {location:?}"), || self.visit(path).header("location") == location);
    }

    pub fn stop(self) -> Setup {
        self.process.signal(Signal::TERM);
        self.exits_cleanly()
    }

    pub fn exits_cleanly(mut self) -> Setup {
        assert_eq!(self.process.exit().code(), Some(0));
        self.setup
    }

    pub fn crash(mut self) -> Setup {
        self.process.signal(Signal::KILL);
        self.process.exit();
        self.setup
    }
}

fn printed(process: &Process, label: &str) -> Option<SocketAddr> {
    let stdout = process.stdout();
    let line = stdout.split_inclusive('\n').find_map(|line| line.strip_prefix(label)?.strip_suffix('\n'))?;
    line.split_whitespace().next()?.split_once("://")?.1.parse().ok()
}

/// `examples/own_proxy.rs`: a stock Pingora proxy with the module, so every request takes the ordinary path.
pub struct OwnProxy {
    pub process: Process,
    port: ReservedPort,
}

impl Server for OwnProxy {
    fn address(&self) -> SocketAddr {
        self.port.address()
    }
}

impl OwnProxy {
    pub fn start(setup: &Setup, site: &impl Server) -> Self {
        let program = Path::new(env!("CARGO_BIN_EXE_waypost")).with_file_name("examples/own_proxy");
        assert!(program.exists(), "build the example first: cargo build --examples");
        let port = ReservedPort::new();
        let mut process = setup.spawn(program, &[&port.address().to_string(), &site.address().to_string(), CONFIG]);
        // Pingora starts its services together, so it listens before the module has read the store.
        process.wait_until_up(|_| port.is_listening() && port.visit("/no-link").status != 503);
        Self { process, port }
    }
}
