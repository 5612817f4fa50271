//! Schema files as people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::error::{Error, ErrorKind, Result};

/// Keeps the wrong file, or a pipe that never ends, from filling memory.
const MAX_MIB: usize = 256;

/// Reads a file that is UTF-8, or what its byte order mark says.
pub(super) fn read(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?, path)
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let (mut bytes, name) = (Vec::new(), path.display());
    match File::open(path)
        .and_then(|it| it.take((MAX_MIB << 20) as u64 + 1).read_to_end(&mut bytes))
    {
        Ok(size) if size <= MAX_MIB << 20 => Ok(bytes),
        Ok(_) => Err(error(format!("{name} is larger than {MAX_MIB} MiB, the most that is read"))),
        Err(cause) => Err(error(format!("cannot read {name}: {cause}"))),
    }
}

pub(super) fn decode(bytes: &[u8], path: &Path) -> Result<String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 without its mark is often valid UTF-8, but full of NULs.
    let is_fault = |c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    let Some((sound, _)) = text.split_once(is_fault) else { return Ok(text.into()) };
    let (name, encoding, line) = (path.display(), encoding.name(), sound.split('\n').count());
    Err(error(format!("{name} is not {encoding} text (line {line}); save it as UTF-8")))
}

fn error(message: String) -> Error {
    Error::new(ErrorKind::Schema, message)
}
