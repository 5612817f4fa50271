//! The settings that say how a client reaches its brokers.

use std::sync::Arc;
use std::time::Duration;

use super::address::Address;
use super::security::{Encryption, Sasl};
use super::tunnels::Tunnels;
use crate::limits::MIB;
use crate::system::RateLimit;

/// The connection settings. The methods of [`ClientBuilder`](crate::ClientBuilder) document each.
#[derive(Clone, Debug)]
pub(super) struct ConnectionConfig {
    pub(super) bootstrap: Vec<Address>,
    /// How long a request may keep failing, or go unanswered, before that is an error.
    pub(super) timeout: Duration,
    pub(super) client_id: String,
    /// In bytes.
    pub(super) max_reply_size: usize,
    pub(super) rate_limit: Option<RateLimit>,
    /// Whether to accept every broker's answer to ListOffsets by timestamp without checking it.
    pub(super) trusts_time_lookup: bool,
    pub(super) tunnels: Tunnels,
    pub(super) tls: Option<Arc<dyn Encryption>>,
    pub(super) sasl: Option<Sasl>,
}

impl Default for ConnectionConfig {
    fn default() -> Self {
        Self {
            bootstrap: Vec::new(),
            timeout: Duration::from_secs(30),
            client_id: "kseek".into(),
            max_reply_size: 256 * MIB,
            rate_limit: None,
            trusts_time_lookup: false,
            tunnels: Tunnels::default(),
            tls: None,
            sasl: None,
        }
    }
}
