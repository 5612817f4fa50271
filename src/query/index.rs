//! What a query knows of indexes.
//!
//! An index maps *terms*, such as keys or the values of a header, to the records that have them.

use std::path::Path;
use std::sync::Arc;

/// The directory that holds the indexes which a query may use.
#[derive(Clone, Debug)]
pub(crate) struct IndexRoot {
    pub(crate) path: Arc<Path>,
    /// The bits of a term's hash that are used. Tests use few, so that collisions are common.
    pub(crate) hash_mask: u32,
    /// A block of offsets ends once its batches have this size. Tests use less, to get many blocks.
    pub(crate) block_bytes: u32,
}

/// Identifies an index. Two indexers with equal names give every record the same terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct IndexName {
    /// What is indexed, such as `key` or `header:trace-id`.
    pub(crate) name: Arc<str>,
    /// Whatever else changes the terms, such as the format that decodes the field.
    pub(crate) settings: Arc<str>,
}

/// Terms to look up in an index. A record that passes their filter has at least one of them.
pub(crate) struct IndexTerm {
    pub(crate) name: IndexName,
    pub(crate) alternatives: Vec<Box<[u8]>>,
}

impl IndexName {
    pub(crate) fn key() -> Self {
        Self { name: "key".into(), settings: "".into() }
    }

    pub(crate) fn header(name: &str) -> Self {
        Self { name: format!("header:{name}").into(), settings: "".into() }
    }
}
