//! The one rule for what a stored key or value holds, and which decoder reads that.
//!
//! All that shows, searches, compares or groups a record starts from its [`Content`].

use std::borrow::Cow;

use super::compression::Compression;
use super::decoder::{Decoder, Reading};
use super::error::{Error, Reason, Result, Setting};
use super::field::Side;
use super::format::Format;
use super::json;
use super::memory::Meter;
use super::schema;
use crate::batch::Records;
use crate::record::RecordView;

/// A key or a value without its window, decompressed, and in UTF-8 if it is text.
pub(super) struct Content<'a, 'd> {
    /// They are owned if they differ from the stored ones.
    pub(super) bytes: Cow<'a, [u8]>,
    /// The decoder that was asked, or its fallback.
    pub(super) reader: &'d Decoder,
}

impl Decoder {
    #[inline]
    pub(super) fn content<'a>(
        &self,
        record: &RecordView<'_>,
        stored: &'a [u8],
        meter: &Meter<'_>,
    ) -> Result<Content<'a, '_>> {
        let mut bytes = Cow::Borrowed(self.inner(stored)?);
        if let Some(compression) = self.compression(&bytes)
            && let Some(decompressed) = self.decompress(record, compression, &bytes, meter)?
        {
            bytes = decompressed.into();
        }
        let reader = self.reader(record, &bytes)?;
        if let Some(charset) = self.charset.filter(|_| reader.reads_text()) {
            // No byte becomes more than three.
            meter.add(3 * bytes.len())?;
            match charset.decode(&bytes) {
                Some(Cow::Borrowed(_)) => {}
                Some(Cow::Owned(text)) => bytes = text.into_bytes().into(),
                // Keys are often of several kinds.
                None if self.side() == Side::Key => {}
                None => return Err(Error::undecodable(format!("not {charset} text"))),
            }
        }
        Ok(Content { bytes, reader })
    }

    /// Whether this record's content is just its stored bytes, with no format to read them by.
    /// This is the quick test that spares most records all the rest.
    #[inline]
    pub(super) fn is_stored_text(&self, record: &RecordView<'_>, stored: &[u8]) -> bool {
        self.has_no_format()
            && (!self.is_auto
                || (self.compression(stored).is_none() && !self.names_schema(record, stored)))
    }

    /// Whether text is read as it is stored.
    #[inline]
    pub(super) fn has_no_format(&self) -> bool {
        matches!(self.reading, Reading::Format(Format::String))
            && self.windowing.is_none()
            && self.charset.is_none()
    }

    /// Whether the record's side is plain text where JSON is expected, and so certainly has no fields.
    #[cold]
    pub(super) fn is_plain_text(&self, record: &RecordView<'_>) -> bool {
        let Some(stored) = self.side().of(record) else { return false };
        let is_plain = self.memory.metered(|meter| {
            let Content { bytes, reader } = self.content(record, stored, meter)?;
            Ok(reader.reads_text() && json::is_plain_text(&bytes))
        });
        is_plain == Ok(true) && !schema::has_id_header(self.side(), record)
    }

    /// What is left without the window.
    #[inline]
    pub(super) fn inner<'a>(&self, stored: &'a [u8]) -> Result<&'a [u8]> {
        match self.windowing {
            Some(windowing) => Ok(windowing.split(stored)?.0),
            None => Ok(stored),
        }
    }

    #[inline]
    pub(super) fn reads_text(&self) -> bool {
        matches!(self.reading, Reading::Format(Format::String | Format::Json))
    }

    /// How a value seems to be compressed. The formats that spell bytes take them as they are.
    #[inline]
    pub(super) fn compression(&self, bytes: &[u8]) -> Option<Compression> {
        let compression = Compression::of(bytes)?;
        let looks_inside = match self.reading {
            Reading::Format(format) => self.is_auto || format.has_parts(),
            Reading::Schema(_) => true,
            Reading::Internal => false,
        };
        (looks_inside && self.side() == Side::Value).then_some(compression)
    }

    /// Gives `None` for text, Avro and the like that only begin as compressed bytes do.
    #[cold]
    fn decompress(
        &self,
        record: &RecordView<'_>,
        compression: Compression,
        bytes: &[u8],
        meter: &Meter<'_>,
    ) -> Result<Option<Vec<u8>>> {
        let decompressed = compression.decompress(bytes, meter)?;
        let is_damaged = decompressed.is_none()
            && self.reader(record, bytes)?.reads_text()
            && !json::is_plain_text(bytes);
        if is_damaged {
            return Err(Error::undecodable(format!("it is damaged {}", compression.name())));
        }
        Ok(decompressed)
    }

    #[inline]
    fn reader(&self, record: &RecordView<'_>, bytes: &[u8]) -> Result<&Self> {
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

    #[inline]
    pub(super) fn names_schema(&self, record: &RecordView<'_>, bytes: &[u8]) -> bool {
        let framing = match self.fallback.as_deref() {
            Some(Ok(fallback)) => fallback.framing,
            // Any bytes can be a GUID, and only a registry can tell whether they are one.
            None if bytes.starts_with(&[1]) => return schema::has_id_header(self.side(), record),
            _ => None,
        };
        schema::names_schema(self.side(), record, bytes, framing)
    }

    #[cold]
    fn no_registry(&self) -> Error {
        let reason = Reason::from("it seems to name a schema; see ").then(Setting::Registry);
        self.named(Error::undecodable(reason.then(" or ").then(Setting::Format)))
    }
}

/// False only if no record of a batch is compressed or names a schema, on the sides that are asked for.
#[inline]
pub(super) fn may_need_decoding(records: &Records<'_>, in_keys: bool, in_values: bool) -> bool {
    let is_encoded =
        |value: &[u8]| schema::may_have_prefix(value) || Compression::of(value).is_some();
    records.may_have(
        |key, value| (in_keys && schema::may_have_prefix(key)) || (in_values && is_encoded(value)),
        |name| schema::is_id_header(Side::Key, name) || schema::is_id_header(Side::Value, name),
    )
}
