//! Replaces the `protobuf` module in a build without that feature. The type has no values, so its
//! methods can never be called, and parsing a schema fails.

use super::framing::{DecodeInput, FramedPayload, SchemaId};
use crate::decode::error::{Error, Reason, Result};
use crate::decode::memory::MemoryTracker;
use crate::decode::visit::Visitor;

#[derive(Clone)]
pub(in crate::decode) enum ProtobufSchema {}

impl ProtobufSchema {
    pub(super) fn parse<'a>(
        _: &str,
        _: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        Err(Error::undecodable(r#"its type "PROTOBUF" is not supported"#))
    }

    pub(super) fn visit(
        &self,
        _: DecodeInput<'_, '_>,
        _: &mut impl Visitor,
    ) -> Result<Option<SchemaId>, Reason> {
        match *self {}
    }

    pub(super) fn read_framed(
        &self,
        _: &FramedPayload<'_>,
        _: &MemoryTracker<'_>,
        _: &mut impl Visitor,
    ) -> Result<(), Reason> {
        match *self {}
    }

    pub(super) fn identity(&self) -> Vec<u8> {
        match *self {}
    }

    pub(in crate::decode) fn message_named_by(_: &FramedPayload<'_>) -> String {
        String::new()
    }
}

pub(super) fn field_metas(_: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::empty()
}
