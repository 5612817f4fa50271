//! Reading records with the Fetch request, and working out what an empty reply means.
//!
//! A read asks for a window, which is a range of offsets in one partition, and returns a chunk of
//! bytes. A broker can reply with no records and no error for ten reasons. Nine are temporary, such
//! as a quota, slow remote storage or a new leader that lags, so taking an empty reply for the end
//! of the log would lose records. The tenth, a tail that compaction has emptied, is permanent, so
//! retrying without limit would hang. An empty reply with no visible cause is therefore retried a
//! few times, and then reported to the engine, which plans the reads, as [`Reply::Unserved`].

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::connection::{CallOptions, Connection};
use super::leader_call::{LeaderCall, PartitionRequest};
use super::leader_router::LeaderRouter;
use super::offsets::list_offsets;
use super::quota::QuotaTracker;
use super::retry::RetryError;
use super::wire::{
    EARLIEST, EARLIEST_LOCAL, ErrorCode, Fetch, FetchPart, FetchReply, FetchReplyPart, LATEST,
    ReplicaChoice,
};
use crate::engine::{Chunk, Read, Reply, offset_not_in_log};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MIB;
use crate::query::Isolation::{self, ReadUncommitted};
use crate::system::{Placement, RateLimit, ScanQueue};

/// A reply may hold up to twice the bytes that its reads expect, or up to this size if that is
/// more. Under a rate limit, this is at most what the limit lets a scan have in flight.
const MIN_REPLY_LIMIT: usize = 8 * MIB;

/// How long a broker waits for new records in a live read, which is one at the end of the log.
const LIVE_WAIT: Duration = Duration::from_millis(500);

/// The pauses before each retry of a read whose reply was empty for no visible reason.
const EMPTY_RETRY_PAUSES: [Duration; 5] = {
    let ms = Duration::from_millis;
    [ms(0), ms(20), ms(40), ms(80), ms(160)]
};

/// Who reads the replies to a Fetch, and where their results go.
pub(super) struct ReplyReceiver {
    pub(super) queue: ScanQueue,
    /// Set if worker threads are to read the replies. They never open a connection, since a login
    /// would time out while they are busy.
    pub(super) placement: Option<Placement>,
}

impl ReplyReceiver {
    /// The placement, if worker threads are to read the replies on this connection.
    pub(super) fn placement_for(&self, connection: &Connection) -> Option<&Placement> {
        self.placement.as_ref().filter(|_| connection.may_go_to_worker)
    }
}

/// Fetches until every read has a result, and delivers the results as they arrive.
pub(super) async fn fetch(
    router: &LeaderRouter,
    isolation: Isolation,
    requests: Vec<PartitionRequest<Read>>,
    receiver: ReplyReceiver,
) -> Result<()> {
    let quota = QuotaTracker::new(&router.pool, reply_limit(router, &requests));
    router.run(&mut FetchCall { router, isolation, quota, receiver }, requests).await
}

/// The most bytes of records to ask for in one Fetch of these reads.
pub(super) fn reply_limit(router: &LeaderRouter, requests: &[PartitionRequest<Read>]) -> usize {
    let config = &router.pool.config;
    let in_flight = config.rate_limit.as_ref().map_or(usize::MAX, RateLimit::in_flight_bytes);
    let sum = |bytes: fn(&Read) -> usize| {
        requests.iter().map(|request| bytes(&request.params)).fold(0, usize::saturating_add)
    };
    sum(|read| read.max_bytes)
        .min(MIN_REPLY_LIMIT.min(in_flight).max(2 * sum(|read| read.expected_bytes)))
        // The other half of the maximum reply size is left for the fields around the records.
        .min(config.max_reply_size / 2)
}

/// The Fetch request for these reads. If it waits for new records, `options` gets that much longer.
pub(super) fn new_fetch<'a>(
    requests: &'a [PartitionRequest<Read>],
    isolation: Isolation,
    max_bytes: usize,
    replicas: ReplicaChoice<'a>,
    options: &mut CallOptions<'_>,
) -> Fetch<'a> {
    let is_live = requests.iter().all(|request| request.params.is_live());
    let parts = requests.iter().map(|PartitionRequest { target, params: read }| FetchPart {
        target,
        offset: read.window.start,
        max_bytes: read.max_bytes,
    });
    // Kafka 3.6 and 3.7 give a read from remote storage only as long as `max_wait`.
    let max_wait = if is_live { LIVE_WAIT } else { options.read_timeout / 2 };
    if is_live {
        options.read_timeout += LIVE_WAIT;
    }
    Fetch { isolation, max_bytes, max_wait, is_live, replicas, parts: parts.collect() }
}

/// Whether any partition got records.
pub(super) fn has_records(reply: &FetchReply) -> bool {
    let mut parts = reply.parts.iter().flatten();
    parts.any(|part| part.code == ErrorCode::NONE && !part.chunk.bytes.is_empty())
}

/// Pauses after a live read that found nothing. A broker does not always wait for records, and the
/// client must not spin.
pub(super) async fn pause_when_idle(sent_at: Instant) {
    sleep_until(sent_at + LIVE_WAIT / 2).await;
}

struct FetchCall<'a> {
    router: &'a LeaderRouter,
    isolation: Isolation,
    quota: QuotaTracker<'a>,
    receiver: ReplyReceiver,
}

/// What one partition's part of a Fetch reply means for its read.
enum ReadOutcome {
    /// The read is finished, with this result for the engine. [`Reply::Again`] has no records, and
    /// leaves it to the engine to ask again.
    Done(Reply),
    /// The read is to be sent again, because it was throttled or redirected to a follower.
    Resend,
    /// The reply has no records for the partition, and shows no reason.
    Empty,
    /// The broker answered `OFFSET_OUT_OF_RANGE`.
    OutOfRange,
    Failed(RetryError),
}

impl LeaderCall for FetchCall<'_> {
    type Params = Read;

    async fn send(
        &mut self,
        requests: &mut Vec<PartitionRequest<Read>>,
        connection: &mut Connection,
        options: CallOptions<'_>,
    ) -> Result<Option<RetryError>> {
        let _on_workers = self.receiver.placement_for(connection).map(Placement::on_workers);
        let mut pauses = EMPTY_RETRY_PAUSES.into_iter();
        loop {
            let mut outcomes = match self.fetch_once(requests, connection, options).await? {
                Ok(outcomes) => outcomes,
                Err(code) => return Ok(Some(code.into())),
            };
            let has_empty = outcomes.iter().any(|outcome| matches!(outcome, ReadOutcome::Empty));
            // If a read is empty and there is no pause left, its retries are used up.
            let pause = if has_empty { pauses.next() } else { None };
            for (request, outcome) in requests.iter().zip(&mut outcomes) {
                match outcome {
                    ReadOutcome::OutOfRange => {
                        *outcome = resolve_out_of_range(request, connection, options).await?;
                    }
                    ReadOutcome::Empty if pause.is_none() => {
                        *outcome = resolve_empty(request, connection, options).await?;
                    }
                    _ => {}
                }
            }

            let mut replies = Vec::new();
            let mut most_severe = None;
            for (request, outcome) in std::mem::take(requests).into_iter().zip(outcomes) {
                match outcome {
                    ReadOutcome::Done(reply) => replies.push((request.params, reply)),
                    ReadOutcome::Failed(failure) => {
                        failure.map(|error| request.annotate(error)).merge_into(&mut most_severe);
                        requests.push(request);
                    }
                    _ => requests.push(request),
                }
            }
            self.receiver.queue.deliver(replies);
            if requests.is_empty() || most_severe.is_some() {
                return Ok(most_severe);
            }
            if let Err(cancelled) = self.router.check_cancelled() {
                return Ok(Some(RetryError::Fatal(cancelled)));
            }
            if let Some(pause) = pause {
                sleep(pause).await;
            }
        }
    }
}

impl FetchCall<'_> {
    /// Sends one Fetch, and returns an outcome for each of `requests`. The inner `Err` is an error
    /// code for the whole request.
    async fn fetch_once(
        &mut self,
        requests: &[PartitionRequest<Read>],
        connection: &mut Connection,
        mut options: CallOptions<'_>,
    ) -> Result<Result<Vec<ReadOutcome>, ErrorCode>> {
        let leader_only = self.router.leader_only.load(Relaxed);
        let replicas = if leader_only { ReplicaChoice::LeaderOnly } else { ReplicaChoice::Leader };
        let fetch =
            new_fetch(requests, self.isolation, self.quota.max_bytes, replicas, &mut options);
        let is_live = fetch.is_live;
        let sent_at = connection.next_send_time();
        let reply = match connection.call(fetch, options).await? {
            Ok(reply) => reply,
            Err(code) => return Ok(Err(code)),
        };
        let has_records = has_records(&reply);
        if reply.is_throttled && !has_records {
            // A broker serves the partitions in order, so an error names the first: its batch is
            // too large for the quota. In a live request any partition may be the first with
            // records, so the error names none.
            self.quota
                .record_refusal(sent_at)
                .map_err(|error| if is_live { error } else { requests[0].annotate(error) })?;
        } else {
            self.quota.record_success(has_records);
            if is_live && !has_records {
                pause_when_idle(sent_at).await;
            }
        }

        let outcomes = requests.iter().zip(reply.parts).map(|(request, part)| match part {
            Some(part) if part.preferred_replica.is_some() && !leader_only => {
                self.router.leader_only.store(true, Relaxed);
                ReadOutcome::Resend
            }
            Some(part) => match classify(&request.params, part, has_records) {
                ReadOutcome::Empty if reply.is_throttled => ReadOutcome::Resend,
                ReadOutcome::Done(Reply::Chunk(chunk)) => ReadOutcome::Done(Reply::Chunk(Chunk {
                    leader: request.target.leader,
                    ..chunk
                })),
                outcome => outcome,
            },
            None if reply.is_throttled => ReadOutcome::Resend,
            // Some brokers leave out the remaining partitions once a reply is full.
            None if has_records => ReadOutcome::Done(Reply::Again),
            None => retriable(ErrorKind::Protocol, "the broker's reply leaves the partition out"),
        });
        Ok(Ok(outcomes.collect()))
    }
}

/// Interprets one partition's part of a reply. `reply_has_records` says whether any partition got
/// records, in which case this one may be empty only because the reply was full.
fn classify(read: &Read, part: FetchReplyPart, reply_has_records: bool) -> ReadOutcome {
    let is_short_of_window = |end| !read.is_live() && end < read.window.end;
    let log_too_short = |end| {
        ReadOutcome::Failed(RetryError::Retriable(offset_not_in_log(read.window.end - 1, 0..end)))
    };
    let visible_end = part.stable_end.unwrap_or(part.high_watermark);
    match part.code {
        ErrorCode::OFFSET_OUT_OF_RANGE => ReadOutcome::OutOfRange,
        // A new leader's high watermark soon catches up. A truncated log's does not, and then the
        // retries end with this error.
        ErrorCode::NONE if is_short_of_window(part.high_watermark) => {
            log_too_short(part.high_watermark)
        }
        ErrorCode::NONE if !part.chunk.bytes.is_empty() => {
            ReadOutcome::Done(Reply::Chunk(part.chunk))
        }
        ErrorCode::NONE if reply_has_records || read.is_live() => ReadOutcome::Done(Reply::Again),
        ErrorCode::NONE if is_short_of_window(visible_end) => log_too_short(visible_end),
        ErrorCode::NONE => ReadOutcome::Empty,
        code => ReadOutcome::Failed(code.into()),
    }
}

/// Asks for the log's start and end, since `OFFSET_OUT_OF_RANGE` does not say whether the offset
/// is below the log or past it.
async fn resolve_out_of_range(
    request: &PartitionRequest<Read>,
    connection: &mut Connection,
    options: CallOptions<'_>,
) -> Result<ReadOutcome> {
    let offset = request.params.window.start;
    let targets = [(&request.target, [EARLIEST, LATEST])];
    let bounds = list_offsets(connection, [ReadUncommitted; 2], &targets, options).await?.remove(0);
    Ok(match bounds {
        Ok([start, _]) if offset < start => ReadOutcome::Done(Reply::Trimmed(start)),
        Ok([start, end]) if offset > end => {
            ReadOutcome::Failed(RetryError::Fatal(offset_not_in_log(offset, start..end)))
        }
        // The offset is within the log after all, so another Fetch may succeed.
        Ok(_) => ReadOutcome::Failed(RetryError::Retriable(
            ErrorCode::OFFSET_OUT_OF_RANGE.error().at_offset(offset),
        )),
        Err(failure) => ReadOutcome::Failed(failure),
    })
}

/// Decides what to do with a read that has stayed empty through all its retries.
///
/// Remote storage that is slow or over its quota also gives empty replies time after time. So the
/// read ends as [`Reply::Unserved`] only if its offset is in the broker's local log. Otherwise it
/// fails with a retriable error.
async fn resolve_empty(
    request: &PartitionRequest<Read>,
    connection: &mut Connection,
    options: CallOptions<'_>,
) -> Result<ReadOutcome> {
    let targets = [(&request.target, [EARLIEST_LOCAL])];
    let local_start = match list_offsets(connection, [ReadUncommitted], &targets, options).await {
        // A broker that is too old for this request has no remote storage. Nothing was sent, so
        // the connection is still usable.
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok([0]),
        results => results?.remove(0),
    };
    Ok(match local_start {
        Ok([start]) if start <= request.params.window.start => ReadOutcome::Done(Reply::Unserved),
        Ok(_) => retriable(ErrorKind::Timeout, "the broker gets no records from remote storage"),
        Err(failure) => ReadOutcome::Failed(failure),
    })
}

fn retriable(kind: ErrorKind, message: &str) -> ReadOutcome {
    ReadOutcome::Failed(RetryError::Retriable(Error::new(kind, message)))
}
