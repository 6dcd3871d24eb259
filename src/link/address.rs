//! Visitors' addresses: whose one is behind proxies, and which stand for one subscriber.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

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
