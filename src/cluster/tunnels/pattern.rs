//! An address with an optional port, as it is written in a broker mapping or for a proxy.

use crate::cluster::address::Address;
use crate::error::Result;

/// A host, with or without a port.
#[derive(Clone, Debug)]
pub(super) struct AddressPattern {
    address: Address,
    /// Whether the text had a port. If not, the port in `address` means nothing.
    pub(super) has_port: bool,
}

impl AddressPattern {
    pub(super) fn new(text: &str) -> Result<Self> {
        let address: Address = text.parse()?;
        Ok(Self { has_port: text.trim().ends_with(&format!(":{}", address.port)), address })
    }

    /// Whether `address` has this host, and this port if the pattern has one. Letter case and a
    /// trailing dot do not matter.
    pub(super) fn matches(&self, address: &Address) -> bool {
        let [ours, theirs] = [&self.address, address].map(|it| it.host.trim_end_matches('.'));
        // An IPv6 address has many spellings, and Java advertises the longest.
        let ip = |address: &Address| address.numeric().map(|it| it.ip());
        let is_same_host = ours.eq_ignore_ascii_case(theirs)
            || ip(address).is_some_and(|it| Some(it) == ip(&self.address));
        is_same_host && (!self.has_port || self.address.port == address.port)
    }

    /// The pattern as an address, which has `port` if the pattern has none.
    pub(super) fn with_default_port(&self, port: u16) -> Address {
        Address {
            host: self.address.host.clone(),
            port: if self.has_port { self.address.port } else { port },
        }
    }
}
