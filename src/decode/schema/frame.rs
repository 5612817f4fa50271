//! How a record names its schema.

use std::borrow::Cow;
use std::fmt;

use uuid::Uuid;

use super::Subject;
use crate::decode::error::Reason;
use crate::decode::field::{Side, last_header};
use crate::record::RecordRef;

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
    /// Confluent's schema id or GUID, in front or in a header.
    Registry,
    /// Apicurio's global id of eight bytes, in front or in a header.
    Apicurio,
    /// AWS Glue's schema version id, in front of Avro that may be compressed.
    Glue,
}

/// The name by which a registry knows a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SchemaId {
    /// Confluent's id, or Apicurio's global id.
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

/// A key or value whose schema id has been read.
pub(super) struct Frame<'a> {
    pub(super) framing: Framing,
    pub(super) id: SchemaId,
    pub(super) is_in_header: bool,
    /// What the headers say of a Protobuf message: Confluent's indexes, or Apicurio's name.
    pub(super) message: &'a [u8],
    pub(super) body: Cow<'a, [u8]>,
}

impl<'a> Frame<'a> {
    #[inline]
    pub(super) fn of(subject: Subject<'_, 'a>) -> Result<Self, Reason> {
        match subject.framing {
            None | Some(Framing::Registry) => Self::confluent(subject),
            Some(Framing::Apicurio) => Self::apicurio(subject),
            Some(Framing::Glue) => Err("AWS Glue's framing is read by an Avro schema file".into()),
            Some(Framing::Bare) => Err("it is taken to have no schema id".into()),
        }
    }

    #[inline]
    pub(super) fn in_front(framing: Framing, id: SchemaId, body: Cow<'a, [u8]>) -> Self {
        Self { framing, id, is_in_header: false, message: &[], body }
    }

    #[inline]
    fn confluent(Subject { record, side, stored, .. }: Subject<'_, 'a>) -> Result<Self, Reason> {
        let framing = Framing::Registry;
        let Some(header) = id_header(side, record) else {
            let (id, body) = split_id(stored).ok_or(NO_ID)?;
            return Ok(Self::in_front(framing, id, body.into()));
        };
        let (id, message) = split_id(header).ok_or(NO_ID_IN_HEADER)?;
        Ok(Self { framing, id, is_in_header: true, message, body: stored.into() })
    }

    fn apicurio(Subject { record, side, stored, .. }: Subject<'_, 'a>) -> Result<Self, Reason> {
        let (framing, id) = (Framing::Apicurio, |id| SchemaId::Number(i64::from_be_bytes(id)));
        let [global_id, message] = apicurio_headers(side);
        let Some(header) = last_header(record, global_id) else {
            let rest = stored.strip_prefix(&[0]).and_then(<[u8]>::split_first_chunk);
            let (number, body) = rest.ok_or(NO_ID)?;
            return Ok(Self::in_front(framing, id(*number), body.into()));
        };
        Ok(Self {
            framing,
            id: id(header.try_into().map_err(|_| NO_ID_IN_HEADER)?),
            is_in_header: true,
            message: last_header(record, message).unwrap_or_default(),
            body: stored.into(),
        })
    }
}

/// Confluent's newer serializers can name the schema in a header, in place of a prefix.
#[inline]
pub(in crate::decode) fn id_header<'a>(side: Side, record: &RecordRef<'a>) -> Option<&'a [u8]> {
    last_header(record, if side == Side::Key { "__key_schema_id" } else { "__value_schema_id" })
}

/// Whether a header names this side's schema, in Confluent's way or in Apicurio's.
pub(in crate::decode) fn has_id_header(side: Side, record: &RecordRef<'_>) -> bool {
    id_header(side, record).is_some() || last_header(record, apicurio_headers(side)[0]).is_some()
}

/// Whether a key or value seems to name a schema: in a header, by Confluent's prefix, or by the
/// prefix of the framing that was given. `stored` is without its window.
#[inline]
pub(in crate::decode) fn names_schema(
    side: Side,
    record: &RecordRef<'_>,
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

/// The names of those that hold the global id, and a Protobuf message's name.
fn apicurio_headers(side: Side) -> [&'static str; 2] {
    match side {
        Side::Key => ["apicurio.key.globalId", "apicurio.protobuf.type.key"],
        Side::Value => ["apicurio.value.globalId", "apicurio.protobuf.type"],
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
