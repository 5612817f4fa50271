//! Splits text into words, and folds their case.
//!
//! A word is a run of letters and digits, with any combining marks after its first character.
//! Chinese, Japanese and Korean (*CJK*) text has no spaces, so each of its characters is a word.
//! Everything else separates words, and so do bytes that are not UTF-8.
//!
//! Indexes store what these rules give, so a change to them needs a new `term::VERSION`.

use std::ops::Range;
use std::sync::LazyLock;
use std::{array, iter};

use unicode_normalization::char::is_combining_mark;

/// The characters of up to two bytes, which include the Latin, Greek, Cyrillic, Hebrew and Arabic
/// alphabets. A look-up here is many times faster than one in Unicode's tables.
static COMMON: LazyLock<[(Kind, char); 0x800]> = LazyLock::new(|| {
    array::from_fn(|code| {
        let character = char::from_u32(code as u32).expect("surrogates begin at 0xd800");
        (look_up_kind(character), look_up_case(character))
    })
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A letter or a digit that is not CJK.
    Letter,
    /// A combining mark that is no letter. It continues a word, but does not begin one, since it
    /// may belong to an emoji.
    Mark,
    Cjk,
    Separator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word<'a> {
    pub(super) text: &'a str,
    /// The position of the word's first byte in the whole text.
    pub(super) start: usize,
    pub(super) is_cjk: bool,
    /// For a CJK character, the CJK character that comes just before it, if there is one.
    pub(super) joined_to: Option<char>,
}

impl Word<'_> {
    pub(super) fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// The characters that are the same for the word in every case.
    pub(super) fn folded(&self) -> impl Iterator<Item = char> {
        self.text.chars().flat_map(fold)
    }
}

pub(super) fn words(text: &[u8]) -> impl Iterator<Item = Word<'_>> + Clone {
    let mut offset = 0;
    text.utf8_chunks().flat_map(move |chunk| {
        let words = words_of_utf8(chunk.valid(), offset);
        offset += chunk.valid().len() + chunk.invalid().len();
        words
    })
}

/// `offset` is the position of `text` in the whole text.
fn words_of_utf8(text: &str, offset: usize) -> impl Iterator<Item = Word<'_>> + Clone {
    let mut at = 0;
    let mut last_cjk = None;
    iter::from_fn(move || {
        let rest = &text[at..];
        let (skipped, first, is_cjk) = rest.char_indices().find_map(|(at, it)| match kind(it) {
            Kind::Letter => Some((at, it, false)),
            Kind::Cjk => Some((at, it, true)),
            Kind::Mark | Kind::Separator => None,
        })?;
        let rest = &rest[skipped..];
        let ends_word = |it| matches!(kind(it), Kind::Cjk | Kind::Separator);
        let length =
            if is_cjk { first.len_utf8() } else { rest.find(ends_word).unwrap_or(rest.len()) };
        let joined_to = last_cjk.filter(|_| is_cjk && skipped == 0);
        let word = Word { text: &rest[..length], start: offset + at + skipped, is_cjk, joined_to };
        last_cjk = is_cjk.then_some(first);
        at += skipped + length;
        Some(word)
    })
}

#[inline]
pub(super) fn kind(character: char) -> Kind {
    match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' => Kind::Letter,
        '\0'..='\x7f' => Kind::Separator,
        // These are the usual Han characters, and the Hangul syllables.
        '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' => Kind::Cjk,
        _ => COMMON.get(character as usize).map_or_else(|| look_up_kind(character), |it| it.0),
    }
}

fn look_up_kind(character: char) -> Kind {
    let is_in_cjk_block = matches!(
        character,
        '\u{1100}'..='\u{11ff}' // Hangul's jamo
        | '\u{3000}'..='\u{31ff}' // iteration marks, kana, Bopomofo and more jamo
        | '\u{3400}'..='\u{9fff}' // Han
        | '\u{a960}'..='\u{a97f}' | '\u{ac00}'..='\u{d7ff}' // Hangul
        | '\u{f900}'..='\u{faff}' // Han for compatibility
        | '\u{ff66}'..='\u{ffdc}' // kana and jamo of half width
        | '\u{1aff0}'..='\u{1b16f}' // rare kana
        | '\u{20000}'..='\u{3ffff}' // rare Han
    );
    match (character.is_alphanumeric(), is_in_cjk_block) {
        (true, false) => Kind::Letter,
        (true, true) => Kind::Cjk,
        _ if !is_combining_mark(character) => Kind::Separator,
        // Such a mark voices the kana before it, or gives a tone.
        (false, true) => Kind::Cjk,
        (false, false) => Kind::Mark,
    }
}

/// What a character is in every case: its lower case, and `ss` for `ß`. Turkish `İ` and `ı` are
/// both `i`, and a final `ς` is `σ`.
#[inline]
pub(super) fn fold(character: char) -> impl Iterator<Item = char> {
    let lower = match character {
        '\0'..='\x7f' => character.to_ascii_lowercase(),
        _ => COMMON.get(character as usize).map_or_else(|| look_up_case(character), |it| it.1),
    };
    if lower == 'ß' { iter::repeat_n('s', 2) } else { iter::repeat_n(lower, 1) }
}

/// Going by way of the upper case unites lower cases that share one, such as `ς` and `σ`.
fn look_up_case(character: char) -> char {
    let mut upper = character.to_uppercase();
    let upper = if upper.len() == 1 { upper.next() } else { None };
    // Only `İ` has a lower case of several characters: `i` and a combining dot.
    upper.unwrap_or(character).to_lowercase().next().unwrap_or(character)
}
