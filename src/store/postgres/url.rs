//! Connection URLs, with libpq's meaning. The driver's own parser knows too few of them.
//!
//! A fault never quotes a value: in a mistyped URL, any part may be a piece of the password.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use super::failure::Failure;
use super::tls::{Mode, Roots, Tls};

/// Parameters that the driver understands as libpq does.
const PASSED_ON: [&str; 14] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "password",
    "sslnegotiation",
    "tcp_user_timeout",
    "user",
];

/// Hints for other drivers, which change neither where data goes nor how safe it is.
const IGNORED: [&str; 13] = [
    "client_encoding",
    "connection_limit",
    "fallback_application_name",
    "pgbouncer",
    "pool_max_conns",
    "pool_mode",
    "pool_timeout",
    "prepareThreshold",
    "sslcompression",
    "sslsni",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
];

/// The keepalives notice a vanished host in half a minute; the kernel's own take two hours.
const DEFAULTS: [(&str, &str); 4] = [
    ("application_name", "waypost"),
    ("keepalives_idle", "15"),
    ("keepalives_interval", "5"),
    ("keepalives_retries", "3"),
];

/// What stands in for a parameter that the URL lacks. To overlook the last two would lower the guard in silence.
const VARIABLES: [(&str, &str); 3] =
    [("password", "PGPASSWORD"), ("sslmode", "PGSSLMODE"), ("sslrootcert", "PGSSLROOTCERT")];

type Parameters = BTreeMap<String, String>;

/// Has no `Debug`, because it holds a password.
pub struct Url {
    pub hosts: Vec<Host>,
    pub access: Access,
    pub tls: Tls,
    /// All that is the same for every host.
    pub config: Config,
}

/// The kind of server that will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Any,
    ReadWrite,
    ReadOnly,
}

#[derive(Clone)]
pub struct Host {
    /// A name, an address, or the directory of a Unix socket.
    pub name: String,
    /// Where to connect in place of looking the name up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port, .. } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

impl Url {
    pub fn parse(url: &str) -> Result<Self, String> {
        let mut parameters = split(url)?;
        parameters.retain(|name, value| !value.is_empty() && !IGNORED.contains(&name.as_str()));
        for (name, variable) in VARIABLES {
            if let Some(value) = std::env::var(variable).ok().filter(|value| !value.is_empty()) {
                parameters.entry(name.to_owned()).or_insert(value);
            }
        }
        let hosts = hosts(&mut parameters)?;
        let tls = tls(&mut parameters)?;
        let access = match parameters.remove("target_session_attrs").as_deref() {
            None | Some("any" | "prefer-standby") => Access::Any,
            Some("read-write" | "primary") => Access::ReadWrite,
            Some("read-only" | "standby") => Access::ReadOnly,
            Some(_) => {
                return Err("target_session_attrs must be any, read-write, read-only, primary, standby or \
                            prefer-standby"
                    .into());
            }
        };
        Ok(Self { hosts, access, tls, config: config(parameters)? })
    }
}

/// Every part of the URL under its parameter's name. The query overrides the rest.
fn split(url: &str) -> Result<Parameters, String> {
    let Some(("postgres" | "postgresql", rest)) = url.split_once("://") else {
        return Err("expected postgres://user:password@host:port/database".into());
    };
    let before_path = rest.split('/').next().unwrap_or_default();
    let (credentials, rest) = before_path.rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') {
        return Err("write `/` in a password as %2F, and `@` in a database's name as %40".into());
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = authority
        .split(',')
        .map(|host| match host.strip_prefix('[').and_then(|host| host.split_once(']')) {
            Some((address, port)) => (address, port.trim_start_matches(':')),
            None => host.split_once(':').unwrap_or((host, "")),
        })
        .unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut parts =
        vec![("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        parts.push(match pair.split_once('=').ok_or("a parameter has no `=`")? {
            ("ssl", "true") => ("sslmode", "require"),
            ("ssl", "false") => ("sslmode", "disable"),
            ("keepalives_count", count) => ("keepalives_retries", count),
            // These ask for nothing that is not so already.
            ("gssencmode", "disable" | "prefer") | ("schema", "public") => continue,
            pair => pair,
        });
    }
    parts
        .into_iter()
        .map(|(name, value)| match percent_decode_str(value).decode_utf8() {
            Ok(value) => Ok((name.to_owned(), value.into_owned())),
            Err(_) => Err(format!("`{name}` is not UTF-8 once decoded: write `%` as %25")),
        })
        .collect()
}

fn hosts(parameters: &mut Parameters) -> Result<Vec<Host>, String> {
    let mut list =
        |name| -> Vec<String> { parameters.remove(name).unwrap_or_default().split(',').map(str::to_owned).collect() };
    let lists = [list("host"), list("hostaddr"), list("port")];
    let count = lists[0].len().max(lists[1].len());
    if lists.iter().any(|list| list.len() != 1 && list.len() != count) {
        return Err("host, hostaddr and port must list the same number of values".into());
    }
    (0..count)
        .map(|index| {
            let [name, address, port] = lists.each_ref().map(|list| list[index % list.len()].as_str());
            Ok(Host {
                name: [name, address].into_iter().find(|name| !name.is_empty()).unwrap_or("/var/run/postgresql").into(),
                address: match address {
                    "" => None,
                    address => Some(address.parse().map_err(|_| "hostaddr must be an IP address")?),
                },
                port: match port {
                    "" => 5432,
                    port => port.parse().map_err(|_| "a port must be a number up to 65535")?,
                },
            })
        })
        .collect()
}

fn tls(parameters: &mut Parameters) -> Result<Tls, String> {
    let mut file = |parameter, default| {
        let default = || std::env::home_dir().map(|home| home.join(".postgresql").join(default));
        parameters.remove(parameter).map(PathBuf::from).or_else(|| default().filter(|path| path.exists()))
    };
    let (roots, certificate) = (file("sslrootcert", "root.crt"), file("sslcert", "postgresql.crt"));
    let key = file("sslkey", "postgresql.key");
    let system = roots.as_ref().is_some_and(|roots| roots.as_os_str() == "system");
    let mode = match parameters.remove("sslmode").as_deref() {
        None if system => Mode::VerifyFull,
        Some("disable") => return Ok(Tls { mode: Mode::Disable, roots: Roots::None, identity: None }),
        Some("allow") => Mode::Allow,
        None | Some("prefer") => Mode::Prefer,
        Some("require") => Mode::Require,
        Some("verify-ca") => Mode::VerifyCa,
        Some("verify-full") => Mode::VerifyFull,
        Some(_) => return Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full".into()),
    };
    // Anyone can get a certificate from a public authority, so only its name proves anything.
    let roots = match (roots, mode) {
        (Some(path), _) if !system => Roots::File(path),
        (_, Mode::VerifyFull) => Roots::System,
        (Some(_), _) => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        (None, Mode::VerifyCa) => return Err("sslmode=verify-ca needs a file in sslrootcert".into()),
        (None, _) => Roots::None,
    };
    let identity = certificate.map(|certificate| (certificate.clone(), key.unwrap_or(certificate)));
    Ok(Tls { mode, roots, identity })
}

fn config(mut parameters: Parameters) -> Result<Config, String> {
    if let Some(name) = parameters.keys().find(|name| !PASSED_ON.contains(&name.as_str())) {
        return Err(format!(
            "the parameter `{name}` is not supported; these are: host, hostaddr, port, sslmode, sslrootcert, \
             sslcert, sslkey, target_session_attrs, {}",
            PASSED_ON.join(", ")
        ));
    }
    for (name, value) in DEFAULTS {
        parameters.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    }
    let pairs: Vec<_> = parameters
        .iter()
        .map(|(name, value)| format!("{name}='{}'", value.replace('\\', r"\\").replace('\'', r"\'")))
        .collect();
    pairs.join(" ").parse().map_err(|error| Failure::from(error).cause)
}

#[cfg(test)]
mod tests;
