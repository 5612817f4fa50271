//! Estimates the memory that prost-reflect takes to parse a message, without parsing it.
//!
//! A few encoded bytes can become hundreds in memory, so the memory is reserved first. The estimate
//! steps through the encoded fields, and adds up what the parser would allocate for each.

use prost_reflect::prost::encoding::{WireType, decode_key, decode_varint};
use prost_reflect::{Kind, MapKey, MessageDescriptor, UnknownField, Value};

use super::well_known::special_json_name;
use crate::decode::memory::{allocation, hash_table, vector};

/// A parsed message keeps its fields in a B-tree. Each node holds up to this many.
const NODE_FIELDS: usize = 11;
/// The memory of one node: each field's value and four-byte number, and the node's own header.
const NODE_BYTES: usize = allocation(NODE_FIELDS * (size_of::<Value>() + 4) + 12);

/// The most memory that one encoded byte can take. In the worst case, two bytes encode a nested
/// message that needs a B-tree node and also a list or a map.
pub(super) const MAX_BYTES_PER_BYTE: usize = NODE_BYTES;

/// The estimate stops at this depth of nesting. The parser stops at 100.
const MAX_DEPTH: usize = 110;

/// Returns the estimate in bytes. For a malformed message, it counts what the parser builds before
/// it fails.
pub(super) fn estimate_parsed_bytes(descriptor: &MessageDescriptor, stored: &[u8]) -> usize {
    let mut estimator = SizeEstimator { rest: stored, bytes: 0 };
    estimator.message(Some(descriptor), Some(0), 0);
    estimator.bytes
}

/// Steps through an encoded message, and adds up the estimate.
struct SizeEstimator<'a> {
    /// The bytes not yet read. As in the parser, a field is read to its end even if that is past
    /// the end of its message.
    rest: &'a [u8],
    /// The estimate so far.
    bytes: usize,
}

/// Consecutive values of one field.
struct FieldRun {
    number: u32,
    /// The field's type, or `None` if the schema lacks the field.
    kind: Option<Kind>,
    is_list: bool,
    is_map: bool,
    /// The number of values.
    values: usize,
}

impl SizeEstimator<'_> {
    /// Counts one message, which ends when `left` bytes of the whole input remain. For a group
    /// `left` is `None`, and an end tag ends it. `descriptor` is `None` for a group that the schema
    /// lacks. Returns `None` where the parser would fail.
    fn message(
        &mut self,
        descriptor: Option<&MessageDescriptor>,
        left: Option<usize>,
        depth: usize,
    ) -> Option<()> {
        let mut run: Option<FieldRun> = None;
        let mut runs = 0_usize;
        // A well-known type with a special JSON form is encoded and parsed again to convert it, so
        // its strings and bytes are counted three times.
        let special_json = descriptor.and_then(special_json_name);
        let copies = if special_json.is_some() { 3 } else { 1 };
        let mut read_fields = || {
            while left.is_none_or(|left| self.rest.len() > left) {
                let (number, wire_type) = decode_key(&mut self.rest).ok()?;
                if wire_type == WireType::EndGroup {
                    return left.is_none().then_some(());
                }
                if let Some(ended) = run.take_if(|run| run.number != number) {
                    self.bytes += ended.bytes();
                }
                runs += usize::from(run.is_none());
                let run = run.get_or_insert_with(|| FieldRun::new(descriptor, number));
                self.field(run, wire_type, copies, depth)?;
            }
            Some(())
        };
        let read = if depth < MAX_DEPTH { read_fields() } else { None };

        // Each run of values is taken to be one field in the B-tree.
        let nodes = match runs {
            _ if descriptor.is_none_or(MessageDescriptor::is_map_entry) => 0,
            0..=NODE_FIELDS => runs.min(1),
            // A node that splits is left half full.
            _ => runs.div_ceil(NODE_FIELDS / 2 + 1) + 1,
        };
        // The extra memory for converting the type to its special JSON form.
        let converted = match special_json {
            Some("Struct") => NODE_BYTES,
            Some("Value" | "ListValue") => 2 * size_of::<Value>(),
            _ => 0,
        };
        self.bytes += run.map_or(0, |run| run.bytes()) + nodes * NODE_BYTES + converted;
        read
    }

    /// Counts one value, or one packed list of values, whose tag has been read. A string or bytes
    /// is counted `copies` times. Returns `None` where the parser would fail.
    fn field(
        &mut self,
        run: &mut FieldRun,
        wire_type: WireType,
        copies: usize,
        depth: usize,
    ) -> Option<()> {
        let message = run.kind.as_ref().and_then(Kind::as_message);
        let length = match wire_type {
            WireType::Varint => decode_varint(&mut self.rest).ok().map(|_| 0)?,
            WireType::ThirtyTwoBit => 4,
            WireType::SixtyFourBit => 8,
            WireType::LengthDelimited => decode_varint(&mut self.rest).ok()?.try_into().ok()?,
            WireType::StartGroup | WireType::EndGroup => {
                run.values += 1;
                return self.message(message, None, depth + 1);
            }
        };
        let (contents, rest) = self.rest.split_at_checked(length)?;
        run.values += match &run.kind {
            _ if wire_type != WireType::LengthDelimited => 1,
            Some(Kind::Message(descriptor)) => {
                run.values += 1;
                return self.message(Some(descriptor), Some(rest.len()), depth + 1);
            }
            None | Some(Kind::String | Kind::Bytes) => {
                self.bytes += copies * allocation(length);
                1
            }
            // What remains is a packed list: of four-byte values, of eight-byte values, or of
            // varints, each of which ends in a byte below 0x80.
            Some(Kind::Float | Kind::Fixed32 | Kind::Sfixed32) => length / 4,
            Some(Kind::Double | Kind::Fixed64 | Kind::Sfixed64) => length / 8,
            Some(_) => contents.iter().filter(|&&byte| byte < 0x80).count(),
        };
        self.rest = rest;
        Some(())
    }
}

impl FieldRun {
    fn new(descriptor: Option<&MessageDescriptor>, number: u32) -> Self {
        let mut run = Self { number, kind: None, is_list: false, is_map: false, values: 0 };
        if let Some(field) = descriptor.and_then(|descriptor| descriptor.get_field(number)) {
            run.kind = Some(field.kind());
            run.is_list = field.is_list();
            run.is_map = field.is_map();
        } else if let Some(extension) =
            descriptor.and_then(|descriptor| descriptor.get_extension(number))
        {
            run.kind = Some(extension.kind());
            run.is_list = extension.is_list();
        }
        run
    }

    /// The memory of the vector or hash table that holds the values, without what they point to.
    fn bytes(&self) -> usize {
        if self.kind.is_none() {
            vector(self.values, size_of::<UnknownField>())
        } else if self.is_map {
            // While a table grows, the old table, of half the size, is still allocated.
            hash_table(self.values, size_of::<(MapKey, Value)>()) * 3 / 2
        } else if self.is_list {
            vector(self.values, size_of::<Value>())
        } else {
            0
        }
    }
}
