//! Refuses SCRAM, in a build without the feature `scram`.

use super::missing_feature::missing_feature;
use super::security_settings::SecuritySettings;
use crate::cluster::security::Sasl;
use crate::error::Result;

pub(super) fn read(_: &SecuritySettings, name: &str) -> Result<Sasl> {
    Err(missing_feature(name, "scram"))
}
