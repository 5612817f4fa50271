//! Security settings by key, which remember whether they were read.

use std::cell::Cell;
use std::collections::HashSet;

use crate::cluster::security::{Properties, config_error, jaas};
use crate::error::Result;

/// The prefix under which the options of `sasl.jaas.config` are looked up.
const JAAS: &str = "jaas:";

pub(super) const TLS_PREFIXES: &[&str] = &["ssl.", "enable.ssl."];
pub(super) const SASL_PREFIXES: &[&str] = &["sasl.", "enable.sasl.", JAAS];

/// Settings that tune another client's workings, or that only a broker reads. Each is a prefix.
const IGNORED: &[&str] = &[
    "ssl.client.auth",
    "ssl.keymanager.algorithm",
    "ssl.keystore.type",
    "ssl.principal.mapping.rules",
    "ssl.secure.random.implementation",
    "ssl.trustmanager.algorithm",
    "ssl.truststore.type",
    "sasl.enabled.mechanisms",
    "sasl.kerberos.",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.mechanism.inter.broker.protocol",
    "sasl.oauthbearer.clock.skew.seconds",
    "sasl.oauthbearer.expected.",
    "sasl.oauthbearer.jwks.",
    "sasl.oauthbearer.jwt.validator.class",
    "sasl.oauthbearer.scope.claim.name",
    "sasl.oauthbearer.sub.claim.name",
    "jaas:awsDebugCreds",
    "jaas:awsMax",
    "jaas:debug",
    "jaas:serviceName",
    "jaas:unsecuredLoginPrincipalClaimName",
    "jaas:unsecuredLoginScopeClaimName",
];

/// Properties that remember which of them were read, so that none is dropped in silence.
pub(super) struct Settings {
    /// Oldest first.
    pub(super) entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub(super) key: String,
    pub(super) value: String,
    pub(super) is_read: Cell<bool>,
}

impl Entry {
    pub(super) fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), value: value.into(), is_read: Cell::new(false) }
    }

    pub(super) fn is_under(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.key.starts_with(prefix))
    }

    /// The key for a message. It stops at the first odd character, in case a value has run into it.
    pub(super) fn name(&self) -> String {
        let tidy = |key: &str| {
            key.chars()
                .take_while(|&c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-'))
                .collect::<String>()
        };
        match self.key.strip_prefix(JAAS) {
            Some(option) => format!("the option {} of sasl.jaas.config", tidy(option)),
            None => tidy(&self.key),
        }
    }
}

impl Settings {
    pub(super) fn new(properties: &Properties) -> Self {
        let may_be_unread: HashSet<_> = properties.application_keys().collect();
        let mut entries = Vec::new();
        for (key, value) in properties.iter() {
            let is_read = Cell::new(may_be_unread.contains(key));
            entries.push(Entry { is_read, ..Entry::new(key, value) });
        }
        Self { entries }
    }

    /// Replaces `sasl.jaas.config` by its options, in its place in the order.
    pub(super) fn expand_jaas(&mut self) -> Result<()> {
        let is_jaas = |entry: &Entry| entry.key == "sasl.jaas.config" && !entry.value.is_empty();
        if let Some(at) = self.entries.iter().position(is_jaas) {
            let options = jaas::options(&self.entries[at].value)
                .map_err(|fault| config_error(format!("cannot read sasl.jaas.config: {fault}")))?;
            let options =
                options.into_iter().map(|(name, value)| Entry::new(format!("{JAAS}{name}"), value));
            self.entries.splice(at..=at, options);
        }
        Ok(())
    }

    /// Of several spellings of one setting, the one that was set last. An empty value unsets it.
    pub(super) fn entry(&self, keys: &[&str]) -> Option<&Entry> {
        self.entry_or_empty(keys).filter(|entry| !entry.value.is_empty())
    }

    pub(super) fn entry_or_empty(&self, keys: &[&str]) -> Option<&Entry> {
        let mut last = None;
        for entry in self.entries.iter().filter(|entry| keys.contains(&entry.key.as_str())) {
            entry.is_read.set(true);
            last = Some(entry);
        }
        last
    }

    pub(super) fn get(&self, keys: &[&str]) -> Option<&str> {
        self.entry(keys).map(|entry| entry.value.as_str())
    }

    pub(super) fn flag(&self, key: &str) -> Result<Option<bool>> {
        let parse = |entry: &Entry| match entry.value.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Ok(true),
            "false" | "f" | "0" => Ok(false),
            _ => Err(config_error(format!("{} must be true or false", entry.name()))),
        };
        self.entry(&[key]).map(parse).transpose()
    }

    /// The settings whose keys start with `prefix`, without it.
    pub(super) fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.entries.iter().filter_map(move |entry| {
            let name = entry.key.strip_prefix(prefix)?;
            entry.is_read.set(true);
            Some((name, entry.value.as_str()))
        })
    }

    /// Passes over settings that the chosen mechanism has no use for.
    pub(super) fn ignore(&self, prefixes: &[&str]) {
        self.entries
            .iter()
            .filter(|entry| entry.is_under(prefixes))
            .for_each(|entry| entry.is_read.set(true));
    }

    pub(super) fn refuse_unread(&self, prefixes: &[&str]) -> Result<()> {
        self.ignore(IGNORED);
        let is_dropped = |entry: &&Entry| {
            entry.is_under(prefixes) && !entry.is_read.get() && !entry.value.is_empty()
        };
        match self.entries.iter().find(is_dropped) {
            Some(entry) => Err(config_error(format!(
                "{} is a security setting that kseek cannot honour; check its spelling, or remove it",
                entry.name()
            ))),
            None => Ok(()),
        }
    }
}

#[cfg(not(all(feature = "scram", feature = "oidc", feature = "aws", feature = "kerberos")))]
pub(super) fn missing_feature(what: &str, feature: &str) -> crate::error::Error {
    let message = format!("{what} needs kseek's `{feature}` feature, which this build lacks");
    crate::error::Error::new(crate::error::ErrorKind::Unsupported, message)
}
