//! Wiring: builds the parts from the settings, and runs the command that was asked for.

mod check;
mod listeners;
mod module;
mod serve;
mod stores;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use tracing_subscriber::EnvFilter;

pub use module::{ShortLinks, StartError};

use crate::cli::{Arguments, Command, Output, ServeArguments};
use crate::config::{ConfigError, Settings};
use crate::edge::Upstreams;
use crate::link::Site;
use crate::manage::{Manager, SiteProbe};
use crate::store::Store;

/// Pingora logs what any stranger on the internet sends at error level, so it is off.
const DEFAULT_LOG: &str = "off,waypost=info";

/// Everything but visitors' requests: the admin API, the feed and clicks. Two, so that none waits for another.
const BACKGROUND_THREADS: usize = 2;

/// Closing a SQLite store folds its log into the one file. A stalled disk must not hold up the exit for good.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub fn main() -> ExitCode {
    let mut arguments = Arguments::parse();
    let command = match arguments.command.take() {
        None => Command::Serve(arguments.serve.clone()),
        Some(command) if arguments.serve == ServeArguments::default() => command,
        Some(_) => Arguments::command()
            .error(ErrorKind::ArgumentConflict, "options of `serve` go after it, and with no other command")
            .exit(),
    };
    let filter = EnvFilter::try_from_env("WAYPOST_LOG").unwrap_or_else(|_| DEFAULT_LOG.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();

    let result = runtime("waypost", BACKGROUND_THREADS).and_then(|runtime| {
        let result = runtime.block_on(run(command, &arguments));
        runtime.shutdown_timeout(CLOSE_TIMEOUT);
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("waypost: {error:#}");
            ExitCode::from(if error.is::<ConfigError>() { 2 } else { 1 })
        }
    }
}

async fn run(command: Command, arguments: &Arguments) -> anyhow::Result<()> {
    let (file, output) = (arguments.config.as_deref(), Output { is_json: arguments.json });
    match command {
        Command::Serve(serve) => serve::serve(file, &serve).await,
        Command::Check { links } => check::check(file, links, output).await,
        Command::Manage(command) => command.run(&manager(&Settings::load(file)?).await?, output).await,
        Command::Backup { file: destination } => stores::back_up(&Settings::load(file)?, &destination, output).await,
        Command::Copy { to } => stores::copy(&Settings::load(file)?, to, output).await,
    }
}

fn runtime(name: &str, threads: usize) -> anyhow::Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_multi_thread().thread_name(name).worker_threads(threads).enable_all().build()?)
}

fn store(settings: &Settings) -> Result<Store, ConfigError> {
    Store::new(&settings.store).map_err(|error| ConfigError::one("store.url", error))
}

/// For a command that works on the store directly.
async fn manager(settings: &Settings) -> anyhow::Result<Manager> {
    let sites = Arc::new(settings.sites());
    let upstreams = Arc::new(Upstreams::new(settings, sites.clone()).await);
    Ok(Manager::new(settings, sites, store(settings)?, None, upstreams))
}

#[async_trait]
impl SiteProbe for Upstreams {
    async fn status(&self, site: &Site, path: &str) -> Result<u16, String> {
        self.status_of(site, path).await
    }
}
