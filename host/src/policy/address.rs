//! Which IP addresses a request may be sent to. The ranges are from IANA's special-purpose registries.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    Public,
    /// The rule says `private = true`: public, private and loopback addresses.
    Private,
    /// The rule says `localhost`.
    Loopback,
    /// The rule spells the address out. Nothing else reaches a link-local or cloud metadata address.
    Exactly(IpAddr),
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Public,
    Loopback,
    Private,
    Special,
}

/// The first range that holds an address decides.
static RANGES: LazyLock<Vec<(IpNet, Class)>> = LazyLock::new(|| {
    let table = [
        // The metadata services of AWS (IPv6), Google (IPv6), Alibaba and Azure lie inside other ranges.
        ("fd00:ec2::/32 fd20:ce::254/128 100.100.100.200/32 168.63.129.16/32", Class::Special),
        ("127.0.0.0/8 ::1/128", Class::Loopback),
        ("10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7", Class::Private),
        ("0.0.0.0/8 169.254.0.0/16 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15", Class::Special),
        ("198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20", Class::Special),
        ("0.0.0.0/0 2000::/3", Class::Public),
    ];
    let parse = |(ranges, class): (&'static str, Class)| {
        ranges.split(' ').map(move |range| (range.parse().expect("a valid range"), class))
    };
    table.into_iter().flat_map(parse).collect()
});

fn classify(address: IpAddr) -> Class {
    match address.to_canonical() {
        // NAT64 is how an IPv6-only host reaches public IPv4 addresses, and it must reach no others.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            let inner = classify(Ipv4Addr::from_bits(v6.to_bits() as u32).into());
            if inner == Class::Public { inner } else { Class::Special }
        }
        address => {
            RANGES.iter().find(|(range, _)| range.contains(&address)).map_or(Class::Special, |(_, class)| *class)
        }
    }
}

impl Reach {
    pub fn admits(self, address: IpAddr) -> bool {
        match self {
            Self::Public => classify(address) == Class::Public,
            Self::Private => classify(address) != Class::Special,
            Self::Loopback => classify(address) == Class::Loopback,
            Self::Exactly(own) => own == address,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(reach: Reach, addresses: &str) -> Vec<bool> {
        addresses.split_whitespace().map(|address| reach.admits(address.parse().unwrap())).collect()
    }

    const PUBLIC: &str = "1.1.1.1 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.128.0.0 223.255.255.255
        2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808";
    const PRIVATE: &str = "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1";
    const LOOPBACK: &str = "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1";
    const SPECIAL: &str = "0.0.0.0 169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 64:ff9b::7f00:1
        64:ff9b:1::1 2002:7f00:1:: 2001::1 ::127.0.0.1 :: fe80::1 fec0::1 ff02::1 224.0.0.1 255.255.255.255
        fd00:ec2::254 100.100.100.200 168.63.129.16 192.0.0.192 198.18.0.1";

    #[test]
    fn each_reach_admits_its_classes_and_no_others() {
        for (reach, expected) in [
            (Reach::Public, [true, false, false, false]),
            (Reach::Private, [true, true, true, false]),
            (Reach::Loopback, [false, false, true, false]),
        ] {
            for (addresses, expected) in [PUBLIC, PRIVATE, LOOPBACK, SPECIAL].into_iter().zip(expected) {
                assert!(admitted(reach, addresses).iter().all(|got| *got == expected), "{reach:?} {addresses}");
            }
        }
        assert_eq!(admitted(Reach::Exactly("10.0.0.1".parse().unwrap()), "10.0.0.1 10.0.0.2"), [true, false]);
    }
}
