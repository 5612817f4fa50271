//! Finding one field of a key or a value.

use std::borrow::Cow;

use super::connect::Envelope;
use super::content::Content;
use super::decoder::{Decoder, Reading, with_position};
use super::error::{Error, Reason, Result, Setting};
use super::finder::{Finder, Located};
use super::format::Format;
use super::json;
use super::json::node::Node;
use super::json::tokens::NotJson;
use super::memory::Meter;
use super::pointer::{Pointer, Typed};
use crate::record::RecordView;

impl Decoder {
    /// One field of the record's side, if it has it. The result may lie in `scratch`.
    ///
    /// The rest is checked but not converted, so a record decodes for every field or for none. One
    /// that does not is searched as it is stored, in case that is JSON. Where JSON is expected,
    /// plain text such as `<html>` has no fields, which is no error.
    ///
    /// # Errors
    ///
    /// If the record may have the field but does not decode, if it needs more
    /// [memory](Self::memory), or if the registry gives no answer.
    pub fn find<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Node<'a>>> {
        Ok(self.find_typed(record, pointer, scratch)?.map(|typed| typed.node))
    }

    /// As [`find`](Self::find), with what a schema says of the field.
    pub(super) fn find_typed<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Typed<'a>>> {
        self.metered(|meter| self.typed(record, pointer, scratch, meter)).or_else(|error| {
            let stored = self.as_stored(record, pointer, &error);
            stored.map(|node| Some(node.into())).ok_or_else(|| with_position(error, record))
        })
    }

    /// As [`find_typed`](Self::find_typed), for a record that decodes.
    #[inline]
    pub(super) fn typed<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        meter: &Meter<'_>,
    ) -> Result<Option<Typed<'a>>> {
        let Some(Located { json, time, base64 }) =
            self.locate_typed(record, pointer, scratch, meter)?
        else {
            return Ok(None);
        };
        meter.add(Node::copied_bytes(json))?;
        let node = Node::of(json).map_err(|NotJson| self.named(no_fields()))?;
        Ok(Some(Typed { node, time, base64 }))
    }

    /// The field in the stored bytes of a record that failed to decode.
    #[cold]
    pub(super) fn as_stored<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        failure: &Error,
    ) -> Option<Node<'a>> {
        let stored = self.side().of(record).filter(|_| failure.is_undecodable())?;
        Node::of(pointer.find(stored).ok()??).ok()
    }

    /// The JSON of a field, with decimals as numbers.
    #[inline]
    pub(super) fn locate<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        meter: &Meter<'_>,
    ) -> Result<Option<&'a str>> {
        Ok(self.locate_typed(record, pointer, scratch, meter)?.map(|located| located.json))
    }

    #[inline]
    fn locate_typed<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        meter: &Meter<'_>,
    ) -> Result<Option<Located<'a>>> {
        let Some(stored) = self.side().of(record) else { return Ok(None) };
        let found =
            self.content(record, stored, meter).and_then(|Content { bytes, reader }| match bytes {
                Cow::Borrowed(bytes) => reader.locate_in(record, bytes, pointer, scratch, meter),
                Cow::Owned(bytes) => {
                    let mut own = Vec::new();
                    let Some(Located { json, time, base64 }) =
                        reader.locate_in(record, &bytes, pointer, &mut own, meter)?
                    else {
                        return Ok(None);
                    };
                    meter.add(json.len())?;
                    json.as_bytes().clone_into(scratch);
                    Ok(str::from_utf8(scratch).ok().map(|json| Located { json, time, base64 }))
                }
            });
        // Text that was cut off at the limit is not valid JSON.
        meter.check()?;
        found.or_else(|error| {
            let is_field = !pointer.steps.is_empty();
            if is_field && error.is_undecodable() && self.is_plain_text(record) {
                return Ok(None);
            }
            Err(self.named(error))
        })
    }

    /// Finds a field in a [`Content`] whose reader this is.
    #[inline]
    fn locate_in<'a>(
        &self,
        record: &RecordView<'_>,
        bytes: &'a [u8],
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        meter: &Meter<'_>,
    ) -> Result<Option<Located<'a>>> {
        if pointer.is_in_payload()
            && self.reads_text()
            && let Some(envelope) = Envelope::of(bytes, meter)?
        {
            let mut finder = Finder::new(&pointer.steps, scratch, meter);
            return envelope.visit(&mut finder).map(|()| finder.found());
        }
        let in_json = |json: &'a [u8]| pointer.find(json).map(|found| found.map(Located::plain));
        let in_text = |text: &'a [u8]| match text {
            [] => Ok(None),
            _ => in_json(text).map_err(|NotJson| no_fields()),
        };
        match self.reading {
            Reading::Format(Format::String) => in_text(bytes),
            Reading::Format(format) if !format.has_parts() => {
                let decoded = format.decode_side(self.side(), bytes, scratch, meter);
                decoded.error.map_or_else(|| in_text(decoded.bytes), Err)
            }
            Reading::Format(Format::Json) => {
                in_json(bytes).map_err(|NotJson| Error::undecodable(json::fault(bytes)))
            }
            _ => {
                let mut finder = Finder::new(&pointer.steps, scratch, meter);
                self.visit(record, bytes, meter, &mut finder).map(|_| finder.found())
            }
        }
    }
}

#[cold]
pub(super) fn no_fields() -> Error {
    Error::undecodable(Reason::from("not JSON, so it has no fields; see ").then(Setting::Format))
}
