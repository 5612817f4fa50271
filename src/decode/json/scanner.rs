//! Scans a JSON document once, validating all of it and finding values in it without building a
//! tree.
//!
//! This is about twice as fast as `serde_json`, against which it is tested. Strings and digits are
//! scanned eight bytes at a time, as one `u64` word.

use std::ops::Range;

use serde_json::value::RawValue;

use super::tokens::{NotJson, not_finite, without_bom};

/// Deeper nesting is left to `serde_json`, which needs no stack for it but does not accept `NaN`.
const MAX_DEPTH: u32 = 64;

/// The high bit of each byte of a word.
const HIGH_BITS: u64 = repeat_byte(0x80);

/// One step of a pointer: a member's name, which may also be an element's index.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub(crate) name: String,
    pub(crate) index: Option<usize>,
}

impl Step {
    pub(crate) fn new(name: String) -> Self {
        Self { index: name.parse().ok(), name }
    }
}

/// The JSON text of the value that `steps` lead to, or `None` if there is none. If an object
/// repeats a name, the last member counts, as in jq.
pub(in crate::decode) fn find<'a>(
    document: &'a [u8],
    steps: &[Step],
) -> Result<Option<&'a str>, NotJson> {
    let document = without_bom(document);
    let json = JsonScanner(document);
    let mut found = None;
    let end = json.seek(json.skip_space(0), steps, &mut found);
    end.filter(|&end| json.skip_space(end) == document.len()).ok_or(NotJson)?;
    found.map(|range| str::from_utf8(&document[range]).map_err(|_| NotJson)).transpose()
}

/// The name of an object's member, as it is written.
#[derive(Clone, Copy)]
pub(in crate::decode) struct Name<'a> {
    /// The name with its quotes and escapes.
    pub(in crate::decode) json: &'a [u8],
    /// Whether the name is ASCII with no escapes.
    is_plain: bool,
}

impl Name<'_> {
    /// Whether this name equals `name` once it is unescaped.
    #[inline]
    pub(in crate::decode) fn is(self, name: &str) -> bool {
        if self.is_plain {
            self.json[1..self.json.len() - 1] == *name.as_bytes()
        } else {
            string_equals(self.json, name)
        }
    }
}

/// Calls `take` with the name and the JSON text of each member of an object. Returns whether the
/// document is an object. `take` may have been called before an error is found.
pub(in crate::decode) fn members<'a>(
    document: &'a [u8],
    mut take: impl FnMut(Name<'a>, &'a [u8]),
) -> Result<bool, NotJson> {
    let document = without_bom(document);
    let json = JsonScanner(document);
    let start = json.skip_space(0);
    let is_object = json.byte(start) == b'{';
    let end = if is_object {
        json.items(start, b'}', |at| {
            let (name_end, is_plain) = json.string(at)?;
            let value = json.skip_punctuation(name_end, b':')?;
            let end = json.value(value, 0)?;
            take(Name { json: &document[at..name_end], is_plain }, &document[value..end]);
            Some(end)
        })
    } else {
        json.value(start, 0)
    };
    end.filter(|&end| json.skip_space(end) == document.len()).map(|_| is_object).ok_or(NotJson)
}

/// Calls `take` with the JSON text of each element of an array. Stops and returns `None` if `take`
/// does, or if the array is malformed.
pub(in crate::decode) fn elements<'a>(
    array: &'a str,
    mut take: impl FnMut(&'a str) -> Option<()>,
) -> Option<()> {
    let json = JsonScanner(array.as_bytes());
    let end = json.items(0, b']', |at| {
        let end = json.value(at, 0)?;
        take(&array[at..end]).map(|()| end)
    });
    end.map(drop)
}

/// A document that is being scanned.
///
/// Unless it says otherwise, each method takes the byte position `at` where something starts, and
/// returns the position after it, or `None` if it is malformed.
#[derive(Clone, Copy)]
struct JsonScanner<'a>(&'a [u8]);

impl JsonScanner<'_> {
    /// Scans a value, and sets `found` to the range of what `steps` lead to within it.
    fn seek(self, at: usize, steps: &[Step], found: &mut Option<Range<usize>>) -> Option<usize> {
        let Some((step, rest)) = steps.split_first() else {
            let end = self.value(at, 0)?;
            *found = Some(at..end);
            return Some(end);
        };
        // If an object repeats a name, the last member counts, so forget any earlier one.
        *found = None;
        match self.byte(at) {
            b'{' => self.items(
                at,
                b'}',
                #[inline(always)]
                |at| {
                    let (end, is_plain) = self.string(at)?;
                    let value = self.skip_punctuation(end, b':')?;
                    let is_wanted = if is_plain {
                        // The 2 is for the quotes.
                        end - at == step.name.len() + 2 && self.has_text_at(at + 1, &step.name)
                    } else {
                        string_equals(&self.0[at..end], &step.name)
                    };
                    if is_wanted { self.seek(value, rest, found) } else { self.value(value, 0) }
                },
            ),
            b'[' => {
                let mut indexes = 0..;
                self.items(at, b']', |at| {
                    if indexes.next() == step.index {
                        self.seek(at, rest, found)
                    } else {
                        self.value(at, 0)
                    }
                })
            }
            _ => self.value(at, 0),
        }
    }

    #[inline(always)]
    fn value(self, at: usize, depth: u32) -> Option<usize> {
        match self.byte(at) {
            b'"' => Some(self.string(at)?.0),
            b'0'..=b'9' => self.number(at),
            _ => self.other_value(at, depth),
        }
    }

    /// Scans a value that is neither a string nor an unsigned number.
    fn other_value(self, at: usize, depth: u32) -> Option<usize> {
        let word = |word: &str| self.has_text_at(at, word).then_some(at + word.len());
        match self.byte(at) {
            b'{' | b'[' if depth == MAX_DEPTH => self.deep_value(at),
            b'{' => self.items(
                at,
                b'}',
                #[inline(always)]
                |at| self.value(self.skip_punctuation(self.string(at)?.0, b':')?, depth + 1),
            ),
            b'[' => self.items(
                at,
                b']',
                #[inline(always)]
                |at| self.value(at, depth + 1),
            ),
            // `-I` can only begin `-Infinity`.
            b'-' if self.byte(at + 1) != b'I' => self.number(at + 1),
            b'-' | b'I' | b'N' => not_finite(&self.0[at..]).map(|word| at + word.len()),
            b't' => word("true"),
            b'f' => word("false"),
            _ => word("null"),
        }
    }

    /// Has `serde_json` scan a value that is nested deeper than [`MAX_DEPTH`].
    #[cold]
    fn deep_value(self, at: usize) -> Option<usize> {
        let mut values = serde_json::Deserializer::from_slice(&self.0[at..]).into_iter();
        let _: &RawValue = values.next()?.ok()?;
        Some(at + values.byte_offset())
    }

    /// Scans an object or an array that ends in the byte `close`. `item` scans one member or
    /// element.
    #[inline(always)]
    fn items(
        self,
        at: usize,
        close: u8,
        mut item: impl FnMut(usize) -> Option<usize>,
    ) -> Option<usize> {
        let mut at = self.skip_space(at + 1);
        if self.byte(at) == close {
            return Some(at + 1);
        }
        loop {
            let end = item(at)?;
            match self.skip_punctuation(end, b',') {
                Some(next) => at = next,
                None => {
                    let last = self.skip_space(end);
                    return (self.byte(last) == close).then_some(last + 1);
                }
            }
        }
    }

    /// Scans a string, and also returns whether it is ASCII with no escapes.
    #[inline(always)]
    fn string(self, at: usize) -> Option<(usize, bool)> {
        if self.byte(at) != b'"' {
            return None;
        }
        let end = self.skip_until(at + 1, |word| (special_bytes(word) | word) & HIGH_BITS);
        match self.byte(end) {
            b'"' => Some((end + 1, true)),
            _ => Some((self.rest_of_string(end)?, false)),
        }
    }

    /// Scans a string from its first byte that is not plain ASCII.
    #[cold]
    fn rest_of_string(self, start: usize) -> Option<usize> {
        let mut at = start;
        loop {
            at = self.skip_until(at, |word| special_bytes(word) & !word & HIGH_BITS);
            at += match &self.0[at..] {
                [b'"', ..] => return str::from_utf8(&self.0[start..at]).is_ok().then_some(at + 1),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', hex @ ..] if hex.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return None,
            };
        }
    }

    /// Scans a number that has no sign.
    #[inline(always)]
    fn number(self, at: usize) -> Option<usize> {
        let mut at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Some(at)
    }

    /// Scans one or more digits.
    #[inline(always)]
    fn digits(self, at: usize) -> Option<usize> {
        let end = self.skip_until(at, |word| {
            // XOR turns the digits into 0 to 9. The addition then sets the high bit of any greater
            // byte.
            let values = word ^ repeat_byte(b'0');
            (values.wrapping_add(repeat_byte(0x80 - 10)) | values) & HIGH_BITS
        });
        (end > at).then_some(end)
    }

    /// Returns the position of the first byte to stop at. `stops` takes a word of eight bytes, and
    /// returns a word with the high bit set in each byte to stop at. It must stop at a zero byte,
    /// since the last word is padded with zeros. Taking eight bytes at a time leaves few branches
    /// that depend on a value's length.
    #[inline(always)]
    fn skip_until(self, mut at: usize, stops: impl Fn(u64) -> u64) -> usize {
        loop {
            let word = match self.0.get(at..at + 8).and_then(<[u8]>::first_chunk) {
                Some(&bytes) => u64::from_le_bytes(bytes),
                None => self.last_word(at),
            };
            match stops(word) {
                0 => at += 8,
                bits => return at + bits.trailing_zeros() as usize / 8,
            }
        }
    }

    /// The word at `at` when fewer than eight bytes are left, padded with zeros.
    #[cold]
    fn last_word(self, at: usize) -> u64 {
        self.0[at..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
    }

    /// Skips this comma or colon, and any white space around it.
    #[inline(always)]
    fn skip_punctuation(self, at: usize, punctuation: u8) -> Option<usize> {
        // The usual case, with no white space on either side.
        if matches!(self.0.get(at..at + 2), Some(&[first, b'!'..=u8::MAX]) if first == punctuation)
        {
            return Some(at + 1);
        }
        let at = self.skip_space(at);
        (self.byte(at) == punctuation).then(|| self.skip_space(at + 1))
    }

    #[inline(always)]
    fn skip_space(self, mut at: usize) -> usize {
        while self.byte(at) <= b' ' && matches!(self.byte(at), b' ' | b'\t' | b'\n' | b'\r') {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn has_text_at(self, at: usize, text: &str) -> bool {
        self.0.get(at..at + text.len()) == Some(text.as_bytes())
    }

    /// The byte at `at`. Past the end this is zero, which is valid nowhere in JSON.
    #[inline(always)]
    fn byte(self, at: usize) -> u8 {
        self.0.get(at).copied().unwrap_or(0)
    }
}

/// Whether a valid JSON string, with its quotes, equals `name` once it is unescaped.
#[inline]
fn string_equals(string: &[u8], name: &str) -> bool {
    if string.contains(&b'\\') {
        serde_json::from_slice::<String>(string).is_ok_and(|text| text == name)
    } else {
        &string[1..string.len() - 1] == name.as_bytes()
    }
}

/// A word of eight copies of a byte.
const fn repeat_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Sets the high bit of the word's first quote, backslash or control character, and of no ASCII
/// byte before that. Later bytes' bits are meaningless.
const fn special_bytes(word: u64) -> u64 {
    // XOR with 2 turns a quote (0x22) into 0x20 and keeps control characters below 0x20, so that
    // one subtraction finds both.
    (word ^ repeat_byte(2)).wrapping_sub(repeat_byte(b' ' + 1))
        | (word ^ repeat_byte(b'\\')).wrapping_sub(repeat_byte(1))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use fastrand::Rng;

    use super::*;

    const NAMES: [&str; 7] = ["a", "b", "0", "1", "", "é", "a longer name"];

    fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
        choices[rng.usize(..choices.len())]
    }

    /// A random valid document, nested at most `depth` levels.
    fn document(rng: &mut Rng, depth: u32) -> String {
        let several = |rng: &mut Rng, separator, item: &dyn Fn(&mut Rng) -> String| {
            Vec::from_iter((0..rng.usize(..5)).map(|_| item(rng))).join(separator)
        };
        let member = |rng: &mut Rng| {
            let name = pick(rng, &NAMES).replace('a', pick(rng, &["a", "a", r"\u0061"]));
            format!("\"{name}\"{}:{}", pick(rng, &["", "", " "]), document(rng, depth - 1))
        };
        let pieces = ["x", "1234567", " !#[]", "日本", r#"\""#, r"\\", r"\n", r"\u00E9", "\x7f"];
        let literals = "true false null 0 -0 7 -12.50 1e9 0.1E-2 2e+3 12345678901234567890";
        let value = match rng.u32(..if depth == 0 { 2 } else { 6 }) {
            0 => pick(rng, &Vec::from_iter(literals.split(' '))).into(),
            1 => format!("\"{}\"", several(rng, "", &|rng| pick(rng, &pieces).into())),
            2 => format!("[{}]", several(rng, ",", &|rng| document(rng, depth - 1))),
            3 => format!("{{{}}}", several(rng, ", ", &member)),
            _ => format!("{{{}}}", several(rng, ",", &member)),
        };
        format!("{}{value}{}", pick(rng, &["", "", " ", "\r\n\t"]), pick(rng, &["", "", " "]))
    }

    /// What `serde_json` finds at a path. The outer `None` means that the document is not valid.
    fn by_serde<'a>(document: &'a str, names: &[&str]) -> Option<Option<&'a str>> {
        let whole: &RawValue = serde_json::from_str(document).ok()?;
        Some(names.iter().try_fold(whole.get(), |json, &name| {
            let child: &RawValue = match serde_json::from_str::<HashMap<String, _>>(json) {
                Ok(mut members) => members.remove(name)?,
                Err(_) => {
                    let elements: Vec<&RawValue> = serde_json::from_str(json).ok()?;
                    elements.into_iter().nth(name.parse().ok()?)?
                }
            };
            Some(child.get())
        }))
    }

    fn by_scanner<'a>(document: &'a str, names: &[&str]) -> Option<Option<&'a str>> {
        find(document.as_bytes(), &Vec::from_iter(names.iter().map(|&name| Step::new(name.into()))))
            .ok()
    }

    #[test]
    fn valid_and_damaged_documents_read_as_in_serde_json() {
        let mut rng = Rng::with_seed(0);
        let mut found = 0;
        let mut refused = 0;
        for _ in 0..20_000 {
            let mut text: Vec<_> = document(&mut rng, 3).chars().collect();
            for _ in 0..rng.usize(..3) {
                let position = rng.usize(..=text.len());
                let removed = position..text.len().min(position + rng.usize(..2));
                let likely = rng.choice(Vec::from_iter(r#"{}[]",:\0-+.eu"#.chars()));
                let other = [None, likely, Some(rng.char('\0'..='ÿ'))][rng.usize(..3)];
                text.splice(removed, other);
            }
            let text = String::from_iter(text);
            let names = Vec::from_iter((0..rng.usize(..3)).map(|_| pick(&mut rng, &NAMES)));
            let expected = by_serde(&text, &names);
            assert_eq!(by_scanner(&text, &names), expected, "{names:?} in {text:?}");
            if !names.is_empty() && expected.flatten().is_some() {
                found += 1;
            }
            if expected.is_none() {
                refused += 1;
            }
        }
        assert!(found > 400 && refused > 5000, "{found} found, {refused} refused");
    }

    #[test]
    fn every_character_is_checked_at_every_position_in_a_word() {
        for (character, position) in
            ('\0'..='ſ').flat_map(|it| (1..10).map(move |position| (it, position)))
        {
            let inside = format!("{}{character}1", "1".repeat(position));
            for text in [format!("\"{inside}\""), format!("[{inside}]      "), inside] {
                assert_eq!(by_scanner(&text, &[]), by_serde(&text, &[]), "{text:?}");
            }
        }
    }

    #[test]
    fn invalid_utf8_makes_the_whole_document_invalid() {
        for depth in [1, 2 * MAX_DEPTH as usize] {
            for (text, is_valid) in
                [(&b"\xc3\xa9"[..], true), (b"\xc3", false), (b"\\n\xff", false)]
            {
                let open = b"[".repeat(depth);
                let close = b"]".repeat(depth);
                let document = [&open[..], b"\"", text, b"\"", &close].concat();
                assert_eq!(find(&document, &[Step::new("1".into())]).is_ok(), is_valid);
            }
        }
    }

    #[test]
    fn nesting_has_no_limit_and_the_last_duplicate_member_counts() {
        let open = "[{\"a\":".repeat(100_000);
        let close = "}]".repeat(100_000);
        assert_eq!(by_scanner(&format!("[{open}0{close},1]"), &["1"]), Some(Some("1")));
        assert_eq!(by_scanner(&format!("[{open}{close},1]"), &["1"]), None);
        assert_eq!(by_scanner(r#"{"a":{"b":1},"a":2}"#, &["a", "b"]), Some(None));
    }
}
