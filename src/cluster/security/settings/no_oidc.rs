//! Refuses a token endpoint, in a build without the feature `oidc`.

use super::values::{Settings, missing_feature};
use crate::cluster::security::Sasl;
use crate::error::Result;

pub(super) fn read(_: &Settings, _: &str) -> Result<Sasl> {
    Err(missing_feature("a token endpoint", "oidc"))
}
