//! Taking questions to the partitions' leaders, wherever they move.

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use super::address::Address;
use super::config::Config;
use super::connection::{Connection, Terms};
use super::metadata::describe_once;
use super::pool::Pool;
use super::retry::{Backoff, RetryError, is_transient, retry};
use super::wire::{Leader, Target, TopicInfo};
use crate::engine::TopicLayout;
use crate::error::{Error, ErrorKind, Result};
use crate::mutex::lock;
use crate::stats::Monitor;
use crate::system::BoxFuture;

/// How often in a row a topic must be unknown to count as deleted, since one broker may lag.
const UNKNOWN_TIMES: u32 = 4;

/// How often a lone broker's advertised address may fail while its bootstrap address works.
const MISADVERTISED_TIMES: u32 = 3;

/// What the requests of one scan share.
pub(super) struct Session {
    pub(super) pool: Arc<Pool>,
    pub(super) monitor: Monitor,
    routes: Mutex<Routes>,
    /// By topic and partition.
    notes: Mutex<HashMap<(Arc<str>, i32), Notes>>,
    /// Set once a broker has tried to send a read to a follower.
    pub(super) leader_only: AtomicBool,
    is_cancelled: AtomicBool,
}

struct Routes {
    topics: BTreeMap<Arc<str>, Arc<TopicInfo>>,
    unknown_times: u32,
}

/// What has been learnt of a partition, which saves requests when times are looked up in it.
#[derive(Default)]
struct Notes {
    starts_at_zero: bool,
    remote_time: Option<RemoteTime>,
}

/// How late the records in remote storage are.
#[derive(Clone, Copy)]
pub(super) struct RemoteTime {
    pub(super) local_start: i64,
    /// No record below the local start is later. It is `None` if that could not be found.
    pub(super) greatest: Option<i64>,
}

/// One question about one partition.
pub(super) struct Ask<Q> {
    pub(super) target: Target,
    pub(super) question: Q,
}

/// One kind of question, as it is put to one broker.
pub(super) trait Errand: Send {
    type Question: Send + Sync;

    /// Removes the asks that were answered. An error means that the connection is in doubt; a
    /// setback, that the broker would not answer those that are left.
    fn attempt(
        &mut self,
        asks: &mut Vec<Ask<Self::Question>>,
        connection: &mut Connection,
        terms: Terms<'_>,
    ) -> impl Future<Output = Result<Option<RetryError>>> + Send;
}

impl<Q> Ask<Q> {
    pub(super) fn new(topic: Arc<str>, partition: i32, question: Q) -> Self {
        Self { target: Target { topic, topic_id: None, partition, leader_epoch: -1 }, question }
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.at_partition(&self.target.topic, self.target.partition)
    }
}

impl Session {
    pub(super) fn new(pool: Arc<Pool>, topics: &[Arc<TopicInfo>], monitor: Monitor) -> Arc<Self> {
        let topics = topics.iter().map(|topic| (topic.name.clone(), topic.clone())).collect();
        let routes = Mutex::new(Routes { topics, unknown_times: 0 });
        Arc::new(Self {
            pool,
            monitor,
            routes,
            notes: Mutex::default(),
            leader_only: false.into(),
            is_cancelled: false.into(),
        })
    }

    /// Says that the scan has been dropped. The requests that have been sent still read their
    /// replies, but no further one is sent.
    pub(super) fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub(super) fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) {
            return Err(Error::new(ErrorKind::Internal, "the scan has been dropped"));
        }
        Ok(())
    }

    /// By name.
    pub(super) fn layouts(&self) -> Vec<TopicLayout> {
        lock(&self.routes).topics.values().map(|topic| topic.layout(&self.pool.config)).collect()
    }

    pub(super) fn max_reply_size(&self) -> usize {
        self.pool.config.max_reply_size
    }

    pub(super) fn leader(&self, topic: &str, partition: i32) -> Option<Leader> {
        lock(&self.routes).topics.get(topic)?.leaders.get(partition as usize)?.clone()
    }

    pub(super) fn note_start(&self, topic: &Arc<str>, partition: i32, start: i64) {
        lock(&self.notes).entry((topic.clone(), partition)).or_default().starts_at_zero =
            start == 0;
    }

    /// Whether it did when its bounds were last asked for.
    pub(super) fn starts_at_zero(&self, target: &Target) -> bool {
        let place = (target.topic.clone(), target.partition);
        lock(&self.notes).get(&place).is_some_and(|notes| notes.starts_at_zero)
    }

    pub(super) fn note_remote_time(&self, target: &Target, time: RemoteTime) {
        let place = (target.topic.clone(), target.partition);
        lock(&self.notes).entry(place).or_default().remote_time = Some(time);
    }

    pub(super) fn remote_time(&self, target: &Target) -> Option<RemoteTime> {
        lock(&self.notes).get(&(target.topic.clone(), target.partition))?.remote_time
    }

    /// Addresses the asks by what is now known, and sorts them by leader, keeping their order.
    pub(super) fn route<Q>(&self, asks: Vec<Ask<Q>>) -> HashMap<Option<Address>, Vec<Ask<Q>>> {
        let mut by_leader = HashMap::<_, Vec<_>>::new();
        for mut ask in asks {
            let target = &mut ask.target;
            let leader = self.leader(&target.topic, target.partition);
            target.topic_id =
                lock(&self.routes).topics.get(&target.topic).and_then(|topic| topic.id);
            target.leader_epoch = leader.as_ref().map_or(-1, |leader| leader.epoch);
            by_leader.entry(leader.map(|leader| leader.address)).or_default().push(ask);
        }
        by_leader
    }

    /// Gives each leader an errand of its own, and runs them side by side.
    pub(super) async fn run_at_once<E: Errand>(
        &self,
        asks: Vec<Ask<E::Question>>,
        errand: impl Fn() -> E,
    ) -> Result<Vec<E>> {
        let groups = self.route(asks);
        let mut errands: Vec<_> = groups.iter().map(|_| errand()).collect();
        let runs = errands.iter_mut().zip(groups.into_values());
        all(runs.map(|(errand, asks)| Box::pin(self.run(errand, asks)) as _).collect()).await?;
        Ok(errands)
    }

    /// Goes on until every ask has been answered, or patience runs out.
    pub(super) async fn run<E: Errand>(
        &self,
        errand: &mut E,
        asks: Vec<Ask<E::Question>>,
    ) -> Result<()> {
        let state = (self, errand, asks, 0);
        retry(
            self.pool.config.timeout,
            &self.monitor,
            state,
            |(session, errand, asks, misadvertised_times), backoff| {
                Box::pin(session.ask_leaders(&mut **errand, asks, backoff, misadvertised_times))
            },
        )
        .await
    }

    /// Asks each leader once, and leaves in `asks` those that were not answered.
    async fn ask_leaders<E: Errand>(
        &self,
        errand: &mut E,
        asks: &mut Vec<Ask<E::Question>>,
        backoff: &mut Backoff,
        misadvertised_times: &mut u32,
    ) -> Result<(), RetryError> {
        let mut worst = None;
        for (leader, mut group) in self.route(std::mem::take(asks)) {
            let setback = match leader {
                Some(leader) => self.attempt(errand, &mut group, &leader, backoff.stall()).await,
                None => Some(RetryError::Retriable(
                    group[0].blame(Error::new(ErrorKind::Broker, "it has no leader")),
                )),
            };
            if let Some(setback) = setback {
                setback.note(&mut worst);
            }
            asks.append(&mut group);
        }
        let Some(setback) = worst else { return Ok(()) };
        Err(self.recover(setback, backoff, misadvertised_times).await?)
    }

    /// Refreshes the metadata after an attempt that failed, and returns the error to report for it.
    /// It is boxed, so that all kinds of request share one copy of its code.
    fn recover<'a>(
        &'a self,
        mut setback: RetryError,
        backoff: &'a mut Backoff,
        misadvertised_times: &'a mut u32,
    ) -> BoxFuture<'a, Result<RetryError, RetryError>> {
        Box::pin(async move {
            self.check_cancelled().map_err(RetryError::Fatal)?;
            backoff.spend();
            if let RetryError::Retriable(error) = &setback
                && self.refresh(backoff.stall()).await.map_err(RetryError::Fatal)?
                && matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::AdvertisedUnreachable)
            {
                *misadvertised_times += 1;
                setback = self.misadvertised(error.clone(), *misadvertised_times);
            }
            Ok(setback)
        })
    }

    /// Asks for the leaders again, and says whether some broker answered.
    pub(super) async fn refresh(&self, stall: Duration) -> Result<bool> {
        let names: Vec<_> = lock(&self.routes).topics.keys().cloned().collect();
        let stall = stall.min(self.pool.config.timeout / 3);
        let described = describe_once(&self.pool, Some(&names), self.terms(stall)).await;
        let mut routes = lock(&self.routes);
        let topics = match described {
            Ok(topics) => topics,
            Err(RetryError::Retriable(_)) => return Ok(false),
            Err(RetryError::Fatal(error)) if error.kind() != ErrorKind::UnknownTopic => {
                return Err(error);
            }
            Err(RetryError::Fatal(error)) => {
                routes.unknown_times += 1;
                return match routes.unknown_times < UNKNOWN_TIMES {
                    true => Ok(false),
                    false => Err(error
                        .reworded(ErrorKind::LogChanged, "the topic was deleted during the scan")),
                };
            }
        };
        routes.unknown_times = 0;
        for topic in topics {
            let old = routes.topics.insert(topic.name.clone(), topic.clone());
            if old.and_then(|old| old.id).zip(topic.id).is_some_and(|(old, new)| old != new) {
                let message = "the topic was deleted and made again during the scan";
                return Err(Error::new(ErrorKind::LogChanged, message).at_topic(&topic.name));
            }
        }
        Ok(true)
    }

    async fn attempt<E: Errand>(
        &self,
        errand: &mut E,
        asks: &mut Vec<Ask<E::Question>>,
        leader: &Address,
        stall: Duration,
    ) -> Option<RetryError> {
        let outcome = async {
            self.check_cancelled()?;
            let mut lease = self.pool.lease(leader, self.terms(stall)).await?;
            // The scan may have been dropped during the wait for a connection.
            if let Err(cancelled) = self.check_cancelled() {
                self.pool.give_back(lease);
                return Err(cancelled);
            }
            let setback = errand.attempt(asks, &mut lease.connection, self.terms(stall)).await?;
            self.pool.give_back(lease);
            Ok(setback.map(|setback| self.blame_tunnel(setback, leader)))
        };
        let setback = outcome.await.unwrap_or_else(|error| {
            if is_transient(&error) {
                self.pool.forget(leader);
            }
            Some(error.into())
        });
        setback.map(|setback| setback.map(|error| error.at_broker(leader)))
    }

    /// A broker that keeps refusing a partition may not be the one that was dialled.
    fn blame_tunnel(&self, setback: RetryError, leader: &Address) -> RetryError {
        let config = &self.pool.config;
        match (setback, config.tunnels.astray(&config.bootstrap, &lock(&self.pool.brokers), leader))
        {
            (RetryError::Retriable(error), Some(message)) if error.kind() == ErrorKind::Broker => {
                RetryError::Retriable(error.reworded(ErrorKind::AdvertisedUnreachable, message))
            }
            (setback, _) => setback,
        }
    }

    /// The cluster answers, but a leader cannot be reached. Among several brokers it may have died,
    /// and its partitions will move; a lone one is plainly alive.
    fn misadvertised(&self, error: Error, times: u32) -> RetryError {
        if error.kind() == ErrorKind::AdvertisedUnreachable {
            let is_certain = times >= MISADVERTISED_TIMES;
            return if is_certain {
                RetryError::Fatal(error)
            } else {
                RetryError::Retriable(error)
            };
        }
        let bootstrap: Vec<_> = self.pool.config.bootstrap.iter().map(Address::to_string).collect();
        let message = format!(
            "{}; the cluster answers at {}, and advertises this address for a partition's leader",
            error.message(),
            bootstrap.join(",")
        );
        let error = error.reworded(ErrorKind::AdvertisedUnreachable, message);
        let is_certain = times >= MISADVERTISED_TIMES && lock(&self.pool.brokers).len() == 1;
        if is_certain { RetryError::Fatal(error) } else { RetryError::Retriable(error) }
    }

    fn terms(&self, stall: Duration) -> Terms<'_> {
        self.pool.terms(stall, &self.monitor)
    }
}

/// Runs them side by side, until all have ended or one has failed.
pub(super) async fn all(mut runs: Vec<BoxFuture<'_, Result<()>>>) -> Result<()> {
    poll_fn(|context| {
        for at in (0..runs.len()).rev() {
            if runs[at].as_mut().poll(context)?.is_ready() {
                drop(runs.swap_remove(at));
            }
        }
        if runs.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
    })
    .await
}

impl TopicInfo {
    pub(super) fn is_redpanda(&self) -> bool {
        self.cluster_id.as_ref().is_some_and(|id| id.starts_with("redpanda."))
    }

    pub(super) fn layout(&self, config: &Config) -> TopicLayout {
        TopicLayout {
            id: self.id,
            cluster_id: self.cluster_id.clone(),
            // Before late 2025, Redpanda took each segment to be later than the one before.
            has_exact_time_lookup: config.trusts_time_lookup || !self.is_redpanda(),
            ..TopicLayout::new(self.name.clone(), (0..self.leaders.len() as i32).collect())
        }
    }
}
