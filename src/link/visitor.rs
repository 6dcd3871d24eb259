//! Who is visiting, as far as a link may care.

use std::net::IpAddr;

/// Each fact is worked out only if a rule asks for it.
pub trait Visitor {
    /// In capitals.
    fn country(&self) -> Option<[u8; 2]>;
    /// As reports name them.
    fn device_and_system(&self) -> [&'static str; 2];
    /// The value of `Accept-Language`.
    fn languages(&self) -> &[u8];
    fn referrer_host(&self) -> &[u8];
    /// The same for one visitor each time, on every node.
    fn steady_hash(&self) -> u64;
}

/// Nobody in particular: no rule that asks about a visitor holds.
impl Visitor for () {
    fn country(&self) -> Option<[u8; 2]> {
        None
    }

    fn device_and_system(&self) -> [&'static str; 2] {
        ["", ""]
    }

    fn languages(&self) -> &[u8] {
        b""
    }

    fn referrer_host(&self) -> &[u8] {
        b""
    }

    fn steady_hash(&self) -> u64 {
        0
    }
}

/// A stranger's request to a public site's form or calls, or to the form that reports a link.
pub struct PublicRequest<'a> {
    pub method: &'a str,
    pub host: &'a [u8],
    pub path: &'a str,
    /// What follows the site's link prefix, from the prefix's last slash on.
    pub link_path: &'a [u8],
    pub query: &'a [u8],
    pub body: &'a [u8],
    pub from: IpAddr,
}
