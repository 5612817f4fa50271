//! The settings that a caller gives directly.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::system::RateLimit;

/// Says where to read. A setting given here overrides a config file, and a file that is named here
/// overrides the environment. `Debug` shows nothing, since there may be secrets.
#[derive(Clone, Default)]
#[must_use]
pub struct SettingsBuilder {
    pub(super) profile: Option<String>,
    pub(super) config: Option<PathBuf>,
    pub(super) brokers: Vec<String>,
    pub(super) log_dirs: Vec<PathBuf>,
    pub(super) properties: Vec<(String, String)>,
    pub(super) broker_mappings: Vec<(String, String)>,
    pub(super) via_bootstrap: bool,
    pub(super) socks5: Option<String>,
    pub(super) trust_time_lookup: bool,
    pub(super) timeout: Option<Duration>,
    pub(super) max_reply_size: Option<usize>,
    pub(super) rate_limit: Option<RateLimit>,
}

impl SettingsBuilder {
    /// Takes all settings from this [profile](crate::search::ClusterProfile), and none from the
    /// environment.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profile = Some(name.into());
        self
    }

    /// Reads this file in place of `KSEEK_CONFIG`'s, unless a profile is named. A bare name means
    /// the profile of that name, if there is one.
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.config = Some(path.into());
        self
    }

    /// Adds a bootstrap broker. These override `bootstrap.servers` and `KSEEK_BROKERS`.
    pub fn broker(mut self, address: impl Into<String>) -> Self {
        self.brokers.push(address.into());
        self
    }

    /// Adds a broker's log directory, to be read in place of a cluster.
    pub fn log_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.log_dirs.push(path.into());
        self
    }

    /// Sets a client property, on top of the file's.
    pub fn property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.push((key.into(), value.into()));
        self
    }

    /// See [`ClientBuilder::map_broker`](crate::ClientBuilder::map_broker).
    pub fn map_broker(mut self, from: impl Into<String>, to: impl Into<String>) -> Self {
        self.broker_mappings.push((from.into(), to.into()));
        self
    }

    /// See [`ClientBuilder::via_bootstrap`](crate::ClientBuilder::via_bootstrap).
    pub fn via_bootstrap(mut self) -> Self {
        self.via_bootstrap = true;
        self
    }

    /// Reaches the brokers and the Schema Registry through a SOCKS5 proxy.
    pub fn socks5(mut self, proxy: impl Into<String>) -> Self {
        self.socks5 = Some(proxy.into());
        self
    }

    /// See [`ClientBuilder::trust_time_lookup`](crate::ClientBuilder::trust_time_lookup).
    pub fn trust_time_lookup(mut self) -> Self {
        self.trust_time_lookup = true;
        self
    }

    /// How long the brokers or the Schema Registry may make no progress.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Limits how fast everything that is opened with these settings reads, all together. This
    /// overrides the property `kseek.max.rate`.
    pub fn max_rate(mut self, limit: RateLimit) -> Self {
        self.rate_limit = Some(limit);
        self
    }

    /// See [`ClientBuilder::max_reply_size`](crate::ClientBuilder::max_reply_size).
    pub fn max_reply_size(mut self, bytes: usize) -> Self {
        self.max_reply_size = Some(bytes);
        self
    }
}

impl fmt::Debug for SettingsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SettingsBuilder").finish_non_exhaustive()
    }
}
