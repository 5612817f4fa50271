//! JSON's single tokens, with the extensions that real producers write: a byte order mark, `NaN`
//! and `Infinity`.

use std::hint::cold_path;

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

/// The first position from `at` on that is not white space.
#[inline(always)]
pub(super) fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at).is_some_and(|&byte| byte <= b' ') && is_space(bytes[at]) {
        at += 1;
    }
    at
}

#[inline(always)]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// The length of the escape that the bytes begin with, or `None` if it is malformed.
#[inline(always)]
pub(super) fn escape_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(2),
        [_, b'u', hex @ ..] => hex.get(..4)?.iter().all(u8::is_ascii_hexdigit).then_some(6),
        _ => None,
    }
}

/// The length of the word, such as `true` or `NaN`, that the bytes begin with.
#[inline(always)]
pub(super) fn word_length(bytes: &[u8]) -> Option<usize> {
    match bytes.first_chunk() {
        Some(b"true" | b"null") => Some(4),
        _ if bytes.starts_with(b"false") => Some(5),
        _ => not_finite(bytes).map(str::len),
    }
}

/// The end of the number whose first digit is at `at`, or `None` if it is malformed.
#[inline(always)]
pub(super) fn number_end(bytes: &[u8], at: usize) -> Option<usize> {
    let mut at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits_end(bytes, at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits_end(bytes, at + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        cold_path();
        let has_sign = matches!(bytes.get(at + 1), Some(b'+' | b'-'));
        at = digits_end(bytes, at + 1 + usize::from(has_sign))?;
    }
    Some(at)
}

/// The end of the digits at `start`, or `None` if there are none. Taking eight bytes at a time, as
/// one word, leaves few branches that depend on a number's length.
#[inline(always)]
fn digits_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    loop {
        let word = match bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
            Some(&word) => u64::from_le_bytes(word),
            None => last_word(bytes, at),
        };
        // XOR turns the digits into 0 to 9. The addition then sets the high bit of any greater byte.
        let values = word ^ repeated(b'0');
        let others = (values.wrapping_add(repeated(0x80 - 10)) | values) & repeated(0x80);
        if others != 0 {
            let end = at + others.trailing_zeros() as usize / 8;
            return (end > start).then_some(end);
        }
        at += 8;
    }
}

/// The word at `at` when fewer than eight bytes are left, padded with zeros.
#[cold]
#[inline(never)]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// A word of eight copies of a byte.
#[inline(always)]
const fn repeated(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Like `==`, but compares a few bytes with two overlapping loads, and not with a call.
#[inline(always)]
pub(in crate::decode) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            1 => a[0] == b[0],
            2..4 => same_ends::<2>(a, b),
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            17..=32 => same_ends::<16>(a, b),
            _ => a == b,
        }
}

/// Like `contains`, but tests a few bytes with two overlapping loads, and not one by one.
#[inline(always)]
pub(in crate::decode) fn has_backslash(bytes: &[u8]) -> bool {
    let is_in = |word: u64| {
        // XOR turns a backslash into zero, and only a zero gains its high bit by the subtraction.
        let others = word ^ repeated(b'\\');
        others.wrapping_sub(repeated(1)) & !others & repeated(0x80) != 0
    };
    if bytes.len() > 16 {
        memchr::memchr(b'\\', bytes).is_some()
    } else if let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        is_in(u64::from_le_bytes(first)) | is_in(u64::from_le_bytes(last))
    } else if let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        is_in(u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last)))
    } else {
        bytes.contains(&b'\\')
    }
}
