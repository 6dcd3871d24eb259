//! A Waypost node.

use std::net::SocketAddr;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Server;
use super::admin::{self, Admin};
use super::redis::Redis;
use super::store::Store;
use crate::lab::{Core, Lab};
use crate::load::tls::Identity;
use crate::process::Process;
use crate::usage::{self, Cpu};
use crate::wait;

/// Seldom enough that answering costs the node nothing to speak of.
const POLL: Duration = Duration::from_millis(200);
/// The gauge of unfolded clicks reads 0 until the node first looks, which it does each second.
const FIRST_LOOK: Duration = Duration::from_secs(2);

/// How a node differs from the defaults.
#[derive(Clone)]
pub struct Setup<'a> {
    store: &'a Store,
    redis: Option<&'a Redis>,
    core: Core,
    settings: Vec<(&'static str, String)>,
}

impl<'a> Setup<'a> {
    pub fn on(store: &'a Store) -> Self {
        Self { store, redis: None, core: Core::Server, settings: Vec::new() }
    }

    /// Sets a key of the configuration, such as `cache.memory_mb`.
    pub fn with(mut self, key: &'static str, value: impl ToString) -> Self {
        self.settings.push((key, value.to_string()));
        self
    }

    pub fn with_redis(self, redis: &'a Redis) -> Self {
        Self { redis: Some(redis), ..self }.with("redis.url", redis.url())
    }

    pub fn with_site(self, site: &dyn Server) -> Self {
        self.with("upstreams", format!("http://{}", site.address()))
    }

    pub fn on_both_cores(self) -> Self {
        Self { core: Core::Both, ..self }
    }

    /// The load then goes to its TLS listener.
    pub fn with_tls(self, identity: &Identity) -> Self {
        let [cert, key] = identity.files();
        self.with("tls.listen", "127.0.0.1:0").with("tls.certificates", json!([{ "cert": cert, "key": key }]))
    }

    /// Returns when the node has done its start-up work.
    pub fn start(&self, lab: &Lab) -> Result<Node<'a>> {
        let node = self.launch(lab)?;
        node.await_filter()?;
        // No metric tells of preloading the cache, or of indexing the links.
        node.await_idle()?;
        Ok(node)
    }

    /// Returns as soon as the node listens.
    pub fn launch(&self, lab: &Lab) -> Result<Node<'a>> {
        let (client, key) = (admin::client()?, admin::new_key());
        let mut command = self.store.waypost(lab, self.core);
        command.arg("serve").env("WAYPOST_ADMIN_KEY", &key);
        let setup = self.clone().with("listen", "127.0.0.1:0").with("admin.listen", "127.0.0.1:0");
        for (key, value) in &setup.settings {
            command.env(format!("WAYPOST_{}", key.replace('.', "__").to_uppercase()), value);
        }
        let mut process = Process::spawn("Waypost", &mut command)?;
        let (plain, tls, admin) = process.await_output(|output| {
            Some((announced(output, "Edge:")?, announced(output, "TLS:"), announced(output, "Admin:")?))
        })?;
        Ok(Node { process, admin: Admin::new(admin, key, client), plain, tls, setup })
    }

    fn stores(&self) -> Vec<&'a Process> {
        self.store.process().into_iter().chain(self.redis.map(|redis| &redis.process)).collect()
    }
}

fn announced(output: &str, label: &str) -> Option<SocketAddr> {
    let (line, _) = output.split_once(label)?.1.split_once('\n')?;
    line.split_whitespace().next()?.split_once("://")?.1.parse().ok()
}

pub struct Node<'a> {
    pub process: Process,
    pub admin: Admin,
    pub plain: SocketAddr,
    tls: Option<SocketAddr>,
    setup: Setup<'a>,
}

impl Node<'_> {
    fn await_filter(&self) -> Result<()> {
        wait::until("the set of codes to fill", wait::LONG, POLL, || {
            Ok((self.admin.metric("waypost_filter_ready", &[])? == 1.0).then_some(()))
        })
    }

    /// How many lookups each of memory, Redis and the store has answered.
    pub fn hits(&self) -> Result<[f64; 3]> {
        let hits = |tier| self.admin.metric("waypost_lookups_total", &[tier, r#"result="hit""#]);
        Ok([hits(r#"tier="memory""#)?, hits(r#"tier="redis""#)?, hits(r#"tier="store""#)?])
    }

    /// Stops the node and has another fold all its clicks at once, which would otherwise take
    /// minutes. Gives the CPU time of that, and of the start-up that it overlaps.
    pub fn fold(self, lab: &Lab) -> Result<Cpu> {
        let clicks = self.saved_clicks()?;
        self.process.stop()?;

        let setup = self.setup.with("clicks.fold_every", "1s").with("cache.preload", false);
        let before = usage::cpu(&setup.stores())?;
        let node = setup.launch(lab)?;
        sleep(FIRST_LOOK);
        let after = wait::until("the clicks to be folded", wait::LONG, POLL, || {
            let unfolded = node.admin.metric("waypost_click_log_partitions", &[])?;
            (unfolded == 0.0).then(|| usage::cpu(&node.programs())).transpose()
        })?;
        let folded = node.saved_clicks()?;
        ensure!(folded == clicks, "folding turned {clicks} clicks into {folded}");
        Ok(after - before)
    }
}

impl Server for Node<'_> {
    fn address(&self) -> SocketAddr {
        self.tls.unwrap_or(self.plain)
    }

    fn process(&self) -> &Process {
        &self.process
    }

    fn stores(&self) -> Vec<&Process> {
        self.setup.stores()
    }

    fn saved_clicks(&self) -> Result<u64> {
        self.admin.get("/api/stats")?["clicks"].as_u64().context("/api/stats has no `clicks`")
    }
}
