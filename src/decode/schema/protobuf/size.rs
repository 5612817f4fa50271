//! The memory that prost-reflect takes to parse a message, estimated from its bytes.

use prost_reflect::prost::encoding::{WireType, decode_key, decode_varint};
use prost_reflect::{Kind, MapKey, MessageDescriptor, UnknownField, Value};

use super::well_known::own_form_name;
use crate::decode::memory::{allocation, hash_table, vector};

/// A message keeps its fields in a B-tree, whose nodes have room for this many.
const NODE_FIELDS: usize = 11;
const NODE_BYTES: usize = allocation(NODE_FIELDS * (size_of::<Value>() + 4) + 12);

/// The most for one stored byte: two of them can make a message with a list or a map in it.
pub(super) const MAX_BYTES_PER_BYTE: usize = NODE_BYTES;

/// The parser stops at 100.
const MAX_DEPTH: usize = 110;

/// Where the bytes are malformed, it counts what the parser builds before it fails.
pub(super) fn parsed_bytes(of: &MessageDescriptor, stored: &[u8]) -> usize {
    let mut walk = Walk { rest: stored, bytes: 0 };
    walk.message(Some(of), Some(0), 0);
    walk.bytes
}

struct Walk<'a> {
    /// As in the parser, a field is read to its end even if that is past the end of its message.
    rest: &'a [u8],
    bytes: usize,
}

/// The values of one field that are stored side by side.
struct Run {
    number: u32,
    /// `None` if the schema lacks the field.
    kind: Option<Kind>,
    is_list: bool,
    is_map: bool,
    values: usize,
}

impl Walk<'_> {
    /// Reads until only `left` bytes are left or, for a group, to its end.
    fn message(
        &mut self,
        of: Option<&MessageDescriptor>,
        left: Option<usize>,
        depth: usize,
    ) -> Option<()> {
        let mut run: Option<Run> = None;
        let mut runs = 0_usize;
        // A type with a JSON form of its own is encoded and parsed again on the way to that.
        let own_form = of.and_then(own_form_name);
        let copies = if own_form.is_some() { 3 } else { 1 };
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
                let run = run.get_or_insert_with(|| Run::new(of, number));
                self.field(run, wire_type, copies, depth)?;
            }
            Some(())
        };
        let read = if depth < MAX_DEPTH { read_fields() } else { None };

        let nodes = match runs {
            _ if of.is_none_or(MessageDescriptor::is_map_entry) => 0,
            0..=NODE_FIELDS => runs.min(1),
            // A node that splits is left half full.
            _ => runs.div_ceil(NODE_FIELDS / 2 + 1) + 1,
        };
        let converted = match own_form {
            Some("Struct") => NODE_BYTES,
            Some("Value" | "ListValue") => 2 * size_of::<Value>(),
            _ => 0,
        };
        self.bytes += run.map_or(0, |run| run.bytes()) + nodes * NODE_BYTES + converted;
        read
    }

    fn field(
        &mut self,
        run: &mut Run,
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
            Some(Kind::Message(of)) => {
                run.values += 1;
                return self.message(Some(of), Some(rest.len()), depth + 1);
            }
            None | Some(Kind::String | Kind::Bytes) => {
                self.bytes += copies * allocation(length);
                1
            }
            Some(Kind::Float | Kind::Fixed32 | Kind::Sfixed32) => length / 4,
            Some(Kind::Double | Kind::Fixed64 | Kind::Sfixed64) => length / 8,
            Some(_) => contents.iter().filter(|&&byte| byte < 0x80).count(),
        };
        self.rest = rest;
        Some(())
    }
}

impl Run {
    fn new(of: Option<&MessageDescriptor>, number: u32) -> Self {
        let mut run = Self { number, kind: None, is_list: false, is_map: false, values: 0 };
        if let Some(field) = of.and_then(|of| of.get_field(number)) {
            run.kind = Some(field.kind());
            run.is_list = field.is_list();
            run.is_map = field.is_map();
        } else if let Some(extension) = of.and_then(|of| of.get_extension(number)) {
            run.kind = Some(extension.kind());
            run.is_list = extension.is_list();
        }
        run
    }

    fn bytes(&self) -> usize {
        if self.kind.is_none() {
            vector(self.values, size_of::<UnknownField>())
        } else if self.is_map {
            // A table that grows holds its old half beside it, until that has been copied.
            hash_table(self.values, size_of::<(MapKey, Value)>()) * 3 / 2
        } else if self.is_list {
            vector(self.values, size_of::<Value>())
        } else {
            0
        }
    }
}
