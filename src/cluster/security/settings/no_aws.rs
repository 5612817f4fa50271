//! Refuses AWS MSK IAM, in a build without the feature `aws`.

use super::missing_feature::missing_feature;
use super::security_settings::SecuritySettings;
use crate::cluster::security::Sasl;
use crate::error::Result;

pub(super) fn mechanism(_: &SecuritySettings) -> Result<Sasl> {
    Err(missing_feature("AWS MSK IAM", "aws"))
}

pub(super) fn bearer_token(_: &SecuritySettings) -> Result<Sasl> {
    Err(missing_feature("AWS MSK IAM", "aws"))
}
