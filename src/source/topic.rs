//! The questions about one topic.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;

use super::backend::{Event, Needs, Shared, TimeOffset, TopicDescription};
use super::raw_scan::RawScan;
use super::scan::{Batches, Fold, Scan};
use crate::engine::sink::{self, Reducer};
use crate::engine::{MakeSink, Need};
use crate::error::Result;
#[cfg(feature = "index")]
use crate::index::{Index, Indexed, Indexer};
use crate::query::{Isolation, Query};
use crate::summary::{Bounds, Lookup};

/// One topic of a cluster. Cloning is cheap, and it can be kept for good: each question finds the
/// partitions and leaders that the topic has then.
#[derive(Clone)]
pub struct Topic {
    pub(super) host: Arc<Shared>,
    pub(super) description: Arc<TopicDescription>,
}

impl Topic {
    pub(super) fn new(host: Arc<Shared>, description: TopicDescription) -> Self {
        Self { host, description: Arc::new(description) }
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

    /// The latest record for a key. The cost follows the key's age, not the topic's size; proving
    /// a key absent reads everything.
    ///
    /// # Errors
    ///
    /// If the whole range could not be searched.
    pub async fn latest(&self, key: impl AsRef<[u8]>) -> Result<Lookup> {
        let mut scan = self.scan(Query::backward().key(key.as_ref()).limit(1));
        let record = scan.try_collect().await?.pop();
        Ok(Lookup { record, summary: scan.summary() })
    }

    /// Runs a query.
    pub fn scan(&self, query: Query) -> Scan {
        Scan(self.run(query, sink::records()))
    }

    /// Folds a query's matches where they are decoded, which is as fast as reading them can be.
    /// The query goes forward, and has no limit.
    pub fn fold<A: 'static>(&self, query: Query, reducer: Reducer<A>) -> Fold<A> {
        Fold::new(self.run(query, sink::fold(reducer)))
    }

    /// Builds these indexes, or brings them up to date, and gives each partition as it is done.
    ///
    /// The query chooses the partitions and the tuning, and nothing else. The files are written on
    /// the caller's thread. What has been written stays good if the build is dropped or fails.
    #[cfg(feature = "index")]
    pub fn index(&self, index: &Index, indexers: &[Indexer], query: Query) -> Fold<Indexed> {
        let (query, sink) = crate::index::build(index, indexers, query);
        Fold::new(self.run(query, sink))
    }

    /// Every batch that overlaps the query's offsets, with markers and aborted ones. Limits count
    /// batches; keys, filters and times are refused.
    pub fn batches(&self, query: Query) -> Batches {
        Batches(self.run(query, sink::batches()))
    }

    /// Where these partitions start and end, by ascending partition.
    ///
    /// # Errors
    ///
    /// If the topic lacks one, or its leader does not answer.
    pub async fn bounds(&self, partitions: impl IntoIterator<Item = i32>) -> Result<Vec<Bounds>> {
        let (name, partitions) =
            (&self.description.name, Vec::from_iter(BTreeSet::from_iter(partitions)));
        let (topics, query) = ([name.clone()], Query::forward());
        let mut server = self.host.store.open(&topics, &query, &self.host.monitor).await?;
        server.layouts().iter().try_for_each(|topic| topic.check(partitions.iter().copied()))?;
        server.take(Needs {
            needs: (0..partitions.len()).map(Need::Bounds).collect(),
            name: &|slot| (name.clone(), partitions[slot]),
            wants_new_partitions: false,
        });
        let mut all = Vec::new();
        while all.len() < partitions.len() {
            if let Event::Bounds(some) = poll_fn(|context| server.poll_event(context)).await? {
                all.extend(some.into_iter().map(|(_, bounds)| bounds));
            }
        }
        all.sort_by_key(Bounds::partition);
        Ok(all)
    }

    /// For each of these partitions, the first offset stamped at or after a time, be it a marker's
    /// or an aborted record's. A partition with none is left out.
    ///
    /// A broker can wrongly answer that there is none, or name a later record of the same
    /// millisecond, so such answers are checked.
    ///
    /// # Errors
    ///
    /// If the topic lacks one, or its leader does not answer.
    pub async fn offsets_at(
        &self,
        time_ms: i64,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        self.reach(Some(time_ms), partitions.into_iter().collect()).await
    }

    /// For each of these partitions, the offset that its leader takes to have the greatest
    /// timestamp. A partition with none is left out.
    ///
    /// # Errors
    ///
    /// If the topic lacks one, or its leader does not answer or is older than Kafka 3.0.
    pub async fn max_timestamp_offsets(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        self.reach(None, partitions.into_iter().collect()).await
    }

    pub(crate) fn names<'a>(topics: impl IntoIterator<Item = &'a Self>) -> BTreeSet<Arc<str>> {
        topics.into_iter().map(|topic| topic.description.name.clone()).collect()
    }

    /// Where each partition reaches a time, or with none, its greatest.
    async fn reach(
        &self,
        time_ms: Option<i64>,
        partitions: BTreeSet<i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        let (mut offsets, mut unread) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        let name = &self.description.name;
        for (partition, landmark) in self.host.store.time_offsets(name, partitions, time_ms).await?
        {
            match landmark {
                TimeOffset::At(offset) => _ = offsets.insert(partition, offset),
                TimeOffset::Since(time_ms) => unread.entry(time_ms).or_default().push(partition),
            }
        }
        for (time_ms, partitions) in unread {
            let query = Query::forward().partitions(partitions).since(time_ms);
            let query = query.isolation(Isolation::ReadUncommitted).limit_per_partition(1);
            let firsts = Scan(self.run(query, sink::records_and_markers())).try_collect().await?;
            offsets.extend(firsts.iter().map(|first| (first.partition(), first.offset())));
        }
        Ok(offsets)
    }

    fn run<T: 'static>(&self, query: Query, sink: MakeSink<T>) -> RawScan<T> {
        let topics = [self.description.name.clone()].into();
        RawScan::new(&self.host, topics, query, sink, self.host.monitor.child())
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
