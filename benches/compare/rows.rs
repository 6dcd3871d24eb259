//! What can be measured.

mod create;
mod edit;
mod footprint;
mod import;
mod list;
mod page;
mod redirect;
mod rules;

use anyhow::Result;

use crate::lab::Lab;
use crate::load::Protocol;
use crate::report::Report;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Row {
    /// A hot redirect, start-up and memory, against nginx's `map`
    Hot,
    /// A hot redirect, against nginx with Lua and Redis
    Lua,
    /// A hot redirect on a new connection, against nginx's `map`
    Connect,
    /// A hot redirect with rules, against one without
    Rules,
    /// A page of the site, against a bare Pingora proxy and nginx
    Page,
    /// A redirect from Redis, against nginx with Lua and Redis
    Redis,
    /// A redirect from Postgres, against pgbench's point reads
    Postgres,
    /// Durable creates, against pgbench's inserts
    Create,
    /// An import, against COPY
    Import,
    /// The time until an edit shows on another node
    Edit,
    /// Lists, searches and reports, against a tenth of the data
    List,
}

impl Row {
    pub fn run(self, lab: &Lab, report: &mut Report) -> Result<()> {
        match self {
            Self::Hot => {
                redirect::against_map(lab, report, "Hot redirect, keep-alive", Protocol::KeepAlive)?;
                footprint::run(lab, report)
            }
            Self::Lua => redirect::against_lua(lab, report),
            Self::Connect => {
                redirect::against_map(lab, report, "Hot redirect, new connection", Protocol::NewConnection)
            }
            Self::Rules => rules::run(lab, report),
            Self::Page => page::run(lab, report),
            Self::Redis => redirect::from_redis(lab, report),
            Self::Postgres => redirect::from_postgres(lab, report),
            Self::Create => create::run(lab, report),
            Self::Import => import::run(lab, report),
            Self::Edit => edit::run(lab, report),
            Self::List => list::run(lab, report),
        }
    }
}
