//! `waypost serve`: starts the listeners and the jobs, obeys signals, and drains.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::listeners::{accept, bind, serve_admin};
use super::module::{ShortLinks, keep_running, open_unless_down};
use crate::cli::ServeArguments;
use crate::config::{ConfigError, Settings, local_url};
use crate::edge::{FrontDoor, Unmatched, Upstreams};
use crate::manage::Manager;

const ADMIN_KEY_VARIABLE: &str = "WAYPOST_ADMIN_KEY";
const SHORTEST_SAFE_KEY: usize = 16;

struct Node {
    settings: Settings,
    module: ShortLinks,
    upstreams: Arc<Upstreams>,
    manager: Arc<Manager>,
}

fn load(file: Option<&Path>, arguments: &ServeArguments) -> Result<Settings, ConfigError> {
    let mut settings = Settings::load(file)?;
    if !arguments.upstreams.is_empty() {
        settings.upstreams.clone_from(&arguments.upstreams);
    }
    Ok(settings)
}

pub async fn serve(file: Option<&Path>, arguments: &ServeArguments) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    let settings = load(file, arguments)?;
    let (edge_listener, admin_listener) =
        (bind("listen", settings.listen)?, bind("admin.listen", settings.admin.listen)?);
    let (edge_address, admin_address) = (edge_listener.local_addr()?, admin_listener.local_addr()?);
    // With port 0, short URLs need the port that was given.
    let sites_of = |settings: &Settings| Arc::new(Settings { listen: edge_address, ..settings.clone() }.sites());

    let sites = sites_of(&settings);
    let module = ShortLinks::build(&settings, sites.clone(), Unmatched::Waypost)?;
    let upstreams = Arc::new(Upstreams::new(&settings, sites.clone()).await);
    let manager = Arc::new(Manager::new(
        &settings,
        sites,
        module.store.clone(),
        Some(module.resolver.clone()),
        upstreams.clone(),
    ));
    let node = Node { settings, module, upstreams, manager };
    let has_store = open_unless_down(&node.module.store).await?;
    let first_key = node.admin_key(has_store).await?;

    let (stop_saving, saving_stopped) = oneshot::channel::<()>();
    let mut saver = node.start_jobs();
    let saving = tokio::spawn(async move { saver.run(async { drop(saving_stopped.await) }).await });

    let limits = &node.settings.limits;
    let (drain_edge, edge_drain) = watch::channel(false);
    let door = Arc::new(FrontDoor::new(node.module.links.clone(), node.upstreams.clone(), limits.clone()));
    let threads = node.settings.threads.map_or_else(std::thread::available_parallelism, Ok)?;
    // It must not be dropped inside another runtime, and the process ends with this function.
    let edge_runtime = Box::leak(Box::new(super::runtime("edge", threads.get())?));
    let edge = edge_runtime.spawn(accept(edge_listener, edge_drain.clone(), {
        let drain = edge_drain.clone();
        move |socket, peer| door.clone().serve(socket, peer, drain.clone())
    }));
    let (drain_admin, admin_drain) = watch::channel(false);
    let (router, idle_timeout) = (crate::api::router(node.manager.clone(), edge_drain), limits.idle_timeout);
    let admin = tokio::spawn(accept(admin_listener, admin_drain.clone(), move |socket, _| {
        serve_admin(socket, router.clone(), idle_timeout, admin_drain.clone())
    }));
    greet(edge_address, admin_address, first_key.as_deref());

    loop {
        tokio::select! {
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            _ = hangup.recv() => match load(file, arguments) {
                Ok(settings) => node.reload(&settings, sites_of(&settings)).await,
                Err(error) => tracing::warn!("not reloaded: {error}"),
            },
        }
    }

    tracing::info!("stopping");
    // The admin listener goes last, so that `/readyz` can say why.
    let drain = async {
        drain_edge.send_replace(true);
        edge.await.ok();
        drain_admin.send_replace(true);
        admin.await.ok();
    };
    tokio::select! {
        drained = timeout(limits.drain_timeout, drain) => drained.unwrap_or_else(|_| tracing::warn!("cut the requests that outlasted limits.drain_timeout")),
        _ = interrupt.recv() => {}
    }
    drop(stop_saving);
    let lost = saving.await?;
    ensure!(lost == 0, "{lost} clicks could not be saved");
    Ok(())
}

impl Node {
    /// Takes the key from the environment, or else makes the store's first, which must be shown.
    async fn admin_key(&self, has_store: bool) -> anyhow::Result<Option<String>> {
        match std::env::var(ADMIN_KEY_VARIABLE).unwrap_or_default().trim() {
            "" if has_store => return Ok(self.manager.create_first_key().await?.map(|new| new.key)),
            "" => {}
            key => {
                if key.len() < SHORTEST_SAFE_KEY {
                    tracing::warn!(
                        "{ADMIN_KEY_VARIABLE} is short enough to guess; use {SHORTEST_SAFE_KEY} random characters or more"
                    );
                }
                self.manager.accept_admin_key(key);
            }
        }
        Ok(None)
    }

    fn start_jobs(&self) -> crate::clicks::Saver {
        let (upstreams, manager, retention) =
            (self.upstreams.clone(), self.manager.clone(), self.settings.retention.clone());
        keep_running("resolving upstreams", move || upstreams.clone().keep_resolving());
        keep_running("housekeeping", move || manager.clone().keep_house(retention.clone()));
        self.module.start_jobs()
    }

    async fn reload(&self, settings: &Settings, sites: Arc<crate::link::Sites>) {
        self.upstreams.reload(settings, sites.clone()).await;
        self.module.links.set_sites(sites.clone());
        self.manager.reload(settings, sites);
        tracing::info!("reloaded");
        for key in self.settings.keys_that_need_a_restart(settings) {
            tracing::warn!("`{key}` has changed, and takes effect only at the next start");
        }
    }
}

fn greet(edge: std::net::SocketAddr, admin: std::net::SocketAddr, first_key: Option<&str>) {
    let mut text = format!("Waypost {}\nEdge:  http://{edge}\nAdmin: http://{admin}\n", env!("CARGO_PKG_VERSION"));
    if let Some(key) = first_key {
        text += &format!("\nAdmin key, shown only this once: {key}\n");
    }
    text += &format!(
        "\nMake a link:\n  curl {}api/shorten -H \"Authorization: Bearer {}\" -H 'Content-Type: application/json' \
         -d '{{\"long_url\": \"https://example.com/\"}}'\n",
        local_url(admin),
        first_key.unwrap_or(&format!("${ADMIN_KEY_VARIABLE}")),
    );
    // A closed standard output is no reason not to serve.
    std::io::stdout().write_all(text.as_bytes()).ok();
}
