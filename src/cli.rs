//! The command line: its arguments, and the commands that are a thin translation of `manage`.

mod abuse;
mod changes;
mod export;
mod import;
mod keys;
mod links;
mod output;
mod reference;
mod stats;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

pub use output::Output;
pub use reference::{print_completions, write_manual};

use crate::config::BaseUrl;
use crate::manage::{Actor, ListQuery, Manager};
use crate::transfer::ExportQuery;

/// The owner of links made on the command line. Whoever can open the store is an admin.
const ACTOR: &str = "cli";

/// Short links on the domain where your site already lives.
///
/// Without a command, it serves. The other commands work on the store directly, whether or not a
/// server runs. Exit status: 0 done, 1 failed in whole or part, 2 wrong usage or configuration.
#[derive(Parser)]
#[command(version)]
pub struct Arguments {
    /// A YAML file of settings. Variables such as WAYPOST_STORE__URL override it
    #[arg(long, short, global = true, value_name = "FILE", env = "WAYPOST_CONFIG")]
    pub config: Option<PathBuf>,
    /// Print JSON on standard output
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub serve: ServeArguments,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Args, Clone, Default, PartialEq)]
pub struct ServeArguments {
    /// The existing web site, which gets every request that is not a link
    #[arg(long = "upstream", value_name = "URL", value_parser = |text: &str| BaseUrl::try_from(text.to_owned()))]
    pub upstreams: Vec<BaseUrl>,
    /// Take over from the running process with the same `listen`, which then drains and exits
    #[arg(long)]
    pub upgrade: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the edge and the admin listener
    Serve(ServeArguments),
    /// Check the configuration, the certificates and every connection
    Check {
        /// Also list the links that now hide a page of the site
        #[arg(long)]
        links: bool,
    },
    #[command(flatten)]
    Manage(Box<ManageCommand>),
    /// Write a consistent copy of a live SQLite store to a new file
    Backup { file: PathBuf },
    /// Copy everything into another store, which must be empty
    Copy {
        /// sqlite://PATH or postgres://...
        #[arg(long, value_name = "STORE_URL")]
        to: String,
    },
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Manual { folder: PathBuf },
}

#[derive(Subcommand)]
pub enum ManageCommand {
    /// Make a link, and print its short URL
    Shorten(links::Shorten),
    /// List and search links
    List(ListQuery),
    /// Show a link
    Show(links::Named),
    /// Change one link or many
    Edit(changes::Edit),
    /// Delete links, or second codes. A deleted code stays taken
    Delete(changes::Codes),
    /// Undelete links, or go back to a revision
    Restore(changes::Restore),
    /// Show who changed a link, and how
    History(changes::History),
    /// Draw a link's QR code
    Qr(links::Qr),
    /// List visitors' reports of abuse, or act on them
    Abuse(abuse::Abuse),
    /// Report on the clicks of a link, a tag or a site
    Stats(stats::Stats),
    /// Import another shortener's export, or a list of redirects: CSV, TSV, .xlsx, JSON or _redirects
    Import(import::Import),
    /// Write links to standard output, in a form that can be imported again
    Export(ExportQuery),
    /// Make, list and revoke API keys
    #[command(subcommand)]
    Key(keys::KeyCommand),
}

pub fn actor() -> Actor {
    Actor::admin(ACTOR)
}

impl ManageCommand {
    pub async fn run(self, manager: &Manager, output: Output) -> anyhow::Result<()> {
        let actor = &actor();
        match self {
            Self::Shorten(command) => command.run(manager, actor, output).await,
            Self::List(query) => links::list(&query, manager, actor, output).await,
            Self::Show(link) => link.show(manager, actor, output).await,
            Self::Edit(command) => command.run(manager, actor, output).await,
            Self::Delete(link) => link.delete(manager, actor, output).await,
            Self::Restore(command) => command.run(manager, actor, output).await,
            Self::History(command) => command.run(manager, actor, output).await,
            Self::Qr(command) => command.run(manager, actor).await,
            Self::Abuse(command) => command.run(manager, actor, output).await,
            Self::Stats(command) => command.run(manager, actor, output).await,
            Self::Import(command) => command.run(manager, actor, output).await,
            Self::Export(query) => export::run(query, manager, actor).await,
            Self::Key(command) => command.run(manager, actor, output).await,
        }
    }
}
