//! How a record names its schema.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use uuid::Uuid;

use crate::decode::error::{Error, ErrorKind, Reason, Setting};
use crate::decode::field::{Side, last_header};
use crate::decode::memory::Meter;
use crate::record::RecordView;
use crate::varint;

const NO_ID: &str = "it does not begin with a schema id";
const NO_ID_IN_HEADER: &str = "its schema id header holds no schema id";

/// The first byte of AWS Glue's header, and the second, which names the compression.
pub(super) const GLUE: u8 = 3;
pub(super) const GLUE_PLAIN: u8 = 0;
pub(super) const GLUE_ZLIB: u8 = 5;

/// What stands between a record's bytes and its Avro datum or Protobuf message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Framing {
    /// Nothing.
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

/// The name by which a registry knows a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// A key or value whose schema id has been read.
pub(in crate::decode) struct Frame<'a> {
    pub(super) framing: Framing,
    pub(super) id: SchemaId,
    pub(super) is_in_header: bool,
    /// Whether Apicurio's serializer is known to have written it. Four bytes in front do not tell.
    pub(super) is_apicurios: bool,
    /// What the headers say of a Protobuf message: Confluent's indexes, or Apicurio's name.
    pub(super) message: &'a [u8],
    pub(super) body: Cow<'a, [u8]>,
}

impl<'a> Frame<'a> {
    #[inline]
    pub(in crate::decode) fn of(subject: Subject<'_, 'a>) -> Result<Self, Reason> {
        match subject.framing {
            None | Some(Framing::Registry) => Self::confluent(subject),
            Some(Framing::Apicurio) => Self::apicurio(subject),
            Some(Framing::Glue) => Err("AWS Glue's framing is read by an Avro schema file".into()),
            Some(Framing::Bare | Framing::Delimited) => {
                Err("it is taken to have no schema id".into())
            }
        }
    }

    #[inline]
    pub(super) fn in_front(framing: Framing, id: SchemaId, body: Cow<'a, [u8]>) -> Self {
        let is_apicurios = framing == Framing::Apicurio;
        Self { framing, id, is_in_header: false, is_apicurios, message: &[], body }
    }

    #[inline]
    fn confluent(subject: Subject<'_, 'a>) -> Result<Self, Reason> {
        let Subject { record, side, stored, .. } = subject;
        let framing = Framing::Registry;
        if let Some(header) = last_header(record, id_header_name(side)) {
            let (id, message) = split_id(header).ok_or(NO_ID_IN_HEADER)?;
            let body = stored.into();
            return Ok(Self {
                framing,
                id,
                is_in_header: true,
                is_apicurios: false,
                message,
                body,
            });
        }
        let names = ApicurioHeaders::of(side);
        // Apicurio's Confluent-compatible API knows a schema by its content id.
        if let Some(header) = last_header(record, names.content_id) {
            return Self::in_apicurio_header(framing, header, subject);
        }
        match split_id(stored) {
            Some((id, body)) => Ok(Self::in_front(framing, id, body.into())),
            None if last_header(record, names.global_id).is_some() => {
                Err(Reason::from("a header holds Apicurio's global id; see ")
                    .then(Setting::Framing))
            }
            None => Err(NO_ID.into()),
        }
    }

    fn apicurio(subject: Subject<'_, 'a>) -> Result<Self, Reason> {
        let Subject { record, side, stored, .. } = subject;
        let names = ApicurioHeaders::of(side);
        if let Some(header) = last_header(record, names.global_id) {
            return Self::in_apicurio_header(Framing::Apicurio, header, subject);
        }
        if let Some(header) = last_header(record, names.content_id) {
            return Self::in_apicurio_header(Framing::Registry, header, subject);
        }
        let rest = stored.strip_prefix(&[0]).and_then(<[u8]>::split_first_chunk);
        let (number, body) = rest.ok_or(NO_ID)?;
        let id = SchemaId::Number(i64::from_be_bytes(*number));
        Ok(Self::in_front(Framing::Apicurio, id, body.into()))
    }

    fn in_apicurio_header(
        framing: Framing,
        header: &[u8],
        Subject { record, side, stored, .. }: Subject<'_, 'a>,
    ) -> Result<Self, Reason> {
        let number = header.try_into().map_err(|_| NO_ID_IN_HEADER)?;
        Ok(Self {
            framing,
            id: SchemaId::Number(i64::from_be_bytes(number)),
            is_in_header: true,
            is_apicurios: true,
            message: last_header(record, ApicurioHeaders::of(side).message).unwrap_or_default(),
            body: stored.into(),
        })
    }
}

/// What follows a varint, if that is its length.
#[inline]
pub(super) fn delimited(mut stored: &[u8]) -> Option<&[u8]> {
    let length = varint::unsigned::<5>(&mut stored)?;
    (length == stored.len() as u64).then_some(stored)
}

/// Confluent's newer serializers can name the schema in a header, in place of a prefix.
#[inline]
fn id_header_name(side: Side) -> &'static str {
    if side == Side::Key { "__key_schema_id" } else { "__value_schema_id" }
}

/// Whether a header names this side's schema, in Confluent's way or in Apicurio's.
#[inline]
pub(in crate::decode) fn has_id_header(side: Side, record: &RecordView<'_>) -> bool {
    record.headers().any(|header| header.value().is_some() && is_id_header(side, header.key()))
}

#[inline]
pub(in crate::decode) fn is_id_header(side: Side, name: &[u8]) -> bool {
    let ApicurioHeaders { global_id, content_id, .. } = ApicurioHeaders::of(side);
    [id_header_name(side), global_id, content_id].iter().any(|known| known.as_bytes() == name)
}

/// False if the bytes begin with no framing's prefix.
#[inline]
pub(in crate::decode) fn may_have_prefix(stored: &[u8]) -> bool {
    matches!(stored, [0 | 1 | GLUE, ..])
}

/// Whether a key or value seems to name a schema: in a header, by Confluent's prefix, or by the
/// prefix of the framing that was given. `stored` is without its window.
#[inline]
pub(in crate::decode) fn names_schema(
    side: Side,
    record: &RecordView<'_>,
    stored: &[u8],
    framing: Option<Framing>,
) -> bool {
    let has_prefix = match (framing, stored) {
        (Some(Framing::Apicurio), [0, _, _, _, _, _, _, _, _, ..]) => true,
        (Some(Framing::Glue), [GLUE, GLUE_PLAIN | GLUE_ZLIB, rest @ ..]) => rest.len() >= 16,
        (Some(Framing::Registry), _) => split_id(stored).is_some(),
        // Registries count ids up from 1, so a real one is below 2^24.
        (_, [0, 0, a, b, c, ..]) => a | b | c != 0,
        // A GUID is a hash.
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
    /// It holds a Protobuf message's name.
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

/// A key or a value, with the record whose topic and headers help to name its schema.
#[derive(Clone, Copy)]
pub(in crate::decode) struct Subject<'r, 'a> {
    pub(in crate::decode) record: &'r RecordView<'a>,
    pub(in crate::decode) side: Side,
    pub(in crate::decode) framing: Option<Framing>,
    pub(in crate::decode) stored: &'a [u8],
    pub(in crate::decode) meter: &'r Meter<'r>,
}
