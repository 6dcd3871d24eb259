//! What can be measured.

mod create;
mod edit;
mod features;
mod footprint;
mod hour;
mod import;
mod kinds;
mod list;
mod module;
mod page;
mod redirect;
mod soak;
mod strain;
mod threads;

use anyhow::Result;

use crate::lab::Lab;
use crate::load::Protocol;
use crate::load::tls::Identity;
use crate::report::Report;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Row {
    /// A hot redirect, against nginx's `map`
    Hot,
    /// Start-up and memory, against nginx's `map`
    Footprint,
    /// A hot redirect, against nginx with Lua and Redis
    Lua,
    /// A hot redirect on a new connection, against nginx's `map`
    Connect,
    /// A first click over HTTPS, against nginx's `map`
    Https,
    /// A hot redirect over HTTP/2, against nginx's `map`
    Http2,
    /// Rules, long targets, prefix links and missing codes, against a plain hot redirect
    Kinds,
    /// A hot redirect through the module, against the binary
    Module,
    /// Redirects with little memory, and beside an import
    Strain,
    /// Two threads at a fixed rate, against one
    Threads,
    /// A page of the site, against a bare Pingora proxy and nginx
    Page,
    /// A redirect from Redis, against nginx with Lua and Redis
    Redis,
    /// A redirect from Postgres, against pgbench's point reads
    Postgres,
    /// Durable creates, against pgbench's inserts
    Create,
    /// An import and an export, against COPY
    Import,
    /// The time until an edit shows on another node
    Edit,
    /// Lists, searches, reports and the dashboard's pages, against a tenth of the data
    List,
    /// The other calls, commands and visitors' pages, against a store of 1,000 links
    Features,
    /// Saving and folding clicks for a simulated hour, against its first minutes
    Hour,
    /// Memory and descriptors in half an hour of mixed load; only when named
    Soak,
}

impl Row {
    pub fn run(self, lab: &Lab, report: &mut Report) -> Result<()> {
        match self {
            Self::Hot => redirect::against_map(lab, report, "Hot redirect, keep-alive", Protocol::KeepAlive),
            Self::Footprint => footprint::run(lab, report),
            Self::Lua => redirect::against_lua(lab, report),
            Self::Connect => {
                redirect::against_map(lab, report, "Hot redirect, new connection", Protocol::NewConnection)
            }
            Self::Https => {
                redirect::against_map(lab, report, "First HTTPS click", Protocol::FirstHttps(&Identity::new(lab)?))
            }
            Self::Http2 => {
                redirect::against_map(lab, report, "Hot redirect over HTTP/2", Protocol::Http2(&Identity::new(lab)?))
            }
            Self::Kinds => kinds::run(lab, report),
            Self::Module => module::run(lab, report),
            Self::Strain => strain::run(lab, report),
            Self::Threads => threads::run(lab, report),
            Self::Page => page::run(lab, report),
            Self::Redis => redirect::from_redis(lab, report),
            Self::Postgres => redirect::from_postgres(lab, report),
            Self::Create => create::run(lab, report),
            Self::Import => import::run(lab, report),
            Self::Edit => edit::run(lab, report),
            Self::List => list::run(lab, report),
            Self::Features => features::run(lab, report),
            Self::Hour => hour::run(lab, report),
            Self::Soak => soak::run(lab, report),
        }
    }
}
