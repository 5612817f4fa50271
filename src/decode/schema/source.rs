//! The origin of a decoder's schemas: a *local* Avro or Protobuf schema, which the user gave, or a
//! registry.

use std::sync::Arc;

use super::framing::{DecodeInput, FramedPayload, SchemaId};
use super::{avro, protobuf, registry};
use crate::decode::error::{Reason, Result, Setting};
use crate::decode::field::Side;
use crate::decode::visit::{MAX_RECORD_BYTES, Visitor, too_large};

/// Where a decoder's schemas come from.
#[derive(Clone)]
pub(in crate::decode) enum SchemaSource {
    Avro(avro::AvroSchema),
    Protobuf(protobuf::ProtobufSchema),
    Registry(registry::Registry),
    /// A local schema that is known to be right only for certain schema ids.
    WithIds(Arc<SchemaWithIds>),
}

impl SchemaSource {
    /// Decodes a key or value into `visitor`, and returns the schema id that it carries, if any.
    /// This blocks while a schema is fetched.
    #[inline]
    pub(in crate::decode) fn visit(
        &self,
        input: DecodeInput<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>> {
        if input.stored.len() > MAX_RECORD_BYTES {
            return Err(too_large().into());
        }
        match *self {
            Self::Avro(ref schema) => Ok(schema.visit(input, visitor)?),
            Self::Protobuf(ref schema) => Ok(schema.visit(input, visitor)?),
            Self::Registry(ref registry) => registry.visit(input, visitor).map(Some),
            Self::WithIds(ref schema) => schema.visit(input, visitor),
        }
    }

    /// Whether this is a local schema that has not been tied to schema ids.
    pub(in crate::decode) fn is_local(&self) -> bool {
        matches!(self, Self::Avro(_) | Self::Protobuf(_))
    }

    /// Returns the schema id of a record that does not decode. With a local schema, an id in front
    /// of the bytes counts only if the user said that one is there, since data with no id can begin
    /// with the same bytes.
    pub(in crate::decode) fn named_id(&self, input: DecodeInput<'_, '_>) -> Option<SchemaId> {
        let payload = FramedPayload::of(input).ok()?;
        if matches!(self, Self::Registry(_)) {
            return Some(payload.id);
        }
        (payload.is_id_in_header || input.framing.is_some()).then_some(payload.id)
    }

    /// Returns the names of the fields that the producers of the record's schema encrypt.
    #[inline]
    pub(in crate::decode) fn encrypted_fields(&self, input: DecodeInput<'_, '_>) -> &[String] {
        if let Self::Registry(registry) = self {
            return registry.encrypted_fields(input);
        }
        &[]
    }

    /// The name of the encoding, as output shows it.
    pub(in crate::decode) fn name(&self) -> &'static str {
        match *self {
            Self::Avro(_) => "avro",
            Self::Protobuf(_) => "protobuf",
            Self::Registry(_) => "registry",
            Self::WithIds(ref schema) => schema.name,
        }
    }

    /// Returns everything that decoding keys or values, as `side` says, depends on, as bytes to
    /// compare. An index file is used only by a decoder with the same identity.
    pub(in crate::decode) fn identity(&self, side: Side) -> Vec<u8> {
        match *self {
            Self::Avro(ref schema) => schema.identity(),
            Self::Protobuf(ref schema) => schema.identity(),
            Self::Registry(ref registry) => registry.identity(side),
            Self::WithIds(ref schema) => schema.identity(side),
        }
    }
}

/// A local schema, with the schema ids that records may carry. A record with another id was written
/// with another schema, and might decode to wrong values, so it is an error.
pub(in crate::decode) struct SchemaWithIds {
    pub(in crate::decode) source: SchemaSource,
    /// The name of the schema's encoding.
    name: &'static str,
    /// The accepted ids, or `None` to accept any.
    ids: Option<Vec<SchemaId>>,
}

impl SchemaWithIds {
    pub(in crate::decode) fn new(source: SchemaSource, ids: Option<Vec<SchemaId>>) -> Self {
        Self { name: source.name(), source, ids }
    }

    #[inline]
    fn visit(
        &self,
        input: DecodeInput<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>> {
        // The id is known only after decoding, so `visitor` has seen the values even if it is
        // refused.
        let named = self.source.visit(input, visitor)?;
        match (named, &self.ids) {
            (Some(id), Some(ids)) if !ids.contains(&id) => Err(unexpected_id_error(id, ids).into()),
            _ => Ok(named),
        }
    }

    fn identity(&self, side: Side) -> Vec<u8> {
        let mut identity = self.source.identity(side);
        for id in self.ids.iter().flatten() {
            identity.extend(format!(" {id}").bytes());
        }
        identity
    }
}

#[cold]
fn unexpected_id_error(id: SchemaId, ids: &[SchemaId]) -> Reason {
    let accepted = match ids {
        [] => "no id".into(),
        _ => Vec::from_iter(ids.iter().map(SchemaId::to_string)).join(" and "),
    };
    let reason = format!(
        "it names schema {id}, and the schema file is taken to be for {accepted}; use a registry in \
         place of the file, or give each id that it is for with "
    );
    Reason::from(reason).then(Setting::SchemaIds)
}
