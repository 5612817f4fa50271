//! The group that a record belongs to, as bytes that `cell` writes and reads back.

use super::cell::{self, Cell};
use super::decoder::{Decoder, Reading, with_scratch};
use super::decoders::Decoders;
use super::error::{Error, Result};
use super::field::{Field, Side, last_header};
use super::format::{Form, Format};
use super::json::canonical::{self, NO_ONE_SPELLING};
use super::memory::Meter;
use super::pointer::Pointer;
use crate::record::RecordView;

/// Sorts records into groups by their fields, as for `aggregate::Counts`.
///
/// A group is bytes that are equal only if the fields' values are, however those are spelt, and that
/// sort as the values do.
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

    /// Appends a record's group. A field that the record [plainly lacks](Decoder::find) is null. So
    /// is one that does not decode, which makes the group uncertain: the first such reason is given back.
    ///
    /// # Errors
    ///
    /// If the registry gives no answer, or the record needs more [memory](Decoder::memory).
    #[inline]
    pub fn write(&self, record: &RecordView<'_>, group: &mut Vec<u8>) -> Result<Option<Error>> {
        let mut unread = None;
        for (index, field) in self.fields.iter().enumerate() {
            let start = group.len();
            match self.write_field(field, record, group) {
                Ok(()) => {}
                Err(error) if error.is_undecodable() => {
                    unread.get_or_insert(error);
                    group.truncate(start);
                    cell::null(group);
                }
                Err(error) => return Err(error),
            }
            if index + 1 < self.fields.len() {
                cell::close(group, start);
            }
        }
        Ok(unread)
    }

    /// The fields' values in a group that [`write`](Self::write) made.
    pub fn cells(&self, group: &[u8]) -> Vec<Cell> {
        cell::cells(group, self.fields.len())
    }

    #[inline]
    fn write_field(&self, field: &Field, record: &RecordView<'_>, out: &mut Vec<u8>) -> Result<()> {
        let window = || self.decoders.side(Side::Key).window(record);
        match field {
            Field::Topic => cell::bytes(out, Some(record.topic().as_bytes())),
            Field::Partition => cell::integer(out, Some(record.partition().into())),
            Field::Offset => cell::integer(out, Some(record.offset())),
            Field::Time => cell::integer(out, record.timestamp()),
            Field::TimeBucket(length) => {
                let start = |time_ms| self.decoders.bucket_start(*length, time_ms);
                cell::integer(out, record.timestamp().map(start));
            }
            Field::Header(name) => match last_header(record, name) {
                Some(bytes) => {
                    let format = self.decoders.header_format(name.as_bytes());
                    self.on(Side::Value, |_, meter| write_spelt(format, bytes, out, meter))?;
                }
                None => cell::null(out),
            },
            Field::WindowStart => cell::integer(out, window().map(|it| it.start())),
            Field::WindowEnd => cell::integer(out, window().and_then(|it| it.end())),
            Field::Transaction => {
                cell::bytes(out, record.transaction().map(|it| it.name().as_bytes()))
            }
            Field::ProducerId => cell::integer(out, record.producer_id()),
            Field::Whole(side) => {
                self.on(*side, |it, meter| write_whole(it, record, out, meter))?
            }
            Field::Within(side, at) => {
                self.on(*side, |it, meter| write_json(it, at, record, out, meter))?
            }
        }
        Ok(())
    }

    #[inline]
    fn on(&self, side: Side, write: impl FnOnce(&Decoder, &Meter<'_>) -> Result<()>) -> Result<()> {
        let decoder = self.decoders.side(side);
        decoder
            .metered(|meter| write(decoder, meter))
            .map_err(|error| if error.is_undecodable() { error.within(side) } else { error })
    }
}

#[inline]
fn write_whole(
    decoder: &Decoder,
    record: &RecordView<'_>,
    out: &mut Vec<u8>,
    meter: &Meter<'_>,
) -> Result<()> {
    let Some(stored) = decoder.side().of(record) else {
        cell::null(out);
        return Ok(());
    };
    if decoder.is_stored_text(record, stored) {
        cell::bytes(out, Some(stored));
        return Ok(());
    }
    let inner = decoder.inner(stored)?;
    let content = match decoder.content(record, stored, meter) {
        Ok(content) => content,
        // With no format and no registry, it is shown as it is stored, and so is counted like that.
        Err(error) if error.is_undecodable() && decoder.is_auto && decoder.fallback.is_none() => {
            cell::bytes(out, Some(inner));
            return Ok(());
        }
        Err(error) => return Err(error),
    };
    let start = out.len();
    let written = match content.reader.reading {
        Reading::Format(format) if !format.has_parts() => {
            write_spelt(format, &content.bytes, out, meter)
        }
        _ if decoder.side() == Side::Key => write_key(decoder, record, out, meter),
        _ => write_json(decoder, &Pointer::default(), record, out, meter),
    };
    match written {
        // The same goes for plain text among JSON.
        Err(error) if error.is_undecodable() && decoder.is_plain_text(record) => {
            out.truncate(start);
            cell::bytes(out, Some(&content.bytes));
            Ok(())
        }
        written => written,
    }
}

/// As in a look-up, a null member counts as missing, so a key outlives the adding of a field.
fn write_key(
    decoder: &Decoder,
    record: &RecordView<'_>,
    out: &mut Vec<u8>,
    meter: &Meter<'_>,
) -> Result<()> {
    with_scratch(|scratch| {
        let json = decoder.locate(record, &Pointer::default(), scratch, meter)?.unwrap_or("null");
        let mut least = Vec::new();
        canonical::write_without_nulls(json, &mut least, meter)
            .and_then(|()| cell::json(out, str::from_utf8(&least).ok()?, meter))
            .ok_or_else(|| Error::undecodable(NO_ONE_SPELLING))
    })
}

#[inline]
fn write_spelt(format: Format, stored: &[u8], out: &mut Vec<u8>, meter: &Meter<'_>) -> Result<()> {
    if format == Format::String {
        cell::bytes(out, Some(stored));
        return Ok(());
    }
    with_scratch(|scratch| {
        let spelt = format.decode_metered(stored, scratch, meter);
        meter.add(spelt.bytes.len())?;
        match spelt.form {
            Form::Stored => cell::bytes(out, Some(stored)),
            _ => cell::text(out, spelt.bytes),
        }
        Ok(())
    })
}

#[inline]
fn write_json(
    decoder: &Decoder,
    pointer: &Pointer,
    record: &RecordView<'_>,
    out: &mut Vec<u8>,
    meter: &Meter<'_>,
) -> Result<()> {
    with_scratch(|scratch| {
        let json = decoder.locate(record, pointer, scratch, meter)?.unwrap_or("null");
        cell::json(out, json, meter).ok_or_else(|| Error::undecodable(NO_ONE_SPELLING))
    })
}
