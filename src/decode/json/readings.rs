//! The text that JSON stands for, in which a search for words looks.
//!
//! Each string is unescaped once. Only a string that holds JSON has its own strings unescaped
//! again, so `C:\\temp` keeps the word `temp`. In text that only quotes JSON, as a log line may, a
//! backslash need not begin an escape. Such text has two *readings*: as it is, and with the strings
//! of the quoted JSON unescaped.
//!
//! Every word of a reading is also in the text itself, or in one of the levels that
//! [`any_unescaped`](super::escapes::any_unescaped) gives. The index of words relies on that.

use std::ops::Range;

use super::escapes::{MAX_EMBEDDING, embeds_json, is_or_quotes_json, unescape};
use super::is_valid;
use super::tokens::without_bom;
use crate::decode::memory::MemoryTracker;

/// Whether `test` holds for a reading of the text. If memory is refused, the tracker remembers
/// that, and the caller's memory limit reports the error.
pub(in crate::decode) fn any_reading(
    text: &[u8],
    tracker: &MemoryTracker<'_>,
    test: impl Fn(&[u8]) -> bool,
) -> bool {
    let Ok(_copy) = tracker.reserve(text.len()) else { return false };
    let mut reading = Reading {
        text: Vec::with_capacity(text.len()),
        unescapes_quoted_json: false,
        has_quoted_json: false,
        tracker,
    };
    loop {
        if reading.push(text, MAX_EMBEDDING).is_none() {
            return false;
        }
        if test(&reading.text) {
            return true;
        }
        if reading.unescapes_quoted_json || !reading.has_quoted_json {
            return false;
        }
        reading.unescapes_quoted_json = true;
        reading.text.clear();
    }
}

struct Reading<'a, 'b> {
    text: Vec<u8>,
    /// Whether to unescape strings in text that is not valid JSON as a whole.
    unescapes_quoted_json: bool,
    /// Whether such text has been met.
    has_quoted_json: bool,
    tracker: &'a MemoryTracker<'b>,
}

impl Reading<'_, '_> {
    /// Appends the reading of a text, whose strings may hold this many further levels of JSON.
    /// Returns `None` if memory is refused.
    fn push(&mut self, text: &[u8], levels: usize) -> Option<()> {
        let may_have_escapes = memchr::memchr(b'\\', text).is_some() && is_or_quotes_json(text);
        let is_quoted = may_have_escapes && !is_valid(text);
        self.has_quoted_json |= is_quoted;
        let mut copied = 0;
        if may_have_escapes && (!is_quoted || self.unescapes_quoted_json) {
            let mut from = 0;
            while let Some(Range { start, end }) = next_string(text, from) {
                if memchr::memchr(b'\\', &text[start..end]).is_some() {
                    self.text.extend_from_slice(&text[copied..start]);
                    self.push_string(&text[start..end], levels)?;
                    copied = end;
                }
                from = end + 1;
            }
        }
        self.text.extend_from_slice(&text[copied..]);
        Some(())
    }

    fn push_string(&mut self, escaped: &[u8], levels: usize) -> Option<()> {
        let tracker = self.tracker;
        let _copy = tracker.reserve(escaped.len()).ok()?;
        let plain = unescape(escaped);
        if levels > 0 && embeds_json(escaped) {
            return self.push(&plain, levels - 1);
        }
        self.text.extend_from_slice(&plain);
        Some(())
    }
}

/// The contents of the first string that opens at or after `from`. A quote opens a string only
/// where JSON allows one, and a string that is not closed lasts to the end.
fn next_string(text: &[u8], from: usize) -> Option<Range<usize>> {
    let is_opening = |&at: &usize| {
        matches!(without_bom(&text[..at]).trim_ascii_end(), [] | [.., b'{' | b'[' | b',' | b':'])
    };
    let quotes = memchr::memchr_iter(b'"', text.get(from..)?);
    let start = quotes.map(|at| from + at).find(is_opening)? + 1;
    let mut end = start;
    while let Some(at) = text.get(end..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text[end + at] == b'"' {
            return Some(start..end + at);
        }
        end += at + 2;
    }
    Some(start..text.len())
}
