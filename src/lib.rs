//! Short links for a Pingora proxy.
//!
//! Build a [`ShortLinks`] from [`Settings`], add its [`background_service`](ShortLinks::background_service)
//! to your server, and call its [`request_filter`](ShortLinks::request_filter) from yours.
//! `examples/own_proxy.rs` is a whole program that does.

#![cfg_attr(all(test, fuzzing), no_main)]

mod api;
mod busy;
mod cli;
mod clicks;
mod config;
mod dashboard;
mod edge;
mod extract;
#[cfg(test)]
#[path = "../tests/fuzz/main.rs"]
mod fuzz;
mod link;
mod manage;
mod metrics;
mod password;
mod resolve;
mod server;
mod store;
mod transfer;
mod visitor_pages;

pub use config::{ConfigError, Settings};
pub use server::{ShortLinks, StartError};

/// The `waypost` binary. Not part of the library's interface.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    server::main()
}
