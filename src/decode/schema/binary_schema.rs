//! The interface that Avro and Protobuf schemas share, and the test for a schema id in front of a
//! key or value.
//!
//! Bytes are *framed* if they come with a schema id, and *bare* if they are the datum or message
//! alone. A *local* schema is one that the user gave, and not one from a registry.

use super::framing::{self, DecodeInput, FramedPayload, Framing, SchemaId};
use crate::decode::error::{Reason, Result, Setting};
use crate::decode::memory::MemoryTracker;
use crate::decode::visit::{Skip, Visitor};

/// An Avro or Protobuf schema.
pub(super) trait BinarySchema {
    /// A quick test, which is false only if [`read`](Self::read) would fail.
    fn may_be_bare(_bytes: &[u8]) -> bool {
        true
    }

    /// Decodes a bare datum or message, which must take up all of `bytes`.
    fn read(
        &self,
        bytes: &[u8],
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason>;

    /// Decodes the body of a key or value that has a schema id.
    fn read_framed(
        &self,
        payload: &FramedPayload<'_>,
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason>;
}

/// Decodes a key or value with a local schema, and returns its schema id if it has one. `payload` is
/// the result of trying to split an id from it.
///
/// A bare Avro datum can begin like a schema id prefix, so the first byte proves nothing. Unless
/// the user gave the framing or the id is in a header, the bytes are decoded both with and without
/// the prefix. Each attempt must use every byte, and it is an error if both succeed.
pub(super) fn read_bare_or_framed<S: BinarySchema>(
    schema: &S,
    DecodeInput { framing, stored, tracker, .. }: DecodeInput<'_, '_>,
    payload: Result<FramedPayload<'_>, impl Into<Reason>>,
    visitor: &mut impl Visitor,
) -> Result<Option<SchemaId>, Reason> {
    let payload = match (framing, payload) {
        (Some(Framing::Delimited), _) => {
            let body = framing::strip_length_prefix(stored)
                .ok_or("it is not one message with its length in front")?;
            return schema.read(body, tracker, visitor).map(|()| None);
        }
        (Some(Framing::Bare), _) | (None, Err(_)) => {
            return schema.read(stored, tracker, visitor).map(|()| None);
        }
        (_, payload) => payload.map_err(Into::into)?,
    };
    if framing.is_some() || payload.is_id_in_header {
        return schema.read_framed(&payload, tracker, visitor).map(|()| Some(payload.id));
    }
    // `Skip` is a visitor that ignores everything, so this only tests whether the bytes decode.
    let check_bare = || schema.read(stored, tracker, &mut Skip);
    if S::may_be_bare(stored) && check_bare().is_ok() {
        if schema.read_framed(&payload, tracker, &mut Skip).is_ok() {
            let both =
                "it fits the schema both with and without a schema id in front; say which with ";
            return Err(Reason::from(both).then(Setting::Framing));
        }
        return schema.read(stored, tracker, visitor).map(|()| None);
    }
    schema.read_framed(&payload, tracker, visitor).map(|()| Some(payload.id)).map_err(|why| {
        let framed = why.within(format_args!("after schema id {}", payload.id));
        match check_bare() {
            Err(bare) => framed.then("; with no schema id: ").then(bare),
            Ok(()) => framed,
        }
    })
}
