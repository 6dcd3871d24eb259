//! The edge in front of a live site: transparency, upstreams, TLS, bounds and operations.

mod acme;
mod browser;
pub mod client;
mod examples;
mod forwarding;
mod framing;
mod http2;
mod limits;
mod logs;
mod sharing;
mod sites;
mod streaming;
mod tls;
mod transparency;
mod upgrades;
mod upstreams;

use crate::harness::*;

/// Adds a TLS listener with a certificate for the default site.
fn with_tls(setup: Setup, authority: &Authority) -> Setup {
    authority.certify("edge", &format!("DNS:{HOST}"));
    setup.yaml(&json!({"tls": {"listen": "127.0.0.1:0", "certificates": [files(authority, "edge")]}}).to_string())
}

/// A certificate and its key, as the configuration names them.
fn files(authority: &Authority, name: &str) -> Value {
    json!({"cert": authority.path(&format!("{name}.crt")), "key": authority.path(&format!("{name}.key"))})
}

/// The path of a new link to [`TARGET`]. A generated code is made without asking the site.
fn new_link(node: &Node) -> String {
    format!("/{}", node.api.generate(TARGET))
}

fn websocket_request() -> Request {
    Request::get("/live").header("Connection", "Upgrade").header("Upgrade", "websocket")
}

/// Through a site that echoes lines.
#[track_caller]
fn assert_echoes(socket: &mut Connection, message: &str) {
    socket.write(format!("{message}\n").as_bytes()).unwrap();
    assert_eq!(socket.line().unwrap(), message);
}
