//! Turns Avro, Protobuf and JSON Schema records into JSON, by a registry's schemas or local files.

mod args;
mod avro;
mod budget;
mod frame;
mod protobuf;
mod registry;
mod wire;

use std::sync::Arc;

use serde_json::Value;

pub(crate) use self::args::Args;
use self::frame::{Frame, Framing};
use self::registry::{Registry, Schema};

/// Decoding multiplies a record's size by up to a hundred, so larger ones are left as they are.
const MAX_RECORD_MIB: usize = 16;

/// The part of a record that a decoder reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Key,
    Value,
}

impl Side {
    /// The header in which newer serializers can name the schema, in place of a prefix.
    fn id_header(self) -> &'static [u8] {
        match self {
            Self::Key => b"__key_schema_id",
            Self::Value => b"__value_schema_id",
        }
    }
}

/// What the user says that the records are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// Whatever the registry says of each record's schema id.
    Registry,
    Avro,
    Protobuf,
}

/// Why a record was not decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The fault is this record's or its schema's; others may still decode.
    Undecodable(String),
    /// Nothing is known about the record, so going on would give a wrong answer.
    Fatal(String),
}

/// Decodes keys or values, from any number of threads.
pub(crate) struct Decoder {
    side: Side,
    source: Source,
}

enum Source {
    Registry(Arc<Registry>),
    Avro(avro::Schema, Option<Framing>),
    Protobuf(protobuf::Schema, Option<Framing>),
}

impl Decoder {
    /// Decodes `bytes`, the key or value of a record that has these headers.
    ///
    /// Blocks while a schema is fetched.
    pub(crate) fn decode<'a>(
        &self,
        bytes: &'a [u8],
        headers: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    ) -> Result<Value, Failure> {
        if bytes.len() > MAX_RECORD_MIB << 20 {
            let reason =
                format!("it is larger than {MAX_RECORD_MIB} MiB, the most that is decoded");
            return Err(Failure::Undecodable(reason));
        }
        let id_headers = headers.into_iter().filter(|(name, _)| *name == self.side.id_header());
        let frame = match id_headers.last() {
            Some((_, Some(header))) => Frame::from_header(header, bytes),
            _ => Frame::from_prefix(bytes),
        };
        let decoded = match &self.source {
            Source::Registry(registry) => {
                let frame = frame.map_err(Failure::Undecodable)?;
                let decoded = match &*registry.schema(frame.id)? {
                    Schema::Avro(schema) => schema.decode_framed(&frame),
                    Schema::Protobuf(schema) => schema.decode_framed(&frame),
                    Schema::Json => serde_json::from_slice(frame.body)
                        .map_err(|error| format!("not JSON: {error}")),
                };
                decoded.map_err(|reason| format!("schema {}: {reason}", frame.id))
            }
            Source::Avro(schema, framing) => frame::decode_either(
                *framing,
                frame,
                |frame| schema.decode_framed(frame),
                || schema.decode(bytes),
            ),
            Source::Protobuf(schema, framing) => frame::decode_either(
                *framing,
                frame,
                |frame| schema.decode_framed(frame),
                || schema.decode(bytes),
            ),
        };
        decoded.map_err(Failure::Undecodable)
    }
}
