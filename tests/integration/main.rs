//! Black-box tests: the real binary, real sockets and a real store. One module a topic.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test, in the harness too")]

#[macro_use]
mod harness;

mod abuse;
mod answers;
mod api;
mod cli;
mod clicks;
mod codes;
mod configuration;
mod copying;
mod corpus;
mod dashboard;
mod differential;
mod docs;
mod edge;
mod failover;
mod faults;
mod features;
mod formats;
mod freshness;
mod front_door;
mod hidden_pages;
mod housekeeping;
mod import;
mod imports;
mod keys;
mod large_stores;
mod listing;
mod long_lists;
mod machine;
mod matching;
mod module;
mod operations;
mod package;
mod postgres;
mod promises;
mod proxying;
mod redis;
mod reports;
mod schemes;
mod signals;
mod sites;
mod targets;
