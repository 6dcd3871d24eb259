//! Wiring: builds the parts from the settings, and runs the command that was asked for.

mod adapters;
mod admin;
mod check;
mod click_stream;
mod greeting;
mod jobs;
mod listeners;
mod logging;
mod module;
mod node;
mod prepared;
mod serve;
mod status;
mod stores;
mod upgrade;
mod workers;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

pub use module::{ShortLinks, StartError};

use crate::cli::{self, Arguments, Command, ManageCommand, Output, ServeArguments};
use crate::config::{ConfigError, Settings, StoreUrl};
use crate::edge::{Pools, Upstreams, tls};
use crate::manage::Manager;
use crate::resolve::{Guards, HostLists, Limiter};
use crate::store::Store;

/// Everything but visitors' requests: the admin API, the feed and clicks. Two, so that none waits for another.
const BACKGROUND_THREADS: usize = 2;

/// Closing a SQLite store folds its log into the one file. A stalled disk must not hold up the exit for good.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The entry of the store that holds what the last `serve` was given as `--upstream`.
const UPSTREAM_FLAG: &str = "upstream flag";

pub fn main() -> ExitCode {
    let mut arguments = Arguments::parse();
    let command = match arguments.command.take() {
        None => Command::Serve(arguments.serve.clone()),
        Some(command) if arguments.serve == ServeArguments::default() => command,
        Some(_) => Arguments::command()
            .error(ErrorKind::ArgumentConflict, "options of `serve` go after it, and with no other command")
            .exit(),
    };
    tls::choose_crypto();
    let result = runtime().and_then(|runtime| {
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
    let settings = Settings::load(file);
    if let Ok(settings) = &settings {
        logging::start(&settings.log);
    }
    match command {
        Command::Serve(serve) => serve::serve(settings?, file, &serve).await,
        Command::Check { links } => check::check(settings, links, output).await,
        Command::Manage(command) => {
            let settings = settings?;
            // An empty file would pass for a backup.
            if matches!(*command, ManageCommand::Export(_)) {
                stores::require_existing(&settings)?;
            }
            command.run(&manager(settings).await?, output).await
        }
        Command::Backup { file: destination } => stores::back_up(&settings?, &destination, output).await,
        Command::Copy { to } => stores::copy(&settings?, to, output).await,
        Command::Completions { shell } => cli::print_completions(shell),
        Command::Manual { folder } => cli::write_manual(&folder),
    }
}

fn runtime() -> anyhow::Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_multi_thread()
        .thread_name("waypost")
        .worker_threads(BACKGROUND_THREADS)
        .enable_all()
        .build()?)
}

fn store(settings: &Settings) -> Result<Store, ConfigError> {
    if let StoreUrl::Sqlite(path) = &settings.store.url {
        stores::require_writable(path)?;
    }
    Store::new(&settings.store).map_err(|error| ConfigError::one("store.url", error))
}

/// For a command that works on the store directly.
async fn manager(mut settings: Settings) -> anyhow::Result<Manager> {
    // The default path is relative, so a command in the wrong folder would seem to work.
    if let StoreUrl::Sqlite(path) = &settings.store.url
        && !path.exists()
    {
        tracing::warn!("there is no store at {}, so this begins a new one", std::path::absolute(path)?.display());
    }
    let store = store(&settings)?;
    // A site given to `serve --upstream` is in no file, and these commands must guard its pages too.
    if settings.upstreams.is_empty()
        && let Some(upstreams) = store.secrets(UPSTREAM_FLAG).await?.remove(UPSTREAM_FLAG)
    {
        settings.upstreams = upstreams.split_whitespace().filter_map(|url| url.to_owned().try_into().ok()).collect();
    }
    let settings = &settings;
    let sites = Arc::new(settings.sites());
    let upstreams = Upstreams::new(Pools::new(settings, &sites).await?);
    let guards = Guards::new(Limiter::unlimited(), HostLists::read(&settings.targets)?);
    Ok(Manager::new(settings, sites, store, None, guards, upstreams))
}
