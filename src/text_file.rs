//! Reads text files as editors save them: in UTF-8, or in the encoding that a byte order mark
//! names.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs::Encoding;

/// The largest input, in MiB. The limit keeps a wrong file, or a pipe that never ends, from filling
/// memory.
const MAX_MIB: usize = 256;

/// Reads a whole input. `input` is the result of opening it, and error messages call it `name`.
pub(crate) fn read(input: io::Result<impl Read>, name: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match input.and_then(|input| input.take((MAX_MIB << 20) as u64 + 1).read_to_end(&mut bytes)) {
        Ok(size) if size <= MAX_MIB << 20 => Ok(bytes),
        Ok(_) => Err(format!("{name} is larger than {MAX_MIB} MiB, the most that is read")),
        Err(cause) => Err(format!("cannot read {name}: {cause}")),
    }
}

/// A file's text, without its byte order mark.
pub(crate) struct Text<'a> {
    pub(crate) text: Cow<'a, str>,
    pub(crate) encoding: &'static Encoding,
    /// Whether some bytes were replaced by U+FFFD.
    pub(crate) is_malformed: bool,
}

impl<'a> Text<'a> {
    /// Decodes the bytes of a file. `unmarked` is the encoding to assume if it has no byte order
    /// mark.
    pub(crate) fn decode(bytes: &'a [u8], unmarked: &'static Encoding) -> Self {
        let (text, encoding, is_malformed) = unmarked.decode(bytes);
        Self { text, encoding, is_malformed }
    }

    /// The number, from 1, of the first line that has a NUL or a malformed byte. NULs count because
    /// UTF-16 without a byte order mark is often valid UTF-8, but is full of them.
    pub(crate) fn first_bad_line(&self) -> Option<usize> {
        let is_bad = |c| c == '\0' || (self.is_malformed && c == char::REPLACEMENT_CHARACTER);
        let (before, _) = self.text.split_once(is_bad)?;
        Some(before.split('\n').count())
    }

    /// Fails if a line is not text. The error calls the file `name`.
    pub(crate) fn check(&self, name: &str) -> Result<(), String> {
        let Some(line) = self.first_bad_line() else { return Ok(()) };
        Err(format!("{name} is not {} text (line {line}); save it as UTF-8", self.encoding.name()))
    }
}
