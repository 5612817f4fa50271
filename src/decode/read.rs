//! Decodes a whole key or value, to show it or to search it.

use std::borrow::Cow;

use super::content::Content;
use super::decoder::{Decoder, DecoderKind, with_position};
use super::error::{Error, Result};
use super::format::{Decoded, Form};
use super::internal;
use super::memory::MemoryTracker;
use super::schema::{DecodeInput, SchemaId, SchemaSource};
use super::visit::{JsonWriter, Style, Visitor};
use super::window::Window;
use crate::record::RecordView;

impl Decoder {
    /// Whether the record's key or value seems to name a schema in a registry. A prefix with an
    /// implausibly large id does not count.
    pub fn looks_framed(&self, record: &RecordView<'_>) -> bool {
        self.side.of(record).is_some_and(|stored| self.names_schema(record, stored))
    }

    /// The record's Kafka Streams window, if the decoder has a [windowing](Self::windowing) and the
    /// stored bytes end in a valid window.
    #[inline]
    pub fn window(&self, record: &RecordView<'_>) -> Option<Window> {
        Some(self.windowing?.split(self.side.of(record)?).ok()?.1)
    }

    /// Decodes the record's key or value, or returns `None` if that is null. The result may borrow
    /// from `scratch`.
    ///
    /// A key or value that does not decode is returned as it is stored, with an
    /// [error](Decoded::error).
    ///
    /// # Errors
    ///
    /// If the registry gives no answer, or the record needs more [memory](Self::memory).
    #[inline]
    pub fn decode<'a>(
        &self,
        record: &RecordView<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Decoded<'a>>> {
        let Some(stored) = self.side.of(record) else { return Ok(None) };
        let is_kept = self.keeps_compressed && self.compression(stored).is_some();
        if is_kept || self.is_stored_text(record, stored) {
            return Ok(Some(Decoded::new(stored, Form::Stored)));
        }
        self.with_memory_limit(|tracker| {
            self.decode_in_style(record, stored, Style::Display, scratch, tracker).map(Some)
        })
        .map_err(|error| with_position(error, record))
    }

    /// Like [`decode`](Self::decode), but writes JSON in any [`Style`]. `stored` is the record's
    /// key or value.
    pub(super) fn decode_in_style<'a>(
        &self,
        record: &RecordView<'a>,
        stored: &'a [u8],
        style: Style,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Decoded<'a>> {
        let Content { bytes, content_decoder } = match self.content(record, stored, tracker) {
            Ok(content) => content,
            Err(error) if error.is_undecodable() => {
                return Ok(Decoded::failed(self.without_window(stored).unwrap_or(stored), error));
            }
            Err(error) => return Err(error),
        };
        let mut decoded = match bytes {
            Cow::Borrowed(bytes) => {
                content_decoder.decode_content(record, bytes, style, scratch, tracker)?
            }
            Cow::Owned(bytes) => {
                let Decoded { mut form, error, schema_id, encoding, .. } =
                    content_decoder.decode_content(record, &bytes, style, scratch, tracker)?;
                if form == Form::Stored {
                    *scratch = bytes;
                    form = Form::Converted;
                }
                Decoded { bytes: scratch, form, error, schema_id, encoding }
            }
        };
        decoded.error = decoded.error.map(|error| self.with_setting_names(error));
        Ok(decoded)
    }

    /// Decodes the bytes of a [`Content`]. `self` must be that content's decoder.
    #[inline]
    pub(super) fn decode_content<'a>(
        &self,
        record: &RecordView<'_>,
        body: &'a [u8],
        style: Style,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Decoded<'a>> {
        let source = match &self.kind {
            DecoderKind::Format(format) => {
                return Ok(format.decode_key_or_value(self.side, body, scratch, tracker));
            }
            DecoderKind::Schema(source) => Some(source),
            DecoderKind::Internal => None,
        };
        match self.visit(record, body, tracker, &mut JsonWriter::new(scratch, style, tracker)) {
            Ok(schema_id) => {
                let encoding = Some(source.map_or(internal::NAME, SchemaSource::name));
                Ok(Decoded { schema_id, encoding, ..Decoded::new(scratch, Form::Json) })
            }
            Err(error) if error.is_undecodable() => {
                let schema_id =
                    source.and_then(|it| it.named_id(self.subject(record, body, tracker)));
                Ok(Decoded { schema_id, ..Decoded::failed(body, error) })
            }
            Err(error) => Err(error),
        }
    }

    /// Decodes content that decodes to JSON into a visitor. Returns the id by which the record
    /// names its schema, if it does.
    #[inline]
    pub(super) fn visit(
        &self,
        record: &RecordView<'_>,
        body: &[u8],
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>> {
        let result = match &self.kind {
            DecoderKind::Schema(source) => {
                source.visit(self.subject(record, body, tracker), visitor)
            }
            DecoderKind::Format(format) => format.visit(body, tracker, visitor).map(|()| None),
            DecoderKind::Internal => {
                let result = internal::visit(self.side, record.key(), body, visitor);
                result.map(|()| None).map_err(Error::undecodable)
            }
        };
        result.map_err(|error| self.with_setting_names(error))
    }

    /// Bundles what a schema needs in order to decode these bytes.
    #[inline]
    pub(super) fn subject<'r, 'a>(
        &self,
        record: &'r RecordView<'a>,
        stored: &'a [u8],
        tracker: &'r MemoryTracker<'r>,
    ) -> DecodeInput<'r, 'a> {
        DecodeInput { record, side: self.side, framing: self.framing, stored, tracker }
    }
}
