//! Reading from a follower in the client's rack (KIP-392), without changing any answer.
//!
//! A follower is believed only when it gives records, in intact batches with no offset missing.
//! Those lie below its high watermark, so the leader has the same. It is never believed that a log
//! ends, has a gap or has lost its start: such a read is sent to the leader, as is one that fails.
//!
//! That leaves records which a follower still has and the leader's cleaner has removed. No reply
//! shows those, so a topic is read from followers only if it is known not to be compacted.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::OnceCell;

use super::address::Address;
use super::attempt::Attempt;
use super::fetch::{ReplyReceiver, has_records, new_fetch, pause_when_idle, reply_limit};
use super::follower_routes::{FollowerRoutes, Route};
use super::leader_call::PartitionRequest;
use super::leader_router::LeaderRouter;
use super::quota::QuotaTracker;
use super::wire::{DescribeCleanupPolicies, ErrorCode, FetchReply, FetchReplyPart, ReplicaChoice};
use crate::batch::{self, BatchPrefix};
use crate::engine::{Read, Reply};
use crate::error::Result;
use crate::mutex::lock;
use crate::stats::Counter;
use crate::system::{BoxFuture, Placement};
use crate::trace::event;

type Reads = Vec<PartitionRequest<Read>>;

/// Reads by the broker to send them to. The key `None` is for partitions with no leader.
type ReadsByBroker = HashMap<Option<Address>, Reads>;

/// A client's rack. The code that reads from followers is reached only through this, so a program
/// that sets no rack does not link it.
#[derive(Clone, Debug)]
pub(super) struct Rack {
    id: Arc<str>,
    new_reader: fn(Arc<str>, Arc<LeaderRouter>) -> Arc<dyn ReplicaReader>,
}

/// Reads one scan's records from the replicas that their leaders recommend.
pub(super) trait ReplicaReader: Send + Sync {
    /// Takes reads by their leader, and moves some to followers.
    fn regroup(&self, by_leader: ReadsByBroker) -> ReadsByBroker;

    /// Makes one attempt at reads that [`regroup`](Self::regroup) has given to `broker`. Delivers
    /// what it can, and returns the reads that are left for the leader.
    fn fetch<'a>(
        &'a self,
        broker: &'a Address,
        reads: Reads,
        receiver: &'a ReplyReceiver,
    ) -> BoxFuture<'a, Reads>;
}

struct RackReader {
    rack: Arc<str>,
    router: Arc<LeaderRouter>,
    routes: Mutex<FollowerRoutes>,
    /// The scan's topics that are known not to be compacted.
    uncompacted_topics: OnceCell<HashSet<Arc<str>>>,
}

impl Rack {
    pub(super) fn new(id: &str) -> Self {
        Self { id: id.into(), new_reader: RackReader::shared }
    }

    pub(super) fn reader(&self, router: &Arc<LeaderRouter>) -> Arc<dyn ReplicaReader> {
        (self.new_reader)(self.id.clone(), router.clone())
    }
}

impl ReplicaReader for RackReader {
    fn regroup(&self, by_leader: ReadsByBroker) -> ReadsByBroker {
        let mut by_broker = ReadsByBroker::new();
        for (leader, reads) in by_leader {
            for read in reads {
                let broker = match self.route(&read) {
                    Route::Follower(follower) => Some(follower),
                    Route::AskLeader | Route::LeaderOnly => leader.clone(),
                };
                by_broker.entry(broker).or_default().push(read);
            }
        }
        by_broker
    }

    fn fetch<'a>(
        &'a self,
        broker: &'a Address,
        reads: Reads,
        receiver: &'a ReplyReceiver,
    ) -> BoxFuture<'a, Reads> {
        Box::pin(async move {
            let (mut reads, mut for_leader): (Reads, Reads) =
                reads.into_iter().partition(|read| self.route(read) != Route::LeaderOnly);
            if let Err(_error) = self.try_fetch(broker, &mut reads, receiver).await {
                event!(WARN, %broker, error = %_error, "reading from the leaders instead");
                self.router.monitor.count(Counter::Retries, 1);
                self.router.pool.close_idle(broker);
                lock(&self.routes).record_failure(broker, Instant::now());
            }
            for_leader.append(&mut reads);
            for_leader
        })
    }
}

impl RackReader {
    fn shared(rack: Arc<str>, router: Arc<LeaderRouter>) -> Arc<dyn ReplicaReader> {
        Arc::new(Self {
            rack,
            router,
            routes: Mutex::default(),
            uncompacted_topics: OnceCell::new(),
        })
    }

    fn route(&self, PartitionRequest { target, .. }: &PartitionRequest<Read>) -> Route {
        match self.router.leader(&target.topic, target.partition) {
            Some(leader) => lock(&self.routes).get(target, &leader.address, Instant::now()),
            None => Route::LeaderOnly,
        }
    }

    /// Sends at most one Fetch, and removes the reads that it delivers from `reads`.
    async fn try_fetch(
        &self,
        broker: &Address,
        reads: &mut Reads,
        receiver: &ReplyReceiver,
    ) -> Result<()> {
        if reads.is_empty() || self.router.check_cancelled().is_err() {
            return Ok(());
        }
        let topics = self.uncompacted_topics.get_or_try_init(|| self.find_uncompacted(broker));
        let topics = topics.await?;
        reads.sort_by_key(|read| !topics.contains(&read.target.topic));
        let count = reads.partition_point(|read| topics.contains(&read.target.topic));
        if count == 0 {
            return Ok(());
        }
        let reply = self.send(broker, &reads[..count], receiver).await?;
        let is_full = has_records(&reply);
        let mut parts = reply.parts.into_iter();
        let mut replies = Vec::new();
        for read in std::mem::take(reads) {
            match parts.next().flatten().and_then(|it| self.interpret(broker, &read, it, is_full)) {
                Some(reply) => replies.push((read.params, reply)),
                None => reads.push(read),
            }
        }
        receiver.queue.deliver(replies);
        Ok(())
    }

    async fn find_uncompacted(&self, broker: &Address) -> Result<HashSet<Arc<str>>> {
        let names = self.router.topic_names();
        let attempt = Attempt::first(&self.router.pool, &self.router.monitor);
        let policies = attempt.call(broker, &[DescribeCleanupPolicies(&names)]).await?.remove(0);
        let uncompacted = policies.into_iter().filter(|(_, policy)| !policy.contains("compact"));
        let topics = HashSet::from_iter(uncompacted.map(|(topic, _)| topic));
        for _topic in names.iter().filter(|name| !topics.contains(*name)) {
            event!(
                WARN, topic = %_topic,
                "client.rack is not used: the topic is compacted, or DescribeConfigs is not allowed"
            );
        }
        Ok(topics)
    }

    async fn send(
        &self,
        broker: &Address,
        reads: &[PartitionRequest<Read>],
        receiver: &ReplyReceiver,
    ) -> Result<FetchReply> {
        let LeaderRouter { pool, monitor, .. } = &*self.router;
        let mut options = Attempt::first(pool, monitor).options();
        let mut pooled = pool.acquire(broker, options).await?;
        let _on_workers = receiver.placement_for(&pooled.connection).map(Placement::on_workers);
        let isolation = reads[0].params.isolation;
        let max_bytes = reply_limit(&self.router, reads);
        let replicas = ReplicaChoice::Rack(&self.rack);
        let fetch = new_fetch(reads, isolation, max_bytes, replicas, &mut options);
        let is_live = fetch.is_live;
        let sent_at = pooled.connection.next_send_time();
        let reply = pooled.connection.call(fetch, options).await?.map_err(ErrorCode::error)?;
        pool.release(pooled);
        let has_records = has_records(&reply);
        QuotaTracker::new(pool, max_bytes).record_success(has_records);
        if is_live && !has_records {
            pause_when_idle(sent_at).await;
        }
        Ok(reply)
    }

    /// The result of a read that `broker` has answered with `part`, or `None` if the leader has to
    /// be asked. `is_full` says that the part may be empty only because others filled the reply.
    fn interpret(
        &self,
        broker: &Address,
        PartitionRequest { target, params: read }: &PartitionRequest<Read>,
        part: FetchReplyPart,
        is_full: bool,
    ) -> Option<Reply> {
        let leader = self.router.leader(&target.topic, target.partition);
        let is_leader = leader.is_some_and(|leader| leader.address == *broker);
        let now = Instant::now();
        let reroute = |route| lock(&self.routes).set(target, route, now);
        if part.code != ErrorCode::NONE {
            reroute(Route::AskLeader);
            return None;
        }
        if let Some(id) = part.preferred_replica {
            // Only a leader may redirect, and only to another broker, so there can be no circle.
            let follower = self.router.broker(&target.topic, id);
            let follower = follower.filter(|follower| is_leader && follower != broker);
            reroute(follower.clone().map_or(Route::LeaderOnly, Route::Follower));
            return follower.map(|_| Reply::Again);
        }
        if part.chunk.bytes.is_empty() {
            let has_cause = if read.is_live() {
                read.window.start <= part.high_watermark
            } else {
                read.window.start < part.high_watermark && is_full
            };
            let can_wait = has_cause && lock(&self.routes).accepts_silence(target, now);
            return can_wait.then_some(Reply::Again);
        }
        // A replica that ends short of the read may only lag. But its log may also have been
        // truncated and written again, which the leader's reply will show.
        if !read.is_live() && part.high_watermark < read.window.end {
            return None;
        }
        if !has_every_offset(&part.chunk.bytes, read.window.start) {
            event!(DEBUG, %broker, ?target, offset = read.window.start, "a replica lacks records");
            reroute(Route::LeaderOnly);
            return None;
        }
        lock(&self.routes).record_records(target);
        if !is_leader {
            self.router.monitor.count(Counter::BytesFromFollowers, part.chunk.bytes.len() as u64);
        }
        Some(Reply::Chunk(part.chunk))
    }
}

/// Whether the bytes start with the batch that holds `first_offset`, are intact, and have a record
/// for every offset that they span.
fn has_every_offset(bytes: &[u8], first_offset: i64) -> bool {
    let mut batches = batch::batches(bytes);
    let mut next_offset = None;
    for batch in &mut batches {
        let Ok(batch) = batch else { return false };
        let (first, last) = (batch.offset(), batch.last_offset());
        let is_next = next_offset.map_or((first..=last).contains(&first_offset), |it| it == first);
        let end = batch.record_count().and_then(|count| first.checked_add(count.into()));
        if !is_next || end.is_none() || end != last.checked_add(1) || batch.check_crc().is_err() {
            return false;
        }
        next_offset = end;
    }
    // The start of a batch that was cut off could also tell the engine of a gap.
    next_offset.is_some_and(|next| {
        BatchPrefix::parse(batches.remainder())
            .is_ok_and(|it| it.is_none_or(|it| it.offset == next))
    })
}
