//! Text files as people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

/// Keeps the wrong file, or a pipe that never ends, from filling memory.
const MAX_MIB: usize = 256;

/// Reads a file as UTF-8 if it is that, or if its byte order mark or `charset` says what it is.
/// Any other comes as it is stored.
pub(crate) fn read(path: &Path, charset: Option<&'static Encoding>) -> Result<Vec<u8>, String> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    read_from(file, &name, charset)
}

pub(crate) fn read_from(
    input: impl Read,
    name: &str,
    charset: Option<&'static Encoding>,
) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = input.take((MAX_MIB << 20) as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| format!("cannot read {name}: {error}"))? > MAX_MIB << 20 {
        return Err(format!("{name} is larger than {MAX_MIB} MiB, the most that is read"));
    }
    let encoding = match Encoding::for_bom(&bytes) {
        Some((encoding, mark)) => {
            bytes.drain(..mark);
            encoding
        }
        None => charset.filter(|_| !is_utf8_text(&bytes)).unwrap_or(UTF_8),
    };
    let mut fault = None;
    if encoding != UTF_8 {
        let (text, is_malformed) = encoding.decode_without_bom_handling(&bytes);
        if is_malformed {
            fault = text.find(char::REPLACEMENT_CHARACTER);
        }
        bytes = text.into_owned().into_bytes();
    }
    if let Some(fault) = fault.or_else(|| memchr::memchr(0, &bytes)) {
        let line = memchr::memchr_iter(b'\n', &bytes[..fault]).count() + 1;
        let encoding = encoding.name();
        return Err(format!("{name} is not {encoding} text (line {line}); save it as UTF-8"));
    }
    Ok(bytes)
}

/// UTF-16 without its mark is often valid UTF-8, but full of NULs.
fn is_utf8_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok() && !bytes.contains(&0)
}
