//! Limits on the depth and the size of what one record decodes to.
//!
//! The size of the stored record limits neither: five bytes of Avro can claim a billion nulls, and
//! a schema can refer to itself.

use crate::decode::error::Reason;

/// The largest key or value that is decoded. Decoding can multiply its size by a hundred.
pub(in crate::decode) const MAX_RECORD_BYTES: usize = 16 << 20;

/// The deepest nesting that is decoded. It suits a worker thread's stack, and JSON parsers, which
/// often stop at 128 levels.
pub(in crate::decode) const MAX_DEPTH: usize = 100;
/// The most that one record may decode to, as [`DecodeLimits::add_value`] counts it.
const MAX_DECODED_MIB: usize = 128;

/// The most values that stand for a schema's types. A short schema can describe a vast tree, by using
/// each of its types twice in the next.
pub(in crate::decode) const MAX_DECLARED_VALUES: usize = 2000;

/// The bytes that are counted for each value or member name, in addition to its text. This is the
/// memory that the value would take as a node in a tree of values.
const VALUE_BYTES: usize = 72;

/// Tracks the nesting depth and the decoded size of one record.
#[derive(Default)]
pub(in crate::decode) struct DecodeLimits {
    depth: usize,
    bytes: usize,
}

impl DecodeLimits {
    /// Begins an object or an array. An error ends the decoding of the record, so
    /// [`leave`](Self::leave) need not be called after one.
    #[inline]
    pub(in crate::decode) fn enter(&mut self) -> Result<(), Reason> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
    }

    #[inline]
    pub(in crate::decode) fn leave(&mut self) {
        self.depth -= 1;
    }

    /// Counts one value or member name, whose text has `text` bytes.
    #[inline]
    pub(in crate::decode) fn add_value(&mut self, text: usize) -> Result<(), Reason> {
        self.bytes += VALUE_BYTES + text;
        if self.bytes > MAX_DECODED_MIB << 20 { Err(too_long()) } else { Ok(()) }
    }
}

#[cold]
pub(in crate::decode) fn too_large() -> Reason {
    format!("it is larger than {} MiB, the most that is decoded", MAX_RECORD_BYTES >> 20).into()
}

#[cold]
pub(in crate::decode) fn too_deep() -> Reason {
    format!("it nests deeper than {MAX_DEPTH} levels").into()
}

#[cold]
fn too_long() -> Reason {
    format!("it decodes to more than {MAX_DECODED_MIB} MiB").into()
}
