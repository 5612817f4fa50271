//! Appends bytes to a line in forms that cannot drive a terminal or break the line.
//!
//! Most keys and values need no escapes, or only for quotes. Each writer finds that out with a
//! vectorised test before it looks at characters.

use crate::decode::Number;
use base64::prelude::{BASE64_STANDARD, Engine};

/// Text for a column: `\\`, `\t`, `\n` and `\r`, and `\xNN` for other controls and invalid UTF-8.
#[inline]
pub fn text(out: &mut Vec<u8>, bytes: &[u8]) {
    if is_safe(bytes) && !any(bytes, |byte| byte == b'\\') {
        out.extend_from_slice(bytes);
    } else {
        text_by_character(out, bytes, |c| c == '\\' || is_unsafe(c));
    }
}

/// Bytes for a message, in quotes so that stray spaces show, and cut short if long.
pub fn quoted(bytes: &[u8]) -> String {
    const MAX_BYTES: usize = 80;
    let mut out = Vec::new();
    text(&mut out, &bytes[..bytes.len().min(MAX_BYTES)]);
    let more = if bytes.len() > MAX_BYTES { "…" } else { "" };
    format!("'{}{more}'", String::from_utf8_lossy(&out))
}

/// Like [`text`], but backslashes stay single: for what is read by eye, or is escaped already.
pub fn controls(out: &mut Vec<u8>, bytes: &[u8]) {
    text_by_character(out, bytes, is_unsafe);
}

/// A cell of CSV. Tabs and line breaks stay, between quotes; other controls are as in [`text`].
pub fn csv(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    out.extend(is_formula(bytes).then_some(b'\''));
    if is_safe(bytes) {
        out.extend_from_slice(bytes);
    } else {
        text_by_character(out, bytes, |c| is_unsafe(c) && !matches!(c, '\t' | '\n' | '\r'));
    }
    // With nothing in it a cell would be null. Some spreadsheets split at semicolons and tabs too.
    if bytes.is_empty() || any(bytes, |byte| matches!(byte, b'"' | b',' | b';' | ..b' ')) {
        let end = out.len();
        out.resize(end + (end - start) * 2 + 1, b'"');
        let (cell, quoted) = out.split_at_mut(end);
        let (_, _, length) = csv_core::quote(&cell[start..], &mut quoted[1..], b'"', b'"', true);
        out.copy_within(end..=end + length, start);
        out.truncate(start + 1 + length);
        out.push(b'"');
    }
}

/// Whether a spreadsheet would run this text, which it does not do to a negative number.
fn is_formula(bytes: &[u8]) -> bool {
    let is_number = || str::from_utf8(bytes).ok().and_then(Number::parse).is_some();
    let starts_one = matches!(bytes, [b'\t' | b'\r', ..])
        || matches!(bytes.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..]);
    starts_one && !is_number()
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

/// A JSON string, with its quotes. Bytes that are not UTF-8 come as base64, and give `false`.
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

/// Puts a backslash before each quote and backslash.
///
/// In a JSON value every fifth byte or so is a quote, too often for searching and copying to pay,
/// and too irregular to predict. So this fills the space with backslashes and then drops each byte
/// into its place, with no branch.
fn backslash_quotes(out: &mut Vec<u8>, bytes: &[u8]) {
    /// A `u8` indexes this many bytes with no bounds check.
    const WINDOW: usize = 256;
    const STEP: [u8; 256] = {
        let mut steps = [1; 256];
        (steps[b'"' as usize], steps[b'\\' as usize]) = (2, 2);
        steps
    };

    if !any(bytes, |byte| (byte == b'"') | (byte == b'\\')) {
        return out.extend_from_slice(bytes);
    }
    for block in bytes.chunks(WINDOW / 2 - 1) {
        let start = out.len();
        out.extend_from_slice(&[b'\\'; WINDOW]);
        let window: &mut [u8; WINDOW] = out.last_chunk_mut().expect("it was just appended");
        let mut last = u8::MAX;
        for &byte in block {
            last = last.wrapping_add(STEP[usize::from(byte)]);
            window[usize::from(last)] = byte;
        }
        out.truncate(start + usize::from(last) + 1);
    }
}

/// One line of valid JSON. Its strings may hold raw characters that JSON allows and we do not.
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

/// Copies `text` in runs, and has `escape` write the characters between them.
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
    let mut suspects = memchr::memchr3_iter(0xc2, 0xe2, 0xef, bytes);
    !any(bytes, |byte| byte.is_ascii_control())
        && !suspects.any(|at| text[at..].starts_with(is_unsafe))
}

/// Controls, Unicode's line breaks, the marks that reorder a line, and the byte order mark.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Like [`Iterator::any`], in blocks with no early exit, which compile to vector instructions.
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
    BASE64_STANDARD.encode_slice(bytes, &mut out[start..]).expect("there is room");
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
            let (kinds, rarity) = (random.usize(1..=alphabet.len()), 1 << random.u32(..8));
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
    fn json_strings_come_back_and_hold_nothing_unsafe() {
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
            let (mut whole, mut pieces) = (Vec::new(), Vec::new());
            text(&mut whole, sample.as_bytes());
            sample.chars().for_each(|c| text(&mut pieces, c.to_string().as_bytes()));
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
    fn text_spells_out_controls_and_invalid_bytes() {
        let mut out = Vec::new();
        text(&mut out, b"\"a\"\\N\t\r\n\x1b[0m\xff\xc2\x9b\xc3\xa9\xc3");
        assert_eq!(String::from_utf8(out).unwrap(), r#""a"\\N\t\r\n\x1b[0m\xff\xc2\x9bé\xc3"#);
    }
}
