//! Errors in reading and writing index files.

use std::io;
use std::path::Path;

use foldhash::HashSet;

use crate::error::{Error, ErrorKind};

pub(super) fn damaged(path: &Path, cause: &str) -> Error {
    Error::new(ErrorKind::Corrupt, cause).at_path(path)
}

/// Converts an error in reading `path`. A file that ends too early counts as damaged.
pub(super) fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => damaged(path, "it is cut short").caused_by(cause),
        _ => Error::new(ErrorKind::Io, cause.to_string()).at_path(path).caused_by(cause),
    }
}

/// Converts an error in writing or removing `path`.
pub(super) fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| {
        let message = format!("cannot write the index: {cause}");
        Error::new(ErrorKind::Io, message).at_path(path).caused_by(cause)
    }
}

/// The faults without their repeats. Every file of a topic that has been made again gives the same
/// one, and so does a file that is searched twice.
pub(super) fn distinct(faults: &[Error]) -> Vec<Error> {
    let mut messages = HashSet::default();
    faults.iter().filter(|fault| messages.insert(fault.to_string())).cloned().collect()
}
