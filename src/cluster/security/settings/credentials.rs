//! The user name and the password.

use super::values::Settings;
use crate::cluster::security::config_error;
use crate::error::Result;

pub(super) const USER: &[&str] = &["sasl.username", "jaas:username"];
pub(super) const PASSWORD: &[&str] = &["sasl.password", "jaas:password"];

pub(super) fn credentials(settings: &Settings) -> Result<(&str, &str)> {
    settings.get(USER).zip(settings.get(PASSWORD)).ok_or_else(|| {
        config_error(
            "SASL needs a user name and a password: set sasl.username and sasl.password, or give both in \
             sasl.jaas.config (where a line that continues must end in a backslash)",
        )
    })
}
