//! Comparing and showing a record's bytes.

use std::fmt;

/// Shows bytes as a byte string literal.
pub(crate) struct ByteLiteral<'a>(pub(crate) &'a [u8]);

impl fmt::Debug for ByteLiteral<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.0.escape_ascii())
    }
}

/// Byte equality for keys, which tend to share a prefix and differ at the end.
///
/// Comparing the last 8 bytes first tells nearly all unequal keys apart with no call to `memcmp`.
#[inline(always)]
pub(crate) fn same_key(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.last_chunk::<8>() == b.last_chunk::<8>() && a == b
}
