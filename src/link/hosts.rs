//! Which hosts targets may have.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use foldhash::HashSet;
use url::{Host, Url};

use super::site::host_name;
use super::target::authority_span;

/// Host names, each with its subdomains, and addresses.
#[derive(Default)]
pub struct HostSet(HashSet<Box<str>>);

impl HostSet {
    /// Takes a list with one host a line, a hosts file, or the `||host^` lines of an ad blocker's.
    /// Gives how many hosts it took, and the numbers of the lines that are none of these.
    pub fn add_list(&mut self, list: &str) -> (usize, Vec<usize>) {
        let (mut taken, mut left_out) = (0, Vec::new());
        for (number, line) in (1..).zip(list.lines().flat_map(|line| line.split('\r'))) {
            match hosts_on(line) {
                Some(hosts) => {
                    taken += hosts.len();
                    self.0.extend(hosts);
                }
                None => left_out.push(number),
            }
        }
        (taken, left_out)
    }

    /// Whether it named a whole host.
    pub fn add(&mut self, entry: &str) -> bool {
        listed_host(entry).map(|host| self.0.insert(host)).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, host: &str) -> bool {
        std::iter::successors(Some(host), |name| name.split_once('.').map(|(_, parent)| parent))
            .any(|name| self.0.contains(name))
    }
}

/// A line is taken whole or not at all: a stray `site` or `info` would list a whole top-level domain.
fn hosts_on(line: &str) -> Option<Vec<Box<str>>> {
    let (text, comment) = line.split_once('#').unwrap_or((line, ""));
    if text.trim_start().starts_with('!') || text.starts_with("[Adblock") {
        return Some(Vec::new());
    }
    // An ad blocker's `example.com##.banner` hides part of a page, and blocks nothing.
    if text.ends_with(char::is_alphanumeric) && comment.chars().take(3).any(|letter| letter == '#') {
        return None;
    }
    let is_gap = |letter: char| letter.is_whitespace() || matches!(letter, ',' | ';' | '"');
    let mut words: Vec<&str> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
    let address = |word: &str| word.split('%').next()?.parse::<IpAddr>().ok();
    let is_qualified = |word: &str| word.trim_end_matches('.').contains(['.', ':', '|']);
    if let [first, second, ..] = words[..]
        && let Some(first) = address(first).filter(|_| address(second).is_none())
    {
        words.remove(0);
        words.retain(|word| is_qualified(word));
        // A hosts file begins with the machine's own names.
        let is_own = first.is_loopback() || first.is_ipv6() || first == std::net::Ipv4Addr::BROADCAST;
        if words.is_empty() && !is_own {
            return None;
        }
    }
    words.into_iter().map(|word| listed_host(word).filter(|_| is_qualified(word))).collect()
}

/// A URL with a path is none: it names one page, of a host that many may share.
fn listed_host(entry: &str) -> Option<Box<str>> {
    let name = entry.trim_start_matches("||").trim_end_matches(['^', '/']);
    let name = name.split_once("://").map_or(name, |(_, rest)| rest).trim_start_matches("*.").trim_matches('.');
    if let Ok(address) = name.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        return host_of(&format!("http://[{address}]")).map(Into::into);
    }
    let host = Host::parse(name).ok()?.to_string();
    host.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_')).then(|| host.into())
}

/// A set for each list, so that one can be replaced without the others.
#[derive(Clone)]
pub struct HostRules {
    /// Without any, every host that is not blocked is allowed.
    pub allowed: Vec<Arc<HostSet>>,
    pub blocked: Vec<Arc<HostSet>>,
}

impl HostRules {
    pub fn are_empty(&self) -> bool {
        self.allowed.is_empty() && self.blocked.iter().all(|set| set.is_empty())
    }

    /// The host of a target that may not be used. A target without one, such as a path, always may.
    pub fn refused_host<'a>(&self, target: &'a str) -> Option<Cow<'a, str>> {
        host_of(target).filter(|host| {
            let is_in = |sets: &[Arc<HostSet>]| sets.iter().any(|set| set.covers(host));
            is_in(&self.blocked) || (!self.allowed.is_empty() && !is_in(&self.allowed))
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
    fn a_line_that_is_not_only_hosts_lists_nothing() {
        let lines = [
            "Our list of bad link domains.",
            "site",
            "bad.example,phishing site",
            "192.0.2.1 scanner",
            "https://shared.example/one/page",
            "news.example##.banner",
            "@@||good.example^",
            "||ads.example^$script,media",
            "ads*.example",
            "10.0.0.0/8",
        ];
        for line in lines {
            assert_eq!(HostSet::default().add_list(line), (0, vec![1]), "{line}");
        }
    }

    #[test]
    fn lists_are_read_as_editors_and_spreadsheets_save_them() {
        let mut set = HostSet::default();
        let list =
            "# old Mac\ra.example\r\"b.example\";;\n0.0.0.0,c.example\n\u{a0}https://d.example/\n*.zip\n2001:DB8::1";
        assert_eq!(set.add_list(list), (6, vec![]));
        for host in ["a.example", "b.example", "c.example", "d.example", "e.zip", "[2001:db8::1]"] {
            assert!(set.covers(host), "{host}");
        }
    }

    #[test]
    fn every_spelling_of_a_listed_host_is_refused() {
        let mut blocked = HostSet::default();
        let list = "# a comment\r\n127.0.0.1 localhost\r\n0.0.0.0 Bad.Example worse.example # both\r\n\r\n||ads.example^\nbücher.example\n192.0.2.1";
        assert_eq!(blocked.add_list(list), (5, vec![]));
        let rules = HostRules { allowed: Vec::new(), blocked: vec![blocked.into()] };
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
