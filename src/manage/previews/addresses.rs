//! Which addresses a fetch may go to. Anyone who can make a link chooses the target.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use crate::link::Networks;

/// IANA's special-purpose blocks that are not the public internet, and one cloud's metadata address.
const NOT_PUBLIC: [&str; 19] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "224.0.0.0/3",
    "2001::/23",
    "2001:db8::/32",
    "2002::/16",
    "3fff::/20",
];

pub fn may_fetch(address: IpAddr, allowed: &Networks) -> bool {
    static REFUSED: LazyLock<Networks> =
        LazyLock::new(|| Networks(NOT_PUBLIC.map(|block| block.parse().expect("a valid block")).into()));
    match address.to_canonical() {
        address if allowed.contains(address) => true,
        // NAT64 carries an IPv4 address in its last bits.
        IpAddr::V6(address) if address.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            may_fetch(Ipv4Addr::from_bits(address.to_bits() as u32).into(), allowed)
        }
        // All of the public internet is in 2000::/3.
        IpAddr::V6(address) if address.segments()[0] >> 13 != 1 => false,
        address => !REFUSED.contains(address),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_public_internet_and_what_the_operator_lists() {
        let allowed = Networks(vec!["10.1.0.0/16".parse().unwrap()]);
        let may = |text: &str| may_fetch(text.parse().unwrap(), &allowed);
        let refused = [
            "0.0.0.0",
            "127.0.0.1",
            "10.0.0.1",
            "172.31.255.255",
            "192.168.1.1",
            "169.254.0.1",
            "100.64.0.1",
            "224.0.0.1",
            "255.255.255.255",
            "::",
            "::1",
            "::127.0.0.1",
            "::ffff:127.0.0.1",
            "fe80::1",
            "fd00::1",
            "ff02::1",
            "64:ff9b::10.0.0.1",
            "2002:7f00:1::",
            "2001::1",
        ];
        for address in refused {
            assert!(!may(address), "{address}");
        }
        for address in ["172.32.0.1", "100.128.0.1", "2a00::1", "64:ff9b::172.32.0.1", "10.1.2.3", "::ffff:10.1.2.3"] {
            assert!(may(address), "{address}");
        }
    }
}
