//! Reads a file of keys, and converts it to UTF-8.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use encoding_rs::UTF_8;

use crate::decode::Charset;
use crate::search::error::{Error, Result};
use crate::text_file::{self, Text};

/// A file with one key a line, or with a column of keys, as editors and spreadsheets save it.
pub struct KeyFile {
    pub(super) name: String,
    /// The contents without a byte order mark. They are UTF-8, unless the file is in an unknown
    /// encoding.
    pub(super) text: Vec<u8>,
    pub(super) column: Option<String>,
}

impl KeyFile {
    /// Reads a file. `charset` is used only if the file has no byte order mark and is not UTF-8.
    /// Without a `charset`, the lines of such a file are taken as raw bytes.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is larger than 256 MiB or is not text.
    pub fn open(path: impl AsRef<Path>, charset: Option<Charset>) -> Result<Self> {
        let path = path.as_ref();
        Self::new(File::open(path), path.display().to_string(), charset)
    }

    /// As [`open`](Self::open), from any input. Messages call it `name`.
    ///
    /// # Errors
    ///
    /// As for `open`.
    pub fn read(input: impl Read, name: &str, charset: Option<Charset>) -> Result<Self> {
        Self::new(Ok(input), name.into(), charset)
    }

    /// Treats the file as CSV or TSV, and takes the keys from the column with this heading.
    #[must_use]
    pub fn column(self, heading: impl Into<String>) -> Self {
        Self { column: Some(heading.into()), ..self }
    }

    fn new(input: io::Result<impl Read>, name: String, charset: Option<Charset>) -> Result<Self> {
        let mut bytes = text_file::read(input, &name).map_err(Error::new)?;
        // UTF-16 without a byte order mark is often valid UTF-8, but is full of NULs.
        let is_utf8 = || str::from_utf8(&bytes).is_ok() && !bytes.contains(&0);
        let unmarked = match charset {
            Some(charset) if !is_utf8() => charset.encoding(),
            _ => UTF_8,
        };
        let mut text = Text::decode(&bytes, unmarked);
        // A file that is read as UTF-8 keeps its bytes even if they are not valid, since keys may
        // be in any encoding.
        let keeps_bytes = text.encoding == UTF_8;
        text.is_malformed &= !keeps_bytes;
        text.check(&name).map_err(Error::new)?;
        if !keeps_bytes {
            bytes = text.text.into_owned().into_bytes();
        } else if let Some((_, mark_length)) = encoding_rs::Encoding::for_bom(&bytes) {
            bytes.drain(..mark_length);
        }
        Ok(Self { name, text: bytes, column: None })
    }
}

impl fmt::Debug for KeyFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyFile").finish_non_exhaustive()
    }
}

/// The byte range of each line. A line ends with LF, with CR LF or, from some spreadsheets, with
/// CR.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let rest = text.get(next..).filter(|rest| !rest.is_empty())?;
        let line = next..next + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        next = line.end + if text[line.end..].starts_with(b"\r\n") { 2 } else { 1 };
        Some(line)
    })
}
