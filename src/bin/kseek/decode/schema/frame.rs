//! Confluent's wire format: how a record names its schema.

use std::fmt;

use serde_json::Value;
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Framing {
    /// The record is the Avro datum or Protobuf message alone
    Bare,
    /// A schema id comes first, or is in a header
    Registry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum SchemaId {
    Number(i32),
    Guid(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
        }
    }
}

/// A key or value whose schema id has been read.
pub(super) struct Frame<'a> {
    pub(super) id: SchemaId,
    /// What follows the id, when the id was in a header.
    pub(super) header_rest: Option<&'a [u8]>,
    pub(super) body: &'a [u8],
}

impl<'a> Frame<'a> {
    pub(super) fn from_prefix(bytes: &'a [u8]) -> Result<Self, String> {
        let (id, body) = split_id(bytes).ok_or("it does not begin with a schema id")?;
        Ok(Self { id, header_rest: None, body })
    }

    pub(super) fn from_header(header: &'a [u8], body: &'a [u8]) -> Result<Self, String> {
        let (id, rest) = split_id(header).ok_or("its schema id header holds no schema id")?;
        Ok(Self { id, header_rest: Some(rest), body })
    }
}

fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => {
            let (number, rest) = rest.split_first_chunk()?;
            let number = i32::from_be_bytes(*number);
            (number >= 0).then_some((SchemaId::Number(number), rest))
        }
        (1, rest) => {
            let (guid, rest) = rest.split_first_chunk()?;
            Some((SchemaId::Guid(Uuid::from_bytes(*guid)), rest))
        }
        _ => None,
    }
}

/// Decodes by a local schema a record that may or may not be framed.
///
/// A bare Avro datum can begin like a frame, so the first byte proves nothing. Both readings are
/// tried, each must use every byte, and a record that fits both is not guessed at.
pub(super) fn decode_either(
    framing: Option<Framing>,
    frame: Result<Frame<'_>, String>,
    framed: impl FnOnce(&Frame<'_>) -> Result<Value, String>,
    bare: impl FnOnce() -> Result<Value, String>,
) -> Result<Value, String> {
    let frame = match (framing, frame) {
        (Some(Framing::Registry), frame) => return framed(&frame?),
        (Some(Framing::Bare), _) | (None, Err(_)) => return bare(),
        (None, Ok(frame)) if frame.header_rest.is_some() => return framed(&frame),
        (None, Ok(frame)) => frame,
    };
    match (framed(&frame), bare()) {
        (Ok(value), Err(_)) | (Err(_), Ok(value)) => Ok(value),
        (Ok(_), Ok(_)) => Err("it fits the schema both with and without a schema id in front; \
                               say which with --framing"
            .to_owned()),
        (Err(framed), Err(bare)) => {
            Err(format!("after schema id {}: {framed}; with no schema id: {bare}", frame.id))
        }
    }
}
