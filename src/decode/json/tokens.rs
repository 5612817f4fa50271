//! What producers write that strict JSON does not allow.

/// Python and others write these where JSON has no number.
const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// Bytes are not JSON. [`fault`](super::fault) says why, which takes longer to find out.
pub(in crate::decode) struct NotJson;

/// .NET writes one in front of UTF-8.
#[inline]
pub(in crate::decode) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// The word for a number that is not finite, if the bytes begin with one.
pub(in crate::decode) fn not_finite(bytes: &[u8]) -> Option<&'static str> {
    NOT_FINITE.into_iter().find(|word| bytes.starts_with(word.as_bytes()))
}
