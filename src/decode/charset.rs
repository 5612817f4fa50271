//! Character encodings other than UTF-8, in which keys and values may be stored.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use encoding_rs::Encoding;

use super::error::{Error, ErrorKind, Result};

/// A character encoding. It is parsed from any of its names in the WHATWG Encoding Standard, such
/// as `gbk`, `shift_jis`, `latin1` or `utf-16le`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Charset(&'static Encoding);

impl Charset {
    pub(crate) fn encoding(self) -> &'static Encoding {
        self.0
    }

    /// Converts the bytes to UTF-8, or returns `None` if they are not valid in this charset.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        self.0.decode_without_bom_handling_and_without_replacement(bytes)
    }
}

impl FromStr for Charset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        const EXPECTED: &str = "expected a charset, such as gbk, shift_jis, latin1 or utf-16le";
        let encoding = Encoding::for_label_no_replacement(name.as_bytes());
        encoding.map(Self).ok_or_else(|| Error::new(ErrorKind::Syntax, EXPECTED))
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}
