//! Which address to dial for a broker.

mod socks;

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use tokio::net::TcpStream;

pub(super) use self::socks::Socks5;
use super::address::Address;
use crate::error::Result;
use crate::system::BoxFuture;

#[derive(Clone, Debug, Default)]
pub(crate) struct Tunnels {
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) via_bootstrap: bool,
    pub(crate) socks5: Option<Arc<dyn Proxy>>,
    /// The bootstrap address that answered first.
    pub(crate) entrance: OnceLock<Address>,
}

/// A trait, so that a program which names no proxy links none.
pub(crate) trait Proxy: Debug + Send + Sync {
    fn address(&self) -> &Address;

    /// Extends `socket`, which leads to the proxy, to `target`. The proxy resolves the name, which
    /// often means nothing here.
    fn reach<'a>(
        &'a self,
        socket: &'a mut TcpStream,
        target: &'a Address,
    ) -> BoxFuture<'a, Result<()>>;
}

/// How an address is reached.
#[derive(Clone, Debug)]
pub(super) struct Route {
    /// What is dialled.
    pub(super) target: Address,
    /// What the broker there is known as: the name that TLS verifies, and that AWS signs.
    pub(super) name: Address,
}

#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    from: Pattern,
    to: Pattern,
}

/// An address whose port may be left open.
#[derive(Clone, Debug)]
struct Pattern {
    address: Address,
    has_port: bool,
}

impl Tunnels {
    pub(crate) fn proxy(text: &str) -> Result<Arc<dyn Proxy>> {
        Ok(Arc::new(Socks5::new(text)?))
    }

    pub(super) fn route(&self, bootstrap: &[Address], address: &Address) -> Route {
        let name = address.clone();
        if let Some(target) = self.mapped(address) {
            return Route { target, name };
        }
        if bootstrap.contains(address) {
            // A tunnel's near end stands for the broker that the caller has mapped to it.
            let mapping = self.mappings.iter().find(|it| it.to.has_port && it.to.matches(address));
            let name = mapping.map_or(name, |mapping| mapping.from.or_port(address.port));
            return Route { target: address.clone(), name };
        }
        let entrance = self.entrance.get().filter(|_| self.via_bootstrap);
        let target = entrance.map_or(name.clone(), |it| self.mapped(it).unwrap_or(it.clone()));
        Route { target, name }
    }

    /// Why a broker refuses a partition, if `leader` shares its tunnel with another broker:
    /// at most one of them is at the far end.
    pub(crate) fn astray(
        &self,
        bootstrap: &[Address],
        brokers: &[Address],
        leader: &Address,
    ) -> Option<String> {
        let target = self.route(bootstrap, leader).target;
        brokers
            .iter()
            .find(|other| *other != leader && self.route(bootstrap, other).target == target)?;
        Some(format!(
            "the tunnel at {target} cannot reach this partition's leader: it leads to another of the cluster's {} \
             brokers; map each to a tunnel of its own, or use a SOCKS5 proxy",
            brokers.len()
        ))
    }

    /// A mapping that names the port beats one that does not, and a later one an earlier.
    fn mapped(&self, address: &Address) -> Option<Address> {
        let matching = self.mappings.iter().filter(|mapping| mapping.from.matches(address));
        Some(matching.max_by_key(|mapping| mapping.from.has_port)?.to.or_port(address.port))
    }
}

impl Mapping {
    pub(crate) fn new(from: &str, to: &str) -> Result<Self> {
        Ok(Self { from: Pattern::new(from)?, to: Pattern::new(to)? })
    }
}

impl Pattern {
    fn new(text: &str) -> Result<Self> {
        let address: Address = text.parse()?;
        Ok(Self { has_port: text.trim().ends_with(&format!(":{}", address.port)), address })
    }

    fn matches(&self, address: &Address) -> bool {
        let [ours, theirs] = [&self.address, address].map(|it| it.host.trim_end_matches('.'));
        // An IPv6 address has many spellings, and Java advertises the longest.
        let ip = |address: &Address| address.numeric().map(|it| it.ip());
        let is_same_host = ours.eq_ignore_ascii_case(theirs)
            || ip(address).is_some_and(|it| Some(it) == ip(&self.address));
        is_same_host && (!self.has_port || self.address.port == address.port)
    }

    fn or_port(&self, port: u16) -> Address {
        Address {
            host: self.address.host.clone(),
            port: if self.has_port { self.address.port } else { port },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        text.parse().unwrap()
    }

    fn mapping(rules: &[(&str, &str)]) -> Tunnels {
        let mappings = rules.iter().map(|(from, to)| Mapping::new(from, to).unwrap()).collect();
        Tunnels { mappings, ..Tunnels::default() }
    }

    fn route(tunnels: &Tunnels, asked: &str) -> String {
        let route = tunnels.route(&[address("near:1")], &address(asked));
        format!("{} as {}", route.target, route.name.host)
    }

    #[test]
    fn a_mapping_changes_the_target_and_keeps_the_name() {
        let tunnels = mapping(&[("a:9092", "near:1"), ("a", "any"), ("[::1]:7", "six:8")]);
        assert_eq!(route(&tunnels, "A.:9092"), "near:1 as A.");
        assert_eq!(route(&tunnels, "a:9093"), "any:9093 as a");
        assert_eq!(route(&tunnels, "[0:0:0:0:0:0:0:1]:7"), "six:8 as 0:0:0:0:0:0:0:1");
        assert_eq!(route(&tunnels, "b:9092"), "b:9092 as b");
        assert_eq!(route(&tunnels, "near:1"), "near:1 as a");
    }

    #[test]
    fn via_bootstrap_takes_what_is_not_mapped() {
        let tunnels = Tunnels {
            via_bootstrap: true,
            entrance: address("near:1").into(),
            ..mapping(&[("a", "own")])
        };
        assert_eq!(route(&tunnels, "a:9092"), "own:9092 as a");
        assert_eq!(route(&tunnels, "b:9092"), "near:1 as b");

        let (bootstrap, [a, b, c]) = ([address("near:1")], ["a", "b", "c"].map(address));
        assert!(tunnels.astray(&bootstrap, &[a.clone(), b.clone()], &b).is_none());
        assert!(tunnels.astray(&bootstrap, &[a, b.clone(), c], &b).is_some());
    }
}
