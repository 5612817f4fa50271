//! A client's settings.

use std::time::Duration;

use super::address::Address;
use super::client::Client;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MIB;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_REPLY_BYTES: usize = 256 * MIB;

/// A longer time-out is as good as none, and could overflow a clock.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Sets up a [`Client`]. It comes from [`Client::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    brokers: Vec<String>,
    config: Config,
}

#[derive(Clone, Debug)]
pub(super) struct Config {
    pub(super) bootstrap: Vec<Address>,
    pub(super) timeout: Duration,
    pub(super) client_id: String,
    pub(super) max_reply_size: usize,
}

impl ClientBuilder {
    pub(super) fn new(brokers: Vec<String>) -> Self {
        let config = Config {
            bootstrap: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            client_id: "kseek".into(),
            max_reply_size: DEFAULT_REPLY_BYTES,
        };
        Self { brokers, config }
    }

    /// How long a request may fail, or go unanswered, before that is an error. The default is 30
    /// seconds. Waiting for the caller, for new records or for a broker's quota does not count.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.config.timeout = timeout.min(MAX_TIMEOUT);
        self
    }

    /// The name that brokers log and apply quotas by. The default is `kseek`.
    pub fn client_id(mut self, id: impl Into<String>) -> Self {
        self.config.client_id = id.into();
        self
    }

    /// Refuses a reply that is larger than this. The default is 256 MiB.
    pub fn max_reply_size(mut self, bytes: usize) -> Self {
        self.config.max_reply_size = bytes;
        self
    }

    /// Connects to whichever bootstrap broker answers first.
    ///
    /// This must run in a Tokio runtime with I/O and time enabled; one thread is enough.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or if no bootstrap broker can be used.
    pub async fn connect(mut self) -> Result<Client> {
        let brokers =
            self.brokers.iter().flat_map(|list| list.split(',')).filter(|it| !it.trim().is_empty());
        self.config.bootstrap = brokers.map(str::parse).collect::<Result<_>>()?;
        if self.config.bootstrap.is_empty() {
            return Err(Error::new(ErrorKind::Config, "no bootstrap broker was given"));
        }
        Client::connect(self.config).await
    }
}
