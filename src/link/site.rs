//! Sites: which one a request is for, and which targets lead back into it.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;
use url::Url;

use super::Code;
use super::hosts::host_of;
use super::target::authority_span;

/// The site that also takes unknown hosts.
pub const DEFAULT_SITE: &str = "default";

#[derive(Debug)]
pub struct Site {
    pub name: Arc<str>,
    pub public_url: Url,
    /// In lower case and without ports; that of `public_url` is among them.
    pub hosts: Vec<String>,
    /// Begins and ends with a slash.
    pub link_prefix: String,
    pub upstreams: Vec<Url>,
}

impl Site {
    /// Whether links share their paths with an existing web site.
    pub fn has_pages(&self) -> bool {
        !self.upstreams.is_empty()
    }

    pub fn path_of(&self, code: &Code) -> String {
        format!("{}{}", self.link_prefix, code.encoded())
    }

    pub fn short_url(&self, code: &Code) -> String {
        format!("{}{}", self.public_url.as_str().trim_end_matches('/'), self.path_of(code))
    }

    /// What follows the link prefix, from the prefix's last slash on. `None` outside the prefix.
    pub fn link_path<'a>(&self, path: &'a [u8]) -> Option<&'a [u8]> {
        let prefix = &self.link_prefix.as_bytes()[..self.link_prefix.len() - 1];
        let (head, rest) = path.split_at_checked(prefix.len())?;
        (head.eq_ignore_ascii_case(prefix) && matches!(rest, [] | [b'/', ..]) && !path.is_empty()).then_some(rest)
    }

    /// The path that a browser would ask for, if `target` is on this site. `asked_as` is the
    /// request's `Host`, which names the site too even where the configuration does not list it.
    pub fn own_path<'a>(&self, target: &'a str, asked_as: &[u8]) -> Option<Cow<'a, str>> {
        let reference = if target.starts_with('/') {
            target
        } else {
            let span = authority_span(target)?;
            let is_web = target.as_bytes()[..4.min(target.len())].eq_ignore_ascii_case(b"http");
            (is_web && self.is_named(target[span.clone()].as_bytes(), asked_as)).then_some(&target[span.end..])?
        };
        let path = &reference[..reference.find(['?', '#']).unwrap_or(reference.len())];
        let needs_parser = path.is_empty() || path.contains('\\') || path.contains("/.") || path.contains("/%2");
        if !needs_parser {
            return Some(path.into());
        }
        Some(self.public_url.join(target).ok()?.path().to_owned().into())
    }

    /// Another port on the same host is another server, but a missing port is any scheme's.
    fn is_named(&self, authority: &[u8], asked_as: &[u8]) -> bool {
        let (name, port) = split_authority(authority);
        let (asked_name, asked_port) = split_authority(asked_as);
        let is_host = !asked_name.is_empty() && name.eq_ignore_ascii_case(asked_name)
            || self.hosts.iter().any(|host| name.eq_ignore_ascii_case(host.as_bytes()));
        is_host && (matches!(port, None | Some(80 | 443)) || port == self.public_url.port() || port == asked_port)
    }
}

pub fn host_name(authority: &[u8]) -> &[u8] {
    split_authority(authority).0
}

/// The host name, without a final dot, and the port.
fn split_authority(authority: &[u8]) -> (&[u8], Option<u16>) {
    let digits = authority.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let (name, port) = match authority.split_at(authority.len() - digits) {
        ([name @ .., b':'], port) => (name, str::from_utf8(port).ok().and_then(|port| port.parse().ok())),
        _ => (authority, None),
    };
    (name.strip_suffix(b".").unwrap_or(name), port)
}

#[derive(Debug)]
pub struct Sites {
    /// The default site is first.
    all: Vec<Site>,
    by_host: HashMap<Box<[u8]>, usize>,
}

impl Sites {
    pub fn new(default: Site, others: impl IntoIterator<Item = Site>) -> Self {
        let all: Vec<Site> = std::iter::once(default).chain(others).collect();
        let by_host = all
            .iter()
            .enumerate()
            .skip(1)
            .flat_map(|(index, site)| site.hosts.iter().map(move |host| (host.as_bytes().into(), index)))
            .collect();
        Self { all, by_host }
    }

    /// The site for a request's `Host`.
    pub fn for_host(&self, authority: &[u8]) -> &Site {
        if self.by_host.is_empty() {
            return &self.all[0];
        }
        let mut name = SmallVec::<[u8; 64]>::from_slice(host_name(authority));
        name.make_ascii_lowercase();
        &self.all[self.by_host.get(name.as_slice()).copied().unwrap_or(0)]
    }

    pub fn named(&self, name: &str) -> Option<&Site> {
        self.all.iter().find(|site| &*site.name == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Site> {
        self.all.iter()
    }

    /// The site and path that a browser on `from` asks for next, if `target` leads to any of ours.
    pub fn follow<'a>(&'a self, from: &'a Site, target: &str) -> Option<(&'a Site, String)> {
        if target.starts_with('/') {
            return Some((from, from.own_path(target, b"")?.into_owned()));
        }
        let (span, host) = (authority_span(target)?, host_of(target)?);
        let (before, rest) = target.split_at(span.start);
        let (spelt, after) = rest.split_at(host_name(target[span].as_bytes()).len());
        let target: Cow<'_, str> = if spelt == host { target.into() } else { [before, &host, after].concat().into() };
        let site = self.for_host(host.as_bytes());
        Some((site, site.own_path(&target, b"")?.into_owned()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_host_that_is_only_a_dot_is_not_that_of_a_request_without_one() {
        let site = super::Site {
            name: "s".into(),
            public_url: "https://short.test".parse().unwrap(),
            hosts: vec!["short.test".to_owned()],
            link_prefix: "/".to_owned(),
            upstreams: Vec::new(),
        };
        assert_eq!(site.own_path("http://./a", b""), None);
        assert_eq!(site.own_path("http://other.test./a", b"other.test").as_deref(), Some("/a"));
    }
}
