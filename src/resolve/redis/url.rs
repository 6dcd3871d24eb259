//! The URL forms for one server, Sentinel and Cluster.
//!
//! A fault never quotes the URL: when it is mistyped, any part may be a piece of the password.

use std::fmt;

use percent_encoding::percent_decode_str;
use redis::RedisConnectionInfo;
use url::Host;

const FORMS: &str = "expected redis://host:port/db, redis+sentinel://host:port,host:port/master/db or \
                     redis+cluster://host:port,host:port, with rediss in place of redis for TLS";

const ESCAPE: &str = "percent-encode `/`, `?` and `#` in a password";

pub struct Url {
    pub topology: Topology,
    pub tls: bool,
    /// Never empty.
    pub hosts: Vec<Address>,
    pub login: RedisConnectionInfo,
}

pub enum Topology {
    Single,
    Sentinel { master: String, login: RedisConnectionInfo },
    Cluster,
}

pub struct Address {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").ok_or(FORMS)?;
        let (scheme, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let tls = match scheme {
            "redis" => false,
            "rediss" => true,
            _ => return Err(FORMS.into()),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (credentials, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        if path.contains('@') || credentials.is_empty() && query.contains('@') && kind != "sentinel" {
            return Err(ESCAPE.into());
        }
        let default_port = if kind == "sentinel" { 26379 } else { 6379 };
        let hosts: Vec<_> = hosts.split(',').map(|host| address(host, default_port)).collect::<Result<_, _>>()?;
        let path: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let (topology, database) = match (kind, path.as_slice()) {
            ("sentinel", [master, database @ ..]) => {
                (Topology::Sentinel { master: decode(master)?, login: sentinel_login(query)? }, database)
            }
            ("" | "cluster", _) if !query.is_empty() => return Err("only a Sentinel URL takes parameters".into()),
            ("", database) if hosts.len() == 1 => (Topology::Single, database),
            ("cluster", [] | ["0"]) => (Topology::Cluster, &[][..]),
            _ => return Err(FORMS.into()),
        };
        let database: u16 = match database {
            [] => 0,
            [number] => number.parse().map_err(|_| "the database must be a number")?,
            _ => return Err(FORMS.into()),
        };
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        Ok(Self { topology, tls, hosts, login: login(user, password)?.set_db(database.into()) })
    }
}

fn address(text: &str, default_port: u16) -> Result<Address, String> {
    let url = url::Url::parse(&format!("redis://{text}")).map_err(|error| format!("{error}; {ESCAPE}"))?;
    let host = match url.host().filter(|_| url.fragment().is_none()).ok_or(FORMS)? {
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    Ok(Address { host, port: url.port().unwrap_or(default_port) })
}

fn sentinel_login(query: &str) -> Result<RedisConnectionInfo, String> {
    let (mut user, mut password) = ("", "");
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some(("sentinel_username", value)) => user = value,
            Some(("sentinel_password", value)) => password = value,
            _ => return Err("the only parameters are sentinel_username and sentinel_password".into()),
        }
    }
    login(user, password)
}

fn login(user: &str, password: &str) -> Result<RedisConnectionInfo, String> {
    let login = RedisConnectionInfo::default();
    match (user, password) {
        ("", "") => Ok(login),
        ("", password) => Ok(login.set_password(decode(password)?)),
        (_, "") => Err("a user needs a password: write user:password@, or :password@ for the default user".into()),
        (user, password) => Ok(login.set_username(decode(user)?).set_password(decode(password)?)),
    }
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(String::from).map_err(|_| "a part is not UTF-8 once decoded: write `%` as %25".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(url: &Url) -> Vec<String> {
        url.hosts.iter().map(Address::to_string).collect()
    }

    #[test]
    fn one_server() {
        let url = Url::parse("rediss://me:p%2F+@x@cache/3").unwrap();
        assert!(url.tls && matches!(url.topology, Topology::Single));
        assert_eq!(hosts(&url), ["cache:6379"]);
        assert_eq!((url.login.username(), url.login.password(), url.login.db()), (Some("me"), Some("p/+@x"), 3));
    }

    #[test]
    fn sentinels_have_a_login_of_their_own() {
        let url = Url::parse("redis+sentinel://:data@a,b:1/main/2?sentinel_password=watch").unwrap();
        assert_eq!(hosts(&url), ["a:26379", "b:1"]);
        assert_eq!((url.login.password(), url.login.db()), (Some("data"), 2));
        let Topology::Sentinel { master, login } = url.topology else { panic!("not Sentinel") };
        assert_eq!((master.as_str(), login.password(), login.db()), ("main", Some("watch"), 0));
    }

    #[test]
    fn a_cluster() {
        let url = Url::parse("redis+cluster://a:7000,[::1]:7001").unwrap();
        assert!(!url.tls && matches!(url.topology, Topology::Cluster));
        assert_eq!(hosts(&url), ["a:7000", "::1:7001"]);
    }

    #[test]
    fn a_fault_is_named_without_the_password() {
        for (url, words) in [
            ("http://:secret@a", "expected redis://"),
            ("redis://:secret@a,b", "expected redis://"),
            ("redis+sentinel://:secret@a", "expected redis://"),
            ("redis+cluster://:secret@a/1", "expected redis://"),
            ("redis://:secret@a/one", "must be a number"),
            ("redis://:secret/secret@a", "percent-encode"),
            ("redis://me:secret", "invalid port"),
            ("redis://secret@a", "needs a password"),
            ("redis+sentinel://a/main?secret", "only parameters"),
        ] {
            let fault = Url::parse(url).err().unwrap();
            assert!(fault.contains(words) && !fault.contains("secret"), "{url}: {fault}");
        }
    }
}
