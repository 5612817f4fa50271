//! Finds out what a stored key or value holds, and which decoder reads it.
//!
//! The stored bytes, which are those that Kafka holds, go through these steps: a Kafka Streams
//! window is removed from their end, a compressed value is decompressed, a decoder is chosen, and
//! text is converted to UTF-8. The result is a [`Content`]. All code that shows, searches, compares
//! or groups records starts from a `Content`, and so sees the same bytes.
//!
//! A record *names a schema* if it has a schema id in its first bytes or in a header. An automatic
//! decoder, which was given no format, hands such a record to its *fallback*: a second decoder,
//! which usually has a schema registry.

use std::borrow::Cow;

use super::compression::Compression;
use super::decoder::{Decoder, DecoderKind};
use super::error::{Error, Reason, Result, Setting};
use super::field::Side;
use super::format::Format;
use super::json;
use super::memory::MemoryTracker;
use super::schema;
use crate::batch::Records;
use crate::record::RecordView;

/// A key or a value without its window, decompressed, and in UTF-8 if it is text.
pub(super) struct Content<'a, 'd> {
    /// The content, which is owned if it was decompressed or converted.
    pub(super) bytes: Cow<'a, [u8]>,
    /// The decoder for `bytes`: the one whose [`content`](Decoder::content) was called, or its
    /// fallback.
    pub(super) content_decoder: &'d Decoder,
}

impl Decoder {
    /// The content of `stored`, which is the key or the value of `record`.
    #[inline]
    pub(super) fn content<'a>(
        &self,
        record: &RecordView<'_>,
        stored: &'a [u8],
        tracker: &MemoryTracker<'_>,
    ) -> Result<Content<'a, '_>> {
        let mut bytes = Cow::Borrowed(self.without_window(stored)?);
        if let Some(compression) = self.compression(&bytes)
            && let Some(decompressed) = self.decompress(record, compression, &bytes, tracker)?
        {
            bytes = decompressed.into();
        }
        let content_decoder = self.decoder_for(record, &bytes)?;
        if let Some(charset) = self.charset
            && content_decoder.reads_text()
        {
            // No stored byte becomes more than three bytes of UTF-8.
            tracker.add(3 * bytes.len())?;
            match charset.decode(&bytes) {
                Some(Cow::Borrowed(_)) => {}
                Some(Cow::Owned(text)) => bytes = text.into_bytes().into(),
                // A topic's keys are often of several kinds, so a key that is not text stays as it
                // is.
                None if self.side() == Side::Key => {}
                None => return Err(Error::undecodable(format!("not {charset} text"))),
            }
        }
        Ok(Content { bytes, content_decoder })
    }

    /// Whether the content is just the stored bytes, with nothing to decode. Most records pass this
    /// quick test, and so skip [`content`](Self::content).
    #[inline]
    pub(super) fn is_stored_text(&self, record: &RecordView<'_>, stored: &[u8]) -> bool {
        self.has_no_format()
            && (!self.is_auto
                || (self.compression(stored).is_none() && !self.names_schema(record, stored)))
    }

    /// Whether the decoder has the default format, [`Format::String`], and no window or charset.
    #[inline]
    pub(super) fn has_no_format(&self) -> bool {
        matches!(self.kind, DecoderKind::Format(Format::String))
            && self.windowing.is_none()
            && self.charset.is_none()
    }

    /// Whether the record's key or value is plain text, such as `<html>`, where JSON is expected.
    /// Such a record certainly has no fields, unlike one with damaged JSON or binary data.
    #[cold]
    pub(super) fn is_plain_text(&self, record: &RecordView<'_>) -> bool {
        let Some(stored) = self.side().of(record) else { return false };
        let is_plain = self.memory.with_memory_limit(|tracker| {
            let Content { bytes, content_decoder } = self.content(record, stored, tracker)?;
            Ok(content_decoder.reads_text() && json::is_plain_text(&bytes))
        });
        is_plain == Ok(true) && !schema::has_id_header(self.side(), record)
    }

    /// The stored bytes without the Kafka Streams window at their end, if the decoder expects one.
    #[inline]
    pub(super) fn without_window<'a>(&self, stored: &'a [u8]) -> Result<&'a [u8]> {
        match self.windowing {
            Some(windowing) => Ok(windowing.split(stored)?.0),
            None => Ok(stored),
        }
    }

    /// Whether the decoder expects text, which may be JSON.
    #[inline]
    pub(super) fn reads_text(&self) -> bool {
        matches!(self.kind, DecoderKind::Format(Format::String | Format::Json))
    }

    /// The compression that a value seems to have, if this decoder decompresses values. Formats
    /// such as hex and int64 take the bytes as they are.
    #[inline]
    pub(super) fn compression(&self, bytes: &[u8]) -> Option<Compression> {
        let compression = Compression::of(bytes)?;
        let looks_inside = match self.kind {
            DecoderKind::Format(format) => self.is_auto || format.decodes_to_json(),
            DecoderKind::Schema(_) => true,
            DecoderKind::Internal => false,
        };
        (looks_inside && self.side() == Side::Value).then_some(compression)
    }

    /// Decompresses a value. If that fails, the value may only happen to begin like compressed
    /// data, as text or Avro can, and the result is `None`. But binary data where text is expected
    /// is taken to be damaged, which is an error.
    #[cold]
    fn decompress(
        &self,
        record: &RecordView<'_>,
        compression: Compression,
        bytes: &[u8],
        tracker: &MemoryTracker<'_>,
    ) -> Result<Option<Vec<u8>>> {
        let decompressed = compression.decompress(bytes, tracker)?;
        let is_damaged = decompressed.is_none()
            && self.decoder_for(record, bytes)?.reads_text()
            && !json::is_plain_text(bytes);
        if is_damaged {
            return Err(Error::undecodable(format!("it is damaged {}", compression.name())));
        }
        Ok(decompressed)
    }

    /// The decoder for these bytes: the fallback if they name a schema, and otherwise this decoder.
    #[inline]
    fn decoder_for(&self, record: &RecordView<'_>, bytes: &[u8]) -> Result<&Self> {
        if !(self.is_auto && self.names_schema(record, bytes)) {
            return Ok(self);
        }
        match self.fallback.as_deref() {
            Some(fallback) => fallback.as_ref().map_err(Error::clone),
            // JSON Schema with its id in a header needs no registry.
            None if json::is_composite(bytes) => Ok(self),
            None => Err(self.no_registry()),
        }
    }

    /// Whether the bytes begin with a schema id, or one of the record's headers has one.
    #[inline]
    pub(super) fn names_schema(&self, record: &RecordView<'_>, bytes: &[u8]) -> bool {
        (schema::may_have_prefix(bytes) || record.headers().len() > 0)
            && self.has_schema_id(record, bytes)
    }

    fn has_schema_id(&self, record: &RecordView<'_>, bytes: &[u8]) -> bool {
        let framing = match self.fallback.as_deref() {
            Some(Ok(fallback)) => fallback.framing,
            // A first byte of 1 announces a GUID. Any 16 bytes can be a GUID, so with no registry
            // to ask, only a header counts.
            None if bytes.starts_with(&[1]) => return schema::has_id_header(self.side(), record),
            _ => None,
        };
        schema::names_schema(self.side(), record, bytes, framing)
    }

    #[cold]
    fn no_registry(&self) -> Error {
        let reason = Reason::from("it seems to name a schema; see ").then(Setting::Registry);
        self.with_setting_names(Error::undecodable(reason.then(" or ").then(Setting::Format)))
    }
}

/// Whether some record of a batch may be compressed or name a schema. Keys are examined if
/// `in_keys` is set, and values if `in_values` is. A header with a schema id counts in either case.
#[inline]
pub(super) fn may_need_decoding(records: &Records<'_>, in_keys: bool, in_values: bool) -> bool {
    let is_encoded =
        |value: &[u8]| schema::may_have_prefix(value) || Compression::of(value).is_some();
    records.may_have(
        |key, value| (in_keys && schema::may_have_prefix(key)) || (in_values && is_encoded(value)),
        |name| schema::is_id_header(Side::Key, name) || schema::is_id_header(Side::Value, name),
    )
}
