//! Reads the SASL user name and password, under librdkafka's keys or from `sasl.jaas.config`.
//!
//! A key `jaas:NAME` stands for the option `NAME` in `sasl.jaas.config`.

use super::security_settings::SecuritySettings;
use crate::cluster::security::config_error;
use crate::error::Result;

pub(super) const USER: &[&str] = &["sasl.username", "jaas:username"];
pub(super) const PASSWORD: &[&str] = &["sasl.password", "jaas:password"];

/// Returns the user name and the password.
pub(super) fn credentials(settings: &SecuritySettings) -> Result<(&str, &str)> {
    settings.get(USER).zip(settings.get(PASSWORD)).ok_or_else(|| {
        config_error(
            "SASL needs a user name and a password: set sasl.username and sasl.password, or give both in \
             sasl.jaas.config (where a line that continues must end in a backslash)",
        )
    })
}
