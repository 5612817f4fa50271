//! The methods that read one topic.
//!
//! Each scan is given a *sink*, which makes the answer from the matches: records, batches or
//! accumulators.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::backend::{ByTopic, TopicDescription};
use super::offsets;
use super::raw_scan::RawScan;
use super::scan::{Batches, Fold, Scan};
use super::shared::Shared;
use crate::bounds::Bounds;
use crate::engine::sink::{self, CopiedBatches, InspectRecord, Reducer};
use crate::engine::{MakeSink, TopicLayout};
use crate::error::Result;
use crate::lookup::Lookup;
use crate::query::Query;

/// One topic of a cluster.
///
/// Cloning is cheap. A `Topic` can be kept for a long time, because each query looks up the current
/// partitions and leaders when it runs. Only [`partitions`](Self::partitions) is fixed when the
/// topic is opened.
#[derive(Clone)]
pub struct Topic {
    pub(super) shared: Arc<Shared>,
    pub(crate) description: Arc<TopicDescription>,
}

impl Topic {
    pub(super) fn new(shared: Arc<Shared>, description: TopicDescription) -> Self {
        Self { shared, description: Arc::new(description) }
    }

    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// The id of the topic's cluster, if the brokers give one.
    pub fn cluster_id(&self) -> Option<String> {
        self.description.cluster_id.as_deref().map(String::from)
    }

    /// Whether this is one of the topics that Kafka keeps for itself.
    pub fn is_internal(&self) -> bool {
        self.description.is_internal
    }

    /// The partitions that the topic had when it was opened, ascending.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = i32> + use<> {
        self.description.partitions.clone().into_iter()
    }

    /// Finds the latest record for a key. The cost depends on how long ago that record was written,
    /// and not on the size of the topic. Proving that a key is absent reads the whole topic.
    ///
    /// # Errors
    ///
    /// If records that the answer depends on cannot be read, or if a [doubt](crate::Doubt) leaves
    /// the answer uncertain. A key that is absent is not an error.
    pub async fn latest(&self, key: impl AsRef<[u8]>) -> Result<Lookup> {
        self.lookup(Query::backward().key(key.as_ref())).await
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
    /// # Errors
    ///
    /// If the query has neither a key nor a filter on the key. Otherwise as for
    /// [`latest`](Self::latest).
    pub async fn lookup(&self, query: Query) -> Result<Lookup> {
        let mut scan = self.scan(query.into_lookup()?);
        let record = scan.try_collect().await?.pop();
        Ok(Lookup { record, summary: scan.summary() })
    }

    /// Runs a query.
    pub fn scan(&self, query: Query) -> Scan {
        Scan(self.raw_scan(query, sink::records()))
    }

    /// Accumulates the records that match a query, with a [`Reducer`]. The reducer runs on the
    /// threads that decode the records, so this is the fastest way to process them.
    ///
    /// The query must go forward and have no limit. Otherwise the fold gives an error when it is
    /// first read.
    pub fn fold<A: 'static>(&self, query: Query, reducer: Reducer<A>) -> Fold<A> {
        Fold::new(self.raw_scan(query.with_blocking_sink(), sink::fold(reducer)))
    }

    /// Reads every record batch that overlaps the query's offsets, including transaction markers
    /// and the batches of aborted transactions.
    ///
    /// The query's limits count batches, not records. If the query has keys, filters or times, the
    /// scan gives an error when it is first read.
    pub fn batches(&self, query: Query) -> Batches {
        Batches(self.raw_scan(query, sink::batches()))
    }

    /// The start and end offsets of these partitions, sorted by partition.
    ///
    /// # Errors
    ///
    /// If one of the partitions does not exist, or if its leader does not answer.
    pub async fn bounds(&self, partitions: impl IntoIterator<Item = i32>) -> Result<Vec<Bounds>> {
        let by_topic = offsets::bounds(&self.shared, &self.select(partitions)).await?;
        Ok(by_topic.into_values().flatten().collect())
    }

    /// For each of these partitions, the first offset whose timestamp is at or after `time_ms`.
    /// That may be the offset of a transaction marker or an aborted record. A partition with no
    /// such offset is left out.
    ///
    /// A broker can wrongly answer that there is no such offset, or name a later record of the same
    /// millisecond, so such answers are checked by reading the records.
    ///
    /// # Errors
    ///
    /// If one of the partitions does not exist, or if its leader does not answer.
    pub async fn offsets_at(
        &self,
        time_ms: i64,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        let by_topic =
            offsets::by_time(&self.shared, &self.select(partitions), Some(time_ms)).await?;
        Ok(by_topic.into_values().flatten().collect())
    }

    /// For each of these partitions, the offset of the record with the greatest timestamp,
    /// according to the leader. A partition with no such record is left out.
    ///
    /// # Errors
    ///
    /// If one of the partitions does not exist, or if its leader does not answer or is older than
    /// Kafka 3.0.
    pub async fn max_timestamp_offsets(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        let by_topic = offsets::by_time(&self.shared, &self.select(partitions), None).await?;
        Ok(by_topic.into_values().flatten().collect())
    }

    /// Reads the batches for a saved copy.
    pub(crate) fn copy(&self, query: Query, inspect: Option<InspectRecord>) -> Fold<CopiedBatches> {
        Fold::new(self.raw_scan(query.with_blocking_sink(), sink::copy(inspect)))
    }

    /// The topic's current partitions and ids.
    pub(crate) async fn layout(&self) -> Result<TopicLayout> {
        let Shared { backend, monitor, .. } = &*self.shared;
        let topics = [self.description.name.clone()];
        Ok(backend.open(&topics, &Query::forward(), monitor).await?.layouts().remove(0))
    }

    /// These partitions of this topic, as the argument of an operation on several topics.
    pub(super) fn select(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> ByTopic<BTreeSet<i32>> {
        [(self.description.name.clone(), partitions.into_iter().collect())].into()
    }

    pub(super) fn raw_scan<T: 'static>(&self, query: Query, sink: MakeSink<T>) -> RawScan<T> {
        let topics = [self.description.name.clone()].into();
        RawScan::new(&self.shared, topics, query, sink, self.shared.monitor.child())
    }
}

impl fmt::Debug for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Topic")
            .field("name", &self.name())
            .field("partitions", &self.description.partitions.len())
            .finish_non_exhaustive()
    }
}
