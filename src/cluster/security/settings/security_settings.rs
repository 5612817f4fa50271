//! Looks up security settings, and tracks which of them have been read.
//!
//! Ignoring a security setting could weaken a connection without the user's knowledge. So every
//! look-up marks its keys as read, and `refuse_unread` then reports any that are left.

use std::cell::Cell;
use std::collections::HashSet;

use crate::cluster::security::{Properties, config_error, jaas};
use crate::error::Result;

/// The prefix that turns an option of `sasl.jaas.config` into a key, as in `jaas:username`.
const JAAS: &str = "jaas:";

pub(super) const TLS_PREFIXES: &[&str] = &["ssl.", "enable.ssl."];
pub(super) const SASL_PREFIXES: &[&str] = &["sasl.", "enable.sasl.", JAAS];

/// The prefixes of settings that are safe to ignore, because they tune another client's internals
/// or only a broker reads them.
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

/// A copy of the properties that records which of them have been read.
pub(super) struct SecuritySettings {
    /// The settings in the order in which they were set.
    pub(super) entries: Vec<SecuritySetting>,
}

pub(super) struct SecuritySetting {
    pub(super) key: String,
    pub(super) value: String,
    /// Whether the setting has been looked up, or may be ignored.
    pub(super) is_read: Cell<bool>,
}

impl SecuritySetting {
    pub(super) fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), value: value.into(), is_read: Cell::new(false) }
    }

    /// Whether the key begins with one of `prefixes`.
    pub(super) fn is_under(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.key.starts_with(prefix))
    }

    /// Returns the key as an error message shows it. It is cut at the first character that cannot
    /// be in a valid key, since a missing `=` can make a secret part of the key.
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

impl SecuritySettings {
    /// Copies the properties. The keys that are written in a Spring Boot file may be the
    /// application's own, so they are marked as read from the start and are never refused.
    pub(super) fn new(properties: &Properties) -> Self {
        let may_be_unread: HashSet<_> = properties.application_keys().collect();
        let mut entries = Vec::new();
        for (key, value) in properties.iter() {
            let is_read = Cell::new(may_be_unread.contains(key));
            entries.push(SecuritySetting { is_read, ..SecuritySetting::new(key, value) });
        }
        Self { entries }
    }

    /// Replaces `sasl.jaas.config` by one `jaas:NAME` setting for each of its options, at the same
    /// position.
    pub(super) fn expand_jaas(&mut self) -> Result<()> {
        let is_jaas = |setting: &SecuritySetting| {
            setting.key == "sasl.jaas.config" && !setting.value.is_empty()
        };
        if let Some(at) = self.entries.iter().position(is_jaas) {
            let options = jaas::options(&self.entries[at].value)
                .map_err(|why| config_error(format!("cannot read sasl.jaas.config: {why}")))?;
            let options = options
                .into_iter()
                .map(|(name, value)| SecuritySetting::new(format!("{JAAS}{name}"), value));
            self.entries.splice(at..=at, options);
        }
        Ok(())
    }

    /// Returns the setting that was set last among `keys`, which are alternative names for one
    /// thing, and marks them all as read. An empty value means unset, and gives `None`.
    pub(super) fn setting(&self, keys: &[&str]) -> Option<&SecuritySetting> {
        self.setting_or_empty(keys).filter(|setting| !setting.value.is_empty())
    }

    /// Like [`setting`](Self::setting), but also returns a setting whose value is empty.
    pub(super) fn setting_or_empty(&self, keys: &[&str]) -> Option<&SecuritySetting> {
        let mut last = None;
        for setting in self.entries.iter().filter(|setting| keys.contains(&setting.key.as_str())) {
            setting.is_read.set(true);
            last = Some(setting);
        }
        last
    }

    /// Returns the value of [`setting`](Self::setting).
    pub(super) fn get(&self, keys: &[&str]) -> Option<&str> {
        self.setting(keys).map(|setting| setting.value.as_str())
    }

    /// Returns a boolean setting, or `None` if it is not set.
    pub(super) fn flag(&self, key: &str) -> Result<Option<bool>> {
        let parse = |setting: &SecuritySetting| match setting.value.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Ok(true),
            "false" | "f" | "0" => Ok(false),
            _ => Err(config_error(format!("{} must be true or false", setting.name()))),
        };
        self.setting(&[key]).map(parse).transpose()
    }

    /// Returns the rest of the key, and the value, of each setting whose key begins with `prefix`.
    pub(super) fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.entries.iter().filter_map(move |setting| {
            let name = setting.key.strip_prefix(prefix)?;
            setting.is_read.set(true);
            Some((name, setting.value.as_str()))
        })
    }

    /// Marks the settings with these prefixes as read, without using them.
    pub(super) fn ignore(&self, prefixes: &[&str]) {
        for setting in self.entries.iter().filter(|setting| setting.is_under(prefixes)) {
            setting.is_read.set(true);
        }
    }

    /// Fails if a non-empty setting with one of these prefixes has been neither read nor ignored.
    pub(super) fn refuse_unread(&self, prefixes: &[&str]) -> Result<()> {
        self.ignore(IGNORED);
        let is_dropped = |setting: &&SecuritySetting| {
            setting.is_under(prefixes) && !setting.is_read.get() && !setting.value.is_empty()
        };
        match self.entries.iter().find(is_dropped) {
            Some(setting) => Err(config_error(format!(
                "{} is a security setting that kseek cannot honour; check its spelling, or remove it",
                setting.name()
            ))),
            None => Ok(()),
        }
    }
}
