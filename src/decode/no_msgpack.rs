//! Refuses MessagePack, in a build without it.

use super::error::Reason;
use super::memory::Meter;
use super::visit::Visitor;

pub(super) fn visit(_: &[u8], _: &Meter<'_>, _: &mut impl Visitor) -> Result<(), Reason> {
    Err("MessagePack needs the feature msgpack".into())
}
