//! [`ClientBuilder`], which collects a client's settings and connects it.

use std::time::Duration;

use super::address::Address;
use super::client::Client;
use super::config::ConnectionConfig;
use super::followers::Rack;
use super::retry::MAX_DURATION;
use super::security::settings::Security;
use super::security::{Properties, Sasl};
use super::tasks;
use super::tunnels::{BrokerMapping, Tunnels};
use crate::error::{Error, ErrorKind, Result};
use crate::system::{PoolLimits, RateLimit, SpawnBlocking};

/// Every valid `kseek.*` property. The last three are read elsewhere: by the schema registry's
/// client, and by the code that chooses decoders.
const KSEEK_KEYS: [&str; 8] = [
    MAP_BROKER,
    MAX_RATE,
    VIA_BOOTSTRAP,
    SOCKS5,
    TRUST_TIME_LOOKUP,
    "kseek.registry.direct",
    "kseek.key.format",
    "kseek.value.format",
];
const MAP_BROKER: &str = "kseek.map.broker";
const MAX_RATE: &str = "kseek.max.rate";
const VIA_BOOTSTRAP: &str = "kseek.via.bootstrap";
const SOCKS5: &str = "kseek.socks5";
const TRUST_TIME_LOOKUP: &str = "kseek.trust.time.lookup";

/// Sets up a [`Client`]. It comes from [`Client::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    config: ConnectionConfig,
    limits: PoolLimits,
    rack: Option<Rack>,
    /// The error for the first malformed address. The setters cannot fail, so `connect` returns it.
    first_error: Option<Error>,
}

impl Client {
    /// Starts to set up a client with these bootstrap addresses: each is `host:port`, a host whose
    /// port is 9092, or several of those with commas between.
    pub fn builder(brokers: impl IntoIterator<Item = impl AsRef<str>>) -> ClientBuilder {
        let mut builder = ClientBuilder {
            config: ConnectionConfig::default(),
            limits: PoolLimits::default(),
            rack: None,
            first_error: None,
        };
        for list in brokers {
            builder = builder.add_bootstrap(list.as_ref());
        }
        builder
    }
}

impl ClientBuilder {
    /// Takes TLS, SASL, `client.id` and `client.rack` from Kafka client properties, and
    /// `bootstrap.servers` too if no broker was given. A `security.protocol` among them replaces any
    /// earlier TLS and SASL.
    ///
    /// `kseek.socks5`, `kseek.map.broker` (`FROM=TO`, with commas between several),
    /// `kseek.via.bootstrap`, `kseek.max.rate` (a size, such as `20MB`) and
    /// `kseek.trust.time.lookup` have the effect of the methods with those names.
    ///
    /// This reads the files that the properties name, such as key stores.
    ///
    /// # Errors
    ///
    /// If a setting is malformed, cannot be honoured, or needs a feature that is off. Settings that
    /// do not affect reading records are ignored.
    pub fn properties(mut self, properties: &Properties) -> Result<Self> {
        if let Some(security) = Security::from_properties(properties)? {
            self.config.tls = security.tls;
            self.config.sasl = security.sasl;
        }
        // An application's id and rack often have a placeholder that only the application can fill
        // in. `check` then fails, and the setting is skipped, since it changes no answer.
        let usable = |key| {
            properties.get(key).filter(|it| !it.is_empty() && properties.check(&[key]).is_ok())
        };
        if let Some(id) = usable("client.id") {
            self = self.client_id(id);
        }
        if let Some(rack) = usable("client.rack") {
            self = self.rack(rack);
        }
        if self.config.bootstrap.is_empty() {
            properties.check(&["bootstrap.servers"])?;
            self = self.add_bootstrap(properties.get("bootstrap.servers").unwrap_or_default());
        }
        // `check` fails if a property with this prefix is unusable, as with an unfilled
        // placeholder.
        properties.check(&["kseek."])?;
        for (key, value) in properties.iter() {
            if key.starts_with("kseek.") && !value.is_empty() {
                self.set_kseek_property(key, value)
                    .map_err(|why| Error::new(ErrorKind::Config, format!("{key}: {why}")))?;
            }
        }
        if let Some(limit) = Self::rate_limit_in(properties)? {
            self = self.max_rate(limit);
        }
        Ok(self)
    }

    /// The limit that the property `kseek.max.rate` sets.
    pub(crate) fn rate_limit_in(properties: &Properties) -> Result<Option<RateLimit>> {
        properties.check(&[MAX_RATE])?;
        let Some(rate) = properties.get(MAX_RATE).filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let Some(Ok(bytes @ 1..)) = RateLimit::size_in(rate).map(parse_size::parse_size) else {
            let message = format!("{MAX_RATE}: expected a size above zero, in bytes, such as 20MB");
            return Err(Error::new(ErrorKind::Config, message));
        };
        Ok(Some(RateLimit::new(bytes)))
    }

    /// Encrypts every connection. Unless `tls` has roots of its own, this reads the system's.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: super::Tls) -> Self {
        self.config.tls = Some(tls.into_encryption());
        self
    }

    /// Logs in on every connection.
    pub fn sasl(mut self, sasl: Sasl) -> Self {
        self.config.sasl = Some(sasl);
        self
    }

    /// Dials `to` wherever `from` is advertised, or given as a bootstrap address. TLS still
    /// verifies the name in `from`, even if `to` itself is given as the bootstrap address.
    ///
    /// A `from` without a port matches any port, and a `to` without a port keeps the port of the
    /// address that it replaces.
    pub fn map_broker(mut self, from: impl AsRef<str>, to: impl AsRef<str>) -> Self {
        let mapping = self.defer_error(BrokerMapping::new(from.as_ref(), to.as_ref()));
        self.config.tunnels.mappings.extend(mapping);
        self
    }

    /// Dials the bootstrap address in place of every advertised one that is not mapped. That suits
    /// one broker behind a port forward. TLS still verifies the advertised name.
    pub fn via_bootstrap(mut self) -> Self {
        self.config.tunnels.via_bootstrap = true;
        self
    }

    /// Reaches the brokers through a SOCKS5 proxy at `[user:password@]host[:port]`, or at a
    /// `socks5://` or `socks5h://` URL, whose login is percent-encoded. The default port is 1080.
    /// The proxy resolves the brokers' names.
    pub fn socks5(mut self, proxy: impl AsRef<str>) -> Self {
        self.config.tunnels.socks5 = self.defer_error(Tunnels::parse_proxy(proxy.as_ref()));
        self
    }

    /// How long a request may fail, or go unanswered, before that is an error. The default is 30
    /// seconds. Waiting for the caller, for new records or for a broker's quota does not count.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.config.timeout = timeout.min(MAX_DURATION);
        self
    }

    /// The name that brokers log and apply quotas by. The default is `kseek`.
    pub fn client_id(mut self, id: impl Into<String>) -> Self {
        self.config.client_id = id.into();
        self
    }

    /// Limits how fast all of the client's scans together read records. The default is no limit.
    ///
    /// ```
    /// use kseek::{Client, RateLimit};
    ///
    /// let gentle = Client::builder(["prod:9092"]).max_rate(RateLimit::new(20_000_000));
    /// ```
    pub fn max_rate(mut self, limit: RateLimit) -> Self {
        self.config.rate_limit = Some(limit);
        self
    }

    /// Says which rack or zone the client is in, as `client.rack` does. Brokers that have a
    /// `replica.selector.class` then name a follower to read records from.
    ///
    /// The answer is the leader's. A scan's range comes from the leader, and so does whatever a
    /// follower lacks. Replicas are compacted differently, so a topic is read from its leaders if it
    /// is compacted, or if the user lacks the ACL DescribeConfigs that would tell.
    /// [`Stats::bytes_from_followers`](crate::Stats::bytes_from_followers) shows the effect.
    pub fn rack(mut self, rack: impl AsRef<str>) -> Self {
        self.rack = Some(Rack::new(rack.as_ref()));
        self
    }

    /// Refuses a reply that is larger than this many bytes. The default is 256 MiB.
    pub fn max_reply_size(mut self, bytes: usize) -> Self {
        self.config.max_reply_size = bytes;
        self
    }

    /// Trusts every broker's answer for the first offset at a time, which saves reading records.
    ///
    /// By default Redpanda is not asked, and Kafka's answer is checked on a tiered topic that has
    /// lost its oldest records. Both can name an offset that is too high if timestamps are out of
    /// order, and with this setting the matches below that offset are then missed without an error.
    /// [`Query::no_time_lookup`](crate::Query::no_time_lookup) overrides this setting.
    pub fn trust_time_lookup(mut self) -> Self {
        self.config.trusts_time_lookup = true;
        self
    }

    /// The most threads to decode on, for all of the client's scans together. With 0, decoding and
    /// filters run on the threads that poll the scans.
    ///
    /// The default is one for each core, unless a [query](crate::Query::threads) asks for
    /// more. The threads start when a scan proves long, and end after 10 seconds with nothing to
    /// do.
    pub fn threads(mut self, threads: usize) -> Self {
        self.limits.threads = Some(threads);
        self
    }

    /// The memory, in bytes, for reads in progress and for matches that wait to be returned. The
    /// running scans share it evenly. Each scan can still read one batch at a time, whatever its
    /// size.
    ///
    /// The default is 256 MiB, unless a [query](crate::Query::memory) asks for more. A table's
    /// keys, and the matches that a look-up of many keys holds, are not part of this shared limit:
    /// each scan has its own limit for them.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.limits.memory = Some(bytes.max(1));
        self
    }

    /// Connects to whichever bootstrap broker answers first.
    ///
    /// This must run in a Tokio runtime with I/O and time enabled; one thread is enough.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or if no bootstrap broker can be used.
    pub async fn connect(self) -> Result<Client> {
        let has_threads = self.limits.threads != Some(0);
        self.connect_with(has_threads.then_some(tasks::spawn_blocking)).await
    }

    /// Connects, with `spawn_blocking` to run blocking work. Without it, a scan may block the
    /// thread that polls it.
    pub(crate) async fn connect_with(
        self,
        spawn_blocking: Option<SpawnBlocking>,
    ) -> Result<Client> {
        if let Some(first_error) = self.first_error {
            return Err(first_error);
        }
        if self.config.bootstrap.is_empty() {
            return Err(Error::new(ErrorKind::Config, "no bootstrap broker was given"));
        }
        Client::connect(self.config, self.rack, self.limits, spawn_blocking).await
    }

    /// Applies one `kseek.*` property. Fails if the value is malformed or the key is unknown.
    fn set_kseek_property(&mut self, key: &str, value: &str) -> Result<(), String> {
        let parse_bool =
            || value.to_ascii_lowercase().parse().map_err(|_| "expected true or false");
        let tunnels = &mut self.config.tunnels;
        match key {
            MAP_BROKER => {
                for mapping in value.split(',') {
                    let (from, to) = mapping
                        .split_once('=')
                        .ok_or("expected two addresses, such as kafka-1:9092=localhost:19092")?;
                    tunnels
                        .mappings
                        .push(BrokerMapping::new(from, to).map_err(|it| it.to_string())?);
                }
            }
            VIA_BOOTSTRAP => tunnels.via_bootstrap = parse_bool()?,
            SOCKS5 => {
                tunnels.socks5 = Some(Tunnels::parse_proxy(value).map_err(|it| it.to_string())?)
            }
            TRUST_TIME_LOOKUP => self.config.trusts_time_lookup = parse_bool()?,
            _ if KSEEK_KEYS.contains(&key) => {}
            _ => {
                return Err(format!(
                    "there is no such setting; there are {}",
                    KSEEK_KEYS.join(", ")
                ));
            }
        }
        Ok(())
    }

    fn add_bootstrap(mut self, list: &str) -> Self {
        for text in list.split(',').filter(|text| !text.trim().is_empty()) {
            let address = self.defer_error(text.parse::<Address>());
            self.config.bootstrap.extend(address);
        }
        self
    }

    /// Returns the parsed value, or else keeps the error for `connect` unless an earlier one is
    /// kept.
    fn defer_error<T>(&mut self, parsed: Result<T>) -> Option<T> {
        match parsed {
            Ok(value) => Some(value),
            Err(error) => {
                self.first_error.get_or_insert(error);
                None
            }
        }
    }
}
