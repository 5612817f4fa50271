//! The extensions of JSON that real producers write: a byte order mark, `NaN` and `Infinity`.

/// Python and others write these words for floats that JSON has no number for.
const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// The error for bytes that are not JSON. [`error_message`](super::error_message) says what is
/// wrong with them, which takes longer to find out.
pub(in crate::decode) struct NotJson;

/// Removes a UTF-8 byte order mark, which .NET writes.
#[inline]
pub(in crate::decode) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// The word for a number that is not finite, if the bytes begin with one.
pub(in crate::decode) fn not_finite(bytes: &[u8]) -> Option<&'static str> {
    NOT_FINITE.into_iter().find(|word| bytes.starts_with(word.as_bytes()))
}
