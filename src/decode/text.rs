//! Schema files as people save them.

use std::fs::File;
use std::path::Path;

use super::error::{Error, ErrorKind, Result};
use crate::text_file::{self, Text};

/// Reads a file that is UTF-8, or what its byte order mark says.
pub(super) fn read(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?, path)
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    text_file::read(File::open(path), &path.display().to_string()).map_err(error)
}

pub(super) fn decode(bytes: &[u8], path: &Path) -> Result<String> {
    let text = Text::decode(bytes, encoding_rs::UTF_8);
    text.check(&path.display().to_string()).map_err(error)?;
    Ok(text.text.into())
}

fn error(message: String) -> Error {
    Error::new(ErrorKind::Schema, message)
}
