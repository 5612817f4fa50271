//! Errors in reading a broker's files.

use std::io;
use std::path::Path;

use crate::error::{Error, ErrorKind};

/// Converts an I/O error on `path`. A file that is gone or has shrunk was most likely changed by
/// the broker, so that error has the kind `LogChanged`, which callers retry.
pub(super) fn io_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let kind = match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof => ErrorKind::LogChanged,
            _ => ErrorKind::Io,
        };
        Error::new(kind, cause.to_string()).at_path(path).caused_by(cause)
    }
}
