//! Refuses SCRAM, in a build without the feature `scram`.

use super::values::{Settings, missing_feature};
use crate::cluster::security::Sasl;
use crate::error::Result;

pub(super) fn read(_: &Settings, name: &str) -> Result<Sasl> {
    Err(missing_feature(name, "scram"))
}
