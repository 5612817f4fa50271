//! The visitor that wants one field.

use std::fmt::Display;

use super::connect::Envelope;
use super::json::tokens::NotJson;
use super::json::{self, Step, walk};
use super::memory::Meter;
use super::pointer::PAYLOAD;
use super::time::Time;
use super::visit::{Composite, Leaf, Style, Visitor, Writer};

/// A field's JSON, and what its schema adds to that.
pub(super) struct Located<'a> {
    pub(super) json: &'a str,
    pub(super) time: Option<Time>,
    /// What a decimal is stored as, in Connect's envelope.
    pub(super) base64: Option<String>,
}

impl<'a> Located<'a> {
    /// A field that is just what its JSON says.
    #[inline]
    pub(super) fn plain(json: &'a str) -> Self {
        Self { json, time: None, base64: None }
    }
}

/// Writes the JSON that a pointer leads to, with decimals as numbers.
///
/// It wants only what is on the way, so its depth alone says whether it has arrived.
pub(super) struct Finder<'p, 'a> {
    steps: &'p [Step],
    /// How many objects and arrays are open.
    depth: usize,
    writer: Writer<'a, 'p>,
    meter: &'p Meter<'p>,
    time: Option<Time>,
    base64: Option<String>,
}

impl<'p, 'a> Finder<'p, 'a> {
    #[inline]
    pub(super) fn new(steps: &'p [Step], out: &'a mut Vec<u8>, meter: &'p Meter<'p>) -> Self {
        let writer = Writer::new(out, Style::Compared, meter);
        Self { steps, depth: 0, writer, meter, time: None, base64: None }
    }

    #[inline]
    pub(super) fn found(self) -> Option<Located<'a>> {
        let json = str::from_utf8(self.writer.out.bytes).ok().filter(|json| !json.is_empty())?;
        Some(Located { json, time: self.time, base64: self.base64 })
    }

    #[inline]
    fn has_arrived(&self) -> bool {
        self.depth >= self.steps.len()
    }
}

impl Visitor for Finder<'_, '_> {
    #[inline]
    fn leaf(&mut self, leaf: Leaf<'_>) {
        if self.depth == self.steps.len() {
            match leaf {
                Leaf::Time(time, _) => self.time = Some(*time),
                Leaf::TimeCount { count, kind, unit } => self.time = Time::new(kind, count, unit),
                Leaf::TimeText(text) => self.time = Time::parse(text),
                Leaf::Base64Decimal { base64, .. } => self.base64 = Some(base64.into()),
                _ => {}
            }
        }
        if self.has_arrived() {
            self.writer.leaf(leaf);
        }
    }

    #[inline]
    fn begin(&mut self, composite: Composite) {
        if self.has_arrived() {
            self.writer.begin(composite);
        }
        self.depth += 1;
    }

    #[inline]
    fn end(&mut self, composite: Composite) {
        self.depth -= 1;
        if self.has_arrived() {
            self.writer.end(composite);
        }
    }

    #[inline]
    fn member(&mut self, name: &str) -> bool {
        match self.steps.get(self.depth - 1) {
            None => self.writer.member(name),
            // An earlier member of the same name no longer counts.
            Some(step) if step.name == name => {
                self.writer.out.bytes.clear();
                (self.time, self.base64) = (None, None);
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
        !self.has_arrived() || self.writer.decimal_object(digits)
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        // A whole record under JSON Schema may be Connect's envelope.
        if self.depth == 0
            && self.steps.first().is_some_and(|step| step.name == PAYLOAD)
            && let Some(envelope) = Envelope::of(text, self.meter).map_err(|it| it.to_string())?
        {
            return envelope.visit(self).map_err(|error| error.to_string());
        }
        let rest = self.steps.get(self.depth..).unwrap_or_default();
        let found = walk::find(text, rest).map_err(|NotJson| json::fault(text))?;
        self.writer.out.extend(found.unwrap_or_default().as_bytes());
        Ok(())
    }
}
