//! Computes the group that a record is counted in, from some of its fields. A group is encoded as
//! one *cell* for each field, and the `cell` module defines a cell's bytes.

use super::cell::{self, Cell};
use super::decoder::{Decoder, DecoderKind, with_scratch};
use super::decoders::Decoders;
use super::error::{Error, Result};
use super::field::{Field, Side, last_header};
use super::find_all::{FoundFields, PointerSet, with_field_buffer};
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
    /// The pointers among `fields` that lead into the key, and those that lead into the value.
    pointers: [Option<PointerSet>; 2],
    decoders: Decoders,
}

/// The fields that have been found in a record's key or value, and the memory that they take.
#[derive(Clone, Copy)]
struct Found<'a> {
    fields: &'a FoundFields<'a>,
    tracker: &'a MemoryTracker<'a>,
    /// The position in `fields` of the next one to write.
    next: usize,
}

impl Grouping {
    /// Groups by these fields, as these decoders read them.
    pub fn new(fields: impl IntoIterator<Item = Field>, decoders: &Decoders) -> Self {
        let fields = Vec::from_iter(fields);
        let pointers = [Side::Key, Side::Value].map(|wanted| {
            let pointers = Vec::from_iter(fields.iter().filter_map(|field| match field {
                Field::Within(side, pointer) if *side == wanted => Some(pointer.clone()),
                _ => None,
            }));
            (!pointers.is_empty()).then(|| pointers.into_iter().collect())
        });
        Self { fields, pointers, decoders: decoders.clone() }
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
        self.with_found(Side::Key, record, |in_key| {
            self.with_found(Side::Value, record, |in_value| {
                self.write_cells(record, [in_key, in_value], group)
            })
        })
    }

    /// Calls `work` with the fields of the key or of the value, or with `None` if none is needed.
    #[inline]
    fn with_found<T>(
        &self,
        side: Side,
        record: &RecordView<'_>,
        work: impl FnOnce(Option<Found<'_>>) -> Result<T>,
    ) -> Result<T> {
        let Some(pointers) = &self.pointers[usize::from(side == Side::Value)] else {
            return work(None);
        };
        let decoder = self.decoders.side(side);
        decoder.with_memory_limit(|tracker| {
            with_field_buffer(side, |buffer| {
                let fields = &decoder.locate_all(record, pointers, buffer, tracker)?;
                work(Some(Found { fields, tracker, next: 0 }))
            })
        })
    }

    #[inline]
    fn write_cells(
        &self,
        record: &RecordView<'_>,
        mut found: [Option<Found<'_>>; 2],
        group: &mut Vec<u8>,
    ) -> Result<Option<Error>> {
        let mut first_error = None;
        for (index, field) in self.fields.iter().enumerate() {
            let start = group.len();
            match self.write_field(field, record, &mut found, group) {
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
    fn write_field(
        &self,
        field: &Field,
        record: &RecordView<'_>,
        found: &mut [Option<Found<'_>>; 2],
        out: &mut Vec<u8>,
    ) -> Result<()> {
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
            Field::Within(side, _) => {
                let found = found[usize::from(*side == Side::Value)].as_mut();
                let Found { fields, tracker, next } = found.expect("the side has a pointer");
                *next += 1;
                let written =
                    fields.json(*next - 1).and_then(|json| write_json(json, out, tracker));
                written.map_err(|error| error.within(side))?;
            }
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
        _ => with_scratch(|scratch| {
            write_json(decoder.locate(record, Pointer::whole(), scratch, tracker)?, out, tracker)
        }),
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
        let json = decoder.locate(record, Pointer::whole(), scratch, tracker)?.unwrap_or("null");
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

/// Appends the cell for a field, which is null if the field is missing.
#[inline]
fn write_json(json: Option<&str>, out: &mut Vec<u8>, tracker: &MemoryTracker<'_>) -> Result<()> {
    cell::write_json(out, json.unwrap_or("null"), tracker)
        .ok_or_else(|| Error::undecodable(NO_CANONICAL_FORM))
}
