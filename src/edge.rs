//! What visitors reach: links are answered, and everything else goes to the site.
//!
//! `links` is the module, which any Pingora proxy can call. The binary puts `door` in front of its
//! own `proxy`, to answer the plainest requests without the cost of a Pingora session.

mod door;
mod filters;
mod forwarded;
mod framing;
mod head;
mod lent;
mod links;
mod metrics;
mod proxy;
mod reply;
mod upstreams;

pub use door::FrontDoor;
pub use links::{Links, Unmatched};
pub use metrics::Outcome;
pub use upstreams::Upstreams;
