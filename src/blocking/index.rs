//! Building the indexes of one topic, or of several.

use super::scan::Fold;
use super::source::Source;
use super::topic::Topic;
use crate::error::Result;
use crate::index::{Index, Indexed, Indexer};
use crate::query::Query;
use crate::source::ByTopic;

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

impl Source {
    /// Like [`Topic::index`], for several topics in one scan, each with its own indexers. Fails if
    /// a topic is of another source.
    pub(crate) fn index<'a>(
        &self,
        index: &Index,
        indexers: impl Iterator<Item = (&'a Topic, Vec<Indexer>)>,
        query: Query,
    ) -> Result<Fold<Indexed>> {
        let mut by_topic = ByTopic::new();
        for (topic, indexers) in indexers {
            by_topic.insert(self.inner.name(&topic.inner)?, indexers);
        }
        Ok(Fold::new(self.inner.index(index, by_topic, query), &self.executor))
    }
}
