//! `waypost serve`: starts the listeners and the jobs, obeys signals, and drains.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures::future::join_all;
use tokio::runtime::Handle;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::admin::AdminListener;
use super::greeting::greet;
use super::jobs::keep_saving;
use super::listeners::{Listeners, accept, connection_limit};
use super::node::Node;
use super::upgrade::{Predecessor, Succession};
use super::workers;
use crate::cli::ServeArguments;
use crate::config::{ConfigError, Settings};
use crate::edge::{Entrance, FrontDoor};

const LAST_ACCESS_LOG_WRITE: Duration = Duration::from_secs(1);

struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
    /// Taken and ignored: Pingora's habit is to send it in an upgrade, which here needs no signal.
    _quit: Signal,
}

#[derive(PartialEq)]
enum Ending {
    Stopped,
    Replaced,
}

/// Listeners that are being served, and the switch that drains them.
struct Serving {
    drain: watch::Sender<bool>,
    tasks: Vec<JoinHandle<std::io::Result<()>>>,
}

pub async fn serve(mut settings: Settings, file: Option<&Path>, arguments: &ServeArguments) -> anyhow::Result<()> {
    let mut signals = Signals {
        terminate: signal(SignalKind::terminate())?,
        interrupt: signal(SignalKind::interrupt())?,
        hangup: signal(SignalKind::hangup())?,
        _quit: signal(SignalKind::quit())?,
    };
    let mut predecessor = if arguments.upgrade { Some(Predecessor::meet(settings.listen).await?) } else { None };
    let listeners = Listeners::open(&settings, predecessor.as_mut())?;
    let complete = |settings: &mut Settings| {
        if !arguments.upstreams.is_empty() {
            settings.upstreams.clone_from(&arguments.upstreams);
        }
    };
    complete(&mut settings);
    let bound = listeners.addresses()?;
    bound.fill_in(&mut settings);
    let node = Node::new(settings, &arguments.upstreams).await?;

    let (stop_saving, saving_stopped) = oneshot::channel::<()>();
    let mut saver = node.start_jobs();
    let saving = tokio::spawn(async move { keep_saving(&mut saver, async { drop(saving_stopped.await) }).await });
    let (is_stopping, to_hand_over) = (watch::Sender::new(false), listeners.duplicates()?);
    let (edge, admin) = start(&node, listeners, &is_stopping)?;
    let succession = match predecessor {
        Some(predecessor) => Some(predecessor.dismiss().await?),
        None => Succession::open(node.settings.listen)
            .inspect_err(|error| tracing::warn!(%error, "`serve --upgrade` will not find this process"))
            .ok(),
    };
    greet(&node);

    let reload = async || {
        node.access_log.iter().for_each(|log| log.reopen());
        let mut settings = Settings::load(file)?;
        complete(&mut settings);
        bound.fill_in(&mut settings);
        node.reload(settings).await
    };
    let ending = wait_for_the_end(&mut signals, succession, to_hand_over, reload).await;

    let limits = &node.settings.limits;
    let drain = async {
        if ending == Ending::Stopped {
            tracing::info!("stopping");
            is_stopping.send_replace(true);
            sleep(limits.drain_delay).await;
        } else {
            tracing::info!("a new process has taken over; draining");
            admin.drain.send_replace(true);
        }
        // On a stop the admin listener goes last, so that `/readyz` can say why.
        let both = async {
            edge.drain().await;
            admin.drain().await;
        };
        timeout(limits.drain_timeout, both)
            .await
            .unwrap_or_else(|_| tracing::warn!("cut the requests that outlasted limits.drain_timeout"));
    };
    tokio::select! {
        () = drain => {}
        _ = signals.interrupt.recv() => {}
    }
    drop(stop_saving);
    if let Some(log) = node.access_log.clone() {
        timeout(LAST_ACCESS_LOG_WRITE, tokio::task::spawn_blocking(move || log.flush())).await.ok();
    }
    let lost = saving.await?;
    ensure!(lost == 0, "{lost} clicks could not be saved");
    Ok(())
}

fn start(node: &Node, listeners: Listeners, is_stopping: &watch::Sender<bool>) -> anyhow::Result<(Serving, Serving)> {
    let settings = &node.settings;
    let threads = settings.threads.map_or_else(std::thread::available_parallelism, Ok)?;
    let max_connections = connection_limit(&settings.limits);
    // A door for each, since it holds the connections to the site.
    let workers: Vec<_> = workers::start(threads)?.into_iter().map(|runtime| (runtime, node.front_door())).collect();
    let tls =
        listeners.tls.map(|listener| anyhow::Ok((listener, Some(node.certificates.acceptor(&["h2", "http/1.1"])?))));

    let mut edge = Serving { drain: watch::Sender::new(false), tasks: Vec::new() };
    for (runtime, door) in &workers {
        runtime.spawn(door.usher(edge.drain.subscribe()));
    }
    for (listener, acceptor) in std::iter::once((listeners.edge, None)).chain(tls.transpose()?) {
        let server = |(runtime, door): &(Handle, Arc<FrontDoor>)| {
            let entrance = Entrance::new(door.clone(), acceptor.clone(), settings.proxy_protocol, max_connections);
            (runtime.clone(), move |socket, peer, drain| entrance.clone().serve(socket, peer, drain))
        };
        edge.tasks.push(workers[0].0.spawn(accept(
            listener,
            edge.drain.subscribe(),
            workers.iter().map(server).collect(),
        )));
    }

    let drain = watch::Sender::new(false);
    let admin = AdminListener::new(node, is_stopping.subscribe(), drain.subscribe())?;
    let serve = move |socket, peer, drain| admin.clone().serve(socket, peer, drain);
    let task = tokio::spawn(accept(listeners.admin, drain.subscribe(), vec![(Handle::current(), serve)]));
    Ok((edge, Serving { drain, tasks: vec![task] }))
}

impl Serving {
    async fn drain(self) {
        self.drain.send_replace(true);
        join_all(self.tasks).await;
    }
}

/// Closes its copies of the listeners as it returns, so that a stopped node refuses connections.
async fn wait_for_the_end(
    signals: &mut Signals,
    succession: Option<Succession>,
    listeners: Vec<std::net::TcpListener>,
    reload: impl AsyncFn() -> Result<(), ConfigError>,
) -> Ending {
    let mut replaced = std::pin::pin!(async {
        match &succession {
            Some(succession) => succession.hand_over(&listeners).await,
            None => std::future::pending().await,
        }
    });
    loop {
        tokio::select! {
            _ = signals.terminate.recv() => return Ending::Stopped,
            _ = signals.interrupt.recv() => return Ending::Stopped,
            () = &mut replaced => return Ending::Replaced,
            _ = signals.hangup.recv() => reload().await.unwrap_or_else(|error| tracing::warn!("not reloaded: {error}")),
        }
    }
}
