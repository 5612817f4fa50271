//! What can be learnt about a record's schema, beyond the record's own values.

use std::fmt::Display;

use super::read::Tape;
use super::value::Value;
use super::writer::TapeWriter;
use crate::decode::content::Content;
use crate::decode::decoder::{Decoder, DecoderKind};
use crate::decode::error::Result;
use crate::decode::memory::MemoryTracker;
use crate::decode::schema::{DecodeInput, RegisteredSchema, SchemaSource};
use crate::decode::visit::{Composite, DeclaredTypes, Leaf, Visitor};
use crate::record::RecordView;

/// The visitor that wants only the schema, and puts its types on a tape.
struct TypesOnly<'a, 'm> {
    tape: &'a mut Tape,
    tracker: &'m MemoryTracker<'m>,
    is_complete: bool,
}

impl Tape {
    /// Returns an array of [made-up values](DeclaredTypes::visit_types) for the Avro or Protobuf
    /// schema of the record's key or value, if it has one.
    pub(crate) fn read_declared(
        &mut self,
        decoder: &Decoder,
        record: &RecordView<'_>,
    ) -> Option<Value<'_>> {
        let is_complete = decoder.with_schema(record, |source, input| {
            let mut visitor = TypesOnly { tape: self, tracker: input.tracker, is_complete: false };
            source.visit(input, &mut visitor).map(|_| visitor.is_complete)
        });
        is_complete?.then(|| self.root(&[]))
    }
}

impl Decoder {
    /// Asks the registry about the schema of the record's key or value, if a registry decodes that.
    pub(crate) fn registered_schema(&self, record: &RecordView<'_>) -> Option<RegisteredSchema> {
        self.with_schema(record, |source, input| match source {
            SchemaSource::Registry(registry) => Ok(registry.registered(input)),
            _ => Ok(None),
        })?
    }

    /// Returns `None` if no schema reads the record, or if `work` fails.
    fn with_schema<T>(
        &self,
        record: &RecordView<'_>,
        work: impl FnOnce(&SchemaSource, DecodeInput<'_, '_>) -> Result<T>,
    ) -> Option<T> {
        let stored = self.side.of(record)?;
        let result = self.with_memory_limit(|tracker| {
            let Content { bytes, content_decoder } = self.content(record, stored, tracker)?;
            let DecoderKind::Schema(source) = &content_decoder.kind else { return Ok(None) };
            work(source, content_decoder.decode_input(record, &bytes, tracker)).map(Some)
        });
        result.ok()?
    }
}

impl Visitor for TypesOnly<'_, '_> {
    fn schema(&mut self, types: &impl DeclaredTypes) {
        let mut writer = TapeWriter::new(&mut self.tape.text, &mut self.tape.tokens, self.tracker);
        self.is_complete = types.visit_types(&mut writer).is_some();
    }

    fn leaf(&mut self, _: Leaf<'_>) {}

    fn begin(&mut self, _: Composite) {}

    fn end(&mut self, _: Composite) {}

    fn member(&mut self, _: &str) -> bool {
        false
    }

    fn element(&mut self, _: usize) -> bool {
        false
    }

    fn decimal_object(&mut self, _: &dyn Display) -> bool {
        false
    }

    fn json(&mut self, _: &[u8]) -> Result<(), String> {
        Ok(())
    }
}
