//! Reads the settings for SCRAM, including a login with a delegation token.
//!
//! A key `jaas:NAME` stands for the option `NAME` in `sasl.jaas.config`.

use super::credentials::credentials;
use super::security_settings::SecuritySettings;
use crate::cluster::security::Sasl;
use crate::error::Result;

pub(super) fn read(settings: &SecuritySettings, name: &str) -> Result<Sasl> {
    let (user, password) = credentials(settings)?;
    let sasl = match name {
        "SCRAM-SHA-256" => Sasl::scram_sha_256(user, password),
        _ => Sasl::scram_sha_512(user, password),
    };
    let is_delegation_token = settings.flag("jaas:tokenauth")? == Some(true);
    Ok(if is_delegation_token { sasl.extension("tokenauth", "true") } else { sasl })
}
