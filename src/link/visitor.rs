//! Who is visiting, as far as a link may care.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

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

/// What stands for one subscriber: an IPv4 address, or an IPv6 /64, whose lower half a device changes at will.
#[inline]
pub fn subscriber(address: IpAddr) -> u64 {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => (address.to_bits() >> 64) as u64,
    }
}

#[derive(Clone, Default)]
pub struct Networks(pub Vec<IpNet>);

impl Networks {
    #[inline]
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address.to_canonical()))
    }

    /// Taking these as the trusted proxies: the nearest address that is not one of theirs. Whatever
    /// lies beyond it, the visitor could have written. The lines of `X-Forwarded-For` come last first.
    #[inline]
    pub fn client<'a>(&self, peer: IpAddr, forwarded_for: impl Iterator<Item = &'a [u8]>) -> IpAddr {
        let mut hops = forwarded_for.flat_map(|line| line.rsplit(|&byte| byte == b','));
        let mut nearest = peer;
        while let Some(hop) = self.contains(nearest).then(|| address(hops.next()?)).flatten() {
            nearest = hop;
        }
        nearest.to_canonical()
    }
}

/// Some balancers add the port.
fn address(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?.trim();
    text.parse().ok().or_else(|| text.parse::<SocketAddr>().ok().map(|with_port| with_port.ip()))
}
