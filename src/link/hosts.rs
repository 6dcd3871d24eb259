//! Which hosts targets may have.

use std::borrow::Cow;
use std::net::IpAddr;

use foldhash::HashSet;
use url::{Host, Url};

use super::site::host_name;
use super::target::authority_span;

/// Host names, each with its subdomains, and addresses.
#[derive(Default)]
pub struct HostSet(HashSet<Box<str>>);

impl HostSet {
    /// Takes a list with one host a line, a hosts file, or the `||host^` lines of an ad blocker's.
    /// Gives the number of the first line that is none of these; the other lines are still taken.
    pub fn add_list(&mut self, list: &str) -> Option<usize> {
        let mut first_fault = None;
        for (number, line) in (1..).zip(list.split('\n')) {
            let line = line.split('#').next().unwrap_or_default().trim();
            if line.starts_with('!') || line.starts_with("[Adblock") {
                continue;
            }
            let mut words = line.split([' ', '\t', '\r', ',', ';']).filter(|word| !word.is_empty()).peekable();
            let is_address =
                |word: &&str| word.split('%').next().is_some_and(|address| address.parse::<IpAddr>().is_ok());
            let is_hosts_line = line.contains([' ', '\t']) && words.next_if(is_address).is_some();
            // A hosts file begins with the machine's own names.
            for word in words.filter(|word| !is_hosts_line || word.contains('.') && word.parse::<IpAddr>().is_err()) {
                if !self.add(word) {
                    first_fault.get_or_insert(number);
                }
            }
        }
        first_fault
    }

    /// Whether it was a host, a wildcard or a URL.
    pub fn add(&mut self, entry: &str) -> bool {
        let entry = entry
            .trim_matches('"')
            .trim_start_matches("||")
            .trim_end_matches('^')
            .trim_start_matches("*.")
            .trim_matches('.');
        let host = match (entry.contains("://"), entry.parse::<std::net::Ipv6Addr>()) {
            (true, _) => host_of(entry).map(Cow::into_owned),
            (_, Ok(address)) => Some(Host::<String>::Ipv6(address).to_string()),
            _ => Host::parse(entry).ok().map(|host| host.to_string()),
        };
        host.map(|host| self.0.insert(host.into())).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, host: &str) -> bool {
        std::iter::successors(Some(host), |name| name.split_once('.').map(|(_, parent)| parent))
            .any(|name| self.0.contains(name))
    }
}

#[derive(Default)]
pub struct HostRules {
    /// `None` allows every host that is not blocked.
    pub allowed: Option<HostSet>,
    pub blocked: HostSet,
}

impl HostRules {
    pub fn are_empty(&self) -> bool {
        self.allowed.is_none() && self.blocked.is_empty()
    }

    /// The host of a target that may not be used. A target without one, such as a path, always may.
    pub fn refused_host<'a>(&self, target: &'a str) -> Option<Cow<'a, str>> {
        host_of(target).filter(|host| {
            self.blocked.covers(host) || self.allowed.as_ref().is_some_and(|allowed| !allowed.covers(host))
        })
    }
}

/// As a browser reads it, however it is spelled.
pub fn host_of(target: &str) -> Option<Cow<'_, str>> {
    let authority = &target[authority_span(target).filter(|_| !target.starts_with('/'))?];
    let name = &authority[..host_name(authority.as_bytes()).len()];
    // A last label that begins with a digit may be part of an address, in one of many spellings.
    let is_plain =
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'.' | b'-'))
            && name.rsplit('.').next().is_some_and(|last| last.starts_with(|first: char| first.is_ascii_lowercase()));
    if is_plain {
        return Some(name.into());
    }
    let url = Url::parse(&target[..authority_span(target)?.end]).ok()?;
    Some(match url.host()? {
        Host::Ipv6(address) if let Some(mapped) = address.to_ipv4_mapped() => mapped.to_string().into(),
        host => host.to_string().trim_end_matches('.').to_ascii_lowercase().into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_listed_host_is_refused() {
        let mut blocked = HostSet::default();
        let list = "# a comment\r\n127.0.0.1 localhost\r\n0.0.0.0 Bad.Example worse.example # both\r\n\r\n||ads.example^\nbücher.example\n192.0.2.1";
        assert_eq!(blocked.add_list(list), None);
        let rules = HostRules { allowed: None, blocked };
        let refused = [
            "https://bad.example",
            "https://a.BAD.example.:8/x",
            "http:\\\\b%61d.example",
            "https://@worse.example",
            "http://ads.example",
            "https://xn--bcher-kva.example",
            "http://0xc0.0.2.1",
            "http://3221225985/",
            "http://[::ffff:192.0.2.1]/",
        ];
        for target in refused {
            assert!(rules.refused_host(target).is_some(), "{target}");
        }
        for target in
            ["https://notbad.example", "http://localhost", "/a://bad.example", "https://a.example/bad.example"]
        {
            assert!(rules.refused_host(target).is_none(), "{target}");
        }
    }
}
