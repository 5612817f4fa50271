//! Finds one field of a key or a value, by its JSON pointer.
//!
//! `stored` is a key or value as Kafka holds it. Its *content* is what is left after removing any
//! Kafka Streams window, decompressing, and converting text to UTF-8. The `locate` methods return a
//! field as JSON text, and the `find` methods parse that into a [`Node`]. The `_typed` methods also
//! return what a schema says about the field: that it is a time or a decimal.

use std::borrow::Cow;

use super::connect::Envelope;
use super::content::Content;
use super::decoder::{Decoder, DecoderKind, with_position};
use super::error::{Error, Reason, Result, Setting};
use super::field_visitor::{FieldJson, FieldVisitor};
use super::format::Format;
use super::json;
use super::json::node::Node;
use super::json::tokens::NotJson;
use super::memory::MemoryTracker;
use super::pointer::{Pointer, TypedNode};
use crate::record::RecordView;

impl Decoder {
    /// Finds a field in the record's key or value. Returns `None` if there is no such field. The
    /// result may borrow from `scratch`.
    ///
    /// The other fields are validated but not converted, so whether a record decodes does not
    /// depend on the field. If the record does not decode, the field is looked for in the stored
    /// bytes, in case those are JSON. Where JSON is expected, plain text such as `<html>` has no
    /// fields, which is not an error.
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

    /// Like [`find`](Self::find), but also returns what a schema says about the field.
    pub(super) fn find_typed<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<TypedNode<'a>>> {
        self.with_memory_limit(|tracker| self.find_decoded(record, pointer, scratch, tracker))
            .or_else(|error| {
                let stored = self.find_in_stored(record, pointer, &error);
                stored.map(|node| Some(node.into())).ok_or_else(|| with_position(error, record))
            })
    }

    /// Like [`find_typed`](Self::find_typed), but does not try the stored bytes if the record does
    /// not decode.
    #[inline]
    pub(super) fn find_decoded<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Option<TypedNode<'a>>> {
        let Some(FieldJson { json, time, base64 }) =
            self.locate_typed(record, pointer, scratch, tracker)?
        else {
            return Ok(None);
        };
        tracker.add(Node::copied_bytes(json))?;
        let node = Node::of(json).map_err(|NotJson| self.with_setting_names(no_fields()))?;
        Ok(Some(TypedNode { node, time, base64 }))
    }

    /// Looks for the field in the stored bytes of a record that failed to decode, in case they are
    /// JSON. Returns `None` if the field is not there, or if `failure` came from the registry or
    /// the memory limit and not from the record's bytes.
    #[cold]
    pub(super) fn find_in_stored<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        failure: &Error,
    ) -> Option<Node<'a>> {
        if !failure.is_undecodable() {
            return None;
        }
        let stored = self.side().of(record)?;
        Node::of(pointer.find(stored).ok()??).ok()
    }

    /// The JSON text of a field, in which decimals are numbers, or `None` if there is no such
    /// field.
    #[inline]
    pub(super) fn locate<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Option<&'a str>> {
        Ok(self.locate_typed(record, pointer, scratch, tracker)?.map(|field| field.json))
    }

    #[inline]
    fn locate_typed<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Option<FieldJson<'a>>> {
        let Some(stored) = self.side().of(record) else { return Ok(None) };
        let found =
            self.content(record, stored, tracker).and_then(|Content { bytes, content_decoder }| {
                match bytes {
                    Cow::Borrowed(bytes) => {
                        content_decoder.locate_in(record, bytes, pointer, scratch, tracker)
                    }
                    // The result cannot borrow from this local buffer, so the field is copied to
                    // `scratch`.
                    Cow::Owned(bytes) => {
                        let mut buffer = Vec::new();
                        let Some(FieldJson { json, time, base64 }) = content_decoder.locate_in(
                            record,
                            &bytes,
                            pointer,
                            &mut buffer,
                            tracker,
                        )?
                        else {
                            return Ok(None);
                        };
                        tracker.add(json.len())?;
                        json.as_bytes().clone_into(scratch);
                        Ok(str::from_utf8(scratch).ok().map(|json| FieldJson {
                            json,
                            time,
                            base64,
                        }))
                    }
                }
            });
        // Writes past the memory limit are dropped silently, so `found` may hold truncated JSON.
        tracker.check()?;
        found.or_else(|error| {
            // Plain text certainly has no fields. The empty pointer asks for the whole document,
            // which is not a field, so its error stands.
            let is_field = !pointer.steps.is_empty();
            if is_field && error.is_undecodable() && self.is_plain_text(record) {
                return Ok(None);
            }
            Err(self.with_setting_names(error))
        })
    }

    /// Finds a field in the bytes of a [`Content`]. `self` must be its `content_decoder`.
    #[inline]
    fn locate_in<'a>(
        &self,
        record: &RecordView<'_>,
        bytes: &'a [u8],
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Option<FieldJson<'a>>> {
        // In Kafka Connect's `{"schema":…,"payload":…}`, the schema says which fields of the
        // payload are decimals and times.
        if pointer.is_in_payload()
            && self.reads_text()
            && let Some(envelope) = Envelope::of(bytes, tracker)?
        {
            let mut visitor = FieldVisitor::new(&pointer.steps, scratch, tracker);
            return envelope.visit(&mut visitor).map(|()| visitor.finish());
        }
        let in_json = |json: &'a [u8]| pointer.find(json).map(|found| found.map(FieldJson::plain));
        let in_text = |text: &'a [u8]| match text {
            [] => Ok(None),
            _ => in_json(text).map_err(|NotJson| no_fields()),
        };
        match self.kind {
            DecoderKind::Format(Format::String) => in_text(bytes),
            DecoderKind::Format(format) if !format.decodes_to_json() => {
                let decoded = format.decode_key_or_value(self.side(), bytes, scratch, tracker);
                decoded.error.map_or_else(|| in_text(decoded.bytes), Err)
            }
            DecoderKind::Format(Format::Json) => {
                in_json(bytes).map_err(|NotJson| Error::undecodable(json::error_message(bytes)))
            }
            _ => {
                let mut visitor = FieldVisitor::new(&pointer.steps, scratch, tracker);
                self.visit(record, bytes, tracker, &mut visitor).map(|_| visitor.finish())
            }
        }
    }
}

/// The error for a field that is asked of data that is neither JSON nor plain text.
#[cold]
pub(super) fn no_fields() -> Error {
    Error::undecodable(
        Reason::from("not JSON or plain text, so its fields are unknown; see ")
            .then(Setting::Format),
    )
}
