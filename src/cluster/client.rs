//! A handle on a cluster.

use std::fmt;
use std::sync::Arc;

use super::backend::Cluster;
use super::config::Config;
use super::groups;
use crate::engine::sink::Reducer;
use crate::error::Result;
use crate::group::{Group, GroupQuery};
use crate::query::Query;
use crate::record::Record;
use crate::source::{Around, Fold, Scan, Source, Topic};
use crate::stats::Stats;
use crate::system::BoxFuture;
use crate::system::{PoolLimits, SpawnBlocking, WorkerPool};

/// A read-only client of one cluster. It joins no group, commits nothing and creates no topic.
///
/// Any number of scans can run at once, and clones share their connections, their
/// [threads](crate::ClientBuilder::threads) and their [memory](crate::ClientBuilder::memory). It
/// does nothing between calls, and frees all that when its last clone, topic and scan are dropped.
///
/// Dropping a scan, or the future of any of its methods or of a [`Topic`]'s, stops that work and
/// harms nothing. A scan's requests that have been sent get one more second to read their replies,
/// so that their connections can be used again.
///
/// Filters, reducers, schema registry calls and index files run on the runtime's blocking threads or
/// on the client's own, so they do not hold up other tasks.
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
    /// The topic of this name.
    ///
    /// # Errors
    ///
    /// If there is none, if the user may not see it, or if the cluster does not answer.
    pub async fn topic(&self, name: &str) -> Result<Topic> {
        Ok(self.topics([name]).await?.remove(0))
    }

    /// The topics of these names, in that order, with one request.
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

    /// Every topic that the user may see, by name.
    ///
    /// # Errors
    ///
    /// If the cluster does not answer.
    pub async fn list_topics(&self) -> Result<Vec<Topic>> {
        self.source.topics(None).await
    }

    /// Runs a query over several topics, whose partitions join one merge.
    ///
    /// The topics must come from `self` or a clone of it. Otherwise the scan is an error.
    pub fn scan(&self, topics: &[Topic], query: Query) -> Scan {
        self.source.scan(self.source.names(topics), query)
    }

    /// Folds a query's matches over several topics. See [`Topic::fold`].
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

    /// The same for records that a scan has found. Each is given in its place, even if the log has
    /// lost it meanwhile.
    pub fn around_records(
        &self,
        records: impl IntoIterator<Item = Record>,
        before: u64,
        after: u64,
        query: Query,
    ) -> Around {
        self.source.around_records(records, before, after, query)
    }

    /// Where one consumer group stands.
    ///
    /// # Errors
    ///
    /// As for [`groups`](Self::groups).
    pub async fn group(&self, name: &str) -> Result<Group> {
        Ok(self.groups(GroupQuery::named([name])).await?.remove(0))
    }

    /// Where consumer groups stand, by name. The round trips do not grow with their number, unless
    /// the query asks to read their unread records.
    ///
    /// # Errors
    ///
    /// If a group that is named does not exist, may not be seen or is a share group, or if the
    /// cluster does not answer. An answer that is only partial is no error: see
    /// [`Group::is_certain`].
    pub async fn groups(&self, query: GroupQuery) -> Result<Vec<Group>> {
        groups::describe(&self.cluster, &self.source, query).await
    }

    /// All that this client and its clones have done, handshakes included.
    pub fn stats(&self) -> Stats {
        self.source.stats()
    }

    /// Boxed, or each caller's crate would compile its own copy of all that this awaits.
    pub(super) fn connect(
        config: Config,
        limits: PoolLimits,
        spawn_blocking: Option<SpawnBlocking>,
    ) -> BoxFuture<'static, Result<Self>> {
        Box::pin(async move {
            let cluster = Arc::new(Cluster::connect(config).await?);
            let source = Source::new(
                cluster.clone(),
                WorkerPool::new(limits),
                cluster.monitor.clone(),
                spawn_blocking,
            );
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
