//! What a query knows of indexes.

use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) struct IndexFolder {
    pub(crate) path: Arc<Path>,
    /// The bits of a hash that count. Tests take few, so that collisions are common.
    pub(crate) hash_mask: u32,
}

/// What an index is on. Two that are equal give every record the same terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct IndexName {
    pub(crate) name: Arc<str>,
    pub(crate) settings: Arc<str>,
}

/// What an index is asked for.
pub(crate) struct Term {
    pub(crate) name: IndexName,
    pub(crate) bytes: Box<[u8]>,
}

impl IndexName {
    pub(crate) fn key() -> Self {
        Self { name: "key".into(), settings: "".into() }
    }

    pub(crate) fn header(name: &str) -> Self {
        Self { name: format!("header:{name}").into(), settings: "".into() }
    }
}
