//! Computes the group that a record is counted in, from some of its fields. A group is encoded as
//! one *cell* for each field, and the `cell` module defines a cell's bytes.

use super::cell::{self, Cell};
use super::decoder::{Decoder, DecoderKind, with_scratch};
use super::decoders::Decoders;
use super::error::{Error, Result};
use super::field::{Field, Side, last_header};
use super::format::{Form, Format};
use super::json::canonical::{self, NO_CANONICAL_FORM};
use super::memory::MemoryTracker;
use super::pointer::Pointer;
use crate::record::RecordView;

/// Sorts records into groups by their fields, as for `aggregate::Counts`.
///
/// A group is a byte string. Two groups are equal only if the fields' values are equal, in whatever
/// notation they are stored, and groups sort as the values do.
#[derive(Clone, Debug)]
pub struct Grouping {
    fields: Vec<Field>,
    decoders: Decoders,
}

impl Grouping {
    /// Groups by these fields, as these decoders read them.
    pub fn new(fields: impl IntoIterator<Item = Field>, decoders: &Decoders) -> Self {
        Self { fields: fields.into_iter().collect(), decoders: decoders.clone() }
    }

    /// Appends a record's group to `group`.
    ///
    /// A field that the record [certainly does not have](Decoder::find) is null. A field that does
    /// not decode is also null, but makes the group uncertain. The result is then
    /// `Ok(Some(error))`, with the error of the first such field. It is `Ok(None)` if the group is
    /// certain.
    ///
    /// # Errors
    ///
    /// If the registry gives no answer, or the record needs more [memory](Decoder::memory).
    #[inline]
    pub fn write(&self, record: &RecordView<'_>, group: &mut Vec<u8>) -> Result<Option<Error>> {
        let mut first_error = None;
        for (index, field) in self.fields.iter().enumerate() {
            let start = group.len();
            match self.write_field(field, record, group) {
                Ok(()) => {}
                Err(error) if error.is_undecodable() => {
                    first_error.get_or_insert(error);
                    group.truncate(start);
                    cell::write_null(group);
                }
                Err(error) => return Err(error),
            }
            if index + 1 < self.fields.len() {
                cell::terminate(group, start);
            }
        }
        Ok(first_error)
    }

    /// The fields' values in a group that [`write`](Self::write) made.
    pub fn cells(&self, group: &[u8]) -> Vec<Cell> {
        cell::parse_group(group, self.fields.len())
    }

    #[inline]
    fn write_field(&self, field: &Field, record: &RecordView<'_>, out: &mut Vec<u8>) -> Result<()> {
        let window = || self.decoders.side(Side::Key).window(record);
        match field {
            Field::Topic => cell::write_bytes(out, Some(record.topic().as_bytes())),
            Field::Partition => cell::write_integer(out, Some(record.partition().into())),
            Field::Offset => cell::write_integer(out, Some(record.offset())),
            Field::Time => cell::write_integer(out, record.timestamp()),
            Field::TimeBucket(length) => {
                let start = |time_ms| self.decoders.bucket_start(*length, time_ms);
                cell::write_integer(out, record.timestamp().map(start));
            }
            Field::Header(name) => match last_header(record, name) {
                Some(bytes) => {
                    let format = self.decoders.header_format(name.as_bytes());
                    // Headers have no decoder, so they use the value decoder's memory limit.
                    self.with_decoder(Side::Value, |_, tracker| {
                        write_formatted(format, bytes, out, tracker)
                    })?;
                }
                None => cell::write_null(out),
            },
            Field::WindowStart => cell::write_integer(out, window().map(|it| it.start())),
            Field::WindowEnd => cell::write_integer(out, window().and_then(|it| it.end())),
            Field::Transaction => {
                cell::write_bytes(out, record.transaction().map(|it| it.name().as_bytes()))
            }
            Field::ProducerId => cell::write_integer(out, record.producer_id()),
            Field::Whole(side) => {
                self.with_decoder(*side, |it, tracker| write_whole(it, record, out, tracker))?
            }
            Field::Within(side, pointer) => self
                .with_decoder(*side, |it, tracker| write_json(it, pointer, record, out, tracker))?,
        }
        Ok(())
    }

    /// Calls `write` with the decoder of keys or of values, under that decoder's memory limit. If
    /// the bytes do not decode, `key: ` or `value: ` is put before the error's message.
    #[inline]
    fn with_decoder(
        &self,
        side: Side,
        write: impl FnOnce(&Decoder, &MemoryTracker<'_>) -> Result<()>,
    ) -> Result<()> {
        let decoder = self.decoders.side(side);
        decoder
            .with_memory_limit(|tracker| write(decoder, tracker))
            .map_err(|error| if error.is_undecodable() { error.within(side) } else { error })
    }
}

/// Appends the cell for a whole key or value.
#[inline]
fn write_whole(
    decoder: &Decoder,
    record: &RecordView<'_>,
    out: &mut Vec<u8>,
    tracker: &MemoryTracker<'_>,
) -> Result<()> {
    let Some(stored) = decoder.side().of(record) else {
        cell::write_null(out);
        return Ok(());
    };
    if decoder.is_stored_text(record, stored) {
        cell::write_bytes(out, Some(stored));
        return Ok(());
    }
    let unwindowed = decoder.without_window(stored)?;
    // The content is the key or value after decompression and conversion to UTF-8.
    let content = match decoder.content(record, stored, tracker) {
        Ok(content) => content,
        // With no format and no registry, a record that does not decode is shown as it is stored,
        // so it is grouped by those bytes too.
        Err(error) if error.is_undecodable() && decoder.is_auto && decoder.fallback.is_none() => {
            cell::write_bytes(out, Some(unwindowed));
            return Ok(());
        }
        Err(error) => return Err(error),
    };
    let start = out.len();
    let written = match content.content_decoder.kind {
        DecoderKind::Format(format) if !format.decodes_to_json() => {
            write_formatted(format, &content.bytes, out, tracker)
        }
        _ if decoder.side() == Side::Key => write_key(decoder, record, out, tracker),
        _ => write_json(decoder, &Pointer::default(), record, out, tracker),
    };
    match written {
        // Plain text where JSON is expected is grouped by its bytes.
        Err(error) if error.is_undecodable() && decoder.is_plain_text(record) => {
            out.truncate(start);
            cell::write_bytes(out, Some(&content.bytes));
            Ok(())
        }
        written => written,
    }
}

/// Appends the cell for a key that decodes to JSON. As in a key look-up, a null member counts as
/// missing, so that a key stays the same when its schema gains an optional field.
fn write_key(
    decoder: &Decoder,
    record: &RecordView<'_>,
    out: &mut Vec<u8>,
    tracker: &MemoryTracker<'_>,
) -> Result<()> {
    with_scratch(|scratch| {
        let json = decoder.locate(record, &Pointer::default(), scratch, tracker)?.unwrap_or("null");
        let mut without_nulls = Vec::new();
        canonical::write_without_nulls(json, &mut without_nulls, tracker)
            .and_then(|()| cell::write_json(out, str::from_utf8(&without_nulls).ok()?, tracker))
            .ok_or_else(|| Error::undecodable(NO_CANONICAL_FORM))
    })
}

/// Appends the cell for bytes in a format such as hex or int64. Bytes that do not suit the format
/// are written as they are.
#[inline]
fn write_formatted(
    format: Format,
    stored: &[u8],
    out: &mut Vec<u8>,
    tracker: &MemoryTracker<'_>,
) -> Result<()> {
    if format == Format::String {
        cell::write_bytes(out, Some(stored));
        return Ok(());
    }
    with_scratch(|scratch| {
        let decoded = format.decode_with_limit(stored, scratch, tracker);
        tracker.add(decoded.bytes.len())?;
        match decoded.form {
            Form::Stored => cell::write_bytes(out, Some(stored)),
            _ => cell::write_text(out, decoded.bytes),
        }
        Ok(())
    })
}

/// Appends the cell for the field at `pointer`.
#[inline]
fn write_json(
    decoder: &Decoder,
    pointer: &Pointer,
    record: &RecordView<'_>,
    out: &mut Vec<u8>,
    tracker: &MemoryTracker<'_>,
) -> Result<()> {
    with_scratch(|scratch| {
        let json = decoder.locate(record, pointer, scratch, tracker)?.unwrap_or("null");
        cell::write_json(out, json, tracker).ok_or_else(|| Error::undecodable(NO_CANONICAL_FORM))
    })
}
