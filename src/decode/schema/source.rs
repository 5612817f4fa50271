//! Where a decoder's schemas come from.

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
    WithIds(Arc<WithIds>),
}

impl Source {
    /// Gives the id by which the record names its schema. Blocks while a schema is fetched.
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
            Self::WithIds(ref known) => known.visit(subject, visitor),
        }
    }

    /// Whether it is just a schema from a file or a text.
    pub(in crate::decode) fn is_local(&self) -> bool {
        matches!(self, Self::Avro(_) | Self::Protobuf(_))
    }

    /// The id of a record that does not decode, where it is sure to be one.
    pub(in crate::decode) fn named_id(&self, subject: Subject<'_, '_>) -> Option<SchemaId> {
        let frame = Frame::of(subject).ok()?;
        if matches!(self, Self::Registry(_)) {
            return Some(frame.id);
        }
        (frame.is_in_header || subject.framing.is_some()).then_some(frame.id)
    }

    /// The names of the fields that the record's schema has its producers encrypt.
    #[inline]
    pub(in crate::decode) fn encrypted_fields(&self, subject: Subject<'_, '_>) -> &[String] {
        if let Self::Registry(registry) = self {
            return registry.encrypted_fields(subject);
        }
        &[]
    }

    /// What its records' encoding is called.
    pub(in crate::decode) fn name(&self) -> &'static str {
        match *self {
            Self::Avro(_) => "avro",
            Self::Protobuf(_) => "protobuf",
            Self::Registry(_) => "registry",
            Self::WithIds(ref known) => known.name,
        }
    }

    /// All that its reading of a side depends on.
    pub(in crate::decode) fn identity(&self, side: Side) -> Vec<u8> {
        match *self {
            Self::Avro(ref schema) => schema.identity(),
            Self::Protobuf(ref schema) => schema.identity(),
            Self::Registry(ref registry) => registry.identity(side),
            Self::WithIds(ref known) => known.identity(side),
        }
    }
}

/// A local schema, and the ids that records may name it by.
pub(in crate::decode) struct WithIds {
    pub(in crate::decode) source: Source,
    /// What its encoding is called.
    name: &'static str,
    /// `None` for any.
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
            (Some(id), Some(ids)) if !ids.contains(&id) => Err(other_id(id, ids).into()),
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
fn other_id(id: SchemaId, ids: &[SchemaId]) -> Reason {
    let known = match ids {
        [] => "no id".into(),
        _ => Vec::from_iter(ids.iter().map(SchemaId::to_string)).join(" and "),
    };
    let reason = format!(
        "it names schema {id}, and the schema file is taken to be for {known}; use a registry in \
         place of the file, or give each id that it is for with "
    );
    Reason::from(reason).then(Setting::SchemaIds)
}
