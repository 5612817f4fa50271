//! The origin of a decoder's schemas: a local Avro or Protobuf schema, or a registry.

use std::sync::Arc;

use super::frame::{Frame, SchemaId, Subject};
use super::{avro, protobuf, registry};
use crate::decode::error::{Reason, Result, Setting};
use crate::decode::field::Side;
use crate::decode::visit::{MAX_RECORD_BYTES, Visitor, too_large};

/// Where a decoder's schemas come from.
#[derive(Clone)]
pub(in crate::decode) enum Source {
    Avro(avro::AvroSchema),
    Protobuf(protobuf::ProtobufSchema),
    Registry(registry::Registry),
    /// A local schema that is known to be right only for certain schema ids.
    WithIds(Arc<WithIds>),
}

impl Source {
    /// Decodes a key or value into `visitor`, and returns the schema id that it carries, if any.
    /// This blocks while a schema is fetched.
    #[inline]
    pub(in crate::decode) fn visit(
        &self,
        subject: Subject<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>> {
        if subject.stored.len() > MAX_RECORD_BYTES {
            return Err(too_large().into());
        }
        match *self {
            Self::Avro(ref schema) => Ok(schema.visit(subject, visitor)?),
            Self::Protobuf(ref schema) => Ok(schema.visit(subject, visitor)?),
            Self::Registry(ref registry) => registry.visit(subject, visitor).map(Some),
            Self::WithIds(ref accepted) => accepted.visit(subject, visitor),
        }
    }

    /// Whether this is a local schema that has not been tied to schema ids.
    pub(in crate::decode) fn is_local(&self) -> bool {
        matches!(self, Self::Avro(_) | Self::Protobuf(_))
    }

    /// Returns the schema id of a record that does not decode. With a local schema, a prefix counts
    /// only if the framing was given, since bare data can look like a prefix.
    pub(in crate::decode) fn named_id(&self, subject: Subject<'_, '_>) -> Option<SchemaId> {
        let frame = Frame::of(subject).ok()?;
        if matches!(self, Self::Registry(_)) {
            return Some(frame.id);
        }
        (frame.is_in_header || subject.framing.is_some()).then_some(frame.id)
    }

    /// Returns the names of the fields that the producers of the record's schema encrypt.
    #[inline]
    pub(in crate::decode) fn encrypted_fields(&self, subject: Subject<'_, '_>) -> &[String] {
        if let Self::Registry(registry) = self {
            return registry.encrypted_fields(subject);
        }
        &[]
    }

    /// The name of the encoding, as output shows it.
    pub(in crate::decode) fn name(&self) -> &'static str {
        match *self {
            Self::Avro(_) => "avro",
            Self::Protobuf(_) => "protobuf",
            Self::Registry(_) => "registry",
            Self::WithIds(ref accepted) => accepted.name,
        }
    }

    /// Returns everything that decoding this side depends on, as bytes to compare. A stored index
    /// is used only by a decoder with the same identity.
    pub(in crate::decode) fn identity(&self, side: Side) -> Vec<u8> {
        match *self {
            Self::Avro(ref schema) => schema.identity(),
            Self::Protobuf(ref schema) => schema.identity(),
            Self::Registry(ref registry) => registry.identity(side),
            Self::WithIds(ref accepted) => accepted.identity(side),
        }
    }
}

/// A local schema, with the schema ids that records may carry. A record with another id was written
/// with another schema, and might decode to wrong values, so it is an error.
pub(in crate::decode) struct WithIds {
    pub(in crate::decode) source: Source,
    /// The name of the schema's encoding.
    name: &'static str,
    /// The accepted ids, or `None` to accept any.
    ids: Option<Vec<SchemaId>>,
}

impl WithIds {
    pub(in crate::decode) fn new(source: Source, ids: Option<Vec<SchemaId>>) -> Self {
        Self { name: source.name(), source, ids }
    }

    #[inline]
    fn visit(
        &self,
        subject: Subject<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>> {
        let named = self.source.visit(subject, visitor)?;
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
