//! `--count-by`: the group that a record belongs to.
//!
//! The library counts groups as bytes, which `cell` writes and reads back.

mod cell;
mod unread;

use kseek::{RecordView, Summary};

pub(crate) use self::cell::{Cell, cells};
use self::unread::Unread;
use crate::decode::{Decoded, Decoder, Decoders, Form};
use crate::flags::field::Field;
use crate::search::json::Pointer;

const NO_ONE_SPELLING: &str =
    "JSON with half a surrogate pair, a huge exponent or very deep nesting";

pub(crate) struct Grouping {
    fields: Vec<Field>,
    decoders: Decoders,
    unread: Unread,
}

impl Grouping {
    pub(crate) fn new(fields: &[Field], decoders: &Decoders) -> Self {
        Self { fields: fields.into(), decoders: decoders.clone(), unread: Unread::default() }
    }

    /// Writes a record's group. An error means that nothing can be known of it, as when a registry
    /// is down.
    #[inline]
    pub(crate) fn write(&self, record: &RecordView<'_>, group: &mut Vec<u8>) -> Result<(), String> {
        for (index, field) in self.fields.iter().enumerate() {
            let start = group.len();
            self.write_field(field, record, group)?;
            if index + 1 < self.fields.len() {
                cell::close(group, start);
            }
        }
        Ok(())
    }

    /// Where the answer's first records that did not decode are, and why.
    pub(crate) fn unread(&self, summary: &Summary) -> Option<String> {
        self.unread.describe(summary)
    }

    #[inline]
    fn write_field(
        &self,
        field: &Field,
        record: &RecordView<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let Decoders { key, value } = &self.decoders;
        match field {
            Field::Topic => cell::bytes(out, Some(record.topic().as_bytes())),
            Field::Partition => cell::integer(out, Some(record.partition().into())),
            Field::Offset => cell::integer(out, Some(record.offset())),
            Field::Time => cell::integer(out, record.timestamp()),
            Field::TimeBucket { millis } => {
                let start = |time: i64| time.saturating_sub(time.rem_euclid(*millis));
                cell::integer(out, record.timestamp().map(start));
            }
            Field::Header(name) => {
                let last = record.headers().filter(|it| it.key() == name.as_bytes()).last();
                cell::bytes(out, last.and_then(|header| header.value()));
            }
            Field::Key(pointer) => self.write_side(key, pointer.as_ref(), record, out)?,
            Field::Value(pointer) => self.write_side(value, pointer.as_ref(), record, out)?,
        }
        Ok(())
    }

    #[inline]
    fn write_side(
        &self,
        decoder: &Decoder,
        pointer: Option<&Pointer>,
        record: &RecordView<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let start = out.len();
        let written = decoder.with_fields(record, |Decoded { bytes, form }| {
            let json = |out: &mut Vec<u8>, pointer: &Pointer| {
                let found = pointer.find(bytes).map_err(|_| decoder.why_no_fields())?;
                cell::json(out, found.unwrap_or("null")).ok_or_else(|| NO_ONE_SPELLING.to_owned())
            };
            match (form, pointer) {
                (Form::Failed(reason), _) => return Err(reason),
                (Form::Stored, None) => cell::bytes(out, Some(bytes)),
                (Form::Text(_), None) => cell::text(out, bytes),
                (Form::Json(_), None) => json(out, &Pointer::default())?,
                (_, Some(_)) if bytes.is_empty() => cell::null(out),
                (_, Some(pointer)) => json(out, pointer)?,
            }
            Ok(())
        })?;
        match written {
            Some(Ok(())) => {}
            None => cell::null(out),
            Some(Err(reason)) => {
                self.unread.enter(record, decoder.side(), &reason);
                out.truncate(start);
                cell::null(out);
            }
        }
        Ok(())
    }
}
