//! Takes the place of the `msgpack` module in a build without that feature, and refuses every
//! record.

use super::error::Reason;
use super::memory::MemoryTracker;
use super::visit::Visitor;

pub(super) fn visit(_: &[u8], _: &MemoryTracker<'_>, _: &mut impl Visitor) -> Result<(), Reason> {
    Err("MessagePack needs the feature msgpack".into())
}
