//! A topic of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, slice};

use super::client::Client;
use super::offsets;
use super::run::Run;
use super::scan::{Batches, Fold, Scan};
use super::session::{Ask, Session};
use super::wire::{MAX_TIMESTAMP, TopicInfo};
use crate::driver::{first_since, latest};
use crate::engine::MakeSink;
use crate::engine::sink::{self, Reducer};
use crate::error::Result;
#[cfg(feature = "index")]
use crate::index::{Index, Indexed, Indexer};
use crate::query::{Isolation, Query};
use crate::sort::sort_by_key;
use crate::summary::{Bounds, Lookup};

/// The first question about a topic, if it comes this soon, saves asking for its leaders again.
const FRESH: Duration = Duration::from_millis(500);

/// One topic of a [`Client`]'s cluster. Cloning is cheap, and it can be kept for good: each
/// question finds the partitions and leaders that the topic has then.
#[derive(Clone)]
pub struct Topic {
    client: Client,
    info: Arc<TopicInfo>,
    /// When the info was read.
    described: Instant,
    is_used: Arc<AtomicBool>,
}

impl Topic {
    pub(super) fn new(client: Client, info: Arc<TopicInfo>) -> Self {
        Self { client, info, described: Instant::now(), is_used: Arc::default() }
    }

    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// The id of the topic's cluster, if the brokers give one.
    pub fn cluster_id(&self) -> Option<String> {
        self.info.cluster_id.as_deref().map(String::from)
    }

    /// Whether this is one of the topics that Kafka keeps for itself.
    pub fn is_internal(&self) -> bool {
        self.info.is_internal
    }

    /// The partitions that the topic had when it was opened, ascending.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = i32> + use<> {
        0..self.info.leaders.len() as i32
    }

    /// The latest record for a key. The cost follows the key's age, not the topic's size; proving
    /// a key absent reads everything.
    ///
    /// # Errors
    ///
    /// If the whole range could not be searched.
    pub async fn latest(&self, key: impl AsRef<[u8]>) -> Result<Lookup> {
        let mut scan = self.scan(latest(key.as_ref()));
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
        let (session, asks) = self.asks(partitions.into_iter().collect(), |_| ()).await?;
        let mut bounds: Vec<_> =
            offsets::bounds(session, asks).await?.into_iter().map(|it| it.1).collect();
        sort_by_key(&mut bounds, Bounds::partition);
        Ok(bounds)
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
        let mut partitions: BTreeSet<_> = partitions.into_iter().collect();
        let (session, asks) = self.asks(partitions.clone(), |partition| partition).await?;
        let mut offsets = BTreeMap::from_iter(offsets::surely_at(session, time_ms, asks).await?);
        partitions.retain(|partition| !offsets.contains_key(partition));
        if !partitions.is_empty() {
            let missed =
                Scan(self.run(first_since(time_ms, partitions), sink::records_and_markers()))
                    .try_collect()
                    .await?;
            offsets.extend(missed.iter().map(|record| (record.partition(), record.offset())));
        }
        Ok(offsets)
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
        self.list_offsets(MAX_TIMESTAMP, partitions.into_iter().collect()).await
    }

    /// A question that names its partitions cannot miss an added one, so it need not be the first.
    pub(super) fn take_fresh_info(
        &self,
        client: &Client,
        partitions: Option<&BTreeSet<i32>>,
    ) -> Option<Arc<TopicInfo>> {
        let is_first = !self.is_used.swap(true, Ordering::Relaxed);
        let is_known = |number: &i32| (0..self.info.leaders.len() as i32).contains(number);
        let is_enough = is_first || partitions.is_some_and(|all| all.iter().all(is_known));
        let is_fresh = is_enough && self.described.elapsed() < FRESH;
        (is_fresh && self.client.is(client) && !self.info.leaders.is_empty())
            .then(|| self.info.clone())
    }

    fn run<T: 'static>(&self, query: Query, sink: MakeSink<T>) -> Run<T> {
        Run::new(&self.client, slice::from_ref(self), query, sink)
    }

    async fn list_offsets(
        &self,
        time: i64,
        partitions: BTreeSet<i32>,
    ) -> Result<BTreeMap<i32, i64>> {
        let (session, asks) = self.asks(partitions, |partition| (partition, time)).await?;
        let offsets = offsets::at_times(session, Isolation::ReadUncommitted, asks).await?;
        Ok(offsets
            .into_iter()
            .filter_map(|(partition, _, offset)| Some((partition, offset?)))
            .collect())
    }

    async fn asks<Q>(
        &self,
        partitions: BTreeSet<i32>,
        question: impl Fn(i32) -> Q,
    ) -> Result<(Arc<Session>, Vec<Ask<Q>>)> {
        let session =
            self.client.session(slice::from_ref(self), None, self.client.monitor.clone()).await?;
        session.layouts().iter().try_for_each(|topic| topic.check(partitions.iter().copied()))?;
        let asks =
            partitions.into_iter().map(|it| Ask::new(self.info.name.clone(), it, question(it)));
        Ok((session, asks.collect()))
    }
}

impl fmt::Debug for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Topic")
            .field("name", &self.name())
            .field("partitions", &self.info.leaders.len())
            .finish_non_exhaustive()
    }
}
