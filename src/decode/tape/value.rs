//! Reads the values on a tape.

use std::borrow::Cow;
use std::hint::cold_path;
use std::iter;

use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;

use super::kind::{DecimalDigits, Kind};
use super::token::Token;
use super::tokenizer::{Placement, tokenize};
use crate::decode::json::parser::unescaped;
use crate::decode::json::tokens::{has_backslash, same_bytes};
use crate::decode::json::{self, Step};
use crate::decode::memory::{MemoryLimit, MemoryTracker};
use crate::decode::pointer::Pointer;

/// A value on a tape. Each method that converts it is only for the kinds that it names.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub(super) text: &'a [u8],
    pub(super) tokens: &'a [Token],
    pub(super) index: usize,
}

/// A copy of a value, which outlives the tape's next read.
pub(crate) struct OwnedValue {
    text: Box<[u8]>,
    tokens: Box<[Token]>,
    index: usize,
}

impl OwnedValue {
    pub(crate) fn new(Value { text, tokens, index }: Value<'_>) -> Self {
        Self { text: text.into(), tokens: tokens.into(), index }
    }

    pub(crate) fn get(&self) -> Value<'_> {
        Value { text: &self.text, tokens: &self.tokens, index: self.index }
    }
}

impl<'a> Value<'a> {
    #[inline(always)]
    fn token(self) -> &'a Token {
        &self.tokens[self.index]
    }

    #[inline(always)]
    pub(crate) fn kind(self) -> Kind {
        self.token().kind
    }

    /// The value's number among all those of its record, in the order in which they are written.
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.index
    }

    /// Another value of the same record.
    #[inline(always)]
    pub(crate) fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    /// The kinds of all the values of the record, by their indexes.
    #[inline(always)]
    pub(crate) fn all_kinds(self) -> impl ExactSizeIterator<Item = Kind> {
        self.tokens.iter().map(|token| token.kind)
    }

    /// An object's members, or an array's elements.
    #[inline(always)]
    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        let (mut index, end) = (self.index + 1, self.token().next as usize);
        iter::from_fn(move || {
            let item = (index < end).then_some(self.at(index))?;
            index = item.token().next as usize;
            Some(item)
        })
    }

    /// A member's name, in UTF-8.
    #[inline(always)]
    pub(crate) fn name(self) -> Cow<'a, [u8]> {
        let name = self.token().name();
        if name.has_escapes {
            return unescaped(name.json(self.text)).unwrap_or_default().into_bytes().into();
        }
        self.text[name.start as usize..name.end as usize].into()
    }

    #[inline(always)]
    pub(crate) fn has_name(self, wanted: &[u8]) -> bool {
        let name = self.token().name();
        if name.has_escapes {
            cold_path();
            return self.name() == wanted;
        }
        same_bytes(&self.text[name.start as usize..name.end as usize], wanted)
    }

    /// Whether an object has two members of one name.
    pub(crate) fn has_repeated_names(self) -> bool {
        if self.items().nth(1).is_none() {
            return false;
        }
        let mut names = Vec::from_iter(self.items().map(Self::name));
        names.sort_unstable();
        names.windows(2).any(|pair| pair[0] == pair[1])
    }

    /// The value's JSON as it is written, which may have white space.
    #[inline(always)]
    pub(crate) fn json(self) -> &'a [u8] {
        &self.text[self.token().span()]
    }

    /// Appends the value as strict JSON on one line.
    pub(crate) fn write_json(self, out: &mut Vec<u8>) {
        json::compact(self.json(), out).expect("a tape has only valid JSON");
    }

    #[inline(always)]
    fn unquoted(self) -> &'a [u8] {
        match self.json() {
            [b'"', contents @ .., _] => contents,
            json => json,
        }
    }

    /// The UTF-8 of a kind that [is text](Kind::is_text).
    #[inline(always)]
    pub(crate) fn text(self) -> Cow<'a, [u8]> {
        let contents = self.unquoted();
        if has_backslash(contents) {
            cold_path();
            return unescaped(self.json()).unwrap_or_default().into_bytes().into();
        }
        contents.into()
    }

    /// For a [string](Kind::String) with no escape, the tape's text from the string's contents on, and
    /// the length of those contents.
    #[inline(always)]
    pub(crate) fn plain_string(self) -> Option<(&'a [u8], usize)> {
        let token = self.token();
        let rest = self.text.get(token.start as usize + 1..)?;
        let length = (token.end - token.start) as usize - 2;
        (!token.may_have_escapes || !has_backslash(&rest[..length])).then_some((rest, length))
    }

    #[inline]
    pub(crate) fn boolean(self) -> bool {
        self.json() == b"true"
    }

    /// An integer of up to 64 bits.
    #[inline(always)]
    pub(crate) fn integer(self) -> i64 {
        let Token { start, end, .. } = *self.token();
        if let Some(&last_bytes) = self.text[..end as usize].last_chunk()
            && end - start <= 8
            && self.text[start as usize] != b'-'
        {
            return last_digits(last_bytes, end - start);
        }
        // The sum is negative, since the least integer has no positive counterpart.
        let negated = |digits: &[u8]| {
            digits.iter().fold(0, |number, digit| 10 * number - i64::from(digit - b'0'))
        };
        match self.json() {
            [b'-', digits @ ..] => negated(digits),
            digits => -negated(digits),
        }
    }

    /// A number as an `f32` or an `f64`. NaN and the infinities may be in quotes.
    #[inline]
    pub(crate) fn float<F: std::str::FromStr>(self) -> Option<F> {
        str::from_utf8(self.unquoted()).ok()?.parse().ok()
    }

    /// A decimal, or an integer of any length.
    pub(crate) fn decimal(self) -> Option<DecimalDigits<'a>> {
        DecimalDigits::parse(self.unquoted())
    }

    pub(crate) fn write_bytes(self, out: &mut Vec<u8>) {
        BASE64_STANDARD.decode_vec(self.unquoted(), out).expect("bytes are written as base64");
    }

    pub(crate) fn uuid(self) -> Option<[u8; 16]> {
        Uuid::try_parse_ascii(self.unquoted()).ok().map(Uuid::into_bytes)
    }

    /// A date's days or a timestamp's microseconds since the epoch.
    pub(crate) fn since_epoch(self) -> i64 {
        self.token().since_epoch
    }

    /// Calls `take` with the value that `pointer` leads to, if there is one. Of two members with one
    /// name, the last counts, as it does in a filter.
    pub(crate) fn with_field<T>(
        mut self,
        pointer: &Pointer,
        take: impl FnOnce(Value<'_>) -> T,
    ) -> Option<T> {
        for (depth, Step { name, index }) in pointer.steps.iter().enumerate() {
            self = match self.kind() {
                Kind::Object | Kind::Map => {
                    self.items().filter(|member| member.has_name(name.as_bytes())).last()
                }
                Kind::Array => index.and_then(|index| self.items().nth(index)),
                Kind::Json => return self.with_field_in_json(&pointer.steps[depth..], take),
                _ => None,
            }?;
        }
        Some(take(self))
    }

    /// The same for JSON that is not taken apart, whose fields are such JSON too.
    #[cold]
    fn with_field_in_json<T>(self, steps: &[Step], take: impl FnOnce(Value<'_>) -> T) -> Option<T> {
        let pointer = Pointer::from_steps(&Vec::from_iter(steps.iter().map(|it| &*it.name)));
        let (text, mut tokens) = (pointer.find(self.json()).ok()??.as_bytes(), Vec::new());
        // At this depth only the outermost value gets a token.
        let placement = Placement { depth: super::token::MAX_DEPTH, ..Placement::default() };
        let limit = MemoryLimit::new(usize::MAX);
        tokenize(text, placement, &mut tokens, &MemoryTracker::new(&limit)).ok()?;
        Some(take(Value { text, tokens: &tokens, index: 0 }))
    }
}

/// The number that the last `count` of these bytes write, where `count` is 1 to 8. This has no
/// branch on the count, which would be mispredicted.
#[inline(always)]
fn last_digits(bytes: [u8; 8], count: u32) -> i64 {
    let ones = u64::from_le_bytes(bytes) & (0x0f0f_0f0f_0f0f_0f0f << (64 - 8 * count));
    // Each step joins neighbours, of which the lower has the more significant digits.
    let hundreds = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let myriads = (hundreds * 100 + (hundreds >> 16)) & 0x0000_ffff_0000_ffff;
    ((myriads & 0xffff) * 10_000 + (myriads >> 32)) as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_digits_are_read_whatever_comes_before_them() {
        for digits in ["99999999", "12345678", "10000000", "90000009", "00000000"] {
            for count in 1..=8 {
                let mut bytes = [0xff; 8];
                bytes[8 - count..].copy_from_slice(&digits.as_bytes()[..count]);
                assert_eq!(Ok(last_digits(bytes, count as u32)), digits[..count].parse());
            }
        }
    }
}
