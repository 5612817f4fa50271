//! A topic of a cluster, or in a log directory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::scan::{Batches, Fold, Scan};
use crate::bounds::Bounds;
use crate::engine::TopicLayout;
use crate::engine::sink::{CopiedBatches, InspectRecord, Reducer};
use crate::error::Result;
use crate::lookup::Lookup;
use crate::query::Query;
use crate::source::{self, Executor, TopicDescription, block_on};

/// One topic of a cluster, or those of its partitions that a log directory holds.
///
/// Cloning is cheap. A `Topic` can be kept for a long time, because each query looks up the current
/// partitions when it runs. Only [`partitions`](Self::partitions) is fixed when the topic is
/// opened.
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

    /// Finds the latest record for a key. The cost depends on how long ago that record was written,
    /// and not on the size of the topic. Proving that a key is absent reads the whole topic.
    ///
    /// # Errors
    ///
    /// If records that the answer depends on cannot be read, or if a [doubt](crate::Doubt) leaves
    /// the answer uncertain. A key that is absent is not an error.
    pub fn latest(&self, key: impl AsRef<[u8]>) -> Result<Lookup> {
        block_on(&*self.executor, self.inner.latest(key))
    }

    /// The latest record for a query's key. Unlike [`latest`](Self::latest), this can use an index,
    /// a decoded key, a range or any other setting of a query.
    ///
    /// The query is run backward with a limit of one record, whatever direction and limit it was
    /// given. If it has filters, the result is the latest record that passes them.
    ///
    /// If it has several keys, the result is the latest record of the first key, in the order
    /// given, that has a record. The result is [absent](Lookup::is_absent) only if none of the keys
    /// has one.
    ///
    /// ```
    /// use kseek::{Query, logdir::LogDir};
    ///
    /// # fn main() -> kseek::Result<()> {
    /// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
    /// let query = Query::backward().key("order_10086");
    /// assert!(orders.lookup(query.clone())?.record().is_some());
    ///
    /// // The key has no record with a timestamp before 1970.
    /// assert!(orders.lookup(query.until(0))?.is_absent());
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If the query has neither a key nor a filter on the key. Otherwise as for
    /// [`latest`](Self::latest).
    pub fn lookup(&self, query: Query) -> Result<Lookup> {
        block_on(&*self.executor, self.inner.lookup(query))
    }

    /// Runs a query.
    pub fn scan(&self, query: Query) -> Scan {
        Scan::new(self.inner.scan(query), &self.executor)
    }

    /// Accumulates the records that match a query, with a [`Reducer`]. The reducer runs on the
    /// threads that decode the records, so this is the fastest way to process them.
    ///
    /// The query must go forward and have no limit. Otherwise the fold gives an error when it is
    /// first read.
    pub fn fold<A: 'static>(&self, query: Query, reducer: Reducer<A>) -> Fold<A> {
        Fold::new(self.inner.fold(query, reducer), &self.executor)
    }

    /// Reads every record batch that overlaps the query's offsets, including transaction markers
    /// and the batches of aborted transactions.
    ///
    /// The query's limits count batches, not records. If the query has keys, filters or times, the
    /// scan gives an error when it is first read.
    pub fn batches(&self, query: Query) -> Batches {
        Batches::new(self.inner.batches(query), &self.executor)
    }

    /// The start and end offsets of these partitions, sorted by partition.
    ///
    /// # Errors
    ///
    /// If one of the partitions does not exist, or cannot be read.
    pub fn bounds(&self, partitions: impl IntoIterator<Item = i32>) -> Result<Vec<Bounds>> {
        block_on(&*self.executor, self.inner.bounds(partitions))
    }

    /// For each of these partitions, the first offset whose timestamp is at or after `time_ms`.
    /// That may be the offset of a transaction marker or an aborted record. A partition with no
    /// such offset is left out.
    ///
    /// # Errors
    ///
    /// If one of the partitions does not exist, or cannot be read.
    pub fn offsets_at(
        &self,
        time_ms: i64,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        block_on(&*self.executor, self.inner.offsets_at(time_ms, partitions))
    }

    /// For each of these partitions, the offset of the record with the greatest timestamp. A
    /// partition with no such record is left out.
    ///
    /// # Errors
    ///
    /// If one of the partitions does not exist or cannot be read, or if its leader is older than
    /// Kafka 3.0.
    pub fn max_timestamp_offsets(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        block_on(&*self.executor, self.inner.max_timestamp_offsets(partitions))
    }

    /// The topic's metadata, as it was when the topic was opened.
    pub(crate) fn description(&self) -> &TopicDescription {
        &self.inner.description
    }

    /// Reads the batches for a saved copy.
    pub(crate) fn copy(&self, query: Query, inspect: Option<InspectRecord>) -> Fold<CopiedBatches> {
        Fold::new(self.inner.copy(query, inspect), &self.executor)
    }

    /// The topic's current partitions and ids.
    pub(crate) fn layout(&self) -> Result<TopicLayout> {
        block_on(&*self.executor, self.inner.layout())
    }
}

impl fmt::Debug for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
