//! Refuses a token endpoint, in a build without the feature `oidc`.

use super::missing_feature::missing_feature;
use super::security_settings::SecuritySettings;
use crate::cluster::security::Sasl;
use crate::error::Result;

pub(super) fn read(_: &SecuritySettings, _: &str) -> Result<Sasl> {
    Err(missing_feature("a token endpoint", "oidc"))
}
