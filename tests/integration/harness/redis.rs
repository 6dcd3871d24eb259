//! Real Redis servers: alone, under Sentinel, or as a Cluster.

use std::fs;
use std::net::SocketAddr;

use redis::{FromRedisValue, RedisResult};

use super::daemon::Daemon;
use super::{Authority, PATIENCE, ReservedPort, Server, eventually};

const SNAPSHOT: &str = "dump.rdb";

/// The scheme, and the addresses of these servers.
pub fn redis_url(scheme: &str, servers: &[impl Server]) -> String {
    let hosts: Vec<_> = servers.iter().map(|server| server.address().to_string()).collect();
    format!("{scheme}://{}", hosts.join(","))
}

pub struct Redis {
    pub daemon: Daemon,
    program: &'static str,
    port: ReservedPort,
    /// For TLS, or for a cluster's bus.
    pub second_port: ReservedPort,
}

impl Server for Redis {
    fn address(&self) -> SocketAddr {
        self.port.address()
    }

    fn url(&self) -> String {
        format!("redis://{}", self.address())
    }
}

impl Redis {
    pub fn start() -> Self {
        Self::with("")
    }

    /// With further lines for `redis.conf`.
    pub fn with(settings: &str) -> Self {
        Self::blank("redis-server").launch(&format!("save ''\nrepl-diskless-sync-delay 0\n{settings}"))
    }

    /// Speaks TLS on its second port.
    pub fn certified_by(authority: &Authority) -> Self {
        let server = Self::blank("redis-server");
        authority.equip(&server.daemon);
        let port = server.second_port.address().port();
        server
            .launch(&format!("tls-port {port}\ntls-cert-file server.crt\ntls-key-file server.key\ntls-auth-clients no"))
    }

    pub fn replica_of(master: &Self) -> Self {
        let replica = Self::with(&format!("replicaof 127.0.0.1 {}", master.address().port()));
        eventually("a replica to join", || replica.ask::<String>("INFO replication").contains("master_link_status:up"));
        replica
    }

    /// Watches a master, by the name `main`, and needs no other sentinel's consent to replace it.
    pub fn sentinel_of(master: &Self) -> Self {
        let sentinel = Self::blank("redis-sentinel").launch(&format!(
            "sentinel monitor main 127.0.0.1 {} 1
             sentinel down-after-milliseconds main 2000
             sentinel failover-timeout main 5000",
            master.address().port()
        ));
        eventually("a sentinel to see a replica", || sentinel.ask::<String>("INFO sentinel").contains("slaves=1"));
        sentinel
    }

    /// Three primaries, each with a third of the slots.
    pub fn cluster() -> [Self; 3] {
        let members = ["0 5460", "5461 10922", "10923 16383"].map(|slots| {
            let member = Self::blank("redis-server");
            let bus = member.second_port.address().port();
            let member = member.launch(&format!("cluster-enabled yes\ncluster-port {bus}"));
            member.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
            member
        });
        for (member, next) in members.iter().zip(members.iter().cycle().skip(1)) {
            let (port, bus) = (next.address().port(), next.second_port.address().port());
            member.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {port} {bus}"));
        }
        let is_whole = |member: &Self| member.ask::<String>("CLUSTER INFO").contains("cluster_state:ok");
        eventually("a cluster to form", || members.iter().all(is_whole));
        members
    }

    /// Sends a command whose words hold no spaces.
    #[track_caller]
    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        send(&self.url(), &command.split(' ').collect::<Vec<_>>()).unwrap()
    }

    pub fn set(&self, key: &str, value: &[u8]) {
        send::<()>(&self.url(), &[b"SET", key.as_bytes(), value]).unwrap();
    }

    pub fn keys(&self) -> Vec<String> {
        self.ask("KEYS *")
    }

    pub fn snapshot(&self) -> Vec<u8> {
        self.ask::<()>("SAVE");
        fs::read(self.daemon.path(SNAPSHOT)).unwrap()
    }

    pub fn restore(&mut self, snapshot: &[u8]) {
        self.kill();
        self.daemon.file(SNAPSHOT, snapshot);
        self.restart();
    }

    /// It loses all its keys.
    pub fn kill(&mut self) {
        self.daemon.kill();
        let _ = fs::remove_file(self.daemon.path(SNAPSHOT));
    }

    pub fn restart(&mut self) {
        let (mut command, url) = (self.daemon.command(self.program), self.url());
        self.daemon.start(command.arg("redis.conf"), || send::<()>(&url, &["PING"]).is_ok());
    }

    fn blank(program: &'static str) -> Self {
        Self { daemon: Daemon::new(), program, port: ReservedPort::new(), second_port: ReservedPort::new() }
    }

    fn launch(mut self, settings: &str) -> Self {
        self.daemon.file("redis.conf", format!("bind 127.0.0.1\nport {}\n{settings}\n", self.address().port()));
        self.restart();
        self
    }
}

fn send<T: FromRedisValue>(url: &str, words: &[impl AsRef<[u8]>]) -> RedisResult<T> {
    let mut connection = redis::Client::open(url)?.get_connection_with_timeout(PATIENCE)?;
    connection.set_read_timeout(Some(PATIENCE))?;
    let mut command = redis::Cmd::new();
    for word in words {
        command.arg(word.as_ref());
    }
    command.query(&mut connection)
}
