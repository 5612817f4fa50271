//! One pass over a document, which checks all of it and notes where one value lies.
//!
//! This is about twice as fast as `serde_json`, against which it is tested. Each function takes
//! the position at which something starts and gives that of its end, or `None` if it is malformed.

use std::ops::Range;

use serde_json::value::RawValue;

use super::tokens::{NotJson, not_finite, without_bom};

/// Deeper nesting is left to `serde_json`, which needs no stack for it, and accepts no `NaN`.
const MAX_DEPTH: u32 = 64;

const HIGH_BITS: u64 = each(0x80);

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

/// The value that `steps` lead to. Of members with one name the last counts, as in jq.
pub(in crate::decode) fn find<'a>(
    document: &'a [u8],
    steps: &[Step],
) -> Result<Option<&'a str>, NotJson> {
    let document = without_bom(document);
    let (json, mut found) = (Json(document), None);
    let end = json.seek(json.space(0), steps, &mut found);
    end.filter(|&end| json.space(end) == document.len()).ok_or(NotJson)?;
    found.map(|range| str::from_utf8(&document[range]).map_err(|_| NotJson)).transpose()
}

/// A member's name, with its quotes.
#[derive(Clone, Copy)]
pub(in crate::decode) struct Name<'a> {
    pub(in crate::decode) json: &'a [u8],
    is_plain: bool,
}

impl Name<'_> {
    #[inline]
    pub(in crate::decode) fn is(self, name: &str) -> bool {
        match self.is_plain {
            true => self.json[1..self.json.len() - 1] == *name.as_bytes(),
            false => spells(self.json, name),
        }
    }
}

/// Gives each member's name and value, as JSON, to `take`. What is no object has none, and gives
/// `false`. An error may come after some members.
pub(in crate::decode) fn members<'a>(
    document: &'a [u8],
    mut take: impl FnMut(Name<'a>, &'a [u8]),
) -> Result<bool, NotJson> {
    let document = without_bom(document);
    let (json, start) = (Json(document), Json(document).space(0));
    let is_object = json.byte(start) == b'{';
    let end = match is_object {
        false => json.value(start, 0),
        true => json.items(start, b'}', |at| {
            let (end, is_plain) = json.string(at)?;
            let (name, value) =
                (Name { json: &document[at..end], is_plain }, json.past(end, b':')?);
            json.value(value, 0).inspect(|&end| take(name, &document[value..end]))
        }),
    };
    end.filter(|&end| json.space(end) == document.len()).map(|_| is_object).ok_or(NotJson)
}

/// Gives each element of an array, as JSON, to `take`, until that gives `None`.
pub(in crate::decode) fn elements<'a>(
    array: &'a str,
    mut take: impl FnMut(&'a str) -> Option<()>,
) -> Option<()> {
    let json = Json(array.as_bytes());
    let end = json.items(0, b']', |at| {
        let end = json.value(at, 0)?;
        take(&array[at..end]).map(|()| end)
    });
    end.map(drop)
}

#[derive(Clone, Copy)]
struct Json<'a>(&'a [u8]);

impl Json<'_> {
    fn seek(self, at: usize, steps: &[Step], found: &mut Option<Range<usize>>) -> Option<usize> {
        let Some((step, rest)) = steps.split_first() else {
            let end = self.value(at, 0)?;
            *found = Some(at..end);
            return Some(end);
        };
        // An earlier member of the same name no longer counts.
        *found = None;
        match self.byte(at) {
            b'{' => self.items(
                at,
                b'}',
                #[inline(always)]
                |at| {
                    let (end, is_plain) = self.string(at)?;
                    let value = self.past(end, b':')?;
                    let is_wanted = match is_plain {
                        false => spells(&self.0[at..end], &step.name),
                        true => end - at == step.name.len() + 2 && self.holds(at + 1, &step.name),
                    };
                    if is_wanted { self.seek(value, rest, found) } else { self.value(value, 0) }
                },
            ),
            b'[' => {
                let mut indexes = 0..;
                self.items(at, b']', |at| match indexes.next() == step.index {
                    true => self.seek(at, rest, found),
                    false => self.value(at, 0),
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

    fn other_value(self, at: usize, depth: u32) -> Option<usize> {
        let word = |word: &str| self.holds(at, word).then_some(at + word.len());
        match self.byte(at) {
            b'{' | b'[' if depth == MAX_DEPTH => self.deep_value(at),
            b'{' => self.items(
                at,
                b'}',
                #[inline(always)]
                |at| self.value(self.past(self.string(at)?.0, b':')?, depth + 1),
            ),
            b'[' => self.items(
                at,
                b']',
                #[inline(always)]
                |at| self.value(at, depth + 1),
            ),
            b'-' if self.byte(at + 1) != b'I' => self.number(at + 1),
            b'-' | b'I' | b'N' => not_finite(&self.0[at..]).map(|word| at + word.len()),
            b't' => word("true"),
            b'f' => word("false"),
            _ => word("null"),
        }
    }

    #[cold]
    fn deep_value(self, at: usize) -> Option<usize> {
        let mut values = serde_json::Deserializer::from_slice(&self.0[at..]).into_iter();
        let _: &RawValue = values.next()?.ok()?;
        Some(at + values.byte_offset())
    }

    /// An object or an array, with `item` for what lies between its commas.
    #[inline(always)]
    fn items(
        self,
        at: usize,
        close: u8,
        mut item: impl FnMut(usize) -> Option<usize>,
    ) -> Option<usize> {
        let mut at = self.space(at + 1);
        if self.byte(at) == close {
            return Some(at + 1);
        }
        loop {
            let end = item(at)?;
            match self.past(end, b',') {
                Some(next) => at = next,
                None => {
                    let last = self.space(end);
                    return (self.byte(last) == close).then_some(last + 1);
                }
            }
        }
    }

    /// Also says whether the string is ASCII with no escapes.
    #[inline(always)]
    fn string(self, at: usize) -> Option<(usize, bool)> {
        if self.byte(at) != b'"' {
            return None;
        }
        let end = self.run(at + 1, |word| (specials(word) | word) & HIGH_BITS);
        match self.byte(end) {
            b'"' => Some((end + 1, true)),
            _ => Some((self.rest_of_string(end)?, false)),
        }
    }

    #[cold]
    fn rest_of_string(self, start: usize) -> Option<usize> {
        let mut at = start;
        loop {
            at = self.run(at, |word| specials(word) & !word & HIGH_BITS);
            at += match &self.0[at..] {
                [b'"', ..] => return str::from_utf8(&self.0[start..at]).is_ok().then_some(at + 1),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', hex @ ..] if hex.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return None,
            };
        }
    }

    /// A number with no sign.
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

    #[inline(always)]
    fn digits(self, at: usize) -> Option<usize> {
        let end = self.run(at, |word| {
            let values = word ^ each(b'0');
            (values.wrapping_add(each(0x80 - 10)) | values) & HIGH_BITS
        });
        (end > at).then_some(end)
    }

    /// Up to the first byte whose high bit `stops` sets, which it must for a zero. Taking eight
    /// bytes at a time leaves few branches that depend on a value's length.
    #[inline(always)]
    fn run(self, mut at: usize, stops: impl Fn(u64) -> u64) -> usize {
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

    /// The last few bytes, and zeros after them.
    #[cold]
    fn last_word(self, at: usize) -> u64 {
        self.0[at..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
    }

    /// Past this punctuation, and any space around it.
    #[inline(always)]
    fn past(self, at: usize, mark: u8) -> Option<usize> {
        if matches!(self.0.get(at..at + 2), Some(&[first, b'!'..=u8::MAX]) if first == mark) {
            return Some(at + 1);
        }
        let at = self.space(at);
        (self.byte(at) == mark).then(|| self.space(at + 1))
    }

    #[inline(always)]
    fn space(self, mut at: usize) -> usize {
        while self.byte(at) <= b' ' && matches!(self.byte(at), b' ' | b'\t' | b'\n' | b'\r') {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn holds(self, at: usize, text: &str) -> bool {
        self.0.get(at..at + text.len()) == Some(text.as_bytes())
    }

    /// Zero past the end, which is valid nowhere.
    #[inline(always)]
    fn byte(self, at: usize) -> u8 {
        self.0.get(at).copied().unwrap_or(0)
    }
}

/// Whether a valid string, with its quotes, stands for this name.
#[inline]
fn spells(string: &[u8], name: &str) -> bool {
    match string.contains(&b'\\') {
        false => &string[1..string.len() - 1] == name.as_bytes(),
        true => serde_json::from_slice::<String>(string).is_ok_and(|text| text == name),
    }
}

const fn each(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Sets the high bit of the first quote, backslash or control character, and of no ASCII before it.
const fn specials(word: u64) -> u64 {
    // Flipping one bit makes the quote the neighbour of the controls, and keeps those low.
    (word ^ each(2)).wrapping_sub(each(b' ' + 1)) | (word ^ each(b'\\')).wrapping_sub(each(1))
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

    fn by_walk<'a>(document: &'a str, names: &[&str]) -> Option<Option<&'a str>> {
        find(document.as_bytes(), &Vec::from_iter(names.iter().map(|&name| Step::new(name.into()))))
            .ok()
    }

    #[test]
    fn sound_and_damaged_documents_read_as_in_serde_json() {
        let (mut rng, mut found, mut refused) = (Rng::with_seed(0), 0, 0);
        for _ in 0..20_000 {
            let mut text: Vec<_> = document(&mut rng, 3).chars().collect();
            for _ in 0..rng.usize(..3) {
                let place = rng.usize(..=text.len());
                let gone = place..text.len().min(place + rng.usize(..2));
                let likely = rng.choice(Vec::from_iter(r#"{}[]",:\0-+.eu"#.chars()));
                let other = [None, likely, Some(rng.char('\0'..='ÿ'))][rng.usize(..3)];
                text.splice(gone, other);
            }
            let text = String::from_iter(text);
            let names = Vec::from_iter((0..rng.usize(..3)).map(|_| pick(&mut rng, &NAMES)));
            let expected = by_serde(&text, &names);
            assert_eq!(by_walk(&text, &names), expected, "{names:?} in {text:?}");
            found += usize::from(!names.is_empty() && expected.flatten().is_some());
            refused += usize::from(expected.is_none());
        }
        assert!(found > 400 && refused > 5000, "{found} found, {refused} refused");
    }

    #[test]
    fn every_character_is_judged_at_every_place_in_a_word() {
        for (character, place) in ('\0'..='ſ').flat_map(|it| (1..10).map(move |place| (it, place)))
        {
            let inside = format!("{}{character}1", "1".repeat(place));
            for text in [format!("\"{inside}\""), format!("[{inside}]      "), inside] {
                assert_eq!(by_walk(&text, &[]), by_serde(&text, &[]), "{text:?}");
            }
        }
    }

    #[test]
    fn text_that_is_not_utf8_spoils_the_whole_document() {
        for depth in [1, 2 * MAX_DEPTH as usize] {
            for (text, is_valid) in
                [(&b"\xc3\xa9"[..], true), (b"\xc3", false), (b"\\n\xff", false)]
            {
                let (open, close) = (b"[".repeat(depth), b"]".repeat(depth));
                let document = [&open[..], b"\"", text, b"\"", &close].concat();
                assert_eq!(find(&document, &[Step::new("1".into())]).is_ok(), is_valid);
            }
        }
    }

    #[test]
    fn nesting_has_no_limit_and_the_last_of_a_name_counts() {
        let (open, close) = ("[{\"a\":".repeat(100_000), "}]".repeat(100_000));
        assert_eq!(by_walk(&format!("[{open}0{close},1]"), &["1"]), Some(Some("1")));
        assert_eq!(by_walk(&format!("[{open}{close},1]"), &["1"]), None);
        assert_eq!(by_walk(r#"{"a":{"b":1},"a":2}"#, &["a", "b"]), Some(None));
    }
}
