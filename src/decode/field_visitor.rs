//! The [`Visitor`] that extracts fields while a key or a value is decoded.

use std::fmt::Display;

use super::connect::Envelope;
use super::json::tokens::NotJson;
use super::json::{self, PathNode, PathTree, Span};
use super::memory::MemoryTracker;
use super::pointer::reads_payload;
use super::time::Time;
use super::visit::{Composite, JsonWriter, Leaf, Style, Visitor};

/// A field as JSON text, with what its schema says about it.
pub(super) struct FieldJson<'a> {
    pub(super) json: &'a str,
    pub(super) logical: Option<LogicalValue>,
}

/// What a schema says that a field is, beyond its JSON.
#[derive(Clone)]
pub(super) enum LogicalValue {
    Time(Time),
    /// A decimal in a Kafka Connect envelope, as the base64 that is stored.
    Decimal(String),
}

/// Where a walk puts the fields that it finds.
pub(super) struct Slots<'s> {
    /// For each slot of the tree, where its field lies in the text that the walk returns.
    pub(super) spans: &'s mut [Span],
    /// The slots whose fields have a logical value, with those values.
    pub(super) logical: &'s mut Vec<(usize, LogicalValue)>,
}

/// Writes the JSON that each path of a tree leads to, with decimals as numbers. No path may contain
/// another.
///
/// The visitor declines every member and element that is not on a path.
pub(super) struct FieldVisitor<'p, 'a> {
    tree: &'p PathTree,
    /// The value on a path that was last announced.
    node: &'p PathNode,
    /// How many objects and arrays are open.
    depth: usize,
    slots: Slots<'p>,
    writer: JsonWriter<'a, 'p>,
    tracker: &'p MemoryTracker<'p>,
}

impl<'p, 'a> FieldVisitor<'p, 'a> {
    #[inline]
    pub(super) fn new(
        tree: &'p PathTree,
        slots: Slots<'p>,
        out: &'a mut Vec<u8>,
        tracker: &'p MemoryTracker<'p>,
    ) -> Self {
        slots.spans.fill(0..0);
        let writer = JsonWriter::new(out, Style::Compared, tracker);
        Self { tree, node: tree.root(), depth: 0, slots, writer, tracker }
    }

    /// The text that the spans refer to.
    #[inline]
    pub(super) fn finish(self) -> &'a [u8] {
        self.writer.out.bytes
    }

    /// Whether the next value is a field, or is inside one.
    #[inline]
    fn is_in_field(&self) -> bool {
        self.node.is_wanted && self.depth >= self.node.depth
    }

    /// Whether the innermost open object or array is a field, or is inside one.
    #[inline]
    fn is_item_of_field(&self) -> bool {
        self.node.is_wanted && self.depth > self.node.depth
    }

    /// Extends the current field's span over what has been written.
    #[inline]
    fn extend_span(&mut self) {
        self.slots.spans[self.node.slots.start].end = self.writer.out.bytes.len();
    }

    /// Moves to the item of the innermost open object or array that `child` chooses, if any.
    #[inline]
    fn enter(
        &mut self,
        child: impl FnOnce(&'p PathTree, &'p PathNode) -> Option<&'p PathNode>,
    ) -> bool {
        while self.node.depth >= self.depth {
            self.node = self.tree.parent(self.node);
        }
        let Some(child) = child(self.tree, self.node) else { return false };
        self.node = child;
        // If an object repeats a name, the last member counts, so forget any earlier one.
        let at = self.writer.out.bytes.len();
        self.slots.spans[child.slots.clone()].fill(at..at);
        self.slots.logical.retain(|(slot, _)| !child.slots.contains(slot));
        true
    }
}

impl Visitor for FieldVisitor<'_, '_> {
    #[inline]
    fn leaf(&mut self, leaf: Leaf<'_>) {
        if !self.is_in_field() {
            return;
        }
        // If this leaf is the field itself, keep what its schema says about it.
        if self.depth == self.node.depth
            && let Some(logical) = LogicalValue::of(leaf)
        {
            self.slots.logical.push((self.node.slots.start, logical));
        }
        self.writer.leaf(leaf);
        self.extend_span();
    }

    #[inline]
    fn begin(&mut self, composite: Composite) {
        if self.is_in_field() {
            self.writer.begin(composite);
        }
        self.depth += 1;
    }

    #[inline]
    fn end(&mut self, composite: Composite) {
        self.depth -= 1;
        if self.is_in_field() {
            self.writer.end(composite);
            self.extend_span();
        }
    }

    #[inline]
    fn member(&mut self, name: &str) -> bool {
        if self.is_item_of_field() {
            return self.writer.member(name);
        }
        self.enter(|tree, object| tree.member(object, name.as_bytes()))
    }

    #[inline]
    fn element(&mut self, index: usize) -> bool {
        if self.is_item_of_field() {
            return self.writer.element(index);
        }
        self.enter(|tree, array| tree.element(array, index))
    }

    fn decimal_object(&mut self, digits: &dyn Display) -> bool {
        if !self.is_in_field() {
            return true;
        }
        let wants_object = self.writer.decimal_object(digits);
        self.extend_span();
        wants_object
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        // A record that is encoded with JSON Schema may be a Kafka Connect envelope.
        if self.depth == 0
            && reads_payload(self.tree)
            && let Some(envelope) = Envelope::of(text, self.tracker).map_err(|it| it.to_string())?
        {
            return envelope.visit(self).map_err(|error| error.to_string());
        }
        if self.is_item_of_field() {
            json::check(text)?;
            self.writer.out.extend(json::tokens::without_bom(text).trim_ascii());
            return Ok(());
        }
        // Follow the paths' remaining steps within the text.
        let spans = &mut *self.slots.spans;
        json::find(text, self.tree, self.node, spans)
            .map_err(|NotJson| json::error_message(text))?;
        for span in &mut spans[self.node.slots.clone()] {
            let start = self.writer.out.bytes.len();
            self.writer.out.extend(&text[span.clone()]);
            *span = start..self.writer.out.bytes.len();
        }
        Ok(())
    }
}

impl LogicalValue {
    #[inline]
    fn of(leaf: Leaf<'_>) -> Option<Self> {
        match leaf {
            Leaf::Time(time, _) => Some(Self::Time(*time)),
            Leaf::TimeCount { count, kind, unit } => Time::new(kind, count, unit).map(Self::Time),
            Leaf::TimeText(text) => Time::parse(text).map(Self::Time),
            Leaf::Base64Decimal { base64, .. } => Some(Self::Decimal(base64.into())),
            _ => None,
        }
    }
}
