//! Asking leaders for the first offset at a timestamp, and rejecting an offset that may be too
//! high.
//!
//! On a tiered topic, Kafka searches only the first remote segment whose greatest timestamp is late
//! enough (`RemoteLogManager.findOffsetByTimestamp`). If that segment's records at or after the
//! timestamp are all below the log's start, as after DeleteRecords, Kafka goes on to the local log
//! and skips the other remote segments. So where the start is above 0, an offset in the local log
//! is accepted only if every remote record can be shown to have a smaller timestamp than the one
//! sought.

use std::ops::Range;

use futures_util::future::join_all;

use super::attempt::Attempt;
use super::connection::{CallOptions, Connection};
use super::leader_call::{LeaderCall, PartitionRequest, take_answered};
use super::leader_router::LeaderRouter;
use super::offsets::list_offsets;
use super::partition_cache::RemoteTimeBound;
use super::retry::RetryError;
use super::wire::{
    EARLIEST, EARLIEST_LOCAL, ErrorCode, Fetch, FetchPart, ListOffsets, PartitionTarget,
    ReplicaChoice,
};
use crate::batch::batches;
use crate::error::Result;
use crate::limits::MIB;
use crate::query::Isolation::{self, ReadUncommitted};

/// The most Fetch requests for one range of remote records. More than one may be needed, since a
/// reply is empty if remote storage is slow.
const MAX_REMOTE_FETCHES: usize = 4;

/// The size limit of each such request. A first batch that is larger is still returned whole.
const REMOTE_FETCH_BYTES: usize = MIB;

/// Looks up the timestamp in each request's `params`, and returns the offsets in the same order.
///
/// An offset is `None` if the leader found none, or if the one that it found may be too high.
pub(super) async fn offsets(
    router: &LeaderRouter,
    isolation: Isolation,
    requests: Vec<PartitionRequest<i64>>,
) -> Result<Vec<Option<i64>>> {
    let mut offsets = vec![None; requests.len()];
    let mut indexed = Vec::new();
    for (index, PartitionRequest { target, params: time }) in requests.into_iter().enumerate() {
        indexed.push(PartitionRequest { target, params: TimeParams { index, time } });
    }
    let mut checks = Vec::new();
    for answer in ask_leaders(router, isolation, indexed).await? {
        let TimeAnswer { request, offset, skipped_to } = answer;
        let TimeParams { index, time } = request.params;
        match skipped_to {
            None => offsets[index] = offset,
            Some(local_start) => checks.push(async move {
                let remote_max = max_remote_timestamp(router, &request.target, local_start).await;
                let is_exact = remote_max.is_some_and(|remote_max| remote_max < time);
                (index, if is_exact { offset } else { None })
            }),
        }
    }
    for (index, offset) in join_all(checks).await {
        offsets[index] = offset;
    }
    Ok(offsets)
}

#[derive(Clone, Copy)]
struct TimeParams {
    /// The request's position in the list that was given to [`offsets`].
    index: usize,
    /// The timestamp in milliseconds, or one of ListOffsets' negative special values.
    time: i64,
}

/// A leader's answer for one partition, before it has been checked.
struct TimeAnswer {
    request: PartitionRequest<TimeParams>,
    /// `None` if the leader found no such offset.
    offset: Option<i64>,
    /// If the leader's search may have skipped remote segments, this is the local log's start, and
    /// `offset` must be checked.
    skipped_to: Option<i64>,
}

/// Returns the leaders' unchecked answers, in no particular order.
async fn ask_leaders(
    router: &LeaderRouter,
    isolation: Isolation,
    requests: Vec<PartitionRequest<TimeParams>>,
) -> Result<Vec<TimeAnswer>> {
    let new_call = || TimeLookupCall { router, isolation, answers: Vec::new() };
    let calls = router.run_per_leader(requests, new_call).await?;
    Ok(calls.into_iter().flat_map(|call| call.answers).collect())
}

struct TimeLookupCall<'a> {
    router: &'a LeaderRouter,
    isolation: Isolation,
    answers: Vec<TimeAnswer>,
}

impl LeaderCall for TimeLookupCall<'_> {
    type Params = TimeParams;

    async fn send(
        &mut self,
        requests: &mut Vec<PartitionRequest<TimeParams>>,
        connection: &mut Connection,
        options: CallOptions<'_>,
    ) -> Result<Option<RetryError>> {
        // ListOffsets needs the partitions of a topic to be adjacent.
        requests.sort_by(|a, b| a.target.topic.cmp(&b.target.topic));
        if !self.may_skip_segments(requests, connection) {
            let targets = Vec::from_iter(requests.iter().map(|it| (&it.target, [it.params.time])));
            let results = list_offsets(connection, [self.isolation], &targets, options).await?;
            return Ok(take_answered(requests, results, |request, [offset]| {
                self.add_answer(request, offset, None);
            }));
        }
        // The local start can move during the search, so it is sampled before and after. The log's
        // start is sampled last, so that retention cannot make a purely local log seem tiered.
        let times = |time| [EARLIEST_LOCAL, time, EARLIEST_LOCAL, EARLIEST];
        let isolations = [ReadUncommitted, self.isolation, ReadUncommitted, ReadUncommitted];
        let targets = Vec::from_iter(requests.iter().map(|it| (&it.target, times(it.params.time))));
        let results = list_offsets(connection, isolations, &targets, options).await?;
        Ok(take_answered(
            requests,
            results,
            |request, [local_before, offset, local_after, start]| {
                let is_tiered_and_trimmed = 0 < start && start < local_after;
                let is_local = offset >= local_before.max(0);
                let skipped_to = (is_tiered_and_trimmed && is_local).then_some(local_after);
                self.add_answer(request, offset, skipped_to);
            },
        ))
    }
}

impl TimeLookupCall<'_> {
    fn add_answer(
        &mut self,
        request: PartitionRequest<TimeParams>,
        offset: i64,
        skipped_to: Option<i64>,
    ) {
        let offset = (offset >= 0).then_some(offset);
        self.answers.push(TimeAnswer { request, offset, skipped_to });
    }

    /// Whether the broker might skip remote segments for any of these requests, so that its
    /// answers must be checked.
    fn may_skip_segments(
        &self,
        requests: &[PartitionRequest<TimeParams>],
        connection: &Connection,
    ) -> bool {
        let at_risk = requests.iter().find(|request| {
            request.params.time >= 0
                && !self.router.partition_cache.get(&request.target).starts_at_zero
        });
        let Some(request) = at_risk else { return false };
        // A broker that is too old to be asked for its local start has no remote storage.
        let parts = vec![(&request.target, EARLIEST_LOCAL)];
        !self.router.pool.config.trusts_time_lookup
            && connection.versions.best(&ListOffsets { isolation: ReadUncommitted, parts }).is_ok()
    }
}

/// An upper bound on the timestamps of the records below `local_start`, or `None` if a few requests
/// cannot find one. The result is cached for the scan, and serves until the local start rises.
async fn max_remote_timestamp(
    router: &LeaderRouter,
    target: &PartitionTarget,
    local_start: i64,
) -> Option<i64> {
    if let Some(bound) = router.partition_cache.get(target).remote_time_bound
        && bound.local_start >= local_start
    {
        return bound.max_timestamp;
    }
    let max_timestamp = find_max_remote_timestamp(router, target, local_start).await;
    let bound = RemoteTimeBound { local_start, max_timestamp };
    router.partition_cache.update(target, |facts| facts.remote_time_bound = Some(bound));
    max_timestamp
}

/// Computes the bound for [`max_remote_timestamp`].
///
/// This reads the last remote batch, and asks the leader for the first offset at that batch's
/// greatest timestamp. If that offset is in remote storage, the search has skipped nothing, so all
/// records below that offset have smaller timestamps. Only the batches between that offset and the
/// last remote batch are then left to be read.
async fn find_max_remote_timestamp(
    router: &LeaderRouter,
    target: &PartitionTarget,
    local_start: i64,
) -> Option<i64> {
    let last = read_batch_headers(router, target, local_start - 1..local_start).await?;
    let params = TimeParams { index: 0, time: last.max_timestamp };
    let request = PartitionRequest::new(target.topic.clone(), target.partition, params);
    let answer = ask_leaders(router, ReadUncommitted, vec![request]).await.ok()?.pop()?;
    let first = answer.offset?;
    if answer.skipped_to.is_some() || first >= local_start {
        return None;
    }
    if first >= last.first_offset {
        return Some(last.max_timestamp);
    }
    let between = read_batch_headers(router, target, first..last.first_offset).await?;
    Some(between.max_timestamp.max(last.max_timestamp))
}

/// The first offset and the greatest timestamp of some consecutive batches.
struct BatchSpan {
    first_offset: i64,
    max_timestamp: i64,
}

/// Fetches the batches that hold `offsets`, and returns their first offset and greatest timestamp.
///
/// Any failure gives `None` and not an error, since the scan can still find the offset at a
/// timestamp by reading the records.
async fn read_batch_headers(
    router: &LeaderRouter,
    target: &PartitionTarget,
    mut offsets: Range<i64>,
) -> Option<BatchSpan> {
    let attempt = Attempt::first(&router.pool, &router.monitor);
    let request = PartitionRequest::new(target.topic.clone(), target.partition, ());
    let (leader, routed) = router.group_by_leader(vec![request]).into_iter().next()?;
    let leader = leader?;
    // A broker sends one whole batch, however little is asked for.
    let max_bytes = if offsets.end - offsets.start == 1 { 1 } else { REMOTE_FETCH_BYTES };
    // The other half of the maximum reply size is left for the fields around the records.
    let max_bytes = max_bytes.min(router.pool.config.max_reply_size / 2);
    let mut span = BatchSpan { first_offset: offsets.start, max_timestamp: 0 };
    for _ in 0..MAX_REMOTE_FETCHES {
        let fetch = Fetch {
            isolation: ReadUncommitted,
            max_bytes,
            // Kafka 3.6 and 3.7 give a read from remote storage only as long as `max_wait`.
            max_wait: attempt.options().read_timeout / 2,
            is_live: false,
            replicas: ReplicaChoice::LeaderOnly,
            parts: vec![FetchPart { target: &routed[0].target, offset: offsets.start, max_bytes }],
        };
        let mut reply = attempt.call(&leader, &[fetch]).await.ok()?.pop()?.ok()?;
        // A throttled reply has no partitions.
        let Some(part) = reply.parts.pop()? else { continue };
        if part.code != ErrorCode::NONE {
            return None;
        }
        for batch in batches(&part.chunk.bytes) {
            let batch = batch.ok()?;
            batch.check_crc().ok()?;
            span.first_offset = span.first_offset.min(batch.base_offset()?);
            span.max_timestamp = span.max_timestamp.max(batch.max_timestamp()?);
            offsets.start = offsets.start.max(batch.last_offset().saturating_add(1));
            if offsets.is_empty() {
                return Some(span);
            }
        }
    }
    None
}
