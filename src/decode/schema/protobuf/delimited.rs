//! Detects a *delimited* Protobuf message, which has its length in front, where a *bare* message,
//! with nothing in front, was expected.
//!
//! The length prefix can also be read as a field's tag, so such a record may parse without error,
//! as unknown fields. It must be reported, and not shown wrongly.

use prost_reflect::prost::encoding::{DecodeContext, decode_key, skip_field};

use super::plan::{MessageType, Plan};
use super::reader;
use crate::decode::error::{Reason, Setting};
use crate::decode::memory::MemoryTracker;
use crate::decode::schema::framing;
use crate::decode::visit::Skip;

/// Fails if `stored`, a key or value, fits the schema better as a delimited message than as a bare
/// one. `bare_message` returns the message type, and is called only if the bytes begin with their
/// length.
#[inline]
pub(super) fn refuse_if_delimited<'a>(
    plan: &Plan,
    bare_message: impl FnOnce() -> Result<&'a MessageType, Reason>,
    stored: &[u8],
    tracker: &MemoryTracker<'_>,
) -> Result<(), Reason> {
    let Some(body) = framing::strip_length_prefix(stored) else { return Ok(()) };
    let message = bare_message()?;
    // Gives the field counts if the bytes decode as the message type, and otherwise `None`.
    let read = |bytes| {
        let fields = count_fields(message, bytes)?;
        reader::read(plan, message, bytes, tracker, &mut Skip).is_ok().then_some(fields)
    };
    let Some(delimited) = read(body) else { return Ok(()) };
    if let Some(bare) = read(stored) {
        // Both readings parse. The bare one stands unless it has unknown fields, and the delimited
        // one has either no unknown fields or more known ones.
        let is_better = delimited.unknown == 0 || delimited.known > bare.known;
        if bare.unknown == 0 || !is_better {
            return Ok(());
        }
    }
    Err(Reason::from("it seems to be delimited, with its length in front; say so with ")
        .then(Setting::Framing))
}

/// How many of the top-level fields in a message's bytes are known and unknown to its schema.
#[derive(Default)]
struct FieldCounts {
    known: usize,
    unknown: usize,
}

/// Counts a message's top-level fields. Returns `None` if the bytes are malformed.
fn count_fields(message: &MessageType, mut bytes: &[u8]) -> Option<FieldCounts> {
    let mut counts = FieldCounts::default();
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).ok()?;
        skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?;
        if message.index_of(number).is_some() {
            counts.known += 1;
        } else {
            counts.unknown += 1;
        }
    }
    Some(counts)
}
