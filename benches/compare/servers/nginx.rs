//! nginx in each of its roles, with one worker.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;

use anyhow::Result;
use tempfile::TempDir;

use super::Server;
use super::redis::Redis;
use crate::lab::{Core, Lab};
use crate::load::Protocol;
use crate::process::{Process, free_address};
use crate::workload;

#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// Redirects from a static `map`; a buffered access log is its record of clicks.
    Map,
    /// Redirects from Redis, which also counts the clicks.
    Lua(&'a Redis),
    Proxy(SocketAddr),
    /// The site behind a proxy, with this page at every path. It runs on the load's core.
    Site(&'a str),
}

pub struct Nginx<'a> {
    process: Process,
    address: SocketAddr,
    role: Role<'a>,
    logged: Cell<u64>,
    directory: TempDir,
}

/// A role's part of each block of the configuration.
#[derive(Default)]
struct Directives {
    main: &'static str,
    http: String,
    location: String,
}

impl<'a> Nginx<'a> {
    pub fn start(lab: &Lab, role: Role<'a>) -> Result<Self> {
        Self::start_for(lab, role, Protocol::KeepAlive)
    }

    pub fn start_for(lab: &Lab, role: Role<'a>, protocol: Protocol<'_>) -> Result<Self> {
        let (directory, address) = (lab.directory()?, free_address()?);
        let mut core = Core::Server;
        let directives = match role {
            Role::Map => {
                let file = directory.path().join("links.map");
                workload::write(&file, &lab.links, |link| format!("{} \"{}\";", link.path, link.target))?;
                map(lab.links.len())
            }
            Role::Lua(redis) => {
                redis.set_targets(&lab.links)?;
                lua(redis.address)
            }
            Role::Proxy(site) => proxy(site),
            Role::Site(page) => {
                core = Core::Load;
                Directives { location: format!("return 200 '{page}';"), ..Directives::default() }
            }
        };
        fs::write(directory.path().join("nginx.conf"), configuration(address, protocol, &directives))?;

        let mut command = lab.command(core, "/usr/sbin/nginx");
        command.arg("-p").arg(directory.path()).args(["-c", "nginx.conf", "-e", "stderr"]);
        let mut process = Process::spawn("nginx", &mut command)?;
        process.await_listening(address)?;
        Ok(Self { process, address, role, logged: Cell::new(0), directory })
    }

    /// Empties the log as it counts, or a long run would fill the disk.
    fn logged_requests(&self) -> Result<u64> {
        let log = File::options().read(true).write(true).open(self.directory.path().join("access.log"))?;
        let mut reader = BufReader::new(&log);
        while reader.skip_until(b'\n')? > 0 {
            self.logged.update(|lines| lines + 1);
        }
        log.set_len(0)?;
        Ok(self.logged.get())
    }
}

impl Server for Nginx<'_> {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn process(&self) -> &Process {
        &self.process
    }

    fn stores(&self) -> Vec<&Process> {
        match self.role {
            Role::Lua(redis) => vec![&redis.process],
            _ => Vec::new(),
        }
    }

    fn saved_clicks(&self) -> Result<u64> {
        match self.role {
            Role::Map => self.logged_requests(),
            Role::Lua(redis) => redis.increments(),
            Role::Proxy(_) | Role::Site(_) => Ok(0),
        }
    }
}

fn configuration(
    address: SocketAddr,
    protocol: Protocol<'_>,
    Directives { main, http, location }: &Directives,
) -> String {
    // The built-in places for these are only root's to write.
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path tmp;"));
    let temporary = temporary.join(" ");
    let tls = protocol.identity().map_or(String::new(), |identity| {
        let [certificate, key] = identity.files().map(|file| file.display().to_string());
        format!(
            "ssl http2; ssl_certificate {certificate}; ssl_certificate_key {key}; ssl_protocols TLSv1.3;
            ssl_ecdh_curve X25519; ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256; ssl_conf_command NumTickets 1"
        )
    });
    format!(
        "{main}
        daemon off;
        pid nginx.pid;
        error_log stderr warn;
        worker_processes 1;
        events {{ worker_connections 1000; }}
        http {{
            {temporary}
            access_log off;
            server_tokens off;
            default_type text/html;
            keepalive_requests 1000000000;
            {http}
            server {{
                listen {address} backlog=4096 {tls};
                location / {{ {location} }}
            }}
        }}"
    )
}

fn map(links: usize) -> Directives {
    // With a slot for each link and roomy buckets, nginx's first try at a table succeeds.
    let slots = links.max(16_384);
    Directives {
        main: "",
        http: format!(
            "map_hash_max_size {slots};
            map_hash_bucket_size 256;
            map $uri $target {{ include links.map; }}"
        ),
        location: "access_log access.log combined buffer=256k flush=1s;
            if ($target = '') { return 404; }
            add_header Cache-Control no-store;
            return 302 $target;"
            .to_owned(),
    }
}

/// GET and INCR share one round trip, on pooled connections.
fn lua(redis: SocketAddr) -> Directives {
    let (host, port) = (redis.ip(), redis.port());
    Directives {
        main: "load_module /usr/lib/nginx/modules/ndk_http_module.so;
            load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;",
        http: "init_by_lua_block { require 'nginx.redis' }".to_owned(),
        location: format!(
            "content_by_lua_block {{
                local redis, path = require('nginx.redis'):new(), ngx.var.uri
                assert(redis:connect('{host}', {port}))
                redis:init_pipeline(2)
                redis:get(path)
                redis:incr('clicks:' .. path)
                local target = assert(redis:commit_pipeline())[1]
                redis:set_keepalive(0, 128)
                if target == ngx.null then return ngx.exit(404) end
                ngx.status = 302
                ngx.header['Location'] = target
                ngx.header['Cache-Control'] = 'no-store'
                ngx.header['Content-Length'] = 0
            }}"
        ),
    }
}

fn proxy(site: SocketAddr) -> Directives {
    Directives {
        main: "",
        http: format!("upstream site {{ server {site}; keepalive 128; keepalive_requests 1000000000; }}"),
        location: "proxy_pass http://site;
            proxy_http_version 1.1;
            proxy_set_header Connection '';
            proxy_set_header Host $host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto $scheme;"
            .to_owned(),
    }
}
