//! A cluster as a place that holds topics.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::caller::describe;
use super::config::Config;
use super::connection::Terms;
use super::dispatcher::Dispatcher;
use super::pool::{Lease, Pool};
use super::retry::{RetryError, retry};
use super::session::{Ask, Session};
use super::tasks::Tasks;
use super::time_lookup;
use super::wire::{MAX_TIMESTAMP, TopicInfo};
use crate::bounds::Bounds;
use crate::error::{ErrorKind, Result};
use crate::mutex::lock;
use crate::query::{Isolation, Query};
use crate::source::{Backend, ScanIo, TimeOffset, TopicDescription};
use crate::stats::Monitor;
use crate::system::BoxFuture;
use crate::transaction::OpenTransaction;

/// How often a bootstrap broker may take a connection and then drop it.
const CONNECT_ATTEMPTS: u32 = 4;

/// The first question about a topic, if it comes this soon, saves asking for its leaders again.
const FRESH: Duration = Duration::from_millis(500);

pub(super) struct Cluster {
    pub(super) pool: Arc<Pool>,
    pub(super) monitor: Monitor,
    known: Mutex<BTreeMap<Arc<str>, Known>>,
}

struct Known {
    info: Arc<TopicInfo>,
    described: Instant,
    is_used: bool,
}

impl Cluster {
    pub(super) async fn connect(config: Config) -> Result<Self> {
        let pool = Arc::new(Pool::new(config));
        let monitor = Monitor::new();
        let state = (&pool, &monitor, 0);
        let lease =
            retry(pool.config.timeout, &monitor, state, |(pool, monitor, attempts), backoff| {
                *attempts += 1;
                Box::pin(bootstrap(pool, pool.terms(backoff.stall(), monitor), *attempts))
            })
            .await?;
        pool.give_back(lease);
        Ok(Self { pool, monitor, known: Mutex::default() })
    }

    pub(super) async fn session(
        &self,
        topics: &[Arc<str>],
        partitions: Option<&BTreeSet<i32>>,
        monitor: &Monitor,
    ) -> Result<Arc<Session>> {
        let infos = self.infos(topics, partitions, monitor).await?;
        Ok(Session::new(self.pool.clone(), &infos, monitor.clone()))
    }

    /// What is now known of the topics, which may have gained partitions.
    async fn infos(
        &self,
        topics: &[Arc<str>],
        partitions: Option<&BTreeSet<i32>>,
        monitor: &Monitor,
    ) -> Result<Vec<Arc<TopicInfo>>> {
        let fresh = topics.iter().map(|topic| self.take_fresh(topic, partitions)).collect();
        if let Some(infos) = fresh {
            return Ok(infos);
        }
        let infos = self.fetch_metadata(Some(topics), monitor).await?;
        self.remember(&infos, true);
        Ok(infos)
    }

    /// The request runs as a task, so that it gives its connection back even if the caller's future
    /// is dropped or is not polled again.
    async fn fetch_metadata(
        &self,
        topics: Option<&[Arc<str>]>,
        monitor: &Monitor,
    ) -> Result<Vec<Arc<TopicInfo>>> {
        let pool = self.pool.clone();
        let topics = topics.map(<[_]>::to_vec);
        let monitor = monitor.clone();
        let mut task = Tasks::new();
        task.spawn(async move { describe(&pool, topics.as_deref(), &monitor).await });
        std::future::poll_fn(|context| task.poll_next(context)).await
    }

    /// A question that names its partitions cannot miss an added one, so it need not be the first.
    fn take_fresh(
        &self,
        topic: &str,
        partitions: Option<&BTreeSet<i32>>,
    ) -> Option<Arc<TopicInfo>> {
        let mut known = lock(&self.known);
        let Known { info, described, is_used } = known.get_mut(topic)?;
        let is_first = !std::mem::replace(is_used, true);
        let is_known = |number: &i32| (0..info.leaders.len() as i32).contains(number);
        let is_enough = is_first || partitions.is_some_and(|all| all.iter().all(is_known));
        (is_enough && described.elapsed() < FRESH && !info.leaders.is_empty()).then(|| info.clone())
    }

    pub(super) fn remember(&self, infos: &[Arc<TopicInfo>], is_used: bool) {
        let (mut known, described) = (lock(&self.known), Instant::now());
        known.retain(|_, known| described - known.described < FRESH);
        for info in infos {
            known.insert(info.name.clone(), Known { info: info.clone(), described, is_used });
        }
    }
}

impl Backend for Cluster {
    fn describe<'a>(
        &'a self,
        names: Option<&'a [Arc<str>]>,
    ) -> BoxFuture<'a, Result<Vec<TopicDescription>>> {
        Box::pin(async move {
            let infos = self.fetch_metadata(names, &self.monitor).await?;
            self.remember(&infos, false);
            let description = |info: &Arc<TopicInfo>| TopicDescription {
                name: info.name.clone(),
                cluster_id: info.cluster_id.clone(),
                is_internal: info.is_internal,
                partitions: info.layout(&self.pool.config).partitions,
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
            let session = self.session(topics, query.partitions.as_ref(), monitor).await?;
            Ok(Box::new(Dispatcher::new(session, query.isolation)) as _)
        })
    }

    fn for_many_scans(self: Arc<Self>) -> Arc<dyn Backend> {
        self
    }

    fn is_writable(&self) -> bool {
        true
    }

    /// A broker may name a later record of the same millisecond. It has not if it names the same
    /// offset for the millisecond before.
    fn time_offsets<'a>(
        &'a self,
        topic: &'a Arc<str>,
        partitions: BTreeSet<i32>,
        time_ms: Option<i64>,
    ) -> BoxFuture<'a, Result<Vec<(i32, TimeOffset)>>> {
        Box::pin(async move {
            let session = self.session(slice::from_ref(topic), None, &self.monitor).await?;
            let layout = session.layouts().remove(0);
            layout.check(partitions.iter().copied())?;
            if let Some(time) = time_ms
                && !layout.has_exact_time_lookup
            {
                return Ok(partitions.iter().map(|&it| (it, TimeOffset::Since(time))).collect());
            }
            let look_up = async |time| {
                let asks =
                    partitions.iter().map(|&it| Ask::new(topic.clone(), it, (it as usize, time)));
                let isolation = Isolation::ReadUncommitted;
                let offsets =
                    time_lookup::offsets(session.clone(), isolation, asks.collect()).await?;
                let mut by_partition =
                    vec![None; partitions.last().map_or(0, |&it| it as usize + 1)];
                offsets
                    .into_iter()
                    .for_each(|(partition, offset)| by_partition[partition] = offset);
                Result::<_>::Ok(by_partition)
            };
            let at = look_up(time_ms.map_or(MAX_TIMESTAMP, |time| time.max(0))).await?;
            let before = match time_ms {
                Some(time) => look_up(time.max(1) - 1).await?,
                None => at.clone(),
            };
            let landmark = |&partition: &i32| {
                let sure =
                    at[partition as usize].filter(|&it| before[partition as usize] == Some(it));
                Some((partition, sure.map(TimeOffset::At).or(time_ms.map(TimeOffset::Since))?))
            };
            Ok(partitions.iter().filter_map(landmark).collect())
        })
    }

    #[cfg(feature = "transactions")]
    fn open_transactions<'a>(
        &'a self,
        topic: &'a Arc<str>,
        partitions: &'a [Bounds],
    ) -> BoxFuture<'a, Result<Option<Vec<OpenTransaction>>>> {
        Box::pin(async move {
            let numbers = partitions.iter().map(Bounds::partition).collect();
            let session = self.session(slice::from_ref(topic), Some(&numbers), &self.monitor);
            super::transactions::open(&*session.await?, topic, partitions).await
        })
    }
}

/// One attempt to connect to a bootstrap broker. An address that refuses the connection is most
/// likely wrong, so that is not retried.
async fn bootstrap(pool: &Arc<Pool>, terms: Terms<'_>, attempt: u32) -> Result<Lease, RetryError> {
    let began = Instant::now();
    pool.lease_any(terms).await.map_err(|error| {
        let is_refused = error.kind() == ErrorKind::Unreachable && began.elapsed() < terms.stall;
        if is_refused || attempt == CONNECT_ATTEMPTS {
            RetryError::Fatal(error)
        } else {
            error.into()
        }
    })
}
