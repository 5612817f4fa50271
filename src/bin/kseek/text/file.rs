//! Text files as people save them.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Keeps the wrong file, or a pipe that never ends, from filling memory.
const MAX_MIB: usize = 256;

/// Reads a file that is UTF-8, or what its byte order mark says.
pub(crate) fn read(path: &Path) -> Result<String, String> {
    let name = path.display().to_string();
    read_from(File::open(path).map_err(|error| format!("cannot read {name}: {error}"))?, &name)
}

pub(crate) fn read_from(input: impl Read, name: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = input.take((MAX_MIB << 20) as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| format!("cannot read {name}: {error}"))? > MAX_MIB << 20 {
        return Err(format!("{name} is larger than {MAX_MIB} MiB, the most that is read"));
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    // UTF-16 without its mark is often valid UTF-8, but full of NULs.
    let replaced = malformed.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten();
    if let Some(fault) = text.find('\0').into_iter().chain(replaced).min() {
        let (line, encoding) = (text[..fault].matches('\n').count() + 1, encoding.name());
        return Err(format!("{name} is not {encoding} text (line {line}); save it as UTF-8"));
    }
    Ok(match text {
        Cow::Owned(text) => text,
        Cow::Borrowed(text) => {
            let mark = bytes.len() - text.len();
            bytes.drain(..mark);
            String::from_utf8(bytes).expect("it was borrowed as text")
        }
    })
}
