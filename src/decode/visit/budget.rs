//! Bounds on what one record may decode to.
//!
//! A record's size bounds neither: five bytes of Avro can claim a billion nulls, and a schema can
//! refer to itself.

use crate::decode::error::Reason;

/// Decoding multiplies a record's size by up to a hundred, so larger ones are left as they are.
pub(in crate::decode) const MAX_RECORD_BYTES: usize = 16 << 20;

/// Shallow enough for a worker's stack, and for JSON parsers, which often stop at 128.
pub(in crate::decode) const MAX_DEPTH: usize = 100;
const MAX_DECODED_MIB: usize = 128;

/// What a value or a name costs beside its text, as in the tree that a reader would build.
const VALUE_BYTES: usize = 72;

#[derive(Default)]
pub(in crate::decode) struct Budget {
    depth: usize,
    bytes: usize,
}

impl Budget {
    /// Begins an object or array. An error ends the record, so only success need `leave`.
    #[inline]
    pub(in crate::decode) fn enter(&mut self) -> Result<(), Reason> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
    }

    #[inline]
    pub(in crate::decode) fn leave(&mut self) {
        self.depth -= 1;
    }

    /// Pays for one value or name, which holds `text` bytes.
    #[inline]
    pub(in crate::decode) fn spend(&mut self, text: usize) -> Result<(), Reason> {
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
