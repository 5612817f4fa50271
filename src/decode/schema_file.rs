//! Reads schema files, which editors may have saved with a byte order mark or in UTF-16.

use std::fs::File;
use std::path::Path;

use super::error::{Error, ErrorKind, Result};
use crate::text_file::{self, Text};

/// Reads a file as text. It must be UTF-8, unless a byte order mark says otherwise.
pub(super) fn read(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?, path)
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    text_file::read(File::open(path), &path.display().to_string()).map_err(error)
}

/// Converts a file's contents to text, as [`read`] does. `path` is only for the error message.
pub(super) fn decode(bytes: &[u8], path: &Path) -> Result<String> {
    let text = Text::decode(bytes, encoding_rs::UTF_8);
    text.check(&path.display().to_string()).map_err(error)?;
    Ok(text.text.into())
}

fn error(message: String) -> Error {
    Error::new(ErrorKind::Schema, message)
}
