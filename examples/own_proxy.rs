//! Someone's own Pingora proxy, which gains short links from the lines marked `+`.
//!
//!     cargo run --example own_proxy -- 127.0.0.1:6188 127.0.0.1:3000 [waypost.yaml]
//!     cargo run -- shorten https://example.com/ --alias hello
//!     curl -i http://127.0.0.1:6188/hello

use std::net::SocketAddr;
use std::path::PathBuf;

use async_trait::async_trait;
use pingora::http::ResponseHeader;
use pingora::prelude::{HttpPeer, Result, Server};
use pingora_proxy::{ProxyHttp, Session, http_proxy_service};
use waypost::{Settings, ShortLinks}; // +

struct MyProxy {
    site: SocketAddr,
    links: ShortLinks, // +
}

#[async_trait]
impl ProxyHttp for MyProxy {
    type CTX = ();

    fn new_ctx(&self) {}

    async fn request_filter(&self, session: &mut Session, _: &mut ()) -> Result<bool> {
        self.links.request_filter(session).await // +
    }

    async fn upstream_peer(&self, _: &mut Session, _: &mut ()) -> Result<Box<HttpPeer>> {
        Ok(Box::new(HttpPeer::new(self.site, false, String::new())))
    }

    async fn response_filter(&self, session: &mut Session, response: &mut ResponseHeader, _: &mut ()) -> Result<()> {
        self.links.response_filter(session, response) // +, optional
    }
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let usage = "usage: own_proxy LISTEN_ADDRESS SITE_ADDRESS [CONFIG_FILE]";
    let (listen, site) = (arguments.next().ok_or(usage)?, arguments.next().ok_or(usage)?.parse()?);
    let config = arguments.next().map(PathBuf::from);

    let mut server = Server::new(None)?;
    server.bootstrap();

    let links = ShortLinks::new(&Settings::load(config.as_deref())?)?; // +
    server.add_service(links.background_service()); // +

    let mut proxy = http_proxy_service(&server.configuration, MyProxy { site, links });
    proxy.add_tcp(&listen);
    server.add_service(proxy);
    server.run_forever()
}
