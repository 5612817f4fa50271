//! The brokers' settings, read for a Schema Registry.

use super::credentials::credentials;
use super::values::{Entry, SASL_PREFIXES, Settings};
use super::{oauth, tls};
use crate::cluster::security::{Properties, Sasl, Tls};
use crate::error::Result;

/// The stores that the `ssl.*` settings under a prefix name.
pub(crate) fn tls(properties: &Properties, prefix: &str) -> Result<Tls> {
    let own =
        properties.iter().filter_map(|(key, it)| Some(Entry::new(key.strip_prefix(prefix)?, it)));
    let mut settings = Settings { entries: own.collect() };
    // A PEM file may hold a certificate with its key or without, under either name.
    let [chain, store, key] =
        ["ssl.certificate.location", "ssl.keystore.location", "ssl.key.location"];
    let implied = match [chain, store, key].map(|name| settings.get(&[name])) {
        [Some(path), _, None] if settings.get(&["ssl.key.pem"]).is_none() => vec![(key, path)],
        [None, Some(path), Some(own)] => vec![(chain, path), (key, own)],
        [Some(_), Some(_), Some(own)] => vec![(key, own)],
        _ => Vec::new(),
    };
    let implied: Vec<_> = implied.into_iter().map(|(name, path)| Entry::new(name, path)).collect();
    settings.entries.extend(implied);
    tls::stores(&settings)
}

/// The brokers' `USER:PASSWORD`.
pub(crate) fn user(properties: &Properties) -> Result<String> {
    credentials(&for_sasl(properties)?).map(|(user, password)| format!("{user}:{password}"))
}

/// The brokers' source of OAUTHBEARER tokens.
pub(crate) fn tokens(properties: &Properties) -> Result<Sasl> {
    oauth::read(&for_sasl(properties)?)
}

fn for_sasl(properties: &Properties) -> Result<Settings> {
    let mut settings = Settings::new(properties);
    properties.check(SASL_PREFIXES)?;
    settings.expand_jaas().map(|()| settings)
}
