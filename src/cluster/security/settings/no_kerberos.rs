//! Refuses Kerberos, in a build without the feature `kerberos`.

use super::missing_feature::missing_feature;
use super::security_settings::SecuritySettings;
use crate::cluster::security::Sasl;
use crate::error::Result;

pub(super) fn read(settings: &SecuritySettings) -> Result<Sasl> {
    let what = match settings.get(&["sasl.mechanism"]) {
        Some(_) => "Kerberos (GSSAPI)",
        None => "sasl.mechanism is not set, and its default, Kerberos (GSSAPI),",
    };
    let error = missing_feature(what, "kerberos");
    let message = format!(
        "{}; add `--features kerberos` to `cargo install`, with clang, pkg-config and Kerberos's headers \
         installed, or choose another sasl.mechanism",
        error.message()
    );
    Err(error.reworded(crate::error::ErrorKind::Unsupported, message))
}
