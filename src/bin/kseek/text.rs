//! Text files as people save them.

use std::fs;
use std::path::Path;

/// Reads a file that is UTF-8, or what its byte order mark says.
pub(crate) fn read(path: &Path) -> Result<String, String> {
    let name = path.display();
    let bytes = fs::read(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    decode(&bytes).map_err(|reason| format!("{name} {reason}"))
}

/// The error is a predicate, to follow the name of whatever held the bytes.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 without its mark is often valid UTF-8, but full of NULs.
    let Some(fault) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER))
    else {
        return Ok(text.into_owned());
    };
    let line = text[..fault].matches('\n').count() + 1;
    Err(format!("is not {} text (line {line}); save it as UTF-8", encoding.name()))
}
