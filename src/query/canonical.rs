//! Keys and values that are compared by what they mean, and not by their bytes.

use std::fmt;

use crate::error::BoxError;
use crate::record::RecordView;

/// Appends bytes that only keys, or values, of one meaning share.
pub(crate) type WriteCanonical =
    dyn Fn(&RecordView<'_>, &mut Vec<u8>) -> Result<CanonicalForm, BoxError> + Send + Sync;

pub(crate) struct Canonicalizer {
    pub(crate) key: Box<WriteCanonical>,
    pub(crate) value: Box<WriteCanonical>,
}

/// What was appended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CanonicalForm {
    /// Bytes that no format or schema applies to.
    Bytes,
    Decoded,
    /// The stored bytes, although a schema should have read them.
    Failed,
}

impl fmt::Debug for Canonicalizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Meaning").finish_non_exhaustive()
    }
}
