//! Reads a record as the message type that it identifies.
//!
//! Confluent's serializers add *message indexes* after the schema id: `[1, 0]` means the first type
//! nested in the file's second type. Apicurio's serializers add the type's name. The id, and the
//! indexes or name, are either in front of the message or in record headers.

use smallvec::smallvec;

use super::plan::{MessageType, Plan};
use super::{Indexes, ProtobufSchema, reader};
use crate::decode::error::{Reason, Result, Setting};
use crate::decode::memory::MemoryTracker;
use crate::decode::schema::binary_schema::BinarySchema;
use crate::decode::schema::framing::{FramedPayload, strip_length_prefix};
use crate::decode::schema::wire::ByteReader;
use crate::decode::visit::Visitor;
use crate::varint;

/// The lowest byte that can begin a message: a tag is `field_number << 3 | wire_type`, and field
/// numbers start at 1.
///
/// Message indexes begin with their count as a zigzag varint, so one to three indexes begin with 2,
/// 4 or 6, and `[0]` is a single 0. A lower byte than this therefore begins indexes. Any other byte
/// may begin a message, or indexes for a type that is nested four or more deep, which is rare.
const LEAST_TAG: u8 = 1 << 3;

impl BinarySchema for ProtobufSchema {
    fn may_be_bare(bytes: &[u8]) -> bool {
        bytes.first().is_none_or(|&first| first >= LEAST_TAG)
    }

    fn read(
        &self,
        bytes: &[u8],
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        reader::read(&self.plan, self.bare_message()?, bytes, tracker, visitor)
    }

    fn read_framed(
        &self,
        payload: &FramedPayload<'_>,
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        // This is false for a four-byte id in a prefix, which either vendor may have written. So
        // `read_indexed` also recognizes Apicurio's names.
        if payload.is_from_apicurio {
            self.read_named(payload, tracker, visitor)
        } else {
            self.read_indexed(payload, tracker, visitor)
        }
    }
}

impl ProtobufSchema {
    /// Returns the message indexes or the name by which a record identifies its message type, or an
    /// empty string if it has neither. The text is only for comparing one record with another.
    pub(in crate::decode) fn message_named_by(payload: &FramedPayload<'_>) -> String {
        if payload.is_id_in_header {
            return payload.type_in_header.escape_ascii().to_string();
        }
        match (split_name(&payload.body), read_indexes(&mut ByteReader(&payload.body))) {
            (Some((name, _)), _) => name.into(),
            (None, Ok(indexes)) if payload.body[0] < LEAST_TAG => format!("{indexes:?}"),
            _ => String::new(),
        }
    }

    /// Decodes a record that has Confluent's kind of schema id. Message indexes normally follow the
    /// id, but a type name or the message itself may.
    fn read_indexed(
        &self,
        payload: &FramedPayload<'_>,
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        let (mut input, may_lack_indexes) = if payload.is_id_in_header {
            (ByteReader(payload.type_in_header), payload.type_in_header.is_empty())
        } else {
            (ByteReader(&payload.body), payload.body.first().is_some_and(|&it| it >= LEAST_TAG))
        };
        let indexes = read_indexes(&mut input).map_err(|why| format!("message indexes: {why}"));
        let candidates =
            indexes.as_deref().map(|indexes| self.messages_at(indexes)).unwrap_or_default();
        // Apicurio 3 has the same prefix as Confluent, but writes a name in place of indexes. If
        // the bytes can be read as either, the name wins provided that the schema has such a type.
        if !payload.is_id_in_header
            && let Some((name, _)) = split_name(&payload.body)
            && (candidates.is_empty() || !self.messages_named(name).is_empty())
        {
            return self.read_named(payload, tracker, visitor);
        }
        if candidates.is_empty() && may_lack_indexes {
            // Some producers write only the schema id, as for Avro, and no indexes.
            let bare = self.read(&payload.body, tracker, visitor);
            return bare.map_err(|why| {
                why.within("it has no valid message indexes, and read without them")
            });
        }
        let indexes = indexes?;
        let not_found = || format!("the schema has no message at indexes {indexes:?}");
        // Indexes that were in front of the message have been consumed, so `input.0` is the
        // message.
        let body = if payload.is_id_in_header { &payload.body } else { input.0 };
        reader::read(&self.plan, self.choose(candidates, not_found)?, body, tracker, visitor)
    }

    /// Decodes a record that identifies its type by name, as Apicurio's serializers do: in a
    /// header, or in a small message in front of the record's own.
    fn read_named(
        &self,
        payload: &FramedPayload<'_>,
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        let in_header = String::from_utf8_lossy(payload.type_in_header);
        let (name, body) = match split_name(&payload.body) {
            // Apicurio 3 writes the name in both places.
            Some((name, body)) if in_header.is_empty() || name == in_header => (name, body),
            _ if payload.is_id_in_header => (&*in_header, &*payload.body),
            _ => return Err("its schema id is not followed by a message name".into()),
        };
        if name.is_empty() {
            return self.read(body, tracker, visitor);
        }
        let not_found = || format!("the schema has no message {name:?}");
        reader::read(
            &self.plan,
            self.choose(self.messages_named(name), not_found)?,
            body,
            tracker,
            visitor,
        )
    }

    /// Returns the top-level types with this name, which has no package, or, if there are none, any
    /// types with it.
    fn messages_named(&self, name: &str) -> Indexes {
        let has_name = |&message: &usize| self.plan.messages[message].name == name;
        let mut candidates: Indexes = self.messages().filter(has_name).collect();
        if candidates.is_empty() {
            candidates.extend(self.all_messages().filter(has_name));
        }
        candidates
    }

    /// Returns each type that the message indexes could mean. Indexes do not say which file they
    /// refer to, so the chosen type's file is tried, or else every main file.
    fn messages_at(&self, indexes: &[usize]) -> Indexes {
        let chosen_file = self.chosen.map(|chosen| self.plan.messages[chosen].file);
        let files = if chosen_file.is_some() { chosen_file.as_slice() } else { &self.main_files };
        // Some serializers count the entry types of map fields among nested messages; some do not.
        let candidates = files.iter().flat_map(|&file| {
            [true, false]
                .map(|counts_map_entries| message_at(&self.plan, file, indexes, counts_map_entries))
        });
        let mut candidates: Indexes = candidates.flatten().collect();
        candidates.dedup();
        candidates
    }

    /// Picks the type to decode with from the `candidates` that fit the record's indexes or name.
    /// The type that the caller named wins if it is among them. Without such a type, there must be
    /// exactly one candidate. `not_found` makes the error message for when there are none.
    fn choose(
        &self,
        candidates: Indexes,
        not_found: impl FnOnce() -> String,
    ) -> Result<&MessageType, Reason> {
        match (self.chosen, &candidates[..]) {
            // A local file may hold fewer types than the writer's did, so the chosen type is also
            // used if there is no candidate.
            (Some(chosen), _) if candidates.is_empty() || candidates.contains(&chosen) => {
                Ok(&self.plan.messages[chosen])
            }
            (Some(chosen), _) => {
                let says = self.full_name(candidates[0]);
                let chosen = self.full_name(chosen);
                Err(Reason::from(format!("it says that it is {says}, not {chosen}; leave out "))
                    .then(Setting::Message)
                    .then(" to decode each as it says"))
            }
            (None, &[message]) => Ok(&self.plan.messages[message]),
            (None, []) => Err(not_found().into()),
            (None, _) => Err(format!(
                "the message type that it names fits both {}",
                self.list_names(candidates)
            )
            .into()),
        }
    }
}

/// Splits Apicurio's message name from the bytes after it, or returns `None` if there is no name.
/// The name is field 1 of a small length-delimited message.
fn split_name(mut body: &[u8]) -> Option<(&str, &[u8])> {
    const STRING_IN_FIELD_1: u8 = 0x0a;
    // Consumes a varint of at most two bytes, which allows a length of up to 16,383.
    let length = varint::unsigned::<2>(&mut body)?;
    let (message, rest) = body.split_at_checked(length as usize)?;
    let name = strip_length_prefix(message.strip_prefix(&[STRING_IN_FIELD_1])?)?;
    let name = str::from_utf8(name).ok()?;
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_identifier.then_some((name, rest))
}

/// Reads Confluent's message indexes: a count, and that many indexes. A count of zero means `[0]`.
fn read_indexes(input: &mut ByteReader<'_>) -> Result<Indexes, &'static str> {
    const MAX_NESTING: usize = 32;
    match input.read_size()? {
        0 => Ok(smallvec![0]),
        count @ ..=MAX_NESTING => (0..count).map(|_| input.read_size()).collect(),
        _ => Err("there are too many"),
    }
}

/// Returns the type at `indexes` in a file. `counts_map_entries` says whether the entry types that
/// are generated for map fields count among nested types.
fn message_at(
    plan: &Plan,
    file: usize,
    indexes: &[usize],
    counts_map_entries: bool,
) -> Option<usize> {
    let is_map_entry = |message: usize| plan.messages[message].is_map_entry;
    let (&first, nested) = indexes.split_first()?;
    let message = nested.iter().try_fold(*plan.files[file].get(first)?, |parent, &index| {
        let children = plan.messages[parent].nested.iter().copied();
        children.filter(|&child| counts_map_entries || !is_map_entry(child)).nth(index)
    })?;
    (!is_map_entry(message)).then_some(message)
}
