//! Stands in for the Schema Registry's client, in a build without it.

use super::frame::{SchemaId, Subject};
use crate::decode::error::Result;
use crate::decode::field::Side;
use crate::decode::visit::Visitor;

#[derive(Clone)]
pub(in crate::decode) enum Registry {}

impl Registry {
    pub(super) fn visit(&self, _: Subject<'_, '_>, _: &mut impl Visitor) -> Result<SchemaId> {
        match *self {}
    }

    pub(super) fn encrypted_fields(&self, _: Subject<'_, '_>) -> &[String] {
        match *self {}
    }

    pub(super) fn identity(&self, _: Side) -> Vec<u8> {
        match *self {}
    }
}
