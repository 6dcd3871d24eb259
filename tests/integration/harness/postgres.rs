//! Real Postgres servers and PgBouncer. Waypost logs in with a password, as a user who only owns its database.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::daemon::{Daemon, run_tool};
use super::sql::Sql;
use super::{Authority, ReservedPort, Server, eventually};

pub const PASSWORD: &str = "open-sesame";

/// No test cuts the power, and a killed server keeps what it wrote. Without `synchronous_commit`
/// it would not, so Waypost has to turn that on for itself.
const SETTINGS: &str = "
    listen_addresses = '127.0.0.1'
    unix_socket_directories = ''
    dynamic_shared_memory_type = mmap
    max_connections = 500
    wal_keep_size = 1GB
    wal_retrieve_retry_interval = 100ms
    fsync = off
    synchronous_commit = off
";

/// The URL of Waypost's database on any of these servers.
pub fn postgres_url(servers: &[&dyn Server]) -> String {
    let hosts: Vec<_> = servers.iter().map(|server| server.address().to_string()).collect();
    url_of(&hosts.join(","), "links")
}

pub(super) fn url_of(hosts: &str, database: &str) -> String {
    format!("postgres://waypost:{PASSWORD}@{hosts}/{database}")
}

pub struct Postgres {
    pub daemon: Daemon,
    port: ReservedPort,
}

impl Server for Postgres {
    fn address(&self) -> SocketAddr {
        self.port.address()
    }
}

impl Postgres {
    pub fn start() -> Self {
        Self::with("")
    }

    /// With further lines for `postgresql.conf`.
    pub fn with(settings: &str) -> Self {
        Self::blank().initialise(settings, "host all all 127.0.0.1/32 scram-sha-256")
    }

    /// Lets Waypost in only over TLS, and with a client certificate.
    pub fn certified_by(authority: &Authority) -> Self {
        let server = Self::blank();
        authority.equip(&server.daemon);
        let settings = "ssl = on
            ssl_ca_file = '../ca.crt'
            ssl_cert_file = '../server.crt'
            ssl_key_file = '../server.key'";
        server.initialise(settings, "hostssl all all 127.0.0.1/32 cert")
    }

    pub fn standby_of(primary: &impl Server) -> Self {
        let mut standby = Self::blank();
        standby.follow(primary);
        standby
    }

    /// The server for tests that need only a database.
    pub(super) fn shared() -> &'static Self {
        static SHARED: LazyLock<(Postgres, Child)> = LazyLock::new(|| {
            let server = Postgres::start();
            // A static is never dropped. This waits for its input to close, however the tests end.
            let script = r#"trap '' HUP INT TERM; read -r _; "$0" stop -m immediate -D data; rm -rf "$1""#;
            let mut janitor = server.daemon.command("sh");
            janitor.args(["-c", script]).args([program("pg_ctl"), server.daemon.path("")]);
            (server, janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
        });
        &SHARED.0
    }

    pub fn store_url(&self) -> String {
        postgres_url(&[self])
    }

    /// Runs SQL in Waypost's database as the superuser, and gives the first column.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        Sql::connect(&self.superuser("links")).unwrap().run(sql)
    }

    /// `kill -9` of every process.
    pub fn kill(&mut self) {
        self.daemon.kill();
        // The kernel keeps a killed server's shared memory, whose id is in the lock file.
        let lock = self.daemon.path("data/postmaster.pid");
        let text = fs::read_to_string(&lock).unwrap_or_default();
        if let Some(id) = text.lines().nth(6).and_then(|line| line.split_whitespace().nth(1)) {
            let _ = self.daemon.command("ipcrm").args(["-m", id]).output();
        }
        let _ = fs::remove_file(lock);
    }

    pub fn restart(&mut self) {
        let mut command = self.tool("postgres", &format!("-D data -p {}", self.address().port()));
        let url = self.superuser("postgres");
        self.daemon.start(&mut command, || Sql::connect(&url).is_ok());
    }

    /// Throws its data away, and starts as a standby.
    pub fn follow(&mut self, primary: &impl Server) {
        self.kill();
        let _ = fs::remove_dir_all(self.daemon.path("data"));
        let source = format!("-h 127.0.0.1 -p {} -U postgres", primary.address().port());
        run_tool(&mut self.tool("pg_basebackup", &format!("-D data -R --no-sync --no-manifest -c fast {source}")));
        self.restart();
    }

    pub fn promote(&self) {
        assert_eq!(self.sql("SELECT pg_promote()"), ["t"]);
    }

    pub fn catch_up_with(&self, primary: &Self) {
        let end = primary.sql("SELECT pg_current_wal_flush_lsn()").remove(0);
        eventually("a standby to catch up", || {
            self.sql(&format!("SELECT pg_last_wal_replay_lsn() >= '{end}'")) == ["t"]
        });
    }

    pub fn dump(&self) {
        run_tool(&mut self.tool("pg_dump", &format!("-Fc -f dump -d {}", self.store_url())));
    }

    /// Goes back to the dump, under whoever is connected.
    pub fn restore(&self) {
        run_tool(&mut self.tool("pg_restore", &format!("--clean -d {} dump", self.store_url())));
    }

    fn blank() -> Self {
        Self { daemon: Daemon::new(), port: ReservedPort::new() }
    }

    fn initialise(mut self, settings: &str, access: &str) -> Self {
        // Most servers sort by a language's rules, and SQLite never does.
        let locale = "-E UTF8 --locale=C.UTF-8 --locale-provider=icu --icu-locale=en";
        run_tool(&mut self.tool("initdb", &format!("-D data -U postgres --no-sync --wal-segsize=1 {locale}")));
        self.daemon.file("data/postgresql.conf", format!("{SETTINGS}{settings}\n"));
        self.daemon.file("data/pg_hba.conf", format!("host all,replication postgres 127.0.0.1/32 trust\n{access}\n"));
        self.restart();
        let sql = Sql::connect(&self.superuser("postgres")).unwrap();
        sql.run(&format!("CREATE USER waypost PASSWORD '{PASSWORD}'"));
        sql.run("CREATE DATABASE links OWNER waypost");
        self
    }

    pub(super) fn superuser(&self, database: &str) -> String {
        format!("postgres://postgres@{}/{database}", self.address())
    }

    fn tool(&self, name: &str, arguments: &str) -> Command {
        let mut command = self.daemon.command(program(name));
        command.args(arguments.split(' '));
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Debian keeps each version's programs in a folder of its own. Elsewhere they are on the PATH.
pub(super) fn program(name: &str) -> PathBuf {
    let folders = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders = folders.map(|version| version.path().join("bin"));
    folders.filter(|folder| folder.join("postgres").exists()).max().unwrap_or_default().join(name)
}

/// In transaction mode, with so few server connections that clients must take turns on them.
pub struct PgBouncer {
    _daemon: Daemon,
    port: ReservedPort,
}

impl Server for PgBouncer {
    fn address(&self) -> SocketAddr {
        self.port.address()
    }
}

impl PgBouncer {
    pub fn in_front_of(server: &Postgres) -> Self {
        let (mut daemon, port) = (Daemon::new(), ReservedPort::new());
        let settings = [
            "[databases]",
            &format!("links = host=127.0.0.1 port={}", server.address().port()),
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            &format!("listen_port = {}", port.address().port()),
            "unix_socket_dir =",
            "auth_type = scram-sha-256",
            "auth_file = users.txt",
            "pool_mode = transaction",
            "default_pool_size = 3",
            "server_round_robin = 1\n",
        ];
        daemon.file("pgbouncer.ini", settings.join("\n"));
        daemon.file("users.txt", format!("\"waypost\" \"{PASSWORD}\"\n"));
        daemon.start(daemon.command("pgbouncer").arg("pgbouncer.ini"), || port.is_listening());
        Self { _daemon: daemon, port }
    }
}
