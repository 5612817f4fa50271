//! Sending requests to the leaders of their partitions, and following leaders when they move.
//!
//! The requests are grouped by leader, and a [`LeaderCall`] sends each group. If a retriable error
//! leaves some unanswered, the router refreshes its metadata, pauses, and then regroups and resends
//! the unanswered requests, until the time-out is used up.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::try_join_all;

use super::address::Address;
use super::connection::CallOptions;
use super::leader_call::{LeaderCall, PartitionRequest};
use super::metadata::describe_topics;
use super::partition_cache::PartitionCache;
use super::pool::ConnectionPool;
use super::retry::{Backoff, RetryError, is_transient, retry};
use super::wire::{PartitionLeader, TopicInfo};
use crate::engine::TopicLayout;
use crate::error::{Error, ErrorKind, Result};
use crate::mutex::lock;
use crate::stats::Monitor;
use crate::system::BoxFuture;

/// A topic counts as deleted after this many Metadata replies in a row have not known it. One such
/// reply is not enough, since a broker's metadata may lag.
const UNKNOWN_TOPIC_LIMIT: u32 = 4;

/// A leader's advertised address may be judged wrong after this many attempts have failed to reach
/// it while the cluster still answered Metadata requests.
const UNREACHABLE_LEADER_LIMIT: u32 = 3;

/// Routes the requests of one scan, and holds the state that they share.
pub(super) struct LeaderRouter {
    pub(super) pool: Arc<ConnectionPool>,
    pub(super) monitor: Monitor,
    pub(super) partition_cache: PartitionCache,
    /// Set once a broker has redirected a Fetch to a follower. Later fetches use a version in which
    /// a broker cannot do that.
    pub(super) leader_only: AtomicBool,
    metadata: Mutex<RouterMetadata>,
    is_cancelled: AtomicBool,
}

/// The latest metadata of the scan's topics.
struct RouterMetadata {
    topics: BTreeMap<Arc<str>, Arc<TopicInfo>>,
    /// How many refreshes in a row have found one of the topics to be unknown.
    unknown_topic_count: u32,
}

/// What [`LeaderRouter::run`] keeps from one attempt to the next.
struct PendingCall<'a, C: LeaderCall> {
    router: &'a LeaderRouter,
    call: &'a mut C,
    unanswered: Vec<PartitionRequest<C::Params>>,
    /// How many attempts have failed to reach a leader although the cluster answered.
    unreachable_count: u32,
}

impl LeaderRouter {
    pub(super) fn new(
        pool: Arc<ConnectionPool>,
        topics: &[Arc<TopicInfo>],
        monitor: Monitor,
    ) -> Arc<Self> {
        let topics = topics.iter().map(|topic| (topic.name.clone(), topic.clone())).collect();
        Arc::new(Self {
            pool,
            monitor,
            partition_cache: PartitionCache::default(),
            leader_only: false.into(),
            metadata: Mutex::new(RouterMetadata { topics, unknown_topic_count: 0 }),
            is_cancelled: false.into(),
        })
    }

    /// Records that the scan has been dropped. The requests that have been sent still read their
    /// replies, but no further request is sent.
    pub(super) fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Fails if [`cancel`](Self::cancel) has been called.
    pub(super) fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) {
            return Err(Error::new(ErrorKind::Internal, "the scan has been dropped"));
        }
        Ok(())
    }

    /// The layouts of the scan's topics, sorted by name.
    pub(super) fn layouts(&self) -> Vec<TopicLayout> {
        lock(&self.metadata).topics.values().map(|topic| topic.layout(&self.pool.config)).collect()
    }

    /// The partition's leader according to the latest metadata, or `None` if it has none.
    pub(super) fn leader(&self, topic: &str, partition: i32) -> Option<PartitionLeader> {
        lock(&self.metadata).topics.get(topic)?.leaders.get(partition as usize)?.clone()
    }

    /// The address of the broker with this id, according to the topic's latest metadata.
    pub(super) fn broker(&self, topic: &str, id: i32) -> Option<Address> {
        lock(&self.metadata).topics.get(topic)?.brokers.get(&id).cloned()
    }

    pub(super) fn topic_names(&self) -> Vec<Arc<str>> {
        lock(&self.metadata).topics.keys().cloned().collect()
    }

    /// Groups the requests by their leader's address, keeping their order, and fills in each one's
    /// topic id and leader epoch. The key `None` has the partitions with no leader.
    pub(super) fn group_by_leader<P>(
        &self,
        requests: Vec<PartitionRequest<P>>,
    ) -> HashMap<Option<Address>, Vec<PartitionRequest<P>>> {
        let mut by_leader = HashMap::<_, Vec<_>>::new();
        for mut request in requests {
            let target = &mut request.target;
            let leader = self.leader(&target.topic, target.partition);
            target.topic_id =
                lock(&self.metadata).topics.get(&target.topic).and_then(|topic| topic.id);
            target.leader = leader.as_ref().map(|leader| leader.id);
            target.leader_epoch = leader.as_ref().map_or(-1, |leader| leader.epoch);
            by_leader.entry(leader.map(|leader| leader.address)).or_default().push(request);
        }
        by_leader
    }

    /// Makes a call for each leader with `new_call`, and runs the calls concurrently. Returns the
    /// calls, which hold the answers.
    pub(super) async fn run_per_leader<C: LeaderCall>(
        &self,
        requests: Vec<PartitionRequest<C::Params>>,
        new_call: impl Fn() -> C,
    ) -> Result<Vec<C>> {
        let mut futures: Vec<BoxFuture<'_, Result<C>>> = Vec::new();
        for group in self.group_by_leader(requests).into_values() {
            let mut call = new_call();
            futures.push(Box::pin(async move {
                self.run(&mut call, group).await?;
                Ok(call)
            }));
        }
        try_join_all(futures).await
    }

    /// Retries `call` until every request is answered, an error is fatal, or time has run out.
    pub(super) async fn run<C: LeaderCall>(
        &self,
        call: &mut C,
        requests: Vec<PartitionRequest<C::Params>>,
    ) -> Result<()> {
        let pending =
            PendingCall { router: self, call, unanswered: requests, unreachable_count: 0 };
        retry(self.pool.config.timeout, &self.monitor, pending, |pending, backoff| {
            Box::pin(pending.attempt(backoff))
        })
        .await
    }

    /// Fetches the topics' metadata again. Returns `false` after a failure that may be temporary.
    ///
    /// It is an error if a topic has been deleted, or deleted and created again.
    pub(super) async fn refresh_metadata(&self, read_timeout: Duration) -> Result<bool> {
        let names = self.topic_names();
        // A third of the time-out is also what `Backoff` allows a first attempt.
        let options = self.call_options(read_timeout.min(self.pool.config.timeout / 3));
        let result = describe_topics(&self.pool, Some(&names), options).await;
        let mut metadata = lock(&self.metadata);
        let topics = match result {
            Ok(topics) => topics,
            Err(RetryError::Retriable(_)) => return Ok(false),
            Err(RetryError::Fatal(error)) if error.kind() == ErrorKind::UnknownTopic => {
                metadata.unknown_topic_count += 1;
                if metadata.unknown_topic_count < UNKNOWN_TOPIC_LIMIT {
                    return Ok(false);
                }
                let message = "the topic was deleted during the scan";
                return Err(error.reworded(ErrorKind::LogChanged, message));
            }
            Err(RetryError::Fatal(error)) => return Err(error),
        };
        metadata.unknown_topic_count = 0;
        for topic in topics {
            let old = metadata.topics.insert(topic.name.clone(), topic.clone());
            if let Some(old_id) = old.and_then(|old| old.id)
                && topic.id.is_some_and(|new_id| new_id != old_id)
            {
                let message = "the topic was deleted and made again during the scan";
                return Err(Error::new(ErrorKind::LogChanged, message).at_topic(&topic.name));
            }
        }
        Ok(true)
    }

    /// Sends `requests` to `leader` once. If some remain unanswered, this returns the reason.
    async fn send_to_leader<C: LeaderCall>(
        &self,
        call: &mut C,
        requests: &mut Vec<PartitionRequest<C::Params>>,
        leader: &Address,
        read_timeout: Duration,
    ) -> Option<RetryError> {
        let options = self.call_options(read_timeout);
        let send = async {
            self.check_cancelled()?;
            let mut pooled = self.pool.acquire(leader, options).await?;
            // The scan may have been dropped during the wait for a connection.
            if let Err(cancelled) = self.check_cancelled() {
                self.pool.release(pooled);
                return Err(cancelled);
            }
            let failure = call.send(requests, &mut pooled.connection, options).await?;
            self.pool.release(pooled);
            Ok(failure)
        };
        let failure = match send.await {
            Ok(None) => return None,
            Ok(Some(failure)) => self.explain_if_wrong_tunnel(failure, leader),
            Err(error) => {
                if is_transient(&error) {
                    self.pool.close_idle(leader);
                }
                error.into()
            }
        };
        Some(failure.map(|error| error.at_broker(leader)))
    }

    /// Refreshes the metadata after a retriable failure, and returns the error to report for the
    /// attempt. The future is boxed, so that all kinds of request share one copy of its code.
    fn recover<'a>(
        &'a self,
        failure: RetryError,
        backoff: &'a mut Backoff,
        unreachable_count: &'a mut u32,
    ) -> BoxFuture<'a, RetryError> {
        Box::pin(async move {
            if let Err(cancelled) = self.check_cancelled() {
                return RetryError::Fatal(cancelled);
            }
            // The failed attempt is charged to the time-out first, so the refresh gets what is
            // left.
            backoff.charge_elapsed();
            let RetryError::Retriable(error) = failure else { return failure };
            let is_unreachable =
                matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::AdvertisedUnreachable);
            match self.refresh_metadata(backoff.read_timeout()).await {
                Ok(true) if is_unreachable => {
                    *unreachable_count += 1;
                    self.explain_unreachable_leader(error, *unreachable_count)
                }
                Ok(_) => RetryError::Retriable(error),
                Err(fatal) => RetryError::Fatal(fatal),
            }
        })
    }

    /// Rewords a broker's retriable refusal if `leader` shares its tunnel with another broker,
    /// since the broker that refused may then not be the leader at all.
    fn explain_if_wrong_tunnel(&self, failure: RetryError, leader: &Address) -> RetryError {
        let config = &self.pool.config;
        let brokers = lock(&self.pool.brokers);
        let explanation = config.tunnels.explain_shared_tunnel(&config.bootstrap, &brokers, leader);
        match (failure, explanation) {
            (RetryError::Retriable(error), Some(message)) if error.kind() == ErrorKind::Broker => {
                RetryError::Retriable(error.reworded(ErrorKind::AdvertisedUnreachable, message))
            }
            (failure, _) => failure,
        }
    }

    /// The error for a leader that has been unreachable `count` times while the cluster answered.
    ///
    /// In a cluster of several brokers the leader may have died, and its partitions will move, so
    /// retries go on. In a cluster of one broker, the leader itself has answered the Metadata
    /// requests, so its advertised address is wrong, and the error is fatal once `count` reaches
    /// [`UNREACHABLE_LEADER_LIMIT`].
    fn explain_unreachable_leader(&self, error: Error, count: u32) -> RetryError {
        let is_at_limit = count >= UNREACHABLE_LEADER_LIMIT;
        // Such an error comes from `explain_if_wrong_tunnel`, and has its explanation already.
        if error.kind() == ErrorKind::AdvertisedUnreachable {
            return if is_at_limit {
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
        let is_fatal = is_at_limit && lock(&self.pool.brokers).len() == 1;
        if is_fatal { RetryError::Fatal(error) } else { RetryError::Retriable(error) }
    }

    fn call_options(&self, read_timeout: Duration) -> CallOptions<'_> {
        self.pool.call_options(read_timeout, &self.monitor)
    }
}

impl<C: LeaderCall> PendingCall<'_, C> {
    /// Sends the unanswered requests to their current leaders, one leader after another.
    async fn attempt(&mut self, backoff: &mut Backoff) -> Result<(), RetryError> {
        let router = self.router;
        let mut most_severe = None;
        for (leader, mut group) in router.group_by_leader(std::mem::take(&mut self.unanswered)) {
            let failure = match leader {
                Some(leader) => {
                    router
                        .send_to_leader(self.call, &mut group, &leader, backoff.read_timeout())
                        .await
                }
                None => {
                    let error = Error::new(ErrorKind::Broker, "it has no leader");
                    Some(RetryError::Retriable(group[0].annotate(error)))
                }
            };
            if let Some(failure) = failure {
                failure.merge_into(&mut most_severe);
            }
            self.unanswered.append(&mut group);
        }
        match most_severe {
            None => Ok(()),
            Some(failure) => {
                Err(router.recover(failure, backoff, &mut self.unreachable_count).await)
            }
        }
    }
}
