//! The formats that need a schema.

use kseek::{Headers, Properties};

use super::{Fault, Side};
use crate::flags::{DecodingFlags, Format};
use crate::schema;

pub(super) struct Schema(schema::Decoder);

impl Schema {
    /// The format that naming a schema's source asks for.
    pub(super) fn implied_format(side: Side, flags: &DecodingFlags) -> Option<Format> {
        flags.schemas.implied_format(side.into()).map(|format| match format {
            schema::Format::Registry => Format::Registry,
            schema::Format::Avro => Format::Avro,
            schema::Format::Protobuf => Format::Protobuf,
        })
    }

    pub(super) fn resolve(
        side: Side,
        format: Format,
        flags: &DecodingFlags,
        config: &Properties,
    ) -> Result<Option<Self>, String> {
        let format = match format {
            Format::Registry => schema::Format::Registry,
            Format::Avro => schema::Format::Avro,
            Format::Protobuf => schema::Format::Protobuf,
            _ => return Ok(None),
        };
        let property = |name: &str| config.get(name).map(String::from);
        flags.schemas.decoder(side.into(), format, &property).map(|decoder| Some(Self(decoder)))
    }

    pub(super) fn write<'a>(
        &self,
        stored: &'a [u8],
        headers: Option<Headers<'a>>,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let headers = headers.into_iter().flatten().map(|header| (header.key(), header.value()));
        match self.0.decode(stored, headers) {
            Ok(value) => {
                serde_json::to_writer(out, &value).map_err(|error| Fault::Fatal(error.to_string()))
            }
            Err(schema::Failure::Undecodable(reason)) => Err(Fault::Undecodable(reason)),
            Err(schema::Failure::Fatal(message)) => Err(Fault::Fatal(message)),
        }
    }
}

impl From<Side> for schema::Side {
    fn from(side: Side) -> Self {
        match side {
            Side::Key => Self::Key,
            Side::Value => Self::Value,
        }
    }
}
