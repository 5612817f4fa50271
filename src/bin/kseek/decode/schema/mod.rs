//! Turns Avro, Protobuf and JSON Schema records into JSON, by a registry's schemas or local files.

mod args;
mod avro;
mod budget;
mod decimal;
mod frame;
mod protobuf;
mod registry;
mod wire;

use std::sync::Arc;

use kseek::{Properties, RecordView};
use serde_json::Value;

pub(crate) use self::args::Args;
use self::frame::{Frame, Framing};
use self::registry::{Compiled, Registry};
use super::{Decimals, Fault, Side, json};
use crate::flags::{DecodingFlags, Format};

/// Decoding multiplies a record's size by up to a hundred, so larger ones are left as they are.
const MAX_RECORD_MIB: usize = 16;

/// Decodes keys or values, from any number of threads.
pub(super) struct Schema {
    side: Side,
    source: Source,
}

enum Source {
    Registry(Arc<Registry>),
    Avro(avro::Schema, Option<Framing>),
    Protobuf(protobuf::Schema, Option<Framing>),
}

impl Schema {
    /// The format that naming a schema's source asks for.
    pub(super) fn implied_format(side: Side, flags: &DecodingFlags) -> Option<Format> {
        flags.schemas.implied_format(side)
    }

    /// Whether a client's properties name a registry.
    pub(super) fn is_configured(config: &Properties) -> bool {
        config.get("schema.registry.url").is_some_and(|url| !url.is_empty())
    }

    /// Gives `None` for a format that needs no schema.
    pub(super) fn resolve(
        side: Side,
        format: Format,
        flags: &DecodingFlags,
        config: &Properties,
    ) -> Result<Option<Self>, String> {
        let source = format.needs_schema().then(|| flags.schemas.source(side, format, config));
        Ok(source.transpose()?.map(|source| Self { side, source }))
    }

    /// Appends the JSON for `stored`, the key or value of this record.
    ///
    /// Blocks while a schema is fetched.
    pub(super) fn write(
        &self,
        stored: &[u8],
        record: &RecordView<'_>,
        decimals: Decimals,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        if stored.len() > MAX_RECORD_MIB << 20 {
            let reason =
                format!("it is larger than {MAX_RECORD_MIB} MiB, the most that is decoded");
            return Err(Fault::Undecodable(reason));
        }
        let frame = match self.side.id_header(record) {
            Some(header) => Frame::from_header(header, stored),
            None => Frame::from_prefix(stored),
        };
        let write = |value: Value| serde_json::to_writer(&mut *out, &value).expect("it is JSON");
        let written = match &self.source {
            Source::Registry(registry) => {
                let frame = frame.map_err(Fault::Undecodable)?;
                let written = match &*registry.schema(frame.id, record.topic(), self.side)? {
                    Compiled::Avro(schema) => schema.decode_framed(&frame, decimals).map(write),
                    Compiled::Protobuf(schema) => schema.decode_framed(&frame, decimals).map(write),
                    Compiled::Json => json::compact(frame.body, out),
                };
                written.map_err(|reason| format!("schema {}: {reason}", frame.id))
            }
            Source::Avro(schema, framing) => {
                let framed = |frame: &Frame<'_>| schema.decode_framed(frame, decimals);
                frame::decode_either(*framing, frame, framed, || schema.decode(stored, decimals))
                    .map(write)
            }
            Source::Protobuf(schema, framing) => {
                let framed = |frame: &Frame<'_>| schema.decode_framed(frame, decimals);
                frame::decode_either(*framing, frame, framed, || schema.decode(stored, decimals))
                    .map(write)
            }
        };
        written.map_err(Fault::Undecodable)
    }
}
