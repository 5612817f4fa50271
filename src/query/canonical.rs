//! Comparing keys and values by what they decode to, and not by their stored bytes.

use std::fmt;

use crate::error::BoxError;
use crate::record::RecordView;

/// Appends the canonical form of a record's key or value. Two have the same form only if they decode
/// to the same thing.
pub(crate) type WriteCanonical =
    dyn Fn(&RecordView<'_>, &mut Vec<u8>) -> Result<CanonicalForm, BoxError> + Send + Sync;

/// The functions that `decode` gives to a comparison of two topics.
pub(crate) struct Canonicalizer {
    pub(crate) key: Box<WriteCanonical>,
    pub(crate) value: Box<WriteCanonical>,
}

/// What a [`WriteCanonical`] appended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CanonicalForm {
    /// The stored bytes, since no format or schema applies.
    Bytes,
    /// The decoded form.
    Decoded,
    /// The stored bytes, since they name a schema but do not decode.
    Failed,
}

impl fmt::Debug for Canonicalizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canonicalizer").finish_non_exhaustive()
    }
}
