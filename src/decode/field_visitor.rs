//! The [`Visitor`] that extracts one field while a key or a value is decoded.

use std::fmt::Display;

use super::connect::Envelope;
use super::json::tokens::NotJson;
use super::json::{self, Step, scanner};
use super::memory::MemoryTracker;
use super::pointer::PAYLOAD;
use super::time::Time;
use super::visit::{Composite, JsonWriter, Leaf, Style, Visitor};

/// A field as JSON text, with what its schema says about it.
pub(super) struct FieldJson<'a> {
    pub(super) json: &'a str,
    /// The field as a time, if its schema says that it is one.
    pub(super) time: Option<Time>,
    /// The stored base64, if the field is a decimal in a Kafka Connect envelope.
    pub(super) base64: Option<String>,
}

impl<'a> FieldJson<'a> {
    /// A field of which no schema says anything more.
    #[inline]
    pub(super) fn plain(json: &'a str) -> Self {
        Self { json, time: None, base64: None }
    }
}

/// Writes the JSON that a pointer leads to, with decimals as numbers.
///
/// The visitor declines every member and element that is not on the pointer's path. So it is inside
/// the field exactly when its depth is at least the number of the pointer's steps, of which `/a/0`
/// has two.
pub(super) struct FieldVisitor<'p, 'a> {
    steps: &'p [Step],
    /// How many objects and arrays are open.
    depth: usize,
    writer: JsonWriter<'a, 'p>,
    tracker: &'p MemoryTracker<'p>,
    time: Option<Time>,
    base64: Option<String>,
}

impl<'p, 'a> FieldVisitor<'p, 'a> {
    #[inline]
    pub(super) fn new(
        steps: &'p [Step],
        out: &'a mut Vec<u8>,
        tracker: &'p MemoryTracker<'p>,
    ) -> Self {
        let writer = JsonWriter::new(out, Style::Compared, tracker);
        Self { steps, depth: 0, writer, tracker, time: None, base64: None }
    }

    /// The field, or `None` if the record does not have it.
    #[inline]
    pub(super) fn finish(self) -> Option<FieldJson<'a>> {
        let json = str::from_utf8(self.writer.out.bytes).ok().filter(|json| !json.is_empty())?;
        Some(FieldJson { json, time: self.time, base64: self.base64 })
    }

    #[inline]
    fn is_in_field(&self) -> bool {
        self.depth >= self.steps.len()
    }
}

impl Visitor for FieldVisitor<'_, '_> {
    #[inline]
    fn leaf(&mut self, leaf: Leaf<'_>) {
        // If this leaf is the field itself, keep what its schema says about it.
        if self.depth == self.steps.len() {
            match leaf {
                Leaf::Time(time, _) => self.time = Some(*time),
                Leaf::TimeCount { count, kind, unit } => self.time = Time::new(kind, count, unit),
                Leaf::TimeText(text) => self.time = Time::parse(text),
                Leaf::Base64Decimal { base64, .. } => self.base64 = Some(base64.into()),
                _ => {}
            }
        }
        if self.is_in_field() {
            self.writer.leaf(leaf);
        }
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
        }
    }

    #[inline]
    fn member(&mut self, name: &str) -> bool {
        match self.steps.get(self.depth - 1) {
            None => self.writer.member(name),
            // If an object repeats a name, the last member counts, so forget any earlier one.
            Some(step) if step.name == name => {
                self.writer.out.bytes.clear();
                self.time = None;
                self.base64 = None;
                true
            }
            Some(_) => false,
        }
    }

    #[inline]
    fn element(&mut self, index: usize) -> bool {
        match self.steps.get(self.depth - 1) {
            None => self.writer.element(index),
            Some(step) => step.index == Some(index),
        }
    }

    fn decimal_object(&mut self, digits: &dyn Display) -> bool {
        !self.is_in_field() || self.writer.decimal_object(digits)
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        // A record that is encoded with JSON Schema may be a Kafka Connect envelope.
        if self.depth == 0
            && self.steps.first().is_some_and(|step| step.name == PAYLOAD)
            && let Some(envelope) = Envelope::of(text, self.tracker).map_err(|it| it.to_string())?
        {
            return envelope.visit(self).map_err(|error| error.to_string());
        }
        // Follow the pointer's remaining steps within the text.
        let rest = self.steps.get(self.depth..).unwrap_or_default();
        let found = scanner::find(text, rest).map_err(|NotJson| json::error_message(text))?;
        self.writer.out.extend(found.unwrap_or_default().as_bytes());
        Ok(())
    }
}
