//! Replaces the `registry` module in a build without that feature. The type has no values, so its
//! methods can never be called.

use super::framing::{DecodeInput, SchemaId};
use super::registered::RegisteredSchema;
use crate::decode::error::Result;
use crate::decode::field::Side;
use crate::decode::visit::Visitor;

#[derive(Clone)]
pub(in crate::decode) enum Registry {}

impl Registry {
    pub(super) fn visit(&self, _: DecodeInput<'_, '_>, _: &mut impl Visitor) -> Result<SchemaId> {
        match *self {}
    }

    pub(super) fn encrypted_fields(&self, _: DecodeInput<'_, '_>) -> &[String] {
        match *self {}
    }

    pub(in crate::decode) fn registered(&self, _: DecodeInput<'_, '_>) -> Option<RegisteredSchema> {
        match *self {}
    }

    pub(super) fn identity(&self, _: Side) -> Vec<u8> {
        match *self {}
    }
}
