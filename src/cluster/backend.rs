//! The [`Backend`] for a cluster, with a short-lived cache of topic metadata.
//!
//! A program usually opens a topic and scans it at once. The cache lets that scan use the metadata
//! that was just fetched, which saves a round trip. A later scan fetches the metadata again, since
//! the topic may have gained partitions, unless that scan names the partitions that it reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::attempt::describe_topics_with_retries;
use super::config::ConnectionConfig;
use super::dispatcher::Dispatcher;
use super::followers::Rack;
use super::leader_call::PartitionRequest;
use super::leader_router::LeaderRouter;
use super::pool::{ConnectionPool, PooledConnection};
use super::retry::{RetryError, retry};
use super::tasks::TaskSet;
use super::time_lookup;
use super::wire::{MAX_TIMESTAMP, TopicInfo};
use crate::bounds::Bounds;
use crate::error::{ErrorKind, Result};
use crate::mutex::lock;
use crate::query::{Isolation, Query};
use crate::source::{Backend, ByTopic, PartitionTimeOffset, ScanIo, TimeOffset, TopicDescription};
use crate::stats::Monitor;
use crate::system::BoxFuture;
use crate::transaction::OpenTransaction;

/// How many times to try a bootstrap broker that accepts a connection and then drops it.
const CONNECT_ATTEMPTS: u32 = 4;

/// How long cached metadata may be used.
const METADATA_MAX_AGE: Duration = Duration::from_millis(500);

/// The state that all scans of one client share.
pub(super) struct Cluster {
    pub(super) pool: Arc<ConnectionPool>,
    /// Counts the requests and bytes of the whole client.
    pub(super) monitor: Monitor,
    rack: Option<Rack>,
    metadata_cache: Mutex<BTreeMap<Arc<str>, CachedTopic>>,
}

struct CachedTopic {
    info: Arc<TopicInfo>,
    fetched_at: Instant,
    /// Whether a scan or another operation has already run with this metadata.
    is_used: bool,
}

/// What the attempts to open a client's first connection share.
struct Bootstrap<'a> {
    pool: &'a Arc<ConnectionPool>,
    monitor: &'a Monitor,
    attempts: u32,
}

impl Cluster {
    /// Opens one connection to a bootstrap broker, and leaves it in the pool.
    pub(super) async fn connect(config: ConnectionConfig, rack: Option<Rack>) -> Result<Self> {
        let pool = Arc::new(ConnectionPool::new(config));
        let monitor = Monitor::new();
        let bootstrap = Bootstrap { pool: &pool, monitor: &monitor, attempts: 0 };
        let pooled = retry(pool.config.timeout, &monitor, bootstrap, |bootstrap, backoff| {
            Box::pin(bootstrap.attempt(backoff.read_timeout()))
        })
        .await?;
        pool.release(pooled);
        Ok(Self { pool, monitor, rack, metadata_cache: Mutex::default() })
    }

    /// Adds freshly fetched metadata to the cache, and evicts the entries that are too old.
    /// `is_used` says whether the caller itself runs an operation with this metadata.
    pub(super) fn cache_metadata(&self, infos: &[Arc<TopicInfo>], is_used: bool) {
        let mut cache = lock(&self.metadata_cache);
        let now = Instant::now();
        cache.retain(|_, topic| now - topic.fetched_at < METADATA_MAX_AGE);
        for info in infos {
            let topic = CachedTopic { info: info.clone(), fetched_at: now, is_used };
            cache.insert(info.name.clone(), topic);
        }
    }

    /// A router for one operation, which reads the partitions of these topics that `query` selects.
    pub(super) async fn new_router(
        &self,
        topics: &[Arc<str>],
        query: &Query,
        monitor: &Monitor,
    ) -> Result<Arc<LeaderRouter>> {
        let cached =
            topics.iter().map(|topic| self.use_cached(topic, query.partitions_of(topic))).collect();
        let infos = match cached {
            Some(infos) => infos,
            None => {
                let infos = self.fetch_metadata(Some(topics), monitor).await?;
                self.cache_metadata(&infos, true);
                infos
            }
        };
        Ok(LeaderRouter::new(self.pool.clone(), &infos, monitor.clone()))
    }

    /// The topic's cached metadata, or `None` if it must be fetched again. This marks it as used.
    ///
    /// An entry serves only the first operation that asks for it, and any later operation that
    /// names only partitions which the entry has: such an operation cannot miss a partition that
    /// was added.
    fn use_cached(
        &self,
        topic: &str,
        partitions: Option<&BTreeSet<i32>>,
    ) -> Option<Arc<TopicInfo>> {
        let mut cache = lock(&self.metadata_cache);
        let CachedTopic { info, fetched_at, is_used } = cache.get_mut(topic)?;
        let is_first_use = !std::mem::replace(is_used, true);
        let exists = |partition: &i32| (0..info.leaders.len() as i32).contains(partition);
        let has_named_partitions = partitions.is_some_and(|named| named.iter().all(exists));
        let is_usable = (is_first_use || has_named_partitions)
            && fetched_at.elapsed() < METADATA_MAX_AGE
            && !info.leaders.is_empty();
        is_usable.then(|| info.clone())
    }

    /// Describes the topics in a task of its own, so that the request releases its connection even
    /// if this future is dropped or is not polled again.
    async fn fetch_metadata(
        &self,
        topics: Option<&[Arc<str>]>,
        monitor: &Monitor,
    ) -> Result<Vec<Arc<TopicInfo>>> {
        let pool = self.pool.clone();
        let topics = topics.map(<[_]>::to_vec);
        let monitor = monitor.clone();
        let mut task = TaskSet::new();
        task.spawn(async move {
            describe_topics_with_retries(&pool, topics.as_deref(), &monitor).await
        });
        std::future::poll_fn(|context| task.poll_next(context)).await
    }
}

impl Backend for Cluster {
    fn describe<'a>(
        &'a self,
        names: Option<&'a [Arc<str>]>,
    ) -> BoxFuture<'a, Result<Vec<TopicDescription>>> {
        Box::pin(async move {
            let infos = self.fetch_metadata(names, &self.monitor).await?;
            self.cache_metadata(&infos, false);
            let description = |info: &Arc<TopicInfo>| TopicDescription {
                name: info.name.clone(),
                id: info.id,
                cluster_id: info.cluster_id.clone(),
                is_internal: info.is_internal,
                partitions: info.layout(&self.pool.config).partitions,
                leaderless: (0..)
                    .zip(&info.leaders)
                    .filter_map(|(partition, leader)| leader.is_none().then_some(partition))
                    .collect(),
            };
            Ok(infos.iter().map(description).collect())
        })
    }

    fn open<'a>(
        &'a self,
        topics: &'a [Arc<str>],
        query: &'a Query,
        monitor: &'a Monitor,
    ) -> BoxFuture<'a, Result<Box<dyn ScanIo>>> {
        Box::pin(async move {
            let router = self.new_router(topics, query, monitor).await?;
            Ok(Box::new(Dispatcher::new(router, self.rack.as_ref(), query.isolation)) as _)
        })
    }

    fn for_many_scans(self: Arc<Self>) -> Arc<dyn Backend> {
        self
    }

    /// Producers may be writing to a cluster. kseek itself never does.
    fn is_writable(&self) -> bool {
        true
    }

    /// Finds each partition's first offset at or after `time_ms`, or for `None`, the offset with
    /// the greatest timestamp. [`TimeOffset::Since`] leaves it to a scan to find the offset.
    ///
    /// Where several records share a millisecond, a broker may name one that is not the first. So
    /// its answer is accepted only if it names the same offset for the millisecond before.
    fn time_offsets<'a>(
        &'a self,
        partitions: &'a ByTopic<BTreeSet<i32>>,
        time_ms: Option<i64>,
    ) -> BoxFuture<'a, Result<Vec<PartitionTimeOffset>>> {
        Box::pin(async move {
            let topics = Vec::from_iter(partitions.keys().cloned());
            let router = self.new_router(&topics, &Query::forward(), &self.monitor).await?;
            let mut answers = Vec::new();
            let mut to_look_up = Vec::new();
            for (layout, (topic, numbers)) in router.layouts().iter().zip(partitions) {
                layout.check(numbers.iter().copied())?;
                for &partition in numbers {
                    let topic = topic.clone();
                    match time_ms {
                        Some(time) if !layout.has_exact_time_lookup => {
                            let offset = TimeOffset::Since(time);
                            answers.push(PartitionTimeOffset { topic, partition, offset });
                        }
                        _ => to_look_up.push((topic, partition)),
                    }
                }
            }
            let look_up = |time: i64| {
                let mut requests = Vec::new();
                for (topic, partition) in &to_look_up {
                    requests.push(PartitionRequest::new(topic.clone(), *partition, time));
                }
                time_lookup::offsets(&router, Isolation::ReadUncommitted, requests)
            };
            // A time is kept at 0 or above, since ListOffsets gives negative values special
            // meanings.
            let at_time = look_up(time_ms.map_or(MAX_TIMESTAMP, |time| time.max(0))).await?;
            let just_before = match time_ms {
                Some(time) => look_up(time.max(1) - 1).await?,
                None => at_time.clone(),
            };
            for (index, (topic, partition)) in to_look_up.into_iter().enumerate() {
                let offset = match (at_time[index], time_ms) {
                    (Some(offset), _) if just_before[index] == Some(offset) => {
                        TimeOffset::At(offset)
                    }
                    (_, Some(time)) => TimeOffset::Since(time),
                    (_, None) => continue,
                };
                answers.push(PartitionTimeOffset { topic, partition, offset });
            }
            Ok(answers)
        })
    }

    #[cfg(feature = "index")]
    fn each_bounds<'a>(
        &'a self,
        partitions: &'a ByTopic<BTreeSet<i32>>,
        take: &'a (dyn Fn(Arc<str>, Bounds) + Sync),
    ) -> Option<BoxFuture<'a, Result<()>>> {
        Some(Box::pin(async move {
            let topics = Vec::from_iter(partitions.keys().cloned());
            let router = self.new_router(&topics, &Query::forward(), &self.monitor).await?;
            let mut requests = Vec::new();
            for (layout, (topic, numbers)) in router.layouts().iter().zip(partitions) {
                layout.check(numbers.iter().copied())?;
                requests
                    .extend(numbers.iter().map(|&it| PartitionRequest::new(topic.clone(), it, ())));
            }
            let take = |request: PartitionRequest<()>, bounds| take(request.target.topic, bounds);
            super::offsets::each_bounds(&router, requests, &take).await
        }))
    }

    #[cfg(feature = "transactions")]
    fn open_transactions<'a>(
        &'a self,
        partitions: &'a ByTopic<Vec<Bounds>>,
    ) -> BoxFuture<'a, Result<Option<Vec<OpenTransaction>>>> {
        Box::pin(async move {
            let topics = Vec::from_iter(partitions.keys().cloned());
            let mut query = Query::forward();
            for (topic, of_topic) in partitions {
                query = query.partitions_in_topic(topic, of_topic.iter().map(Bounds::partition));
            }
            let router = self.new_router(&topics, &query, &self.monitor).await?;
            super::transactions::find_open(&router, partitions).await
        })
    }
}

impl Bootstrap<'_> {
    /// Makes one attempt to connect to a bootstrap broker. An address that refuses the connection
    /// is most likely wrong, so that failure is not retried.
    async fn attempt(&mut self, read_timeout: Duration) -> Result<PooledConnection, RetryError> {
        self.attempts += 1;
        let began = Instant::now();
        let options = self.pool.call_options(read_timeout, self.monitor);
        self.pool.acquire_any(options).await.map_err(|error| {
            // A time-out has the same kind of error as a refusal, but takes the whole read
            // time-out.
            let is_refused =
                error.kind() == ErrorKind::Unreachable && began.elapsed() < read_timeout;
            if is_refused || self.attempts == CONNECT_ATTEMPTS {
                RetryError::Fatal(error)
            } else {
                error.into()
            }
        })
    }
}
