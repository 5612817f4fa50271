//! Chooses the part of a long text to show around a match.

use std::iter;
use std::ops::Range;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::search::escape;

/// Text that is further from the match than this many bytes for each column is not considered.
const BYTES_PER_COLUMN: usize = 16;

/// The part of `text` that has the range `focus` in its middle, and takes at most `width` columns of
/// a terminal. If the focus itself is wider, the part is its beginning.
///
/// `text` is what [`escape::text`] wrote. The part splits no escape, and keeps each character with
/// its combining marks.
pub fn excerpt(text: &str, focus: Range<usize>, width: usize) -> Range<usize> {
    let reach = width.saturating_mul(BYTES_PER_COLUMN);
    let near: Vec<_> = units(text)
        .skip_while(|unit| unit.end < focus.start.saturating_sub(reach))
        .take_while(|unit| unit.start <= focus.start.saturating_add(reach))
        .collect();
    let (before, after) = near.split_at(near.partition_point(|unit| unit.end <= focus.start));
    let start = after.first().map_or(text.len(), |unit| unit.start);
    let mut part = start..start;
    let mut before = before.iter().rev().peekable();
    let mut after = after.iter().peekable();

    let mut width_left = width;
    let mut take = |unit: &Range<usize>| {
        let left = width_left.checked_sub(text[unit.clone()].width());
        left.map(|left| width_left = left).is_some()
    };
    while let Some(unit) = after.next_if(|unit| unit.start < focus.end && take(unit)) {
        part.end = unit.end;
    }
    loop {
        let previous = before.next_if(|unit| take(unit)).map(|unit| part.start = unit.start);
        let next = after.next_if(|unit| take(unit)).map(|unit| part.end = unit.end);
        if previous.or(next).is_none() {
            return part;
        }
    }
}

/// Splits text into escapes and characters, each with the characters of no width that follow it.
fn units(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    iter::from_fn(move || {
        let start = end;
        let rest = &text[start..];
        let first = rest.chars().next()?.len_utf8();
        end += escape::parse_text_escape(rest.as_bytes()).map_or(first, |(_, length)| length);
        end = text.len() - text[end..].trim_start_matches(|c: char| c.width() == Some(0)).len();
        Some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn around<'a>(text: &'a str, focus: &str, width: usize) -> &'a str {
        let start = text.find(focus).unwrap();
        &text[excerpt(text, start..start + focus.len(), width)]
    }

    #[test]
    fn the_focus_is_in_the_middle_unless_the_text_ends() {
        assert_eq!(around("0123456789", "45", 6), "234567");
        assert_eq!(around("0123456789", "9", 4), "6789");
        assert_eq!(around("0123456789", "", 4), "0123");
        assert_eq!(around("0123456789", "2345678", 3), "234");
        assert_eq!(around("0123", "1", 99), "0123");
        assert_eq!(around("", "", 9), "");
    }

    #[test]
    fn escapes_and_characters_stay_whole() {
        assert_eq!(around("一二三x四五六", "x", 6), "三x四");
        assert_eq!(around(r"\x1b\\!\n\x00", "!", 8), r"\\!\n");
        assert_eq!(around("ae\u{301}xe\u{301}a", "x", 3), "e\u{301}xe\u{301}");
    }
}
