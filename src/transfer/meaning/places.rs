//! The site and the code that a row's short links stand for.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::values;
use crate::link::{DEFAULT_SITE, Site, Sites, host_name};
use crate::transfer::columns::{Field, Producer};
use crate::transfer::read::is_url;
use crate::transfer::row::{Row, quoted};
use crate::transfer::{ImportError, ImportOptions};

/// Nobody takes these hosts along, so their rows can only be meant for the site of the import.
const SHORTENERS: [&str; 14] = [
    "bit.ly",
    "bitly.com",
    "j.mp",
    "buff.ly",
    "cutt.ly",
    "dub.sh",
    "goo.gl",
    "is.gd",
    "kutt.it",
    "ow.ly",
    "rb.gy",
    "rebrand.ly",
    "t.ly",
    "tinyurl.com",
];

const DUBS_ROOT: &str = "_root";

/// `index.php/about` is a path.
const PAGE_ENDINGS: [&str; 7] = ["php", "html", "htm", "asp", "aspx", "jsp", "cgi"];

pub fn is_shortener(host: &str) -> bool {
    SHORTENERS.iter().any(|known| host.eq_ignore_ascii_case(known))
}

/// The scheme may be missing. Without it and a path, only `is_never_a_code` tells a host from a file's name.
pub fn host_and_path(text: &str, is_never_a_code: bool) -> (Option<&str>, &str) {
    let after_scheme = text.split_once("//").map(|(_, rest)| rest).filter(|_| is_url(text));
    let rest = after_scheme.unwrap_or(text);
    let (host, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let is_domain =
        |ending: &str| ending.len() > 1 && ending.chars().all(char::is_alphabetic) && !PAGE_ENDINGS.contains(&ending);
    let is_host = || {
        (is_never_a_code || !path.is_empty())
            && host
                .rsplit_once('.')
                .is_some_and(|(name, ending)| !name.is_empty() && !name.contains(' ') && is_domain(ending))
    };
    if after_scheme.is_some() || is_host() {
        (Some(host), if path.is_empty() { "/" } else { path })
    } else {
        (None, text)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Origin {
    Unstated,
    /// In lower case and punycode, without a port.
    Host(String),
    /// The name of a site, where the file came from.
    Site(String),
}

impl Origin {
    fn host(authority: &str) -> Self {
        let name = String::from_utf8_lossy(host_name(authority.as_bytes()));
        Self::Host(url::Host::parse(&name).map_or_else(|_| name.to_lowercase(), |host| host.to_string()))
    }
}

/// One of a row's short links.
pub struct Address {
    pub origin: Origin,
    /// A path if it begins with a slash, and otherwise a code. Empty asks for a generated one.
    pub text: String,
    /// The text is the code itself, whatever it holds.
    is_exact: bool,
}

/// At least one. The first is the link's own code.
pub fn addresses(row: &Row) -> Vec<Address> {
    let (producer, code) = (row.columns.producer, row.get(Field::Code));
    let is_exact = producer == Producer::Waypost;
    let (source_host, source) =
        host_and_path(row.get(Field::Source).unwrap_or_default(), producer == Producer::Cloudflare);
    let (code_host, text) = match code {
        Some(code) if is_url(code) => host_and_path(code, false),
        Some(code) => (None, as_in_short_url(code, source)),
        None if is_exact => (None, ""),
        // YOURLS's export plugin writes `/keyword/`.
        None if producer == Producer::Yourls && source_host.is_none() => (None, source.trim_matches('/')),
        None => (None, source),
    };
    let domain = row.get(Field::Domain).and_then(|domain| host_and_path(domain, true).0);
    let origin = match (row.get(Field::Site), code_host.or(source_host).or(domain)) {
        (Some(site), _) => Origin::Site(site.to_owned()),
        (None, Some(host)) if !is_exact => Origin::host(host),
        _ => Origin::Unstated,
    };
    let mut addresses = vec![Address { origin, text: text.to_owned(), is_exact }];
    for alias in row
        .get(Field::Aliases)
        .filter(|text| is_exact || !values::is_nothing(text))
        .map(values::list)
        .unwrap_or_default()
    {
        let (host, text) = if is_exact { (None, alias.as_str()) } else { host_and_path(&alias, false) };
        let origin = host.map_or_else(|| addresses[0].origin.clone(), Origin::host);
        addresses.push(Address { origin, text: text.to_owned(), is_exact });
    }
    if addresses.len() > 1 && text.is_empty() {
        addresses.remove(0);
    }
    addresses
}

/// Where a row has both a code and a short URL, one of which would be lost, they must agree.
pub fn require_one_code(row: &Row) -> Result<(), String> {
    let Some((code, source)) = row.get(Field::Code).zip(row.get(Field::Source)) else { return Ok(()) };
    let path = host_and_path(source, true).1;
    let comparable = |text: &str| decoded(text.trim_matches('/')).to_lowercase();
    let agrees = match row.columns.producer {
        Producer::Waypost => decoded(path).ends_with(as_in_short_url(code, path)),
        _ => comparable(path).ends_with(&comparable(as_in_short_url(code, path))) || code == DUBS_ROOT,
    };
    if agrees || !path.starts_with('/') {
        return Ok(());
    }
    let [first, second] = [Field::Code, Field::Source].map(|field| row.name_of(field));
    Err(format!("{first} and {second} give different codes; leave one out with --column NAME="))
}

/// Lists give paths both encoded and plain. A `%` that encodes no text is taken as it stands.
pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), Into::into)
}

/// A spreadsheet makes 7 of the code `007`, and leaves the short URL beside it alone.
fn as_in_short_url<'a>(code: &'a str, path: &'a str) -> &'a str {
    let in_url = path.rsplit('/').next().unwrap_or_default();
    if code.parse::<f64>().is_ok_and(|number| in_url.parse() == Ok(number)) { in_url } else { code }
}

pub struct Places {
    sites: Arc<Sites>,
    /// That of the options, if they name one.
    chosen: Option<String>,
    mapped: Vec<(Origin, String)>,
    /// Leaving out known shorteners.
    pub only_origin: Option<Origin>,
}

impl Places {
    pub fn new(sites: Arc<Sites>, options: &ImportOptions) -> Result<Self, ImportError> {
        let mut mapped = Vec::new();
        for option in &options.host {
            let Some((old, site)) = option.split_once('=').filter(|(_, site)| sites.named(site).is_some()) else {
                let names = sites.iter().map(|site| &*site.name).collect::<Vec<_>>().join(", ");
                return Err(ImportError::option(
                    "host",
                    format_args!("{} is not OLD=SITE with one of the sites {names}", quoted(option)),
                ));
            };
            let origins = [Origin::host(host_and_path(old, true).0.unwrap_or(old)), Origin::Site(old.to_owned())];
            mapped.extend(origins.map(|origin| (origin, site.to_owned())));
        }
        Ok(Self { sites, chosen: options.site.clone(), mapped, only_origin: None })
    }

    /// The site's name, and the code unless one is to be generated.
    pub fn place(&self, address: &Address) -> Result<(&str, Option<String>), String> {
        let (site, text) = (self.site(&address.origin)?, address.text.as_str());
        if text.is_empty() || address.is_exact {
            return Ok((&site.name, Some(text.to_owned()).filter(|text| !text.is_empty())));
        }
        // A final `?` asks nothing, so it can only be part of a page's name.
        if text.trim_end_matches('?').contains(['?', '#']) {
            return Err("the source has a query or a fragment, and a code is a path alone".to_owned());
        }
        if text.ends_with("/*") || text.contains("(.*)") || text.starts_with("^/") {
            return Err(
                "the source is a pattern; a _redirects file can have a final /*, and a table a column `prefix`"
                    .to_owned(),
            );
        }
        let is_moved = matches!(&address.origin, Origin::Host(host) if !site.hosts.contains(host));
        let code = match site.link_path(text.as_bytes()) {
            _ if !text.starts_with('/') => text,
            Some(link_path) => &text[text.len() - link_path.len()..],
            None if is_moved => text,
            None => return Err(format!("the source is outside the link prefix {}", site.link_prefix)),
        };
        let is_root =
            code.is_empty() || (code.trim_start_matches('/') == DUBS_ROOT && address.origin != Origin::Unstated);
        Ok((&site.name, Some(if is_root { "/".to_owned() } else { decoded(code) })))
    }

    /// Another host's rows are not taken by default: its root prefix would swallow this site.
    fn site(&self, origin: &Origin) -> Result<&Site, String> {
        let (chosen, is_only) =
            (self.chosen.as_deref().unwrap_or(DEFAULT_SITE), self.only_origin.as_ref() == Some(origin));
        let mapped = self.mapped.iter().find(|(old, _)| old == origin).map(|(_, site)| site.as_str());
        let with_host = |host: &String| self.sites.iter().find(|site| site.hosts.contains(host));
        let (old, site) = match origin {
            _ if mapped.is_some() => ("", mapped.and_then(|name| self.sites.named(name))),
            Origin::Unstated => ("", self.sites.named(chosen)),
            Origin::Host(host) if is_shortener(host) => ("", with_host(host).or_else(|| self.sites.named(chosen))),
            Origin::Host(host) => (host.as_str(), with_host(host)),
            Origin::Site(_) if is_only && self.chosen.is_some() => ("", None),
            Origin::Site(name) => (name.as_str(), self.sites.named(name).or_else(|| with_host(name))),
        };
        site.or_else(|| self.sites.named(chosen).filter(|_| is_only)).ok_or_else(|| {
            format!(
                "{} is not one of the sites; send its rows to one with --host {}=SITE",
                quoted(old),
                quoted(old).trim_matches('`')
            )
        })
    }
}
