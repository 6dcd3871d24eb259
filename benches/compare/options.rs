//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Parser, ValueEnum, value_parser};

use crate::rows::Row;
use crate::servers::store::{ENGINES, Engine};

/// Measures Waypost against its peers and prints a Markdown table.
#[derive(Parser)]
#[command(bin_name = "benches/run", args_override_self = true)]
pub struct Options {
    /// What to measure [default: all but the soak]
    #[arg(value_name = "ROW")]
    rows: Vec<Row>,
    /// Links in the store
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = value_parser!(u32).range(100..))]
    pub links: u32,
    /// Turns that each side takes
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub rounds: u32,
    /// The length of a turn
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u64).range(1..))]
    pub seconds: u64,
    /// For rows that compare stores, just this one [default: both]
    #[arg(long)]
    store: Option<Engine>,
    /// Repeats the links and visits of an earlier run [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The binary to measure
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_waypost"), hide_default_value = true)]
    pub waypost: PathBuf,
    /// Where stores and logs are kept during the run; it should be a real disk
    #[arg(long, value_name = "DIR", default_value = "/var/tmp")]
    pub scratch: PathBuf,
    /// How this program starts itself as a peer
    #[arg(long, hide = true, num_args = 2, value_names = ["LISTEN", "SITE"])]
    pub bare_proxy: Option<Vec<SocketAddr>>,
    /// `cargo bench` passes it
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

impl Options {
    pub fn engines(&self) -> Vec<Engine> {
        self.store.map_or(ENGINES.to_vec(), |engine| vec![engine])
    }

    pub fn rows(&self) -> Vec<Row> {
        let timed = Row::value_variants().iter().copied().filter(|&row| row != Row::Soak);
        if self.rows.is_empty() { timed.collect() } else { self.rows.clone() }
    }
}
