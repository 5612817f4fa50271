//! The terms under which the index of words lists a text.
//!
//! Terms are stored data. They must be the same on every platform, and must not change unless
//! [`VERSION`] does.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::ascii_runs;
use super::tokenizer::{Word, words};
use crate::decode::field::Side;
use crate::decode::number;

/// Raise this whenever some record gets a term that it did not have, or some filter requires
/// another, so that older indexes are not used.
pub(super) const VERSION: u32 = 1;

/// Only this much of a folded word goes into its term.
const MAX_WORD_BYTES: usize = 64;

/// Setting this bit makes an ASCII letter lower case, and leaves a digit as it is.
const LOWER_CASE: u8 = 0x20;

/// The long s and the Kelvin sign. A regular expression that ignores case takes them for `s` and
/// `k`, but they end a run of ASCII letters.
pub(super) const ASCII_LOOKALIKES: [char; 2] = ['\u{17f}', '\u{212a}'];

/// A folded word of up to eight bytes, padded with zeros, or else its XXH3 in little-endian order.
/// No word begins with a zero, so such terms stand for other facts about a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Term(pub(super) [u8; 8]);

impl Term {
    /// Some word of the record has one of the [`ASCII_LOOKALIKES`].
    pub(super) const HAS_LOOKALIKE: Self = Self(*b"\0alike\0\0");

    /// A filter on fields of this side may be unsure of the record, although its words are known.
    pub(super) fn unknown_fields(side: Side) -> Self {
        Self(if side == Side::Key { *b"\0key\0\0\0\0" } else { *b"\0value\0\0" })
    }

    /// A CJK character alone has no term, since nearly every text would have it. Its term is that
    /// of the pair that it ends.
    pub(super) fn of_word(word: &Word<'_>) -> Option<Self> {
        if word.is_cjk {
            return Some(Self::of_characters(
                [word.joined_to?].into_iter().chain(word.text.chars()),
            ));
        }
        Some(Self::of_characters(word.folded()))
    }

    fn of_characters(folded: impl Iterator<Item = char>) -> Self {
        let mut bytes = [0; MAX_WORD_BYTES + char::MAX_LEN_UTF8];
        let mut length = 0;
        for character in folded {
            length += character.encode_utf8(&mut bytes[length..]).len();
            if length >= MAX_WORD_BYTES {
                break;
            }
        }
        match bytes.first_chunk() {
            Some(&padded) if length <= size_of::<Self>() => Self(padded),
            _ => Self::hashed(&bytes[..length.min(MAX_WORD_BYTES)]),
        }
    }

    /// Like [`of_word`](Self::of_word) for a run of ASCII letters and digits, but faster.
    #[inline(always)]
    fn of_ascii(text: &[u8], run: Range<usize>) -> Self {
        let length = run.end - run.start;
        match text[run.start..].first_chunk() {
            Some(&bytes) if length <= size_of::<Self>() => {
                let folded = u64::from_le_bytes(bytes) | u64::from_le_bytes([LOWER_CASE; 8]);
                Self((folded & (u64::MAX >> (64 - 8 * length))).to_le_bytes())
            }
            _ => Self::of_long_or_last(&text[run]),
        }
    }

    #[inline(never)]
    fn of_long_or_last(run: &[u8]) -> Self {
        if run.len() <= size_of::<Self>() {
            let folded = run.iter().rfold(0, |word, it| word << 8 | u64::from(it | LOWER_CASE));
            return Self(folded.to_le_bytes());
        }
        let run = &run[..run.len().min(MAX_WORD_BYTES)];
        // Most long words are ids that are in lower case already.
        if run.iter().fold(LOWER_CASE, |all, byte| all & byte) != 0 {
            return Self::hashed(run);
        }
        let mut folded = [0; MAX_WORD_BYTES];
        for (folded, byte) in folded.iter_mut().zip(run) {
            *folded = byte | LOWER_CASE;
        }
        Self::hashed(&folded[..run.len()])
    }

    fn hashed(folded: &[u8]) -> Self {
        Self(xxh3_64(folded).to_le_bytes())
    }
}

impl AsRef<[u8]> for Term {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Calls `add` with the term of each word, in no order and with repeats.
///
/// Each run of ASCII letters and digits gets a term even within a longer word, such as `caf` in
/// `café`, since a regular expression may find a word boundary there.
#[inline]
pub(super) fn each_term(text: &[u8], add: &mut impl FnMut(Term)) {
    ascii_runs::each_run(
        text,
        #[inline(always)]
        |run| add(Term::of_ascii(text, run)),
    );
    if !text.is_ascii() {
        each_term_beyond_ascii(text, add);
    }
}

#[inline(never)]
fn each_term_beyond_ascii(text: &[u8], add: &mut dyn FnMut(Term)) {
    let pieces = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    let words = pieces.filter(|piece| !piece.is_ascii()).flat_map(words);
    words.filter(|word| !word.text.is_ascii()).for_each(|word| {
        if let Some(term) = Term::of_word(&word) {
            add(term);
        }
        if word.text.contains(ASCII_LOOKALIKES) {
            add(Term::HAS_LOOKALIKE);
        }
    });
}

/// Like [`each_term`] for a number's canonical notation, such as `10086` for `1.0086e4`.
pub(super) fn each_term_of_number(text: &[u8], add: &mut impl FnMut(Term)) {
    let mut encoded = Vec::new();
    if str::from_utf8(text).is_ok_and(|text| number::encode(text, &mut encoded).is_some()) {
        let mut canonical = Vec::new();
        number::write_canonical(&encoded, &mut canonical);
        each_term(&canonical, add);
    }
}
