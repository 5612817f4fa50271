//! Reads the schema id that a serializer stored with a key or value.
//!
//! The id is in a prefix of the bytes or in a record header, and a *framing* is one vendor's
//! convention for this. Confluent's prefix is a zero byte and a four-byte id, or the byte 1 and a
//! 16-byte GUID. Apicurio's is a zero byte and an eight-byte id.
//!
//! A *side* is the key or the value, and `stored` is that side's bytes, prefix included.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use uuid::Uuid;

use crate::decode::error::{Error, ErrorKind, Reason, Setting};
use crate::decode::field::{Side, last_header};
use crate::decode::memory::MemoryTracker;
use crate::record::RecordView;
use crate::varint;

const NO_ID: NoId = NoId("it does not begin with a schema id", None);
const NO_ID_IN_HEADER: NoId = NoId("its schema id header holds no schema id", None);

/// The first byte of AWS Glue's header.
pub(super) const GLUE: u8 = 3;
/// The second byte of Glue's header, if the body is not compressed.
pub(super) const GLUE_PLAIN: u8 = 0;
/// The second byte of Glue's header, if the body is compressed with zlib.
pub(super) const GLUE_ZLIB: u8 = 5;

/// How an Avro datum or a Protobuf message is wrapped in a key or value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Framing {
    /// The bytes are the datum or message alone.
    Bare,
    /// Confluent's schema id or GUID, or Apicurio 3's content id, in front or in a header.
    Registry,
    /// Apicurio's global id of eight bytes, in front or in a header.
    Apicurio,
    /// AWS Glue's schema version id, in front of Avro that may be compressed.
    Glue,
    /// The length of what follows as a varint, as Protobuf's `writeDelimitedTo` writes it.
    Delimited,
}

impl Framing {
    /// Every framing.
    pub const ALL: &[Self] =
        &[Self::Bare, Self::Registry, Self::Apicurio, Self::Glue, Self::Delimited];

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bare => "bare",
            Self::Registry => "registry",
            Self::Apicurio => "apicurio",
            Self::Glue => "glue",
            Self::Delimited => "delimited",
        }
    }
}

/// The id by which a registry knows a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SchemaId {
    /// Confluent's id, or Apicurio's global id or content id.
    Number(i64),
    /// Confluent's GUID, or Glue's schema version id. It is shown as a UUID.
    Guid([u8; 16]),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Guid(guid) => Uuid::from_bytes(*guid).fmt(f),
        }
    }
}

impl FromStr for SchemaId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text.parse(), Uuid::try_parse(text)) {
            (Ok(number), _) => Ok(Self::Number(number)),
            (_, Ok(guid)) => Ok(Self::Guid(guid.into_bytes())),
            _ => Err(Error::new(ErrorKind::Syntax, "expected a schema id: a number or a UUID")),
        }
    }
}

/// A key or value, split into its schema id and its body.
pub(in crate::decode) struct FramedPayload<'a> {
    /// The convention by which the id was read, which may differ from the one that the user gave.
    pub(super) framing: Framing,
    pub(in crate::decode) id: SchemaId,
    /// Whether the id came from a record header, and not from a prefix.
    pub(super) is_id_in_header: bool,
    /// Whether Apicurio's serializer is known to have written the record. A prefix with a four-byte
    /// id could be either vendor's, so it gives `false`.
    pub(super) is_from_apicurio: bool,
    /// The header bytes that identify a Protobuf message type: Confluent's message indexes, or
    /// Apicurio's message name. Empty if the headers have neither.
    pub(super) type_in_header: &'a [u8],
    /// The bytes after the prefix, or all the bytes if the id is in a header.
    pub(super) body: Cow<'a, [u8]>,
}

/// Why a key or value has no schema id, and the setting that ends that sentence. It is the usual
/// result for a bare record, so unlike a [`Reason`] it takes no allocation.
pub(in crate::decode) struct NoId(&'static str, Option<Setting>);

impl From<NoId> for Reason {
    fn from(NoId(why, setting): NoId) -> Self {
        setting.into_iter().fold(why.into(), Self::then)
    }
}

impl From<NoId> for Error {
    fn from(no_id: NoId) -> Self {
        Reason::from(no_id).into()
    }
}

impl<'a> FramedPayload<'a> {
    /// Splits a key or value by its framing, which is Confluent's unless another was given. Fails
    /// if no schema id is found.
    #[inline]
    pub(in crate::decode) fn of(input: DecodeInput<'_, 'a>) -> Result<Self, NoId> {
        match input.framing {
            None | Some(Framing::Registry) => Self::confluent(input),
            Some(Framing::Apicurio) => Self::apicurio(input),
            Some(Framing::Glue) => {
                Err(NoId("AWS Glue's framing is read by an Avro schema file", None))
            }
            Some(Framing::Bare | Framing::Delimited) => {
                Err(NoId("the chosen framing has no schema id", None))
            }
        }
    }

    /// Pairs an id that was found in a prefix with the bytes after the prefix.
    #[inline]
    pub(super) fn from_prefix(framing: Framing, id: SchemaId, body: Cow<'a, [u8]>) -> Self {
        let is_from_apicurio = framing == Framing::Apicurio;
        Self { framing, id, is_id_in_header: false, is_from_apicurio, type_in_header: &[], body }
    }

    /// Seeks the id in Confluent's header, then in Apicurio's content id header, then in a prefix.
    #[inline]
    fn confluent(input: DecodeInput<'_, 'a>) -> Result<Self, NoId> {
        let DecodeInput { record, side, stored, .. } = input;
        let framing = Framing::Registry;
        if let Some(header) = last_header(record, id_header_name(side)) {
            let (id, type_in_header) = split_id(header).ok_or(NO_ID_IN_HEADER)?;
            let body = stored.into();
            return Ok(Self {
                framing,
                id,
                is_id_in_header: true,
                is_from_apicurio: false,
                type_in_header,
                body,
            });
        }
        let names = ApicurioHeaders::of(side);
        // Apicurio's Confluent-compatible API knows a schema by its content id.
        if let Some(header) = last_header(record, names.content_id) {
            return Self::from_apicurio_header(framing, header, input);
        }
        match split_id(stored) {
            Some((id, body)) => Ok(Self::from_prefix(framing, id, body.into())),
            None if last_header(record, names.global_id).is_some() => {
                Err(NoId("a header holds Apicurio's global id; see ", Some(Setting::Framing)))
            }
            None => Err(NO_ID),
        }
    }

    /// Seeks the id in Apicurio's headers, and then in its prefix.
    fn apicurio(input: DecodeInput<'_, 'a>) -> Result<Self, NoId> {
        let DecodeInput { record, side, stored, .. } = input;
        let names = ApicurioHeaders::of(side);
        if let Some(header) = last_header(record, names.global_id) {
            return Self::from_apicurio_header(Framing::Apicurio, header, input);
        }
        if let Some(header) = last_header(record, names.content_id) {
            return Self::from_apicurio_header(Framing::Registry, header, input);
        }
        let rest = stored.strip_prefix(&[0]).and_then(<[u8]>::split_first_chunk);
        let (number, body) = rest.ok_or(NO_ID)?;
        let id = SchemaId::Number(i64::from_be_bytes(*number));
        Ok(Self::from_prefix(Framing::Apicurio, id, body.into()))
    }

    /// Reads the eight-byte id in `header`, which is the value of one of Apicurio's headers.
    fn from_apicurio_header(
        framing: Framing,
        header: &[u8],
        DecodeInput { record, side, stored, .. }: DecodeInput<'_, 'a>,
    ) -> Result<Self, NoId> {
        let number = header.try_into().map_err(|_| NO_ID_IN_HEADER)?;
        Ok(Self {
            framing,
            id: SchemaId::Number(i64::from_be_bytes(number)),
            is_id_in_header: true,
            is_from_apicurio: true,
            type_in_header: last_header(record, ApicurioHeaders::of(side).message)
                .unwrap_or_default(),
            body: stored.into(),
        })
    }
}

/// Returns the bytes after a leading varint, if the varint is exactly their length.
#[inline]
pub(super) fn strip_length_prefix(mut stored: &[u8]) -> Option<&[u8]> {
    let length = varint::unsigned::<5>(&mut stored)?;
    (length == stored.len() as u64).then_some(stored)
}

/// The header in which Confluent's newer serializers can put the id, in place of a prefix.
#[inline]
fn id_header_name(side: Side) -> &'static str {
    if side == Side::Key { "__key_schema_id" } else { "__value_schema_id" }
}

/// Whether the record has a Confluent or Apicurio header with a schema id for this side.
#[inline]
pub(in crate::decode) fn has_id_header(side: Side, record: &RecordView<'_>) -> bool {
    record.headers().any(|header| header.value().is_some() && is_id_header(side, header.key()))
}

/// Whether a header of this name holds a schema id for this side.
#[inline]
pub(in crate::decode) fn is_id_header(side: Side, name: &[u8]) -> bool {
    let ApicurioHeaders { global_id, content_id, .. } = ApicurioHeaders::of(side);
    [id_header_name(side), global_id, content_id].iter().any(|known| known.as_bytes() == name)
}

/// Whether the first byte could begin a schema id prefix. If not, the bytes surely have none.
#[inline]
pub(in crate::decode) fn may_have_prefix(stored: &[u8]) -> bool {
    matches!(stored, [0 | 1 | GLUE, ..])
}

/// Whether a key or value seems to carry a schema id: in a header, in Confluent's prefix, or in the
/// prefix of the given framing. `stored` must not include the window times that Kafka Streams
/// appends to a key.
#[inline]
pub(in crate::decode) fn names_schema(
    side: Side,
    record: &RecordView<'_>,
    stored: &[u8],
    framing: Option<Framing>,
) -> bool {
    let has_prefix = match (framing, stored) {
        // Apicurio's prefix is a zero byte and eight more. Glue's ends in a 16-byte id.
        (Some(Framing::Apicurio), [0, _, _, _, _, _, _, _, _, ..]) => true,
        (Some(Framing::Glue), [GLUE, GLUE_PLAIN | GLUE_ZLIB, rest @ ..]) => rest.len() >= 16,
        (Some(Framing::Registry), _) => split_id(stored).is_some(),
        // Registries count ids up from 1, so a real id is above 0 and below 2^24.
        (_, [0, 0, a, b, c, ..]) => a | b | c != 0,
        // A GUID is a hash, so it is very unlikely to be 16 bytes of printable text.
        (_, [1, rest @ ..]) => rest.first_chunk::<16>().is_some_and(|guid| !is_text(guid)),
        _ => false,
    };
    has_prefix || has_id_header(side, record)
}

fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control))
}

/// The names of the headers that Apicurio's serializers write for one side.
struct ApicurioHeaders {
    global_id: &'static str,
    content_id: &'static str,
    /// The header that holds a Protobuf message's name.
    message: &'static str,
}

impl ApicurioHeaders {
    #[inline]
    fn of(side: Side) -> Self {
        match side {
            Side::Key => Self {
                global_id: "apicurio.key.globalId",
                content_id: "apicurio.key.contentId",
                message: "apicurio.protobuf.type.key",
            },
            Side::Value => Self {
                global_id: "apicurio.value.globalId",
                content_id: "apicurio.value.contentId",
                message: "apicurio.protobuf.type",
            },
        }
    }
}

/// Splits Confluent's id or GUID from the bytes after it. Returns `None` if there is neither.
#[inline]
fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => {
            let (number, rest) = rest.split_first_chunk()?;
            let number = i32::from_be_bytes(*number);
            (number >= 0).then_some((SchemaId::Number(number.into()), rest))
        }
        (1, rest) => rest.split_first_chunk().map(|(guid, rest)| (SchemaId::Guid(*guid), rest)),
        _ => None,
    }
}

/// A key or value to decode, with the record whose topic and headers help to find its schema.
#[derive(Clone, Copy)]
pub(in crate::decode) struct DecodeInput<'r, 'a> {
    pub(in crate::decode) record: &'r RecordView<'a>,
    pub(in crate::decode) side: Side,
    /// The framing that the user gave, or `None` to detect it.
    pub(in crate::decode) framing: Option<Framing>,
    /// The bytes of the key or value.
    pub(in crate::decode) stored: &'a [u8],
    /// Accounts for the memory that decoding takes.
    pub(in crate::decode) tracker: &'r MemoryTracker<'r>,
}
