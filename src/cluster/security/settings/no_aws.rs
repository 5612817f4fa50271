//! Refuses AWS MSK IAM, in a build without the feature `aws`.

use super::values::{Settings, missing_feature};
use crate::cluster::security::Sasl;
use crate::error::Result;

pub(super) fn mechanism(_: &Settings) -> Result<Sasl> {
    Err(missing_feature("AWS MSK IAM", "aws"))
}

pub(super) fn bearer_token(_: &Settings) -> Result<Sasl> {
    Err(missing_feature("AWS MSK IAM", "aws"))
}
