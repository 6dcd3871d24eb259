//! What visitors reach: links are answered, and everything else goes to the site.
//!
//! `links` is the module, which any Pingora proxy can call. The binary puts `entrance` and `door` in
//! front of its own `proxy`, to answer the plainest requests without the cost of a Pingora session.

mod access_log;
mod cookies;
mod desk;
mod door;
mod entrance;
mod filters;
mod forwarded;
mod framing;
#[cfg(test)]
#[path = "../tests/fuzz/edge.rs"]
pub mod fuzz;
mod gate;
mod head;
mod lent;
mod links;
mod metrics;
mod plain_http;
mod preview;
mod proxy;
mod proxy_protocol;
mod reply;
mod request;
mod scope;
pub mod tls;
mod turns;
mod upstreams;

pub use access_log::AccessLog;
pub use desk::Desk;
pub use door::FrontDoor;
pub use entrance::Entrance;
pub use links::{Links, Unmatched};
pub use metrics::Outcome;
pub use plain_http::PlainHttp;
pub use proxy::SiteProxy;
pub use scope::Scope;
pub use upstreams::{Pools, Upstreams};

/// In a drain, an idle connection stays open this long, for a request that is already on its way.
pub const DRAIN_GRACE: std::time::Duration = std::time::Duration::from_millis(500);
