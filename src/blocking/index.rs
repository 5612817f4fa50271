//! Building a topic's indexes.

use super::scan::Fold;
use super::topic::Topic;
use crate::index::{Index, Indexed, Indexer};
use crate::query::Query;

impl Topic {
    /// Builds one index for each indexer, or brings it up to date. The fold gives one item for each
    /// partition, when that partition is done.
    ///
    /// The query may only choose partitions and set tuning options, such as threads and memory.
    /// Index files that have been written stay valid if the build is dropped or fails.
    pub fn index(&self, index: &Index, indexers: &[Indexer], query: Query) -> Fold<Indexed> {
        Fold::new(self.inner.index(index, indexers, query), &self.executor)
    }
}
