//! Finds fields in a document that has the same shape as an earlier one, in half the time of a
//! [walk](super::walk).
//!
//! One program usually writes all of a topic's records, so they differ only in their scalars. A
//! *shape* is a valid document with *holes* in place of its scalars. If another document has the
//! same bytes between the holes, and a valid scalar in each, then it is valid too, and has its
//! fields in the same places. Any other document is walked. So a shape changes only the time.

use std::cell::RefCell;

use fearless_simd::{Level, Simd, dispatch};

use super::parser::{Ignore, Listener, Name, Parser, Valid, parse, parse_value, value_start};
use super::paths::{PathTree, Span};
use super::tokens::{NotJson, same_bytes};
use super::walk::walk;
use crate::limits::KIB;

/// The longest document for which a shape is used. This bounds the memory of a shape.
const MAX_DOCUMENT_BYTES: usize = 16 * KIB;

/// How many trees each thread keeps a shape for.
const CACHED_TREES: usize = 8;

/// A shape is dropped once its recent misses outnumber its hits by this many.
const MAX_EXCESS_MISSES: u32 = 16;

/// How many documents are walked before a shape is taken from one. This doubles each time that a
/// shape is dropped, so that documents with no common shape cost hardly more than their walks.
const MIN_PAUSE: u32 = 16;
const MAX_PAUSE: u32 = 4096;

/// Sets the span of each of the tree's paths, with the shape that this thread has for the tree.
#[inline]
pub(super) fn find(document: &[u8], tree: &PathTree, spans: &mut [Span]) -> Result<Valid, NotJson> {
    thread_local! {
        static CACHES: RefCell<[ShapeCache; CACHED_TREES]> =
            const { RefCell::new([const { ShapeCache::new(usize::MAX) }; CACHED_TREES]) };
    }
    CACHES.with_borrow_mut(|caches| {
        let cache = &mut caches[tree.id % CACHED_TREES];
        if cache.tree_id != tree.id {
            *cache = ShapeCache::new(tree.id);
        }
        cache.find(Level::new(), document, tree, spans)
    })
}

/// Keeps a shape for one tree for as long as most documents have it.
struct ShapeCache {
    tree_id: usize,
    shape: Option<Shape>,
    excess_misses: u32,
    /// The documents that have been walked since there was a shape.
    walks: u32,
    pause: u32,
    /// Whether the next shape is to have a hole for each array. That is slower, but fits arrays of
    /// any length, so the two kinds of shape are tried in turn.
    skips_arrays: bool,
}

impl ShapeCache {
    const fn new(tree_id: usize) -> Self {
        Self {
            tree_id,
            shape: None,
            excess_misses: 0,
            walks: 0,
            pause: MIN_PAUSE,
            skips_arrays: false,
        }
    }

    #[inline]
    fn find(
        &mut self,
        level: Level,
        document: &[u8],
        tree: &PathTree,
        spans: &mut [Span],
    ) -> Result<Valid, NotJson> {
        let is_short = document.len() <= MAX_DOCUMENT_BYTES;
        if is_short
            && let Some(shape) = &mut self.shape
            && let Some(valid) = shape.find(level, document, spans)
        {
            self.excess_misses = self.excess_misses.saturating_sub(1);
            return Ok(valid);
        }
        let valid = walk(level, document, tree, tree.root(), spans)?;
        if is_short && !valid.is_unusual {
            self.count_walk(level, document, tree, spans);
        }
        Ok(valid)
    }

    fn count_walk(&mut self, level: Level, document: &[u8], tree: &PathTree, spans: &[Span]) {
        if self.shape.is_none() {
            self.walks += 1;
            if self.walks >= self.pause {
                self.shape = Shape::of(level, document, tree, spans, self.skips_arrays);
            }
            return;
        }
        self.excess_misses += 1;
        if self.excess_misses == MAX_EXCESS_MISSES {
            *self = Self {
                pause: MAX_PAUSE.min(2 * self.pause),
                skips_arrays: !self.skips_arrays,
                ..Self::new(self.tree_id)
            };
        }
    }
}

pub(in crate::decode) struct Shape {
    /// The text before each hole, and then the text after the last.
    pieces: Vec<Piece>,
    /// The start and the end of each slot's value.
    fields: Vec<[Place; 2]>,
    /// Whether a hole may hold an array. That is so if no path can lead into one.
    allows_arrays: bool,
}

struct Piece {
    text: Box<[u8]>,
    /// Where the text starts in the document that was last matched.
    start: usize,
}

/// A position in a piece, or at its end.
#[derive(Clone, Copy, Default)]
struct Place {
    piece: usize,
    offset: usize,
}

impl Shape {
    /// The shape of a document in which a walk has found `spans`. Returns `None` if the document is
    /// not valid.
    #[cold]
    pub(super) fn of(
        level: Level,
        document: &[u8],
        tree: &PathTree,
        spans: &[Span],
        skips_arrays: bool,
    ) -> Option<Self> {
        Self::new(level, document, spans, !tree.has_indexes, skips_arrays)
    }

    /// The same for `spans` that may be those of any values, even inside arrays. The holes are exactly
    /// the document's scalars.
    pub(in crate::decode) fn of_values(
        level: Level,
        document: &[u8],
        spans: &[Span],
    ) -> Option<Self> {
        Self::new(level, document, spans, false, false)
    }

    fn new(
        level: Level,
        document: &[u8],
        spans: &[Span],
        allows_arrays: bool,
        skips_arrays: bool,
    ) -> Option<Self> {
        let mut holes = Vec::new();
        let finder = HoleFinder {
            document,
            holes: &mut holes,
            skips_arrays: skips_arrays && allows_arrays,
            start: value_start(document),
            array_depth: None,
        };
        parse(level, document, finder).ok()?;

        let starts = [0].into_iter().chain(holes.iter().map(|hole| hole.end));
        let ends = holes.iter().map(|hole| hole.start).chain([document.len()]);
        let piece =
            |(start, end): (usize, usize)| Piece { text: document[start..end].into(), start };
        let pieces = Vec::from_iter(starts.zip(ends).map(piece));
        let place = |at: usize| {
            let piece = pieces.partition_point(|piece| piece.start <= at) - 1;
            Place { piece, offset: at - pieces[piece].start }
        };
        let places = |span: &Span| {
            if span.is_empty() { Default::default() } else { [span.start, span.end].map(place) }
        };
        Some(Self { fields: spans.iter().map(places).collect(), pieces, allows_arrays })
    }

    /// Sets the spans, if the document has this shape.
    #[inline]
    pub(super) fn find(
        &mut self,
        level: Level,
        document: &[u8],
        spans: &mut [Span],
    ) -> Option<Valid> {
        let valid = self.matches(level, document, |_, _| {})?;
        spans.iter_mut().zip(self.spans()).for_each(|(span, found)| *span = found);
        Some(valid)
    }

    /// Tests whether the document has this shape. It calls `take_hole` with the span of each hole in
    /// turn, and whether that may have an escape, until it finds a difference.
    #[inline]
    pub(in crate::decode) fn matches(
        &mut self,
        level: Level,
        document: &[u8],
        take_hole: impl FnMut(Span, bool),
    ) -> Option<Valid> {
        dispatch!(level, simd => self.match_pieces(simd, document, take_hole))
    }

    /// Where the values that the shape was made for are in the document that has just matched.
    #[inline]
    pub(in crate::decode) fn spans(&self) -> impl Iterator<Item = Span> {
        let position = |place: Place| self.pieces[place.piece].start + place.offset;
        self.fields.iter().map(move |&[start, end]| position(start)..position(end))
    }

    #[inline(always)]
    fn match_pieces<S: Simd>(
        &mut self,
        simd: S,
        document: &[u8],
        mut take_hole: impl FnMut(Span, bool),
    ) -> Option<Valid> {
        let (last, pieces) = self.pieces.split_last_mut()?;
        let mut parser = Parser::new(simd, document);
        let mut at = 0;
        for piece in pieces {
            piece.start = at;
            let (text, rest) = document.get(at..)?.split_at_checked(piece.text.len())?;
            if !same_bytes(text, &piece.text) {
                return None;
            }
            let start = at + text.len();
            at = match *rest.first()? {
                b'[' if self.allows_arrays => {
                    let (end, valid) = parse_value(simd.level(), document, start, Ignore)?;
                    parser.is_unusual |= valid.is_unusual;
                    parser.has_escapes = true;
                    end
                }
                first => parser.scalar(start, first)?,
            };
            take_hole(start..at, parser.has_escapes);
        }
        last.start = at;
        same_bytes(document.get(at..)?, &last.text)
            .then_some(Valid { is_unusual: parser.is_unusual })
    }
}

/// Lists the scalars of a document. If it skips arrays, a member that is an array is one hole.
struct HoleFinder<'a> {
    document: &'a [u8],
    holes: &'a mut Vec<Span>,
    skips_arrays: bool,
    /// The start of the array that is being skipped, or else of the last value.
    start: usize,
    /// The depth of the array that is being skipped.
    array_depth: Option<usize>,
}

impl Listener<'_> for HoleFinder<'_> {
    fn member(&mut self, depth: usize, _: Name<'_>, at: usize) {
        if self.array_depth.is_none() {
            self.start = at;
            let is_skipped = self.skips_arrays && self.document.get(at) == Some(&b'[');
            self.array_depth = is_skipped.then_some(depth);
        }
    }

    fn element(&mut self, _: usize, _: bool, at: usize) {
        if self.array_depth.is_none() {
            self.start = at;
        }
    }

    fn end(&mut self, depth: usize, at: usize) {
        let is_hole = match self.array_depth {
            Some(array_depth) => depth == array_depth,
            None => !matches!(self.document[at - 1], b'}' | b']'),
        };
        if is_hole {
            self.holes.push(self.start..at);
            self.array_depth = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::json::Step;

    /// How many of the last 1,000 of 2,000 documents have the shape that is cached before them.
    fn hits(document: impl Fn(usize) -> String) -> usize {
        let (tree, _) = PathTree::new(&[&[Step::new("id".into())]]);
        let mut cache = ShapeCache::new(tree.id);
        let mut spans = [Span::default()];
        let mut hits = 0;
        for id in 0..2000 {
            let text = document(id);
            let shape = cache.shape.as_mut().filter(|_| id >= 1000);
            let hit = shape.and_then(|it| it.find(Level::new(), text.as_bytes(), &mut spans));
            hits += usize::from(hit.is_some());
            assert!(cache.find(Level::new(), text.as_bytes(), &tree, &mut spans).is_ok());
            assert_eq!(text[spans[0].clone()], id.to_string());
        }
        hits
    }

    #[test]
    fn the_cache_follows_the_shape_that_most_documents_have() {
        assert_eq!(hits(|id| format!(r#"{{"a":"{}","id":{id}}}"#, "x".repeat(id % 99))), 1000);
        assert_eq!(hits(|id| format!(r#"{{"v{}":null,"id":{id}}}"#, id.min(500) / 500)), 1000);
        assert_eq!(hits(|id| format!(r#"{{"a":{:?},"id":{id}}}"#, vec![1; id % 7])), 1000);
        assert_eq!(hits(|id| format!(r#"{{"{id}":1,"id":{id}}}"#)), 0);
    }
}
