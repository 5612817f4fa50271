//! Choosing the address to dial for a broker whose advertised address cannot be reached directly.
//!
//! A tunnel is a local address that forwards to a broker, such as an SSH or Kubernetes port
//! forward. The user can map broker addresses to tunnels, send every connection to the bootstrap
//! address, or use a SOCKS5 proxy.

mod pattern;
mod proxy;
mod socks;

use std::sync::{Arc, OnceLock};

use self::pattern::AddressPattern;
pub(super) use self::proxy::Proxy;
pub(super) use self::socks::Socks5;
use super::address::Address;
use crate::error::Result;

/// A client's settings for tunnels and proxies.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tunnels {
    pub(crate) mappings: Vec<BrokerMapping>,
    /// Whether to dial the bootstrap address for every advertised address that is not mapped.
    pub(crate) via_bootstrap: bool,
    pub(crate) socks5: Option<Arc<dyn Proxy>>,
    /// The bootstrap address that answered first.
    pub(crate) working_bootstrap: OnceLock<Address>,
}

/// How an address is reached.
#[derive(Clone, Debug)]
pub(super) struct Route {
    /// The address to dial.
    pub(super) target: Address,
    /// The broker's own address, whose host name TLS verifies and an AWS login signs.
    pub(super) name: Address,
}

/// A rule to dial `to` in place of any address that matches `from`.
#[derive(Clone, Debug)]
pub(crate) struct BrokerMapping {
    from: AddressPattern,
    to: AddressPattern,
}

impl Tunnels {
    /// Parses the address or URL of a SOCKS5 proxy.
    pub(crate) fn parse_proxy(text: &str) -> Result<Arc<dyn Proxy>> {
        Ok(Arc::new(Socks5::new(text)?))
    }

    /// Decides how to reach `address`, which is a bootstrap address or an advertised one.
    pub(super) fn route(&self, bootstrap: &[Address], address: &Address) -> Route {
        let name = address.clone();
        if let Some(target) = self.apply_mappings(address) {
            return Route { target, name };
        }
        if bootstrap.contains(address) {
            // If a mapping leads to this bootstrap address, it is the local end of a tunnel, and
            // TLS must verify the name in the mapping's `from`.
            let mapping = self.mappings.iter().find(|it| it.to.has_port && it.to.matches(address));
            let name = mapping.map_or(name, |mapping| mapping.from.with_default_port(address.port));
            return Route { target: address.clone(), name };
        }
        let target = match self.working_bootstrap.get() {
            Some(first) if self.via_bootstrap => {
                self.apply_mappings(first).unwrap_or(first.clone())
            }
            _ => name.clone(),
        };
        Route { target, name }
    }

    /// If `leader` and another broker are routed to the same tunnel, returns a message that says
    /// so. A tunnel leads to only one broker, which would explain why the broker that answers
    /// denies leading the partition.
    pub(crate) fn explain_shared_tunnel(
        &self,
        bootstrap: &[Address],
        brokers: &[Address],
        leader: &Address,
    ) -> Option<String> {
        let target = self.route(bootstrap, leader).target;
        let shares_tunnel =
            |other: &Address| other != leader && self.route(bootstrap, other).target == target;
        if !brokers.iter().any(shares_tunnel) {
            return None;
        }
        Some(format!(
            "the tunnel at {target} cannot reach this partition's leader: it leads to another of the cluster's {} \
             brokers; map each to a tunnel of its own, or use a SOCKS5 proxy",
            brokers.len()
        ))
    }

    /// The address that `address` is mapped to, if any. Of several mappings that match, one whose
    /// `from` has a port is preferred, and then the one that was added last.
    fn apply_mappings(&self, address: &Address) -> Option<Address> {
        let matching = self.mappings.iter().filter(|mapping| mapping.from.matches(address));
        let best = matching.max_by_key(|mapping| mapping.from.has_port)?;
        Some(best.to.with_default_port(address.port))
    }
}

impl BrokerMapping {
    pub(crate) fn new(from: &str, to: &str) -> Result<Self> {
        Ok(Self { from: AddressPattern::new(from)?, to: AddressPattern::new(to)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        text.parse().unwrap()
    }

    fn mapping(rules: &[(&str, &str)]) -> Tunnels {
        let mappings =
            rules.iter().map(|(from, to)| BrokerMapping::new(from, to).unwrap()).collect();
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
    fn via_bootstrap_applies_only_to_addresses_that_are_not_mapped() {
        let tunnels = Tunnels {
            via_bootstrap: true,
            working_bootstrap: address("near:1").into(),
            ..mapping(&[("a", "own")])
        };
        assert_eq!(route(&tunnels, "a:9092"), "own:9092 as a");
        assert_eq!(route(&tunnels, "b:9092"), "near:1 as b");

        let bootstrap = [address("near:1")];
        let [a, b, c] = ["a", "b", "c"].map(address);
        assert!(tunnels.explain_shared_tunnel(&bootstrap, &[a.clone(), b.clone()], &b).is_none());
        assert!(tunnels.explain_shared_tunnel(&bootstrap, &[a, b.clone(), c], &b).is_some());
    }
}
