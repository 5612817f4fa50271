//! Avro, Protobuf and JSON Schema records, read by a registry's schemas or by local ones.

#[cfg(feature = "avro")]
pub(super) mod avro;
pub(super) mod decimal;
mod frame;
mod ids;
#[cfg(feature = "protobuf")]
pub(super) mod protobuf;
#[cfg(feature = "registry")]
pub(super) mod registry;
pub(super) mod wire;

use std::sync::Arc;

use self::frame::Frame;
pub use self::frame::{Framing, SchemaId};
pub(super) use self::frame::{has_id_header, is_id_header, may_have_prefix, names_schema};
use super::error::{Reason, Result, Setting};
use super::field::Side;
use super::memory::Meter;
use super::visit::{MAX_RECORD_BYTES, Skip, Visitor, too_large};
use crate::record::RecordView;

/// Where a decoder's schemas come from.
#[derive(Clone)]
pub(super) enum Source {
    #[cfg(feature = "avro")]
    Avro(avro::AvroSchema),
    #[cfg(feature = "protobuf")]
    Protobuf(protobuf::ProtobufSchema),
    #[cfg(feature = "registry")]
    Registry(registry::Registry),
    WithIds(Arc<ids::WithIds>),
}

/// A key or a value, with the record whose topic and headers help to name its schema.
#[derive(Clone, Copy)]
pub(super) struct Subject<'r, 'a> {
    pub(super) record: &'r RecordView<'a>,
    pub(super) side: Side,
    pub(super) framing: Option<Framing>,
    pub(super) stored: &'a [u8],
    pub(super) meter: &'r Meter<'r>,
}

/// One schema, in either language.
trait Schema {
    fn read(
        &self,
        bytes: &[u8],
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason>;

    fn read_framed(
        &self,
        frame: &Frame<'_>,
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason>;
}

impl Source {
    /// Gives the id by which the record names its schema. Blocks while a schema is fetched.
    #[inline]
    pub(super) fn visit(
        &self,
        subject: Subject<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>> {
        if subject.stored.len() > MAX_RECORD_BYTES {
            return Err(too_large().into());
        }
        match *self {
            #[cfg(feature = "avro")]
            Self::Avro(ref schema) => Ok(schema.visit(subject, visitor)?),
            #[cfg(feature = "protobuf")]
            Self::Protobuf(ref schema) => Ok(schema.visit(subject, visitor)?),
            #[cfg(feature = "registry")]
            Self::Registry(ref registry) => registry.visit(subject, visitor).map(Some),
            Self::WithIds(ref known) => known.visit(subject, visitor),
        }
    }

    /// Whether it is just a schema from a file or a text.
    fn is_local(&self) -> bool {
        match *self {
            #[cfg(feature = "avro")]
            Self::Avro(_) => true,
            #[cfg(feature = "protobuf")]
            Self::Protobuf(_) => true,
            _ => false,
        }
    }

    /// The id of a record that does not decode, where it is sure to be one.
    pub(super) fn named_id(&self, subject: Subject<'_, '_>) -> Option<SchemaId> {
        let frame = Frame::of(subject).ok()?;
        #[cfg(feature = "registry")]
        if matches!(self, Self::Registry(_)) {
            return Some(frame.id);
        }
        (frame.is_in_header || subject.framing.is_some()).then_some(frame.id)
    }

    /// The names of the fields that the record's schema has its producers encrypt.
    #[inline]
    pub(super) fn encrypted_fields(&self, subject: Subject<'_, '_>) -> &[String] {
        #[cfg(feature = "registry")]
        if let Self::Registry(registry) = self {
            return registry.encrypted_fields(subject);
        }
        &[]
    }

    /// What its records' encoding is called.
    pub(super) fn name(&self) -> &'static str {
        match *self {
            #[cfg(feature = "avro")]
            Self::Avro(_) => "avro",
            #[cfg(feature = "protobuf")]
            Self::Protobuf(_) => "protobuf",
            #[cfg(feature = "registry")]
            Self::Registry(_) => "registry",
            Self::WithIds(ref known) => known.name,
        }
    }

    /// All that its reading of a side depends on.
    pub(super) fn identity(&self, side: Side) -> Vec<u8> {
        match *self {
            #[cfg(feature = "avro")]
            Self::Avro(ref schema) => schema.identity(),
            #[cfg(feature = "protobuf")]
            Self::Protobuf(ref schema) => schema.identity(),
            #[cfg(feature = "registry")]
            Self::Registry(ref registry) => registry.identity(side),
            Self::WithIds(ref known) => known.identity(side),
        }
    }
}

/// Reads by a local schema a record that may or may not be framed.
///
/// A bare Avro datum can begin like a frame, so the first byte proves nothing. Both readings are
/// tried, each must use every byte, and a record that fits both is not guessed at.
fn read_either(
    schema: &impl Schema,
    Subject { framing, stored, meter, .. }: Subject<'_, '_>,
    frame: Result<Frame<'_>, Reason>,
    visitor: &mut impl Visitor,
) -> Result<Option<SchemaId>, Reason> {
    let frame = match (framing, frame) {
        (Some(Framing::Delimited), _) => {
            let body =
                frame::delimited(stored).ok_or("it is not one message with its length in front")?;
            return schema.read(body, meter, visitor).map(|()| None);
        }
        (Some(Framing::Bare), _) | (None, Err(_)) => {
            return schema.read(stored, meter, visitor).map(|()| None);
        }
        (_, frame) => frame?,
    };
    if framing.is_some() || frame.is_in_header {
        return schema.read_framed(&frame, meter, visitor).map(|()| Some(frame.id));
    }
    match schema.read(stored, meter, &mut Skip) {
        Err(bare) => {
            schema.read_framed(&frame, meter, visitor).map(|()| Some(frame.id)).map_err(|why| {
                let framed = why.within(format_args!("after schema id {}", frame.id));
                framed.then("; with no schema id: ").then(bare)
            })
        }
        Ok(()) if schema.read_framed(&frame, meter, &mut Skip).is_ok() => Err(Reason::from(
            "it fits the schema both with and without a schema id in front; say which with ",
        )
        .then(Setting::Framing)),
        Ok(()) => schema.read(stored, meter, visitor).map(|()| None),
    }
}
