//! A topic of a cluster, or in a log directory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

#[cfg(feature = "aggregate")]
use super::scan::Diff;
use super::scan::{Batches, Fold, Scan};
use crate::engine::sink::Reducer;
use crate::error::Result;
#[cfg(feature = "index")]
use crate::index::{Index, Indexed, Indexer};
use crate::query::Query;
use crate::source::{self, Executor, block_on};
use crate::summary::{Bounds, Lookup};
#[cfg(feature = "transactions")]
use crate::transaction::OpenTransaction;

/// One topic of a cluster, or those of its partitions that a log directory holds.
///
/// Cloning is cheap, and it can be kept for good: each question finds the partitions that are
/// there then.
#[derive(Clone)]
pub struct Topic {
    pub(super) inner: source::Topic,
    pub(super) executor: Arc<dyn Executor>,
}

impl Topic {
    /// The topic's name.
    pub fn name(&self) -> &str {
        self.inner.name()
    }

    /// The id of the topic's cluster, if the brokers give one, or the log directories agree on one.
    pub fn cluster_id(&self) -> Option<String> {
        self.inner.cluster_id()
    }

    /// Whether this is one of the topics that Kafka keeps for itself.
    pub fn is_internal(&self) -> bool {
        self.inner.is_internal()
    }

    /// The partitions that were there when the topic was opened, ascending.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = i32> + use<> {
        self.inner.partitions()
    }

    /// The latest record for a key.
    ///
    /// # Errors
    ///
    /// If the whole range could not be searched.
    pub fn latest(&self, key: impl AsRef<[u8]>) -> Result<Lookup> {
        block_on(&*self.executor, self.inner.latest(key))
    }

    /// Runs a query.
    pub fn scan(&self, query: Query) -> Scan {
        Scan::new(self.inner.scan(query), &self.executor)
    }

    /// Folds a query's matches where they are decoded, which is as fast as reading them can be.
    /// The query goes forward, and has no limit.
    pub fn fold<A: 'static>(&self, query: Query, reducer: Reducer<A>) -> Fold<A> {
        Fold::new(self.inner.fold(query, reducer), &self.executor)
    }

    /// Builds these indexes, or brings them up to date, and gives each partition as it is done.
    ///
    /// The query chooses the partitions and the tuning, and nothing else. The files are written on
    /// the caller's thread. What has been written stays good if the build is dropped or fails.
    #[cfg(feature = "index")]
    pub fn index(&self, index: &Index, indexers: &[Indexer], query: Query) -> Fold<Indexed> {
        Fold::new(self.inner.index(index, indexers, query), &self.executor)
    }

    /// Every batch that overlaps the query's offsets, with markers and aborted ones. Limits count
    /// batches; keys, filters and times are refused.
    pub fn batches(&self, query: Query) -> Batches {
        Batches::new(self.inner.batches(query), &self.executor)
    }

    /// The records that this query finds here and the other does not find there, and the reverse.
    /// The two may be of different sources. See [`Difference`](crate::aggregate::Difference).
    #[cfg(feature = "aggregate")]
    pub fn diff(&self, query: Query, other: &Self, other_query: Query) -> Diff {
        let executors = [self.executor.clone(), other.executor.clone()];
        Diff(self.inner.diff(query, &other.inner, other_query).blocking(executors))
    }

    /// Where these partitions start and end, by ascending partition.
    ///
    /// # Errors
    ///
    /// If one is not there, or cannot be read.
    pub fn bounds(&self, partitions: impl IntoIterator<Item = i32>) -> Result<Vec<Bounds>> {
        block_on(&*self.executor, self.inner.bounds(partitions))
    }

    /// For each of these partitions, the first offset stamped at or after a time, be it a marker's
    /// or an aborted record's. A partition with none is left out.
    ///
    /// # Errors
    ///
    /// If one is not there, or cannot be read.
    pub fn offsets_at(
        &self,
        time_ms: i64,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        block_on(&*self.executor, self.inner.offsets_at(time_ms, partitions))
    }

    /// For each of these partitions, the offset with its greatest timestamp. A partition with none
    /// is left out.
    ///
    /// # Errors
    ///
    /// If one is not there or cannot be read, or its leader is older than Kafka 3.0.
    pub fn max_timestamp_offsets(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        block_on(&*self.executor, self.inner.max_timestamp_offsets(partitions))
    }

    /// The transactions that hold back `read_committed` readers of these partitions, by partition
    /// and first offset.
    ///
    /// # Errors
    ///
    /// If a partition is not there, or cannot be read.
    #[cfg(feature = "transactions")]
    pub fn open_transactions(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<Vec<OpenTransaction>> {
        block_on(&*self.executor, self.inner.open_transactions(partitions))
    }
}

impl fmt::Debug for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
