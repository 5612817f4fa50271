//! Refuses TLS, in a build without the feature `tls`.

use std::sync::Arc;

use super::missing_feature::missing_feature;
use super::security_settings::SecuritySettings;
use crate::cluster::security::Encryption;
use crate::error::Result;

pub(super) fn encryption(_: &SecuritySettings) -> Result<Arc<dyn Encryption>> {
    Err(missing_feature("TLS", "tls"))
}
