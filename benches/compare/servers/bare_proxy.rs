//! The least that a Pingora proxy can be. The benchmark starts itself again to run it.

use std::net::SocketAddr;

use anyhow::Result;
use async_trait::async_trait;
use pingora::server::RunArgs;
use pingora::upstreams::peer::HttpPeer;
use pingora_proxy::{ProxyHttp, Session, http_proxy_service};

use super::Server;
use crate::lab::{Core, Lab};
use crate::process::{Process, free_address};

pub struct BareProxy {
    process: Process,
    address: SocketAddr,
}

impl BareProxy {
    pub fn start(lab: &Lab, site: SocketAddr) -> Result<Self> {
        let address = free_address()?;
        let mut command = lab.command(Core::Server, std::env::current_exe()?);
        command.arg("--bare-proxy").args([address.to_string(), site.to_string()]);
        let mut process = Process::spawn("the bare proxy", &mut command)?;
        process.await_listening(address)?;
        Ok(Self { process, address })
    }
}

impl Server for BareProxy {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn process(&self) -> &Process {
        &self.process
    }

    fn saved_clicks(&self) -> Result<u64> {
        Ok(0)
    }
}

pub fn serve(listen: SocketAddr, site: SocketAddr) -> Result<()> {
    let mut server = pingora::server::Server::new(None)?;
    server.bootstrap();
    let mut service = http_proxy_service(&server.configuration, Forward(site));
    service.add_tcp(&listen.to_string());
    server.add_service(service);
    server.run(RunArgs::default());
    Ok(())
}

struct Forward(SocketAddr);

#[async_trait]
impl ProxyHttp for Forward {
    type CTX = ();

    fn new_ctx(&self) {}

    async fn upstream_peer(&self, _: &mut Session, _: &mut ()) -> pingora::Result<Box<HttpPeer>> {
        Ok(Box::new(HttpPeer::new(self.0, false, String::new())))
    }
}
