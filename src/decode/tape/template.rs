//! Fills a tape without a full parse, for JSON that has the [`Shape`] of an earlier record's.
//!
//! Such a document has the same tokens, apart from their places and the kinds of its scalars.

use fearless_simd::Level;

use super::kind::Kind;
use super::token::{MemberName, Token};
use crate::decode::json::{Shape, Span};
use crate::limits::KIB;

/// The longest document that becomes a template.
const MAX_DOCUMENT_BYTES: usize = 16 * KIB;

/// A new template is made once misses outnumber hits by this many. The number doubles each time, so
/// that documents with no common shape cost hardly more than their parses.
const MIN_EXCESS_MISSES: u32 = 4;
const MAX_DOUBLINGS: u32 = 10;

#[derive(Clone, Default)]
pub(super) struct Template {
    shape: Option<Shape>,
    tokens: Vec<Token>,
    /// The place of each token's value in the document that was last matched.
    spans: Vec<Span>,
    excess_misses: u32,
    doublings: u32,
}

impl Template {
    /// Replaces `tokens` by those of the document and returns true, if it has the template's shape.
    #[inline]
    pub(super) fn fill(&mut self, document: &[u8], tokens: &mut Vec<Token>) -> bool {
        let Some(shape) = &mut self.shape else { return false };
        if document.len() > MAX_DOCUMENT_BYTES
            || shape.find(Level::new(), document, &mut self.spans).is_none_or(|it| it.is_unusual)
        {
            return false;
        }
        self.excess_misses = self.excess_misses.saturating_sub(1);
        tokens.clear();
        tokens.extend(self.tokens.iter().zip(&self.spans).map(|(token, span)| {
            let (start, end) = (span.start as u32, span.end as u32);
            // No scalar lies between a member's name and its value, so both move alike.
            let moved = |at: u32| at.wrapping_add(start).wrapping_sub(token.start);
            let name = MemberName {
                start: moved(token.name.start),
                end: moved(token.name.end),
                ..token.name
            };
            Token { kind: Kind::of_json(&document[span.clone()]), name, start, end, ..*token }
        }));
        true
    }

    /// Counts a document that had to be parsed, and may make it the template.
    pub(super) fn count_miss(&mut self, document: &[u8], tokens: &[Token]) {
        self.excess_misses = self.excess_misses.saturating_add(1);
        // That kind does not follow from a value's first byte.
        let has_json = || tokens.iter().any(|token| token.kind == Kind::Json);
        if self.excess_misses < MIN_EXCESS_MISSES << self.doublings
            || document.len() > MAX_DOCUMENT_BYTES
            || has_json()
        {
            return;
        }
        let spans = Vec::from_iter(tokens.iter().map(Token::span));
        *self = Self {
            shape: Shape::of_values(Level::new(), document, &spans),
            tokens: tokens.into(),
            spans,
            excess_misses: 0,
            doublings: MAX_DOUBLINGS.min(self.doublings + 1),
        };
    }
}
