//! From properties to the TLS and SASL that they describe.

mod credentials;
#[cfg(feature = "registry")]
pub(crate) mod lent;
mod oauth;
mod sasl;
mod values;

// A build without one of these features has a module in its place that refuses it.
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

use self::values::{SASL_PREFIXES, Settings, TLS_PREFIXES};
use super::{Encryption, Properties, Sasl, config_error};
use crate::error::Result;

/// What `security.protocol` and the settings under it ask for.
#[derive(Debug)]
pub(in crate::cluster) struct Security {
    pub(crate) tls: Option<Arc<dyn Encryption>>,
    pub(crate) sasl: Option<Sasl>,
}

/// A client has no other keys under `security.`, where applications keep their own.
const SECURITY_KEYS: &[&str] = &["security.protocol", "security.providers"];

impl Security {
    /// `None` when the properties name no protocol. As in both clients, the `ssl.*` and `sasl.*` settings
    /// count only under a protocol that uses them.
    pub(crate) fn from_properties(properties: &Properties) -> Result<Option<Self>> {
        properties.check(SECURITY_KEYS)?;
        let mut settings = Settings::new(properties);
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
            sasl: wants_sasl.then(|| sasl::read(&settings)).transpose()?,
            tls: wants_tls.then(|| tls::encryption(&settings)).transpose()?,
        }))
    }
}

#[cfg(test)]
mod tests;
