//! The error that the `no_*.rs` modules share.

use crate::error::{Error, ErrorKind};

/// Returns the error for a setting, described by `what`, that needs a Cargo feature which is off.
pub(super) fn missing_feature(what: &str, feature: &str) -> Error {
    let message = format!("{what} needs kseek's `{feature}` feature, which this build lacks");
    Error::new(ErrorKind::Unsupported, message)
}
