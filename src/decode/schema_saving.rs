//! Finds the registry's schemas that records name, so that a saved copy can keep them.

use std::path::Path;
use std::sync::Arc;

use super::content::Content;
use super::decoder::{Decoder, DecoderKind};
use super::decoders::Decoders;
use super::error::Result;
use super::field::Side;
use super::schema::SchemaSource;
use super::schema::registry::SchemaRecorder;
use crate::error::BoxError;
use crate::record::RecordView;
use crate::save::SchemaCollector;

struct RegistrySchemas {
    /// The decoders that have a registry.
    decoders: Vec<Decoder>,
    recorder: SchemaRecorder,
}

impl Decoders {
    /// Returns `None` if neither keys nor values are read by a registry.
    pub(crate) fn schema_collector(&self, topic: &str) -> Option<Arc<dyn SchemaCollector>> {
        let has_registry = |decoder: &Decoder| {
            decoder.fallback.is_some()
                || matches!(decoder.kind, DecoderKind::Schema(SchemaSource::Registry(_)))
        };
        let both = [Side::Key, Side::Value].map(|side| self.side(side).clone());
        let decoders = Vec::from_iter(both.into_iter().filter(has_registry));
        if decoders.is_empty() {
            return None;
        }
        Some(Arc::new(RegistrySchemas { decoders, recorder: SchemaRecorder::new(topic) }))
    }
}

impl Decoder {
    #[inline]
    fn record_schema(&self, record: &RecordView<'_>, recorder: &SchemaRecorder) -> Result<()> {
        let stored = self.side().of(record).filter(|stored| !self.is_stored_text(record, stored));
        let Some(stored) = stored else { return Ok(()) };
        self.with_memory_limit(|tracker| {
            let Content { bytes, content_decoder } = match self.content(record, stored, tracker) {
                Err(error) if error.is_undecodable() => return Ok(()),
                content => content?,
            };
            let DecoderKind::Schema(SchemaSource::Registry(registry)) = &content_decoder.kind
            else {
                return Ok(());
            };
            registry.record_schema(content_decoder.decode_input(record, &bytes, tracker), recorder)
        })
    }
}

impl SchemaCollector for RegistrySchemas {
    fn load(&self, path: &Path) -> Result<(), BoxError> {
        Ok(self.recorder.load(path)?)
    }

    fn add(&self, record: &RecordView<'_>) -> Result<(), BoxError> {
        Ok(self.decoders.iter().try_for_each(|it| it.record_schema(record, &self.recorder))?)
    }

    fn take_changed(&self) -> Option<String> {
        self.recorder.take_changed()
    }

    fn count(&self) -> usize {
        self.recorder.count()
    }
}
