//! Decodes a whole key or value, to show it or to search it.
//!
//! `stored` is a key or value as Kafka holds it. Its *content* is what is left after removing any
//! Kafka Streams window, decompressing, and converting text to UTF-8. The content is then decoded
//! by a format, by a schema, or as one of Kafka's internal records.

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
    /// Whether the record's key or value seems to be *framed*: to have the id of a registry's
    /// schema in its first bytes or in a header. First bytes that give an implausibly large id do
    /// not count.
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
    /// If the schema registry gives no answer, or the record exceeds the [memory
    /// limit](Self::memory).
    #[inline]
    pub fn decode<'a>(
        &self,
        record: &RecordView<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Decoded<'a>>> {
        let Some(stored) = self.side.of(record) else { return Ok(None) };
        let stays_compressed = self.keeps_compressed && self.compression(stored).is_some();
        if stays_compressed || self.is_stored_text(record, stored) {
            return Ok(Some(Decoded::new(stored, Form::Stored)));
        }
        self.decode_for_display(record, stored, scratch)
    }

    /// This is a call of its own, so that the quick test before it is inlined.
    #[inline(never)]
    fn decode_for_display<'a>(
        &self,
        record: &RecordView<'a>,
        stored: &'a [u8],
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Decoded<'a>>> {
        self.with_memory_limit(|tracker| {
            self.decode_in_style(record, stored, Style::Display, scratch, tracker).map(Some)
        })
        .map_err(|error| with_position(error, record))
    }

    /// Like [`decode`](Self::decode), but the caller chooses the [`Style`] of the JSON and applies
    /// the memory limit. This ignores [`keep_compressed`](Self::keep_compressed).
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
            // The content was decompressed or converted into a local buffer, which the result
            // cannot borrow.
            Cow::Owned(bytes) => {
                let Decoded { mut form, error, schema_id, encoding, .. } =
                    content_decoder.decode_content(record, &bytes, style, scratch, tracker)?;
                // `Form::Stored` means that the content came back unchanged. It is not what Kafka
                // holds, so return it in `scratch` as `Form::Converted`.
                if form == Form::Stored {
                    *scratch = bytes;
                    form = Form::Converted;
                }
                Decoded { bytes: scratch, form, error, schema_id, encoding }
            }
        };
        // If the message advises changing a setting, call that setting what the program's users do.
        decoded.error = decoded.error.map(|error| self.with_setting_names(error));
        Ok(decoded)
    }

    /// Decodes the bytes of a [`Content`]. `self` must be its `content_decoder`. Content that does
    /// not decode is returned unchanged in `Ok`, with its error.
    #[inline]
    pub(super) fn decode_content<'a>(
        &self,
        record: &RecordView<'_>,
        content: &'a [u8],
        style: Style,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Decoded<'a>> {
        let source = match &self.kind {
            DecoderKind::Format(format) => {
                return Ok(format.decode_key_or_value(self.side, content, scratch, tracker));
            }
            DecoderKind::Schema(source) => Some(source),
            DecoderKind::Internal => None,
        };
        match self.visit(record, content, tracker, &mut JsonWriter::new(scratch, style, tracker)) {
            Ok(schema_id) => {
                let encoding = Some(source.map_or(internal::NAME, SchemaSource::name));
                Ok(Decoded { schema_id, encoding, ..Decoded::new(scratch, Form::Json) })
            }
            Err(error) if error.is_undecodable() => {
                let schema_id =
                    source.and_then(|it| it.named_id(self.decode_input(record, content, tracker)));
                Ok(Decoded { schema_id, ..Decoded::failed(content, error) })
            }
            Err(error) => Err(error),
        }
    }

    /// Decodes `content`, and reports each value in it to `visitor`. Returns the record's schema
    /// id, if it has one. If the decoder has a format, that must be JSON or MessagePack.
    #[inline]
    pub(super) fn visit(
        &self,
        record: &RecordView<'_>,
        content: &[u8],
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>> {
        let result = match &self.kind {
            DecoderKind::Schema(source) => {
                source.visit(self.decode_input(record, content, tracker), visitor)
            }
            DecoderKind::Format(format) => format.visit(content, tracker, visitor).map(|()| None),
            DecoderKind::Internal => {
                let result = internal::visit(self.side, record.key(), content, visitor);
                result.map(|()| None).map_err(Error::undecodable)
            }
        };
        result.map_err(|error| self.with_setting_names(error))
    }

    /// Bundles what a schema needs in order to decode `content`.
    #[inline]
    pub(super) fn decode_input<'r, 'a>(
        &self,
        record: &'r RecordView<'a>,
        content: &'a [u8],
        tracker: &'r MemoryTracker<'r>,
    ) -> DecodeInput<'r, 'a> {
        DecodeInput { record, side: self.side, framing: self.framing, stored: content, tracker }
    }
}
