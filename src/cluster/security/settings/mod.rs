//! Turns client properties into the TLS and SASL configuration that they describe.
//!
//! Each child module reads one group of keys, under the names of both the Java client and
//! librdkafka. A security setting that nothing has read is an error, so that none is silently
//! ignored.

mod credentials;
#[cfg(not(all(feature = "scram", feature = "oidc", feature = "aws", feature = "kerberos")))]
mod missing_feature;
mod oauth;
#[cfg(feature = "registry")]
pub(crate) mod registry_settings;
mod sasl;
mod security_settings;

// If one of these features is off, a module that only returns an error replaces the real one.
#[cfg_attr(not(feature = "aws"), path = "no_aws.rs")]
mod aws;
#[cfg_attr(not(feature = "kerberos"), path = "no_kerberos.rs")]
mod kerberos;
#[cfg_attr(not(feature = "oidc"), path = "no_oidc.rs")]
mod oidc;
#[cfg_attr(not(feature = "scram"), path = "no_scram.rs")]
mod scram;
#[cfg_attr(not(feature = "tls"), path = "no_tls.rs")]
mod tls;

use std::sync::Arc;

use self::security_settings::{SASL_PREFIXES, SecuritySettings, TLS_PREFIXES};
use super::{Encryption, Properties, Sasl, config_error};
use crate::error::Result;

/// What `security.protocol` and the settings under it ask for.
#[derive(Debug)]
pub(in crate::cluster) struct Security {
    pub(crate) tls: Option<Arc<dyn Encryption>>,
    pub(crate) sasl: Option<Sasl>,
}

/// The only keys under `security.` that a Kafka client has. Applications use that prefix too, so
/// other keys under it are left alone.
const SECURITY_KEYS: &[&str] = &["security.protocol", "security.providers"];

impl Security {
    /// Returns `None` if `security.protocol` is not set. As in the Java client and librdkafka, the
    /// `ssl.*` and `sasl.*` settings count only under a protocol that uses them.
    pub(crate) fn from_properties(properties: &Properties) -> Result<Option<Self>> {
        // `check` fails if a property with one of these prefixes is unusable, as with a placeholder
        // that could not be filled in.
        properties.check(SECURITY_KEYS)?;
        let mut settings = SecuritySettings::new(properties);
        let protocol = settings.get(&["security.protocol"]).map(str::to_ascii_uppercase);
        settings.refuse_unread(SECURITY_KEYS)?;
        let (wants_tls, wants_sasl) = match protocol.as_deref() {
            None => return Ok(None),
            Some("PLAINTEXT") => (false, false),
            Some("SSL") => (true, false),
            Some("SASL_PLAINTEXT") => (false, true),
            Some("SASL_SSL") => (true, true),
            Some(_) => {
                return Err(config_error(
                    "security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL",
                ));
            }
        };
        if wants_tls {
            properties.check(TLS_PREFIXES)?;
        }
        if wants_sasl {
            properties.check(SASL_PREFIXES)?;
            properties.check(&["https.ca."])?;
            settings.expand_jaas()?;
        }
        Ok(Some(Self {
            sasl: if wants_sasl { Some(sasl::read(&settings)?) } else { None },
            tls: if wants_tls { Some(tls::encryption(&settings)?) } else { None },
        }))
    }
}

#[cfg(test)]
mod tests;
