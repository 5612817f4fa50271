//! Keys and values that are compared by what they mean, and not by their bytes.
#![cfg_attr(not(feature = "decode"), allow(dead_code))]

use std::fmt;

use crate::error::Failure;
use crate::record::RecordView;

/// Appends bytes that only keys, or values, of one meaning share.
pub(crate) type Spell =
    dyn Fn(&RecordView<'_>, &mut Vec<u8>) -> Result<Spelling, Failure> + Send + Sync;

pub(crate) struct Meaning {
    pub(crate) key: Box<Spell>,
    pub(crate) value: Box<Spell>,
}

/// What was appended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// Bytes that no format or schema applies to.
    Bytes,
    Decoded,
    /// The stored bytes, although a schema should have read them.
    Failed,
}

impl fmt::Debug for Meaning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Meaning").finish_non_exhaustive()
    }
}
