//! Escapes bytes for output as text, CSV or JSON, so that they cannot control a terminal or break a
//! line.
//!
//! Most keys and values need no escapes, or need them only for quotes. Each function checks for
//! that with a vectorised test before it looks at single characters.

use base64::prelude::{BASE64_STANDARD, Engine};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u64x2};

use crate::decode::Number;

/// Appends text for a column. A backslash, a tab and line breaks become `\\`, `\t`, `\n` and `\r`.
/// Other control characters and invalid UTF-8 become `\xNN`.
#[inline]
pub fn text(out: &mut Vec<u8>, bytes: &[u8]) {
    if is_plain(bytes, [b'\\']) || (is_safe_beyond_ascii(bytes) && !bytes.contains(&b'\\')) {
        out.extend_from_slice(bytes);
    } else {
        text_by_character(out, bytes, |c| c == '\\' || is_unsafe(c));
    }
}

/// If the bytes begin with an escape that [`text`] writes, the byte that it stands for and its length.
pub(super) fn parse_text_escape(bytes: &[u8]) -> Option<(u8, usize)> {
    match bytes.strip_prefix(b"\\")? {
        [b'\\', ..] => Some((b'\\', 2)),
        [b't', ..] => Some((b'\t', 2)),
        [b'n', ..] => Some((b'\n', 2)),
        [b'r', ..] => Some((b'\r', 2)),
        [b'x', digits @ ..] => {
            let mut byte = [0];
            hex::decode_to_slice(digits.get(..2)?, &mut byte).ok()?;
            Some((byte[0], 4))
        }
        _ => None,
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
#[inline]
pub fn csv(out: &mut Vec<u8>, bytes: &[u8]) {
    if bytes.first().is_some_and(u8::is_ascii_alphanumeric) && is_plain(bytes, *b"\",;") {
        out.extend_from_slice(bytes);
    } else {
        any_csv(out, bytes);
    }
}

fn any_csv(out: &mut Vec<u8>, bytes: &[u8]) {
    // An empty cell with no quotes would mean null. Some spreadsheets also split at semicolons and
    // tabs.
    let is_quoted =
        bytes.is_empty() || any(bytes, |byte| matches!(byte, b'"' | b',' | b';' | ..b' '));
    out.extend(is_quoted.then_some(b'"'));
    out.extend(is_formula(bytes).then_some(b'\''));
    if is_safe(bytes) {
        escape_quotes(out, bytes, b'"');
    } else {
        let mut text = Vec::new();
        text_by_character(&mut text, bytes, |c| is_unsafe(c) && !matches!(c, '\t' | '\n' | '\r'));
        escape_quotes(out, &text, b'"');
    }
    out.extend(is_quoted.then_some(b'"'));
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
    out.push(b'"');
    let is_text = if is_plain(bytes, *b"\"\\") {
        out.extend_from_slice(bytes);
        true
    } else {
        json_contents(out, bytes)
    };
    out.push(b'"');
    is_text
}

/// Appends what goes between the quotes of [`json_string`].
pub(super) fn json_contents(out: &mut Vec<u8>, bytes: &[u8]) -> bool {
    if is_safe(bytes) {
        escape_quotes(out, bytes, b'\\');
    } else if let Ok(text) = str::from_utf8(bytes) {
        replace(out, text, |c| c == '"' || c == '\\' || is_unsafe(c), json_escape);
    } else {
        base64(out, bytes);
        return false;
    }
    true
}

/// Appends the bytes, with `escape` before each quote and before each `escape`.
///
/// In a JSON value about every fifth byte is a quote. That is too often for searching and copying
/// to pay, and too irregular for branch prediction. So one vector shuffle spreads out each eight
/// bytes, with no branch.
fn escape_quotes(out: &mut Vec<u8>, bytes: &[u8], escape: u8) {
    dispatch!(Level::new(), simd => escape_quotes_with(simd, out, bytes, escape));
}

#[inline(always)]
fn escape_quotes_with<S: Simd>(simd: S, out: &mut Vec<u8>, bytes: &[u8], escape: u8) {
    /// The output grows by at most twice this at a time.
    const BLOCK_BYTES: usize = 4096;
    /// For each set of the eight bytes that need an escape, the lane that each byte of the output
    /// comes from. Lane 8 holds the escape.
    static SHUFFLES: [[u8; 16]; 256] = {
        let mut shuffles = [[8; 16]; 256];
        let mut entry = 0;
        while entry < 256 * 8 {
            let (set, lane) = (entry / 8, entry % 8);
            let escapes = (set & ((2_usize << lane) - 1)).count_ones() as usize;
            shuffles[set][lane + escapes] = lane as u8;
            entry += 1;
        }
        shuffles
    };

    let (words, rest) = bytes.as_chunks::<8>();
    for block in words.chunks(BLOCK_BYTES / 8) {
        let mut end = out.len();
        out.resize(end + 16 * block.len(), 0);
        let room = out.as_mut_slice();
        for &word in block {
            let lanes = u64x2::from_slice(simd, &[word, [escape; 8]].map(u64::from_ne_bytes));
            let lanes: u8x16<S> = lanes.bitcast();
            let set = (lanes.simd_eq(b'"') | lanes.simd_eq(escape)).to_bitmask() as u8;
            let shuffle = u8x16::from_slice(simd, &SHUFFLES[usize::from(set)]);
            lanes.swizzle_dyn_within_blocks(shuffle).store_slice(&mut room[end..end + 16]);
            end += 8 + set.count_ones() as usize;
        }
        out.truncate(end);
    }
    for &byte in rest {
        if byte == b'"' || byte == escape {
            out.push(escape);
        }
        out.push(byte);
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
    is_plain(bytes, []) || is_safe_beyond_ascii(bytes)
}

/// Whether the bytes are printable ASCII, with none of the `special` bytes.
#[inline]
fn is_plain<const N: usize>(bytes: &[u8], special: [u8; N]) -> bool {
    // Most texts are short. The instructions that every processor has need no call to be chosen.
    dispatch!(Level::baseline(), simd => is_plain_with(simd, bytes, &special))
}

#[inline(always)]
fn is_plain_with<S: Simd>(simd: S, bytes: &[u8], special: &[u8]) -> bool {
    // Loads overlap, so there is no remainder to test byte by byte.
    let ends = if let Some(last) = bytes.last_chunk::<16>() {
        for block in bytes.as_chunks::<16>().0 {
            if has_special(u8x16::from_slice(simd, block), special) {
                return false;
            }
        }
        return !has_special(u8x16::from_slice(simd, last), special);
    } else if let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        [first, last].map(u64::from_ne_bytes)
    } else if let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        [u64::from(u32::from_ne_bytes(first)) << 32 | u64::from(u32::from_ne_bytes(last)); 2]
    } else {
        return bytes.iter().all(|byte| matches!(byte, b' '..=b'~') && !special.contains(byte));
    };
    !has_special(u64x2::from_slice(simd, &ends).bitcast(), special)
}

#[inline(always)]
fn has_special<S: Simd>(lanes: u8x16<S>, special: &[u8]) -> bool {
    let mut found = (lanes - b' ').simd_gt(b'~' - b' ');
    for &byte in special {
        found |= lanes.simd_eq(byte);
    }
    found.any_true()
}

fn is_safe_beyond_ascii(bytes: &[u8]) -> bool {
    let Ok(text) = simdutf8::basic::from_utf8(bytes) else { return false };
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
    bytes.chunks(64).any(any_in)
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
    fn csv_cells_round_trip() {
        let is_kept = |c| !is_unsafe(c) || matches!(c, '\t' | '\n' | '\r');
        for sample in samples().chain([r#"x"\,"#.repeat(5000)]) {
            let sample = String::from_iter(sample.chars().filter(|&c| is_kept(c)));
            let mut out = Vec::new();
            csv(&mut out, sample.as_bytes());
            let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(&out[..]);
            let row = reader.records().next().unwrap().unwrap();
            let mark = if is_formula(sample.as_bytes()) { "'" } else { "" };
            assert_eq!(row, vec![format!("{mark}{sample}")]);
        }
    }

    #[test]
    fn the_quick_test_misses_no_unsafe_character() {
        for c in '\0'..=char::MAX {
            assert_eq!(is_safe(c.encode_utf8(&mut [0; 4]).as_bytes()), !is_unsafe(c), "{c:?}");
        }
    }

    #[test]
    fn the_quick_test_sees_every_position() {
        for length in 1..50 {
            assert!(is_plain(&vec![b'x'; length], *b";"));
            for (position, odd) in (0..length).flat_map(|at| b";\x1f\x7f\xff".map(|it| (at, it))) {
                let mut bytes = vec![b'x'; length];
                bytes[position] = odd;
                assert!(!is_plain(&bytes, *b";"), "{bytes:?}");
            }
        }
    }

    #[test]
    fn text_escapes_controls_and_invalid_bytes() {
        let mut out = Vec::new();
        text(&mut out, b"\"a\"\\N\t\r\n\x1b[0m\xff\xc2\x9b\xc3\xa9\xc3");
        assert_eq!(String::from_utf8(out).unwrap(), r#""a"\\N\t\r\n\x1b[0m\xff\xc2\x9bé\xc3"#);
    }
}
