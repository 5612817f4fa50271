//! Refuses TLS, in a build without the feature `tls`.

use std::sync::Arc;

use super::values::{Settings, missing_feature};
use crate::cluster::security::Encryption;
use crate::error::Result;

pub(super) fn encryption(_: &Settings) -> Result<Arc<dyn Encryption>> {
    Err(missing_feature("TLS", "tls"))
}
