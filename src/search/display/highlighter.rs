//! Finds where `grep`'s pattern or a search for words matches in a key, a value or a header, as that is shown.
//!
//! A search sees through JSON's escapes, and a column adds escapes of its own. So the text is
//! searched without them, and each match is traced back to the text that has them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::decode::json::escapes::{self, MAX_EMBEDDING};
use crate::decode::words::Phrase;
use crate::search::error::Result;
use crate::search::escape;
use crate::search::pattern::{TextPattern, word_error};

/// The most matches that one search of a text reports. A regex can take linear time for each.
const MAX_MATCHES: usize = 10_000;

/// Finds the matches of a [`Grep`](crate::search::Grep), which makes one with
/// [`highlighter`](crate::search::Grep::highlighter), and of [words](Self::word). The default finds
/// nothing.
#[derive(Clone, Default)]
pub struct Highlighter {
    pattern: Option<Arc<TextPattern>>,
    /// Where `pattern` is sought. Phrases are sought everywhere.
    parts: Vec<Part>,
    phrases: Vec<Arc<Phrase>>,
}

/// A part of a record in which a pattern is sought.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Part {
    /// The key.
    Key,
    /// The value.
    Value,
    /// Each header's name and value.
    Headers,
}

impl Highlighter {
    pub(in crate::search) fn new(pattern: TextPattern, parts: Vec<Part>) -> Self {
        Self { pattern: Some(pattern.into()), parts, phrases: Vec::new() }
    }

    /// Also finds what [`SearchBuilder::word`](crate::search::SearchBuilder::word) does.
    ///
    /// # Errors
    ///
    /// If the text has no word.
    pub fn word(mut self, text: &str) -> Result<Self> {
        self.phrases.push(Phrase::new(text).map_err(|why| word_error(&why))?.into());
        Ok(self)
    }

    /// The ranges that match in a decoded key, value, or header's name or value. They are in order
    /// and apart, and none is empty. Matches after the first 10,000 may be left out.
    ///
    /// There are none if the pattern is not sought in this part, or matched only the encoded bytes.
    pub fn find(&self, part: Part, text: &[u8]) -> Vec<Range<usize>> {
        if !self.parts.contains(&part) && self.phrases.is_empty() {
            return Vec::new();
        }
        let levels = if escapes::is_or_quotes_json(text) { MAX_EMBEDDING + 1 } else { 0 };
        let mut found = self.find_through_escapes(part, text, levels);
        // A value that decodes to a string is also searched without its quotes.
        if let ([], [b'"', inner @ .., b'"']) = (&found[..], text) {
            found.extend(self.find_in(part, inner).into_iter().map(|it| it.start + 1..it.end + 1));
        }
        merge(found)
    }

    /// Like [`find`](Self::find), for text that [`escape::text`] wrote. The ranges are of that text,
    /// and split none of its characters or escapes.
    pub fn find_in_escaped(&self, part: Part, text: &str) -> Vec<Range<usize>> {
        let plain = Unescaped::new(text.as_bytes(), |rest, out| {
            escape::parse_text_escape(rest).map(|(byte, length)| {
                out.push(byte);
                length
            })
        });
        let found = self.find(part, &plain.text).into_iter().map(|it| plain.source_range(it));
        merge(found.map(|it| text.floor_char_boundary(it.start)..text.ceil_char_boundary(it.end)))
    }

    /// Searches the text as it is, and with up to `levels` of JSON's escapes replaced.
    fn find_through_escapes(&self, part: Part, text: &[u8], levels: usize) -> Vec<Range<usize>> {
        let mut found = self.find_in(part, text);
        if levels > 0 && text.contains(&b'\\') {
            let plain = Unescaped::new(text, |rest, out| {
                let (character, length) = escapes::character(rest)?;
                out.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
                Some(length)
            });
            let levels = if escapes::embeds_json(text) { levels - 1 } else { 0 };
            let inner = self.find_through_escapes(part, &plain.text, levels);
            found.extend(inner.into_iter().map(|it| plain.source_range(it)));
        }
        found
    }

    fn find_in(&self, part: Part, text: &[u8]) -> Vec<Range<usize>> {
        let pattern = self.pattern.iter().filter(|_| self.parts.contains(&part));
        let of_pattern = pattern.flat_map(|it| it.find_iter(text)).filter(|it| !it.is_empty());
        let of_phrases = self.phrases.iter().flat_map(|it| it.find_iter(text).take(MAX_MATCHES));
        of_pattern.take(MAX_MATCHES).chain(of_phrases).collect()
    }
}

impl fmt::Debug for Highlighter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Highlighter").field("parts", &self.parts).finish_non_exhaustive()
    }
}

/// Sorts ranges, and joins those that overlap or touch.
fn merge(ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut ranges = Vec::from_iter(ranges);
    crate::ranges::join(&mut ranges);
    ranges
}

/// A text with its escapes replaced. The source is the text that has them.
struct Unescaped {
    text: Vec<u8>,
    /// For each escape in order, its range of `text` and its range of the source.
    escapes: Vec<[Range<usize>; 2]>,
}

impl Unescaped {
    /// `replace` gets the source from a backslash on. If an escape starts there, it appends what the
    /// escape stands for, and returns the escape's length.
    fn new(source: &[u8], replace: impl Fn(&[u8], &mut Vec<u8>) -> Option<usize>) -> Self {
        let mut text = Vec::with_capacity(source.len());
        let mut escapes = Vec::new();
        let mut copied = 0;
        for at in memchr::memchr_iter(b'\\', source) {
            if at < copied {
                continue;
            }
            text.extend_from_slice(&source[copied..at]);
            copied = at;
            let start = text.len();
            if let Some(length) = replace(&source[at..], &mut text) {
                copied += length;
                escapes.push([start..text.len(), at..copied]);
            }
        }
        text.extend_from_slice(&source[copied..]);
        Self { text, escapes }
    }

    /// The range of the source that a range of the text came from. The range must not be empty.
    fn source_range(&self, range: Range<usize>) -> Range<usize> {
        self.source_of_byte(range.start).start..self.source_of_byte(range.end - 1).end
    }

    fn source_of_byte(&self, at: usize) -> Range<usize> {
        let started = self.escapes.partition_point(|[text, _]| text.start <= at);
        let start = match self.escapes[..started].last() {
            Some([text, source]) if at < text.end => return source.clone(),
            Some([text, source]) => source.end + (at - text.end),
            None => at,
        };
        start..start + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Grep;

    /// The value as a column shows it, with each match in angle brackets.
    fn marked(grep: Grep, value: impl AsRef<[u8]>) -> String {
        let mut cell = Vec::new();
        escape::text(&mut cell, value.as_ref());
        let mut cell = String::from_utf8(cell).unwrap();
        for range in grep.highlighter().unwrap().find_in_escaped(Part::Value, &cell).iter().rev() {
            cell.insert(range.end, '>');
            cell.insert(range.start, '<');
        }
        cell
    }

    #[test]
    fn matches_are_traced_through_every_kind_of_escape() {
        let cases: [(&str, &[u8], &str); 9] = [
            ("a+", b"baab\na", r"b<aa>b\n<a>"),
            ("n", b"\n\\n", r"\n\\<n>"),
            (r"(?-u:\xff)b", b"a\xffb", r"a<\xffb>"),
            (r"(?-u:\xbc)", "漢字".as_bytes(), "<漢>字"),
            ("ü!", br#"["\u00fc!","\ud83d\ude00"]"#, r#"["<\\u00fc!>","\\ud83d\\ude00"]"#),
            ("ü", br#"{"a":"{\"b\":\"\\u00fc\"}"}"#, r#"{"a":"{\\"b\\":\\"<\\\\u00fc>\\"}"}"#),
            (r"\n", br"C:\new", r"C:\\new"),
            ("^paid$", br#""paid""#, r#""<paid>""#),
            ("x*", b"abc", "abc"),
        ];
        for (pattern, value, expected) in cases {
            assert_eq!(marked(Grep::new(pattern), value), expected, "{pattern}");
        }
    }

    #[test]
    fn words_are_found_in_every_part_and_through_escapes() {
        let keys_only = Grep::new("1").skip_values().highlighter().unwrap();
        let highlighter = keys_only.word("b 10086").unwrap().word("é").unwrap();
        let text = br#"["B\n10086","b 110086","\u00c9"]"#;
        assert_eq!(highlighter.find(Part::Value, text), [2..10, 24..30]);
    }

    #[test]
    fn the_options_of_grep_hold() {
        assert_eq!(marked(Grep::new("id").whole_word(true), "id paid éid"), "<id> paid éid");
        assert_eq!(marked(Grep::new("A.").literal(true).ignore_case(true), "a.ab"), "<a.>ab");
        assert_eq!(marked(Grep::new("a").invert(true), "a"), "a");
        assert_eq!(marked(Grep::new("a").skip_values(), "a"), "a");
    }
}
