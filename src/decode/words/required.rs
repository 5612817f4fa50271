//! The terms that a record has in the index of words if a filter passes it, or is unsure of it.
//!
//! Each constructor is for one kind of filter. Where it cannot be sure of any term it requires
//! none, and the filter then reads every record. `indexer` gives records the terms that make this
//! sound.

use std::cmp::Reverse;

use regex_syntax::ParserBuilder;

use super::outline::Outlines;
use super::phrase::rarity;
use super::term::Term;
use crate::decode::decoder::Decoder;
use crate::decode::json;
use crate::decode::pointer::Pointer;
use crate::decode::time::TimeText;

/// More groups would cost more to look up than they rule out.
const MAX_GROUPS: usize = 8;

/// A longer number may have an exponent in its canonical notation.
const MAX_NUMBER_BYTES: usize = 20;

/// Groups of terms. A record must have at least one term of every group.
#[derive(Debug, Default)]
pub(crate) struct RequiredTerms(Vec<Vec<Term>>);

impl RequiredTerms {
    /// For a filter that passes a record only if some part of it has all the words of this text.
    pub(crate) fn of_text(text: &[u8]) -> Self {
        Self::of(&Outlines::of_text(text))
    }

    /// For [`Decoder::contains`] and its like.
    pub(crate) fn of_substring(bytes: &[u8]) -> Self {
        Self::of(&Outlines::of_substring(bytes))
    }

    /// For [`Decoder::text_matches`] and its like, with a test by `regex::bytes`.
    pub(crate) fn of_regex(regex: &str, ignores_case: bool) -> Self {
        let mut parser = ParserBuilder::new().utf8(false).case_insensitive(ignores_case).build();
        parser.parse(regex).map(|hir| Self::of(&Outlines::of_regex(&hir))).unwrap_or_default()
    }

    /// For [`Decoder::field_equals`].
    pub(crate) fn of_field(decoder: &Decoder, pointer: &Pointer, expected: &str) -> Self {
        let is_number = matches!(expected.as_bytes(), [b'-' | b'0'..=b'9', ..])
            && json::is_valid(expected.as_bytes());
        let text = match is_number {
            // The filter is unsure of plain text for the empty pointer, and for no other.
            _ if pointer.steps.is_empty() => "",
            true if expected.len() > MAX_NUMBER_BYTES || expected.contains(['e', 'E']) => "",
            // Equal numbers may differ in the zeros at the end of their fractions.
            true => expected.split_once('.').map_or(expected, |(whole, _)| whole),
            // A time can be written in many ways.
            false
                if decoder.may_have_logical_type(pointer)
                    && TimeText::parse(expected).is_some() =>
            {
                ""
            }
            false => expected,
        };
        Self::of_text(text.as_bytes()).or_term(Term::unknown_fields(decoder.side()))
    }

    /// For a filter that passes what either of two filters does.
    pub(crate) fn or(self, other: Self) -> Self {
        Self(self.0.into_iter().zip(other.0).map(|(own, other)| [own, other].concat()).collect())
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &[Term]> {
        self.0.iter().map(Vec::as_slice)
    }

    /// The first group has the rarest word of each outline, the second the next rarest, and so on.
    fn of(outlines: &Outlines) -> Self {
        let ranked = Vec::from_iter(outlines.whole_words().map(|words| {
            let terms = words.filter_map(|it| Some((rarity(it.text), Term::of_word(&it)?)));
            let mut terms = Vec::from_iter(terms);
            terms.sort_unstable_by_key(|&term| Reverse(term));
            terms.dedup();
            terms
        }));
        let count = ranked.iter().map(Vec::len).min().unwrap_or(0).min(MAX_GROUPS);
        let group = |rank: usize| {
            let mut group = Vec::from_iter(ranked.iter().map(|terms| terms[rank].1));
            group.extend(outlines.allows_lookalikes.then_some(Term::HAS_LOOKALIKE));
            group.sort_unstable();
            group.dedup();
            group
        };
        Self((0..count).map(group).collect())
    }

    fn or_term(mut self, term: Term) -> Self {
        self.0.iter_mut().for_each(|group| group.push(term));
        self
    }
}
