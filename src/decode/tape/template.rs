//! Fills a tape without a full parse, for JSON that has the [`Shape`] of an earlier record's.
//!
//! Such a document has the same tokens, apart from their places and the kinds of its scalars.

use fearless_simd::Level;

use super::kind::Kind;
use super::token::Token;
use crate::decode::json::Shape;
use crate::limits::KIB;

/// The longest document that becomes a template.
const MAX_DOCUMENT_BYTES: usize = 16 * KIB;

/// A new template is made once misses outnumber hits by this many. The number doubles each time, so
/// that documents with no common shape cost hardly more than their parses.
const MIN_EXCESS_MISSES: u32 = 4;
const MAX_DOUBLINGS: u32 = 10;

/// Two values of one tape that have the same `ShapeId` have the same objects, arrays and members, at
/// the same [indexes](super::Value::index). Only their scalars differ, in text and in kind.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct ShapeId(u64);

#[derive(Default)]
pub(super) struct Template {
    pub(super) id: ShapeId,
    shape: Option<Shape>,
    /// Those of the document that was last matched.
    pub(super) tokens: Vec<Token>,
    /// The indexes of the tokens that are scalars, and of the others.
    scalars: Vec<usize>,
    composites: Vec<usize>,
    excess_misses: u32,
    doublings: u32,
}

impl Template {
    /// Sets the tokens to those of the document and returns true, if it has the template's shape.
    #[inline]
    pub(super) fn fill(&mut self, document: &[u8]) -> bool {
        let Self { shape: Some(shape), tokens, scalars, composites, .. } = self else {
            return false;
        };
        if document.len() > MAX_DOCUMENT_BYTES {
            return false;
        }
        let (tokens, mut scalars) = (&mut tokens[..], scalars.iter());
        let valid = shape.matches(
            Level::new(),
            document,
            #[inline(always)]
            |span, may_have_escapes| {
                let token = &mut tokens[*scalars.next().expect("each hole is a scalar")];
                token.kind = Kind::of_json(&document[span.clone()]);
                token.may_have_escapes = may_have_escapes;
                token.set_span(span);
            },
        );
        if valid.is_none_or(|it| it.is_unusual) {
            return false;
        }
        composites
            .iter()
            .zip(shape.spans())
            .for_each(|(&index, span)| tokens[index].set_span(span));
        self.excess_misses = self.excess_misses.saturating_sub(1);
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
        let (composites, scalars): (Vec<_>, _) = (0..tokens.len())
            .partition(|&it| matches!(tokens[it].kind, Kind::Object | Kind::Array));
        let spans = Vec::from_iter(composites.iter().map(|&index| tokens[index].span()));
        *self = Self {
            id: ShapeId(self.id.0 + 1),
            shape: Shape::of_values(Level::new(), document, &spans),
            tokens: tokens.into(),
            scalars,
            composites,
            excess_misses: 0,
            doublings: MAX_DOUBLINGS.min(self.doublings + 1),
        };
    }
}
