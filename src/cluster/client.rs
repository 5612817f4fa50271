//! The async client of a cluster, through which a program opens topics and describes groups.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::backend::Cluster;
use super::config::ConnectionConfig;
use super::followers::Rack;
use super::groups;
use crate::bounds::Bounds;
use crate::engine::sink::Reducer;
use crate::error::Result;
use crate::group::{Group, GroupQuery};
use crate::query::Query;
use crate::record::Record;
use crate::source::{Around, Fold, Scan, Source, Topic};
use crate::stats::Stats;
use crate::system::{BoxFuture, PoolLimits, SpawnBlocking, WorkerPool};

/// A read-only client of one cluster. It joins no group, commits nothing and creates no topic.
///
/// Any number of scans can run at once, and clones share their connections, their
/// [threads](crate::ClientBuilder::threads) and their [memory](crate::ClientBuilder::memory). A
/// client does nothing between calls. It frees its connections and threads when its last clone,
/// topic and scan are dropped.
///
/// Dropping a scan, or the future of any of its methods or of a [`Topic`]'s, stops that work and
/// harms nothing. A scan's requests that have been sent get one more second to read their replies,
/// so that their connections can be used again.
///
/// Filters, reducers, schema registry calls and index files run on the runtime's blocking threads
/// or on the client's own, so they do not hold up other tasks.
///
/// ```no_run
/// # async fn example() -> kseek::Result<()> {
/// let client = kseek::Client::builder(["localhost:9092"]).connect().await?;
/// let orders = client.topic("orders").await?;
/// match orders.latest("order_10086").await?.record() {
///     Some(record) if record.is_tombstone() => println!("deleted"),
///     Some(record) => println!("{:?}", record.value()),
///     None => println!("absent"),
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Client {
    cluster: Arc<Cluster>,
    pub(crate) source: Source,
}

impl Client {
    /// Opens the topic with this name.
    ///
    /// # Errors
    ///
    /// If there is no such topic, if the user may not see it, or if the cluster does not answer.
    pub async fn topic(&self, name: &str) -> Result<Topic> {
        Ok(self.topics([name]).await?.remove(0))
    }

    /// Opens the topics with these names, in that order, using one request.
    ///
    /// # Errors
    ///
    /// As for [`topic`](Self::topic).
    pub async fn topics(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Topic>> {
        let names: Vec<_> = names.into_iter().map(|name| name.as_ref().into()).collect();
        self.source.topics(Some(&names)).await
    }

    /// Every topic that the user may see, sorted by name.
    ///
    /// # Errors
    ///
    /// If the cluster does not answer.
    pub async fn list_topics(&self) -> Result<Vec<Topic>> {
        self.source.topics(None).await
    }

    /// Runs a query over several topics, and merges the matches of all their partitions.
    ///
    /// The topics must come from `self` or a clone of it. Otherwise the scan returns an error when
    /// it is read.
    pub fn scan(&self, topics: &[Topic], query: Query) -> Scan {
        self.source.scan(self.source.names(topics), query)
    }

    /// Reduces a query's matches in several topics with `reducer`. See [`Topic::fold`].
    pub fn fold<A: 'static>(&self, topics: &[Topic], query: Query, reducer: Reducer<A>) -> Fold<A> {
        self.source.fold(self.source.names(topics), query, reducer)
    }

    /// The record at each (topic, partition, offset), with `before` records before it and `after`
    /// records after it in its partition. See [`Around`].
    pub fn around(
        &self,
        centres: impl IntoIterator<Item = (impl AsRef<str>, i32, i64)>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Around {
        self.source.around(centres, before, after, query)
    }

    /// Like [`around`](Self::around), for records that a scan has found. Each of `records` is
    /// returned among its neighbours, even if it has been removed from the log since.
    pub fn around_records(
        &self,
        records: impl IntoIterator<Item = Record>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Around {
        self.source.around_records(records, before, after, query)
    }

    /// Like [`Topic::bounds`], for partitions of several topics, which share every request. The
    /// result has each of the topics, by name.
    ///
    /// # Errors
    ///
    /// If a topic was not opened by `self` or a clone of it, or as for [`Topic::bounds`].
    pub async fn bounds<'a>(
        &self,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<BTreeMap<Arc<str>, Vec<Bounds>>> {
        let partitions = self.source.select(partitions)?;
        self.source.bounds(partitions).await
    }

    /// Like [`Topic::offsets_at`], for partitions of several topics, which share every request. The
    /// result has each of the topics, by name.
    ///
    /// # Errors
    ///
    /// If a topic was not opened by `self` or a clone of it, or as for [`Topic::offsets_at`].
    pub async fn offsets_at<'a>(
        &self,
        time_ms: i64,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<BTreeMap<Arc<str>, BTreeMap<i32, i64>>> {
        let partitions = self.source.select(partitions)?;
        self.source.offsets_by_time(partitions, Some(time_ms)).await
    }

    /// Like [`Topic::max_timestamp_offsets`], for partitions of several topics, which share every
    /// request. The result has each of the topics, by name.
    ///
    /// # Errors
    ///
    /// If a topic was not opened by `self` or a clone of it, or as for
    /// [`Topic::max_timestamp_offsets`].
    pub async fn max_timestamp_offsets<'a>(
        &self,
        partitions: impl IntoIterator<Item = (&'a Topic, impl IntoIterator<Item = i32>)>,
    ) -> Result<BTreeMap<Arc<str>, BTreeMap<i32, i64>>> {
        let partitions = self.source.select(partitions)?;
        self.source.offsets_by_time(partitions, None).await
    }

    /// Describes one consumer group: its members, committed offsets and lag.
    ///
    /// # Errors
    ///
    /// As for [`groups`](Self::groups).
    pub async fn group(&self, name: &str) -> Result<Group> {
        Ok(self.groups(GroupQuery::named([name])).await?.remove(0))
    }

    /// Describes consumer groups, sorted by name. The number of round trips does not grow with the
    /// number of groups, unless the query asks to [find](GroupQuery::find_unread) their oldest
    /// unread records.
    ///
    /// # Errors
    ///
    /// If a group that is named does not exist, may not be seen or is a share group, or if the
    /// cluster does not answer. A description with parts missing is not an error: see
    /// [`Group::is_certain`].
    pub async fn groups(&self, query: GroupQuery) -> Result<Vec<Group>> {
        groups::describe(&self.cluster, &self.source, query).await
    }

    /// The names of the groups that the user may see, sorted. This is quicker than
    /// [`groups`](Self::groups), since it reads no commits.
    ///
    /// # Errors
    ///
    /// If the cluster does not answer.
    pub async fn group_names(&self) -> Result<Vec<String>> {
        groups::names(&self.cluster).await
    }

    /// Counts of all the work of this client and its clones, handshakes included.
    pub fn stats(&self) -> Stats {
        self.source.stats()
    }

    /// The future is boxed, since otherwise each crate that connects would compile its own copy of
    /// the code.
    pub(super) fn connect(
        config: ConnectionConfig,
        rack: Option<Rack>,
        limits: PoolLimits,
        spawn_blocking: Option<SpawnBlocking>,
    ) -> BoxFuture<'static, Result<Self>> {
        Box::pin(async move {
            let cluster = Arc::new(Cluster::connect(config, rack).await?);
            let mut source = Source::new(
                cluster.clone(),
                WorkerPool::new(limits),
                cluster.monitor.clone(),
                spawn_blocking,
            );
            if let Some(limit) = &cluster.pool.config.rate_limit {
                source = source.with_rate_limit(limit.clone());
            }
            Ok(Self { cluster, source })
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bootstrap: Vec<_> =
            self.cluster.pool.config.bootstrap.iter().map(ToString::to_string).collect();
        f.debug_struct("Client").field("bootstrap", &bootstrap).finish_non_exhaustive()
    }
}
