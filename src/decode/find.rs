//! Finds a field of a key or a value, by its JSON pointer.
//!
//! `stored` is a key or value as Kafka holds it. Its *content* is what is left after removing any
//! Kafka Streams window, decompressing, and converting text to UTF-8. The `locate` methods return a
//! field as JSON text, and the `find` methods parse that into a [`Node`]. The `_typed` methods also
//! return what a schema says about the field: that it is a time or a decimal.

use std::borrow::Cow;
use std::slice;

use super::connect::Envelope;
use super::content::Content;
use super::decoder::{Decoder, DecoderKind, with_position};
use super::error::{Error, Reason, Result, Setting};
use super::field_visitor::{FieldJson, FieldVisitor, LogicalValue, Slots};
use super::format::Format;
use super::json::node::Node;
use super::json::tokens::NotJson;
use super::json::{self, PathTree, Span};
use super::memory::MemoryTracker;
use super::pointer::{Pointer, TypedNode, reads_payload};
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
    /// For several fields of one record, [`find_all`](Self::find_all) is faster.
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
        let Some(field) = self.locate_typed(record, pointer, scratch, tracker)? else {
            return Ok(None);
        };
        tracker.add(Node::copied_bytes(field.json))?;
        self.typed_node(field).map(Some)
    }

    /// Parses a field. The caller must have counted its [copy](Node::copied_bytes).
    #[inline(always)]
    pub(super) fn typed_node<'a>(&self, field: FieldJson<'a>) -> Result<TypedNode<'a>> {
        let node = Node::of(field.json).map_err(|NotJson| self.with_setting_names(no_fields()))?;
        Ok(match field.logical {
            None => node.into(),
            Some(LogicalValue::Time(time)) => TypedNode { time: Some(time), ..node.into() },
            Some(LogicalValue::Decimal(base64)) => {
                TypedNode { base64: Some(base64), ..node.into() }
            }
        })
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
    pub(super) fn locate_typed<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Option<FieldJson<'a>>> {
        let mut span = Span::default();
        let mut logical = Vec::new();
        let slots = Slots { spans: slice::from_mut(&mut span), logical: &mut logical };
        let text = self.walk(record, &pointer.tree, slots, scratch, tracker)?;
        let json = text.get(span).filter(|json| !json.is_empty());
        Ok(json.map(|json| FieldJson { json, logical: logical.pop().map(|(_, value)| value) }))
    }

    /// Decodes the key or value once, and fills the slots with the fields that the tree's paths lead
    /// to. No path may contain another. Returns the text that the spans refer to, or no text if
    /// there are no fields at all.
    #[inline]
    pub(super) fn walk<'a>(
        &self,
        record: &RecordView<'a>,
        tree: &PathTree,
        slots: Slots<'_>,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<&'a str> {
        let Some(stored) = self.side().of(record) else { return Ok("") };
        let Slots { spans, logical } = slots;
        let found = if self.is_stored_text(record, stored) && !reads_payload(tree) {
            walk_text(stored, tree, spans)
        } else {
            self.walk_stored(record, stored, tree, Slots { spans, logical }, scratch, tracker)
        };
        // Writes past the memory limit are dropped silently, so `found` may hold truncated JSON.
        tracker.check()?;
        match found {
            // One field is quicker to make a `str` of than the whole text is.
            Ok(text) if let [only] = spans => {
                let json = text.get(only.clone()).unwrap_or_default();
                *only = 0..json.len();
                str::from_utf8(json).map_err(|_| no_fields())
            }
            Ok(text) => simdutf8::basic::from_utf8(text).map_err(|_| no_fields()),
            // Plain text certainly has no fields. The empty pointer asks for the whole document,
            // which is not a field, so its error stands.
            Err(error)
                if !tree.root().is_wanted
                    && error.is_undecodable()
                    && self.is_plain_text(record) =>
            {
                Ok("")
            }
            Err(error) => Err(self.with_setting_names(error)),
        }
    }

    fn walk_stored<'a>(
        &self,
        record: &RecordView<'_>,
        stored: &'a [u8],
        tree: &PathTree,
        slots: Slots<'_>,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<&'a [u8]> {
        let Content { bytes, content_decoder } = self.content(record, stored, tracker)?;
        let bytes = match bytes {
            Cow::Borrowed(bytes) => {
                return content_decoder.walk_content(record, bytes, tree, slots, scratch, tracker);
            }
            Cow::Owned(bytes) => bytes,
        };
        // The result cannot borrow from a local buffer, so the fields are copied to `scratch`.
        let mut buffer = Vec::new();
        let Slots { spans, logical } = slots;
        let slots = Slots { spans, logical };
        let text =
            content_decoder.walk_content(record, &bytes, tree, slots, &mut buffer, tracker)?;
        scratch.clear();
        for span in spans {
            let json = text.get(span.clone()).unwrap_or_default();
            tracker.add(json.len())?;
            *span = scratch.len()..scratch.len() + json.len();
            scratch.extend_from_slice(json);
        }
        Ok(scratch)
    }

    /// Walks the bytes of a [`Content`]. `self` must be its `content_decoder`.
    fn walk_content<'a>(
        &self,
        record: &RecordView<'_>,
        bytes: &'a [u8],
        tree: &PathTree,
        slots: Slots<'_>,
        scratch: &'a mut Vec<u8>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<&'a [u8]> {
        // In Kafka Connect's `{"schema":…,"payload":…}`, the schema says which fields of the
        // payload are decimals and times.
        if self.reads_text()
            && reads_payload(tree)
            && let Some(envelope) = Envelope::of(bytes, tracker)?
        {
            let mut visitor = FieldVisitor::new(tree, slots, scratch, tracker);
            return envelope.visit(&mut visitor).map(|()| visitor.finish());
        }
        match self.kind {
            DecoderKind::Format(Format::String) => walk_text(bytes, tree, slots.spans),
            DecoderKind::Format(format) if !format.decodes_to_json() => {
                let decoded = format.decode_key_or_value(self.side(), bytes, scratch, tracker);
                decoded.error.map_or_else(|| walk_text(decoded.bytes, tree, slots.spans), Err)
            }
            DecoderKind::Format(Format::Json) => {
                match json::find(bytes, tree, tree.root(), slots.spans) {
                    Ok(_) => Ok(bytes),
                    Err(NotJson) => Err(Error::undecodable(json::error_message(bytes))),
                }
            }
            _ => {
                let mut visitor = FieldVisitor::new(tree, slots, scratch, tracker);
                self.visit(record, bytes, tracker, &mut visitor).map(|_| visitor.finish())
            }
        }
    }
}

/// Walks text that has fields if it is JSON, and returns it.
#[inline]
fn walk_text<'a>(text: &'a [u8], tree: &PathTree, spans: &mut [Span]) -> Result<&'a [u8]> {
    if !text.is_empty() {
        json::find(text, tree, tree.root(), spans).map_err(|NotJson| no_fields())?;
    }
    Ok(text)
}

/// The error for a field that is asked of data that is neither JSON nor plain text.
#[cold]
pub(super) fn no_fields() -> Error {
    Error::undecodable(
        Reason::from("not JSON or plain text, so its fields are unknown; see ")
            .then(Setting::Format),
    )
}
