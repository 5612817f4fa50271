//! Escapes bytes for output as text, CSV or JSON, so that they cannot control a terminal or break a
//! line.
//!
//! Most keys and values need no escapes, or need them only for quotes. Each function checks for
//! that with a vectorised test before it looks at single characters.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::decode::Number;

/// Appends text for a column. A backslash, a tab and line breaks become `\\`, `\t`, `\n` and `\r`.
/// Other control characters and invalid UTF-8 become `\xNN`.
#[inline]
pub fn text(out: &mut Vec<u8>, bytes: &[u8]) {
    if is_safe(bytes) && !any(bytes, |byte| byte == b'\\') {
        out.extend_from_slice(bytes);
    } else {
        text_by_character(out, bytes, |c| c == '\\' || is_unsafe(c));
    }
}

/// Formats bytes for an error message. They are put in quotes, so that stray spaces show, and are
/// truncated if they are long.
pub fn quoted(bytes: &[u8]) -> String {
    const MAX_BYTES: usize = 80;
    let mut out = Vec::new();
    text(&mut out, &bytes[..bytes.len().min(MAX_BYTES)]);
    let more = if bytes.len() > MAX_BYTES { "…" } else { "" };
    format!("'{}{more}'", String::from_utf8_lossy(&out))
}

/// Like [`text`], but backslashes are not doubled. This suits text that only people read, and text
/// that is already escaped.
pub fn controls(out: &mut Vec<u8>, bytes: &[u8]) {
    text_by_character(out, bytes, is_unsafe);
}

/// Appends a CSV cell. Tabs and line breaks are kept, between quotes, and other control characters
/// are escaped as in [`text`]. Text that a spreadsheet would run as a formula gets a `'` in front.
pub fn csv(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    if is_formula(bytes) {
        out.push(b'\'');
    }
    if is_safe(bytes) {
        out.extend_from_slice(bytes);
    } else {
        text_by_character(out, bytes, |c| is_unsafe(c) && !matches!(c, '\t' | '\n' | '\r'));
    }
    // An empty cell with no quotes would mean null. Some spreadsheets also split at semicolons and
    // tabs.
    if bytes.is_empty() || any(bytes, |byte| matches!(byte, b'"' | b',' | b';' | ..b' ')) {
        // The quoted cell is built after the plain one, and then moved over it. At worst every byte
        // is doubled. The fill byte supplies the opening quote.
        let end = out.len();
        out.resize(end + (end - start) * 2 + 1, b'"');
        let (cell, quoted) = out.split_at_mut(end);
        let (_, _, length) = csv_core::quote(&cell[start..], &mut quoted[1..], b'"', b'"', true);
        out.copy_within(end..=end + length, start);
        out.truncate(start + 1 + length);
        out.push(b'"');
    }
}

/// Whether a spreadsheet would run this text as a formula. A negative number is not one.
fn is_formula(bytes: &[u8]) -> bool {
    let is_number = || str::from_utf8(bytes).ok().and_then(Number::parse).is_some();
    let starts_like_formula = matches!(bytes, [b'\t' | b'\r', ..])
        || matches!(bytes.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..]);
    starts_like_formula && !is_number()
}

fn text_by_character(out: &mut Vec<u8>, bytes: &[u8], needs_escape: impl Fn(char) -> bool) {
    for chunk in bytes.utf8_chunks() {
        replace(out, chunk.valid(), &needs_escape, |out, c| match short_escape(c) {
            Some(escape) => out.extend(escape),
            None => byte_escapes(out, c.encode_utf8(&mut [0; 4]).as_bytes()),
        });
        byte_escapes(out, chunk.invalid());
    }
}

fn byte_escapes(out: &mut Vec<u8>, bytes: &[u8]) {
    for &byte in bytes {
        let [high, low] = hex(byte);
        out.extend([b'\\', b'x', high, low]);
    }
}

/// Appends a JSON string, with its quotes. Returns false if the bytes are not UTF-8, in which case
/// the string is their base64.
#[inline]
pub fn json_string(out: &mut Vec<u8>, bytes: &[u8]) -> bool {
    let mut is_text = true;
    out.push(b'"');
    if is_safe(bytes) {
        backslash_quotes(out, bytes);
    } else if let Ok(text) = str::from_utf8(bytes) {
        replace(out, text, |c| c == '"' || c == '\\' || is_unsafe(c), json_escape);
    } else {
        base64(out, bytes);
        is_text = false;
    }
    out.push(b'"');
    is_text
}

/// Appends the bytes, with a backslash before each quote and backslash.
///
/// In a JSON value about every fifth byte is a quote. That is too often for searching and copying
/// to pay, and too irregular for branch prediction. So this fills a buffer with backslashes, and
/// then stores each byte at its final position without a branch.
fn backslash_quotes(out: &mut Vec<u8>, bytes: &[u8]) {
    /// A `u8` indexes this many bytes with no bounds check.
    const BUFFER_BYTES: usize = 256;
    const ESCAPED_LENGTHS: [u8; 256] = {
        let mut lengths = [1; 256];
        lengths[b'"' as usize] = 2;
        lengths[b'\\' as usize] = 2;
        lengths
    };

    if !any(bytes, |byte| (byte == b'"') | (byte == b'\\')) {
        return out.extend_from_slice(bytes);
    }
    // A block is short enough to fit in the buffer even if every byte is escaped.
    for block in bytes.chunks(BUFFER_BYTES / 2 - 1) {
        let start = out.len();
        out.extend_from_slice(&[b'\\'; BUFFER_BYTES]);
        let buffer: &mut [u8; BUFFER_BYTES] = out.last_chunk_mut().expect("it was just appended");
        // The position of the last byte that was stored. It starts at -1, wrapped.
        let mut last = u8::MAX;
        for &byte in block {
            last = last.wrapping_add(ESCAPED_LENGTHS[usize::from(byte)]);
            buffer[usize::from(last)] = byte;
        }
        out.truncate(start + usize::from(last) + 1);
    }
}

/// Appends `json`, which must be valid JSON on one line. Its strings may hold characters that JSON
/// allows but a terminal would act on, and those are escaped.
pub fn json_document(out: &mut Vec<u8>, json: &[u8]) {
    if is_safe(json) {
        out.extend_from_slice(json);
    } else {
        replace(out, &String::from_utf8_lossy(json), is_unsafe, json_escape);
    }
}

fn json_escape(out: &mut Vec<u8>, c: char) {
    match short_escape(c) {
        Some(escape) => out.extend(escape),
        None => {
            for unit in c.encode_utf16(&mut [0; 2]) {
                out.extend(b"\\u");
                out.extend(unit.to_be_bytes().map(hex).as_flattened());
            }
        }
    }
}

fn short_escape(c: char) -> Option<&'static [u8; 2]> {
    match c {
        '"' => Some(b"\\\""),
        '\\' => Some(b"\\\\"),
        '\t' => Some(b"\\t"),
        '\n' => Some(b"\\n"),
        '\r' => Some(b"\\r"),
        _ => None,
    }
}

/// Appends `text`, and calls `escape` to write each character for which `needs_escape` is true.
fn replace(
    out: &mut Vec<u8>,
    text: &str,
    needs_escape: impl Fn(char) -> bool,
    escape: impl Fn(&mut Vec<u8>, char),
) {
    let mut copied = 0;
    for (index, c) in text.char_indices().filter(|&(_, c)| needs_escape(c)) {
        out.extend_from_slice(&text.as_bytes()[copied..index]);
        escape(out, c);
        copied = index + c.len_utf8();
    }
    out.extend_from_slice(&text.as_bytes()[copied..]);
}

/// Whether the bytes are UTF-8 with no unsafe character.
#[inline]
fn is_safe(bytes: &[u8]) -> bool {
    !any(bytes, |byte| !(b' '..=b'~').contains(&byte)) || is_safe_beyond_ascii(bytes)
}

fn is_safe_beyond_ascii(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    // Every unsafe character is an ASCII control, or starts with one of these bytes.
    let mut candidates = memchr::memchr3_iter(0xc2, 0xe2, 0xef, bytes);
    !any(bytes, |byte| byte.is_ascii_control())
        && !candidates.any(|at| text[at..].starts_with(is_unsafe))
}

/// Whether a character must not reach a terminal: a control character, one of Unicode's line
/// breaks, a mark that reorders bidirectional text, or the byte order mark.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Like [`Iterator::any`], but tests blocks of bytes with no early exit inside a block, which
/// compiles to vector instructions.
#[inline]
fn any(bytes: &[u8], test: impl Fn(u8) -> bool) -> bool {
    let any_in = |block: &[u8]| block.iter().fold(false, |found, &byte| found | test(byte));
    // The last block overlaps the one before it, so there is no remainder to test byte by byte.
    match (bytes.last_chunk::<32>(), bytes.last_chunk::<8>()) {
        (Some(last), _) => {
            bytes.as_chunks::<32>().0.iter().any(|block| any_in(block)) || any_in(last)
        }
        (None, Some(last)) => {
            bytes.as_chunks::<8>().0.iter().any(|block| any_in(block)) || any_in(last)
        }
        (None, None) => any_in(bytes),
    }
}

#[inline]
pub(super) fn number(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn hex(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|nibble| b"0123456789abcdef"[usize::from(nibble)])
}

fn base64(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    BASE64_STANDARD.encode_slice(bytes, &mut out[start..]).expect("the buffer was sized for it");
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Strings of many lengths over ever more awkward alphabets, so that every path is taken.
    fn samples() -> impl Iterator<Item = String> {
        let alphabet: Vec<char> =
            "\"\\ab é漢😀\t\n\r\0\x1b\x7f\u{9b}\u{2028}\u{202e}".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        (0..4000).map(move |_| {
            let kinds = random.usize(1..=alphabet.len());
            let rarity = 1 << random.u32(..8);
            let length = random.usize(..400) >> random.u32(..5);
            (0..length)
                .map(
                    |_| {
                        if random.u32(..rarity) == 0 {
                            alphabet[random.usize(..kinds)]
                        } else {
                            'x'
                        }
                    },
                )
                .collect()
        })
    }

    #[test]
    fn json_strings_round_trip_and_have_no_unsafe_character() {
        for sample in samples() {
            let mut out = Vec::new();
            assert!(json_string(&mut out, sample.as_bytes()));
            assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), sample);
            assert!(!String::from_utf8(out).unwrap().contains(is_unsafe));
        }
    }

    #[test]
    fn text_equals_its_characters_escaped_one_by_one() {
        for sample in samples() {
            let mut whole = Vec::new();
            let mut pieces = Vec::new();
            text(&mut whole, sample.as_bytes());
            for c in sample.chars() {
                text(&mut pieces, c.to_string().as_bytes());
            }
            assert_eq!(whole, pieces);
            assert!(!String::from_utf8(whole).unwrap().contains(is_unsafe));
        }
    }

    #[test]
    fn the_quick_test_misses_no_unsafe_character() {
        for c in '\0'..=char::MAX {
            assert_eq!(is_safe(c.encode_utf8(&mut [0; 4]).as_bytes()), !is_unsafe(c), "{c:?}");
        }
    }

    #[test]
    fn text_escapes_controls_and_invalid_bytes() {
        let mut out = Vec::new();
        text(&mut out, b"\"a\"\\N\t\r\n\x1b[0m\xff\xc2\x9b\xc3\xa9\xc3");
        assert_eq!(String::from_utf8(out).unwrap(), r#""a"\\N\t\r\n\x1b[0m\xff\xc2\x9bé\xc3"#);
    }
}
