//! Building the indexes of one topic, or of several.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::backend::ByTopic;
use super::handle::Source;
use super::offsets;
use super::raw_scan::RawScan;
use super::scan::Fold;
use super::shared::Shared;
use super::topic::Topic;
use crate::bounds::Bounds;
use crate::error::Result;
use crate::index::{self, Index, Indexed, Indexer};
use crate::query::{Isolation, Query};

impl Topic {
    /// Builds one index for each indexer, or brings it up to date. The fold gives one item for each
    /// partition, when that partition is done.
    ///
    /// The query may only choose partitions and set tuning options, such as threads and memory.
    /// Index files that have been written stay valid if the build is dropped or fails.
    pub fn index(&self, index: &Index, indexers: &[Indexer], query: Query) -> Fold<Indexed> {
        let indexers = [(self.description.name.clone(), indexers.to_vec())].into();
        build(&self.shared, index, indexers, query)
    }
}

impl Source {
    pub(crate) fn index(
        &self,
        index: &Index,
        indexers: ByTopic<Vec<Indexer>>,
        query: Query,
    ) -> Fold<Indexed> {
        build(&self.0, index, indexers, query)
    }

    /// Gives `take` the topic and the bounds of each of these partitions, up to which a build would
    /// index it. In a cluster, a partition that is slow or fails holds up no other.
    pub(crate) async fn each_bounds_to_index(
        self,
        partitions: ByTopic<BTreeSet<i32>>,
        take: impl Fn(Arc<str>, Bounds) + Sync,
    ) -> Result<()> {
        if let Some(fetching) = self.0.backend.each_bounds(&partitions, &take) {
            return fetching.await;
        }
        for (topic, all) in self.bounds_to_index(partitions).await? {
            all.into_iter().for_each(|bounds| take(topic.clone(), bounds));
        }
        Ok(())
    }

    /// The bounds up to which a build would index these partitions.
    pub(crate) async fn bounds_to_index(
        &self,
        partitions: ByTopic<BTreeSet<i32>>,
    ) -> Result<ByTopic<Vec<Bounds>>> {
        offsets::bounds_at_level(&self.0, &partitions, Isolation::ReadUncommitted).await
    }

    /// Blocks until no worker thread is at work, even for a scan that has been dropped.
    pub(crate) fn wait_for_workers(&self) {
        self.0.workers.wait_until_idle();
    }
}

/// Builds each topic's indexes, all in one scan.
fn build(
    shared: &Arc<Shared>,
    index: &Index,
    indexers: ByTopic<Vec<Indexer>>,
    query: Query,
) -> Fold<Indexed> {
    let topics = indexers.keys().cloned().collect();
    let (query, sink) = index::build(index, move |topic| indexers[topic].clone(), query);
    Fold::new(RawScan::new(
        shared,
        topics,
        query.with_blocking_sink(),
        sink,
        shared.monitor.child(),
    ))
}
