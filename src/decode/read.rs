//! Reading one side of a record whole.

use std::borrow::Cow;

use super::content::Content;
use super::decoder::{Decoder, Reading, with_position};
use super::error::{Error, Result};
use super::format::{Decoded, Form};
use super::internal;
use super::memory::Meter;
use super::schema::{SchemaId, Source, Subject};
use super::visit::{Style, Visitor, Writer};
use super::window::Window;
use crate::record::RecordView;

impl Decoder {
    /// Whether the record seems to name a registry's schema, whose id is seldom large.
    pub fn looks_framed(&self, record: &RecordView<'_>) -> bool {
        self.side.of(record).is_some_and(|stored| self.names_schema(record, stored))
    }

    /// The record's window, if the decoder has a [windowing](Self::windowing) and there is room for one.
    #[inline]
    pub fn window(&self, record: &RecordView<'_>) -> Option<Window> {
        Some(self.windowing?.split(self.side.of(record)?).ok()?.1)
    }

    /// Decodes the record's side, or gives `None` if that is null. The result may lie in `scratch`.
    ///
    /// What does not decode comes as it is stored, with its [reason](Decoded::error).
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
        self.metered(|meter| self.read(record, stored, Style::Shown, scratch, meter).map(Some))
            .map_err(|error| with_position(error, record))
    }

    /// As [`decode`](Self::decode), in any style.
    pub(super) fn read<'a>(
        &self,
        record: &RecordView<'a>,
        stored: &'a [u8],
        style: Style,
        scratch: &'a mut Vec<u8>,
        meter: &Meter<'_>,
    ) -> Result<Decoded<'a>> {
        let Content { bytes, reader } = match self.content(record, stored, meter) {
            Ok(content) => content,
            Err(error) if error.is_undecodable() => {
                return Ok(Decoded::failed(self.inner(stored).unwrap_or(stored), error));
            }
            Err(error) => return Err(error),
        };
        let mut decoded = match bytes {
            Cow::Borrowed(bytes) => reader.read_bytes(record, bytes, style, scratch, meter)?,
            Cow::Owned(bytes) => {
                let Decoded { mut form, error, schema_id, encoding, .. } =
                    reader.read_bytes(record, &bytes, style, scratch, meter)?;
                if form == Form::Stored {
                    (*scratch, form) = (bytes, Form::Converted);
                }
                Decoded { bytes: scratch, form, error, schema_id, encoding }
            }
        };
        decoded.error = decoded.error.map(|error| self.named(error));
        Ok(decoded)
    }

    /// Decodes a [`Content`] whose reader this is.
    #[inline]
    pub(super) fn read_bytes<'a>(
        &self,
        record: &RecordView<'_>,
        inner: &'a [u8],
        style: Style,
        scratch: &'a mut Vec<u8>,
        meter: &Meter<'_>,
    ) -> Result<Decoded<'a>> {
        let source = match &self.reading {
            Reading::Format(format) => {
                return Ok(format.decode_side(self.side, inner, scratch, meter));
            }
            Reading::Schema(source) => Some(source),
            Reading::Internal => None,
        };
        match self.visit(record, inner, meter, &mut Writer::new(scratch, style, meter)) {
            Ok(schema_id) => {
                let encoding = Some(source.map_or(internal::NAME, Source::name));
                Ok(Decoded { schema_id, encoding, ..Decoded::new(scratch, Form::Json) })
            }
            Err(error) if error.is_undecodable() => {
                let schema_id =
                    source.and_then(|it| it.named_id(self.subject(record, inner, meter)));
                Ok(Decoded { schema_id, ..Decoded::failed(inner, error) })
            }
            Err(error) => Err(error),
        }
    }

    /// Tells a visitor of a key or value that has parts.
    #[inline]
    pub(super) fn visit(
        &self,
        record: &RecordView<'_>,
        inner: &[u8],
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>> {
        let visited = match &self.reading {
            Reading::Schema(source) => source.visit(self.subject(record, inner, meter), visitor),
            Reading::Format(format) => format.visit(inner, meter, visitor).map(|()| None),
            Reading::Internal => {
                let visited = internal::visit(self.side, record.key(), inner, visitor);
                visited.map(|()| None).map_err(Error::undecodable)
            }
        };
        visited.map_err(|error| self.named(error))
    }

    #[inline]
    pub(super) fn subject<'r, 'a>(
        &self,
        record: &'r RecordView<'a>,
        stored: &'a [u8],
        meter: &'r Meter<'r>,
    ) -> Subject<'r, 'a> {
        Subject { record, side: self.side, framing: self.framing, stored, meter }
    }
}
