//! Reads a Schema Registry's security settings. A registry has the same `ssl.*` keys as the
//! brokers, under a prefix, and can be told to inherit the brokers' credentials.

use super::credentials::credentials;
use super::security_settings::{SASL_PREFIXES, SecuritySetting, SecuritySettings};
use super::{oauth, tls};
use crate::cluster::security::{Properties, Sasl, Tls};
use crate::error::Result;

/// Opens the trust store and the key store that the `ssl.*` keys under `prefix` name.
pub(crate) fn tls(properties: &Properties, prefix: &str) -> Result<Tls> {
    let own = properties
        .iter()
        .filter_map(|(key, it)| Some(SecuritySetting::new(key.strip_prefix(prefix)?, it)));
    let mut settings = SecuritySettings { entries: own.collect() };
    // A PEM file under either `ssl.certificate.location` or `ssl.keystore.location` may hold a
    // certificate with or without its key. The settings added here say where each part is, and
    // override the others because they come last.
    let [chain, store, key] =
        ["ssl.certificate.location", "ssl.keystore.location", "ssl.key.location"];
    let implied = match [chain, store, key].map(|name| settings.get(&[name])) {
        // No private key is given apart, so it is in the certificate's file.
        [Some(path), _, None] if settings.get(&["ssl.key.pem"]).is_none() => vec![(key, path)],
        // The private key is given apart, so the key store supplies the certificate.
        [None, Some(path), Some(own)] => vec![(chain, path), (key, own)],
        // Both parts are given apart, so the key store is not used.
        [Some(_), Some(_), Some(own)] => vec![(key, own)],
        _ => Vec::new(),
    };
    let implied: Vec<_> =
        implied.into_iter().map(|(name, path)| SecuritySetting::new(name, path)).collect();
    settings.entries.extend(implied);
    tls::stores(&settings)
}

/// Returns the brokers' credentials as `USER:PASSWORD`.
pub(crate) fn user(properties: &Properties) -> Result<String> {
    credentials(&for_sasl(properties)?).map(|(user, password)| format!("{user}:{password}"))
}

/// Returns the brokers' OAUTHBEARER mechanism, which supplies tokens.
pub(crate) fn tokens(properties: &Properties) -> Result<Sasl> {
    oauth::read(&for_sasl(properties)?)
}

/// Returns the settings with `sasl.jaas.config` split into its options. Fails if a SASL property is
/// unusable.
fn for_sasl(properties: &Properties) -> Result<SecuritySettings> {
    let mut settings = SecuritySettings::new(properties);
    properties.check(SASL_PREFIXES)?;
    settings.expand_jaas()?;
    Ok(settings)
}
