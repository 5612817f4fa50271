//! Lets a text search see through JSON's escapes, so that `ü` matches `\u00fc`. The document need
//! not be valid JSON.

use std::borrow::Cow;

use memchr::memmem;

use super::tokens::without_bom;
use crate::decode::memory::MemoryTracker;

/// A JSON string can hold another JSON document, as in the rows of an outbox table. This is the
/// most levels of such embedding that are unescaped.
pub(crate) const MAX_EMBEDDING: usize = 4;

/// The characters of the text that is searched for, as sorted UTF-16 code units, which is what
/// `\uXXXX` escapes hold.
pub(in crate::decode) struct SoughtCharacters(Vec<u16>);

impl SoughtCharacters {
    pub(in crate::decode) fn of(text: &[u8]) -> Self {
        let mut units: Vec<_> = String::from_utf8_lossy(text).encode_utf16().collect();
        units.sort_unstable();
        Self(units)
    }

    /// Whether some escape in these bytes may stand for one of the characters.
    #[inline]
    pub(in crate::decode) fn are_escaped_in(&self, bytes: &[u8]) -> bool {
        memchr::memchr_iter(b'\\', bytes).any(|at| {
            code_unit(&bytes[at..]).is_some_and(|(code_unit, length)| {
                // `\u005c` is a backslash, which could begin an escape of an embedded document.
                let is_hidden_backslash = code_unit == u16::from(b'\\') && length > 2;
                is_hidden_backslash || self.0.binary_search(&code_unit).is_ok()
            })
        })
    }
}

/// Whether `test` holds for the text once it is unescaped, or for a document that is embedded in
/// its strings. Only text that is JSON, or that quotes JSON as a log line may, is unescaped.
pub(in crate::decode) fn any_unescaped(
    text: &[u8],
    tracker: &MemoryTracker<'_>,
    mut test: impl FnMut(&[u8]) -> bool,
) -> bool {
    if !is_or_quotes_json(text) {
        return false;
    }
    // Two copies exist at a time. If the memory is refused, the tracker remembers that, and the
    // caller's memory limit reports the error.
    let Ok(_copies) = tracker.reserve(2 * text.len()) else { return false };
    let mut text = Cow::Borrowed(text);
    for _ in 0..=MAX_EMBEDDING {
        let has_more_levels = embeds_json(&text);
        text = unescape(&text).into();
        if test(&text) {
            return true;
        }
        if !has_more_levels {
            break;
        }
    }
    false
}

/// Whether the text begins as JSON does, or has JSON in it as a log line may.
pub(crate) fn is_or_quotes_json(text: &[u8]) -> bool {
    matches!(without_bom(text).trim_ascii_start(), [b'{' | b'[' | b'"', ..])
        || contains_any(text, ["{\"", "[\""])
}

/// Whether one of the text's strings may hold another JSON document.
pub(crate) fn embeds_json(text: &[u8]) -> bool {
    contains_any(text, ["{\\", "[\\"])
}

fn contains_any(text: &[u8], starts: [&str; 2]) -> bool {
    starts.iter().any(|start| memmem::find(text, start.as_bytes()).is_some())
}

/// Whether valid JSON has the escape of half a surrogate pair, which stands for no character.
#[cfg(feature = "words")]
pub(in crate::decode) fn has_half_pair(mut json: &[u8]) -> bool {
    while let Some(at) = memchr::memchr(b'\\', json) {
        let Some((_, length)) = character(&json[at..]) else { return true };
        json = &json[at + length..];
    }
    false
}

/// Replaces each escape by its character. An invalid escape, or half a surrogate pair, stays as it
/// is.
pub(super) fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\\', rest) {
        text.extend_from_slice(&rest[..at]);
        let (character, length) = character(&rest[at..]).unwrap_or(('\\', 1));
        text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        rest = &rest[at + length..];
    }
    text.extend_from_slice(rest);
    text
}

/// Parses the escape, or surrogate pair of escapes, at the start of `bytes`. Returns its character
/// and its length in bytes.
pub(crate) fn character(bytes: &[u8]) -> Option<(char, usize)> {
    let (first, length) = code_unit(bytes)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, length));
    }
    let (second, more) = code_unit(&bytes[length..])?;
    Some((char::decode_utf16([first, second]).next()?.ok()?, length + more))
}

/// Parses the escape at the start of `bytes`. Returns its UTF-16 code unit and its length in bytes.
#[inline]
fn code_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let byte = match bytes.strip_prefix(b"\\")? {
        [b'u', digits @ ..] => {
            let mut code_unit = [0; 2];
            hex::decode_to_slice(digits.get(..4)?, &mut code_unit).ok()?;
            return Some((u16::from_be_bytes(code_unit), 6));
        }
        [byte @ (b'"' | b'\\' | b'/'), ..] => *byte,
        [b'b', ..] => 0x08,
        [b'f', ..] => 0x0c,
        [b'n', ..] => b'\n',
        [b'r', ..] => b'\r',
        [b't', ..] => b'\t',
        _ => return None,
    };
    Some((byte.into(), 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_read_as_serde_json_reads_them() {
        let pieces =
            r#"a é \" \\ \/ \b \f \n \r \t \u00fc \u00FC \u005c \u0041 \ud83d\ude00 u00fc n"#;
        let pieces: Vec<_> = pieces.split(' ').collect();
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let escaped: String = (0..6).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let plain: String = serde_json::from_str(&format!("\"{escaped}\"")).unwrap();
            assert_eq!(unescape(escaped.as_bytes()), plain.as_bytes(), "{escaped}");
            for character in plain.chars().filter(|&it| !escaped.contains(it)) {
                let sought = SoughtCharacters::of(character.to_string().as_bytes());
                assert!(sought.are_escaped_in(escaped.as_bytes()), "{character} in {escaped}");
            }
        }
    }

    #[test]
    fn invalid_escapes_are_kept() {
        for text in [r"\x", r"\u12", r"\ud83d!", r"\ude00", "\\"] {
            assert_eq!(unescape(text.as_bytes()), text.as_bytes());
        }
    }
}
