//! A working folder with a configuration, from which commands and servers run.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::process::Process;
use super::{HOST, Node, ReservedPort, Run, Server, Store, Value, json};

pub(super) const ADMIN_KEY: &str = "the-admin-key-of-the-tests";
pub(super) const CONFIG: &str = "waypost.yaml";

pub struct Setup {
    folder: TempDir,
    settings: Value,
    variables: BTreeMap<String, String>,
    ports: Vec<ReservedPort>,
    _store: Store,
}

impl Setup {
    pub fn new() -> Self {
        Self::on(&Store::sqlite())
    }

    pub fn on(store: &Store) -> Self {
        let setup = Self {
            folder: TempDir::new().unwrap(),
            settings: json!({}),
            variables: BTreeMap::new(),
            ports: Vec::new(),
            _store: store.clone(),
        };
        setup.env("WAYPOST_ADMIN_KEY", ADMIN_KEY).with(json!({
            "listen": "127.0.0.1:0",
            "admin": {"listen": "127.0.0.1:0"},
            "public_url": format!("https://{HOST}"),
            "store": {"url": store.url()},
            "threads": 2,
            // A loaded machine must not pass for a store that cannot say.
            "cache": {"lookup_timeout": "20s"},
        }))
    }

    /// On a server of the test's own.
    pub fn at(store_url: &str) -> Self {
        Self::new().with(json!({"store": {"url": store_url}}))
    }

    /// A loaded machine must not pass for a Redis that is down.
    pub fn caching_in(self, redis_url: &str) -> Self {
        self.with(json!({"redis": {"url": redis_url, "timeout": "5s"}}))
    }

    /// Lays YAML over the configuration.
    pub fn yaml(mut self, text: &str) -> Self {
        self.rewrite(text);
        self
    }

    /// The same, under a running node.
    pub fn rewrite(&mut self, text: &str) {
        merge(&mut self.settings, serde_yaml::from_str(text).unwrap());
        self.file(CONFIG, serde_yaml::to_string(&self.settings).unwrap());
    }

    fn with(self, settings: Value) -> Self {
        self.yaml(&settings.to_string())
    }

    pub fn in_front_of(self, site: &impl Server) -> Self {
        self.with(json!({"upstreams": [site.url()]}))
    }

    /// Keeps the node's addresses across restarts.
    pub fn on_fixed_ports(mut self) -> Self {
        let [edge, admin] = [ReservedPort::new(), ReservedPort::new()];
        let settings = json!({"listen": edge.address(), "admin": {"listen": admin.address()}});
        self.ports = vec![edge, admin];
        self.with(settings)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn without_admin_key(mut self) -> Self {
        self.variables.remove("WAYPOST_ADMIN_KEY");
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Runs a command with this configuration, to its end.
    pub fn run(&self, arguments: &[&str]) -> Run {
        self.run_bare(&configured(arguments))
    }

    /// The same with no `--config`.
    pub fn run_bare(&self, arguments: &[&str]) -> Run {
        self.waypost(arguments).finish()
    }

    /// Starts a command with this configuration, and does not wait for it.
    pub fn begin(&self, arguments: &[&str]) -> Process {
        self.waypost(&configured(arguments))
    }

    /// Runs a shell line in which `$0` is the binary.
    pub fn shell(&self, line: &str) -> Run {
        self.begin_shell(line).finish()
    }

    fn begin_shell(&self, line: &str) -> Process {
        self.spawn("/bin/sh", &["-c", line, env!("CARGO_BIN_EXE_waypost")])
    }

    pub fn run_program(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Run {
        self.spawn(program, arguments).finish()
    }

    /// Writes a list and imports it, with `--json`.
    pub fn import(&self, list: impl AsRef<[u8]>, options: &[&str]) -> Run {
        self.file("list.csv", list);
        self.run(&[&["import", "list.csv", "--json"], options].concat())
    }

    /// A link as the store has it, whether or not a node runs.
    #[track_caller]
    pub fn show(&self, code: &str) -> Value {
        self.run(&["show", code, "--json"]).exits(0).json()
    }

    pub fn start(self) -> Node {
        self.start_with(&[])
    }

    pub fn start_with(self, options: &[&str]) -> Node {
        self.start_bare(&configured(&[&["serve"], options].concat()))
    }

    /// Starts a node with exactly these arguments.
    pub fn start_bare(self, arguments: &[&str]) -> Node {
        Node::once_up(self.waypost(arguments), self)
    }

    /// Starts a node through a command that ends by running its further arguments.
    pub fn start_under(self, wrapper: &str, options: &[&str]) -> Node {
        let serve = configured(&[env!("CARGO_BIN_EXE_waypost"), "serve"]);
        Node::once_up(self.spawn(wrapper, &[options, &serve].concat()), self)
    }

    /// Starts a node by a line of [`Self::shell`] that ends in `exec`.
    pub fn start_by(self, line: &str) -> Node {
        Node::once_up(self.begin_shell(line), self)
    }

    fn waypost(&self, arguments: &[&str]) -> Process {
        // Another build can stand in: a release, or one that is broken on purpose to try the tests.
        let program = std::env::var_os("WAYPOST_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_waypost").into());
        self.spawn(program, arguments)
    }

    pub(super) fn spawn(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Process {
        // The developer's own WAYPOST_*, RUST_LOG or proxy variables must not reach it.
        let mut command = Command::new(program);
        command.env_clear().env("NO_COLOR", "1").envs(&self.variables);
        Process::spawn(command.args(arguments).current_dir(&self.folder))
    }
}

fn configured<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    [arguments, &["--config", CONFIG]].concat()
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}
