//! The least that a Pingora proxy can be, with or without Waypost's module. The benchmark starts itself
//! again to run it.

use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result};
use async_trait::async_trait;
use pingora::server::RunArgs;
use pingora::upstreams::peer::HttpPeer;
use pingora_proxy::{ProxyHttp, Session, http_proxy_service};
use waypost::{Settings, ShortLinks};

use super::Server;
use super::store::Store;
use crate::lab::{Core, Lab};
use crate::process::{Process, free_address};

/// Where it is set, the proxy has the module.
const STORE_URL: &str = "WAYPOST_STORE__URL";

pub struct BareProxy<'a> {
    process: Process,
    address: SocketAddr,
    module: Option<(&'a Lab, &'a Store)>,
}

impl<'a> BareProxy<'a> {
    pub fn start(lab: &Lab, site: SocketAddr) -> Result<Self> {
        Self::spawn(&mut lab.command(Core::Server, std::env::current_exe()?), site, None)
    }

    /// With no site behind it.
    pub fn with_module(lab: &'a Lab, store: &'a Store) -> Result<Self> {
        let mut command = lab.command(Core::Server, std::env::current_exe()?);
        let proxy = Self::spawn(command.env(STORE_URL, store.url()), free_address()?, Some((lab, store)))?;
        proxy.await_idle().map(|()| proxy)
    }

    fn spawn(command: &mut Command, site: SocketAddr, module: Option<(&'a Lab, &'a Store)>) -> Result<Self> {
        let address = free_address()?;
        command.arg("--bare-proxy").args([address.to_string(), site.to_string()]);
        let mut process = Process::spawn("the bare proxy", command)?;
        process.await_listening(address)?;
        Ok(Self { process, address, module })
    }
}

impl Server for BareProxy<'_> {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn process(&self) -> &Process {
        &self.process
    }

    fn saved_clicks(&self) -> Result<u64> {
        let Some((lab, store)) = self.module else { return Ok(0) };
        let stats: serde_json::Value = serde_json::from_str(&store.command(lab, &["stats", "--json"])?.output)?;
        stats["clicks"].as_u64().context("the stats have no `clicks`")
    }
}

pub fn serve(listen: SocketAddr, site: SocketAddr) -> Result<()> {
    let mut server = pingora::server::Server::new(None)?;
    server.bootstrap();
    let mut links = None;
    if std::env::var_os(STORE_URL).is_some() {
        server.add_service(links.insert(ShortLinks::new(&Settings::load(None)?)?).background_service());
    }
    let mut service = http_proxy_service(&server.configuration, Forward { site, links });
    service.add_tcp(&listen.to_string());
    server.add_service(service);
    server.run(RunArgs::default());
    Ok(())
}

struct Forward {
    site: SocketAddr,
    links: Option<ShortLinks>,
}

#[async_trait]
impl ProxyHttp for Forward {
    type CTX = ();

    fn new_ctx(&self) {}

    async fn request_filter(&self, session: &mut Session, _: &mut ()) -> pingora::Result<bool> {
        match &self.links {
            Some(links) => links.request_filter(session).await,
            None => Ok(false),
        }
    }

    async fn upstream_peer(&self, _: &mut Session, _: &mut ()) -> pingora::Result<Box<HttpPeer>> {
        Ok(Box::new(HttpPeer::new(self.site, false, String::new())))
    }
}
