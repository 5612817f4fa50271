//! Walks a JSON document once, validating all of it and finding the values at several paths.

use fearless_simd::Level;

use super::parser::{Listener, Name, Valid, parse, unescaped, value_start};
use super::paths::{PathNode, PathTree, Span};
use super::tokens::NotJson;

/// Sets the span of each path at or below `top`, where `document` is the value at `top`. `spans`
/// has an entry for each slot of the tree. If an object repeats a name, the last member counts, as
/// in jq.
pub(super) fn walk(
    level: Level,
    document: &[u8],
    tree: &PathTree,
    top: &PathNode,
    spans: &mut [Span],
) -> Result<Valid, NotJson> {
    let mut walk = Walk { tree, spans, node: top, depth: 0, index: 0 };
    walk.enter(top, 0, value_start(document));
    parse(level, document, walk)
}

/// The position of a walk in the tree.
struct Walk<'a> {
    tree: &'a PathTree,
    spans: &'a mut [Span],
    /// The innermost value on a path that has begun and not ended.
    node: &'a PathNode,
    /// The depth of that value in the document.
    depth: usize,
    /// If that value is an array, the index of its current element.
    index: usize,
}

impl<'a> Walk<'a> {
    #[inline(always)]
    fn enter(&mut self, node: &'a PathNode, depth: usize, at: usize) {
        self.node = node;
        self.depth = depth;
        // This also forgets what an earlier member of the same name had.
        match &mut self.spans[node.slots.clone()] {
            [only] => *only = at..at,
            spans => spans.fill(at..at),
        }
    }
}

impl Listener<'_> for Walk<'_> {
    #[inline(always)]
    fn member(&mut self, depth: usize, name: Name<'_>, at: usize) {
        if depth != self.depth + 1 {
            return;
        }
        let child = if name.has_escapes {
            unescaped(name.json()).and_then(|name| self.tree.member(self.node, name.as_bytes()))
        } else {
            self.tree.member(self.node, name.contents())
        };
        if let Some(child) = child {
            self.enter(child, depth, at);
        }
    }

    #[inline(always)]
    fn element(&mut self, depth: usize, is_first: bool, at: usize) {
        if depth == self.depth + 1 {
            self.index = if is_first { 0 } else { self.index + 1 };
            if let Some(child) = self.tree.element(self.node, self.index) {
                self.enter(child, depth, at);
            }
        }
    }

    #[inline(always)]
    fn end(&mut self, depth: usize, at: usize) {
        if depth == self.depth {
            if self.node.is_wanted {
                self.spans[self.node.slots.start].end = at;
            }
            self.index = self.node.step.index.unwrap_or(0);
            self.node = self.tree.parent(self.node);
            self.depth = depth.saturating_sub(1);
        }
    }
}
