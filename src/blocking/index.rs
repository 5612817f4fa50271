//! Building a topic's indexes.

use super::scan::Fold;
use super::topic::Topic;
use crate::index::{Index, Indexed, Indexer};
use crate::query::Query;

impl Topic {
    /// Builds these indexes or brings them up to date, and gives each partition as it is done.
    ///
    /// The query chooses the partitions and the tuning, and nothing else. The files that have been
    /// written stay valid if the build is dropped or fails.
    pub fn index(&self, index: &Index, indexers: &[Indexer], query: Query) -> Fold<Indexed> {
        Fold::new(self.inner.index(index, indexers, query), &self.executor)
    }
}
