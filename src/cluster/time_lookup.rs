//! Asking for the first offset at a time, and rejecting an answer that may be too late.
//!
//! On a tiered topic, Kafka searches only the first remote segment whose greatest timestamp is late
//! enough (`RemoteLogManager.findOffsetByTimestamp`). If the records that match there are all below
//! the log's start, as after DeleteRecords, it goes on to the local log and skips the other remote
//! segments. So where the start is above 0, an offset in the local log counts only if every remote
//! record is known to be earlier than the time.

use std::ops::Range;
use std::sync::Arc;

use super::caller::{Caller, together};
use super::connection::{Connection, Terms};
use super::offsets::{list, settle};
use super::retry::RetryError;
use super::session::{Ask, Errand, RemoteTime, Session};
use super::wire::{Code, EARLIEST, EARLIEST_LOCAL, Fetch, FetchPart, ListOffsets, Target};
use crate::batch::batches;
use crate::error::Result;
use crate::limits::MIB;
use crate::query::Isolation::{self, ReadUncommitted};

/// The most requests for one range of remote records. A reply is empty if remote storage is slow.
const REMOTE_FETCHES: usize = 4;

/// The most that each of them reads, unless one batch is larger.
const REMOTE_FETCH_BYTES: usize = MIB;

/// For each ask's (label, time), the offset that its leader names, unless that may be too late.
pub(super) async fn offsets<L>(
    session: Arc<Session>,
    isolation: Isolation,
    asks: Vec<Ask<(L, i64)>>,
) -> Result<Vec<(L, Option<i64>)>>
where
    L: Send + Sync + 'static,
{
    let mut labels = Vec::new();
    let mut numbered = Vec::new();
    for Ask { target, question: (label, time) } in asks {
        numbered.push(Ask { target, question: (labels.len(), time) });
        labels.push((label, None));
    }
    for (number, offset) in checked_offsets(&session, isolation, numbered).await? {
        labels[number].1 = offset;
    }
    Ok(labels)
}

/// A number for the caller, and a time.
type Question = (usize, i64);

/// What a leader says of a time.
struct Answer {
    offset: Option<i64>,
    /// The local log's start, if the search may have skipped remote segments to reach that log.
    skipped_to: Option<i64>,
}

async fn checked_offsets(
    session: &Session,
    isolation: Isolation,
    asks: Vec<Ask<Question>>,
) -> Result<Vec<(usize, Option<i64>)>> {
    let mut offsets = Vec::new();
    let mut checks = Vec::new();
    for (ask, Answer { offset, skipped_to }) in look_up(session, isolation, asks).await? {
        let Ask { target, question: (number, time) } = ask;
        match skipped_to {
            None => offsets.push((number, offset)),
            Some(local_start) => checks.push(async move {
                let greatest = greatest_remote_time(session, &target, local_start).await;
                (number, offset.filter(|_| greatest.is_some_and(|greatest| greatest < time)))
            }),
        }
    }
    offsets.extend(together(checks).await);
    Ok(offsets)
}

async fn look_up(
    session: &Session,
    isolation: Isolation,
    asks: Vec<Ask<Question>>,
) -> Result<Vec<(Ask<Question>, Answer)>> {
    let errand = || TimeLookUp { session, isolation, answers: Vec::new() };
    let errands = session.run_at_once(asks, errand).await?;
    Ok(errands.into_iter().flat_map(|errand| errand.answers).collect())
}

struct TimeLookUp<'a> {
    session: &'a Session,
    isolation: Isolation,
    answers: Vec<(Ask<Question>, Answer)>,
}

impl Errand for TimeLookUp<'_> {
    type Question = Question;

    async fn attempt(
        &mut self,
        asks: &mut Vec<Ask<Question>>,
        connection: &mut Connection,
        terms: Terms<'_>,
    ) -> Result<Option<RetryError>> {
        asks.sort_by(|a, b| a.target.topic.cmp(&b.target.topic));
        let answers = if self.may_skip_segments(asks, connection) {
            let times = |time| [EARLIEST_LOCAL, time, EARLIEST_LOCAL, EARLIEST];
            let isolations = [ReadUncommitted, self.isolation, ReadUncommitted, ReadUncommitted];
            let targets = Vec::from_iter(asks.iter().map(|it| (&it.target, times(it.question.1))));
            let replies = list(connection, isolations, &targets, terms).await?;
            replies.into_iter().map(|reply| reply.map(Answer::with_starts)).collect()
        } else {
            let targets = Vec::from_iter(asks.iter().map(|it| (&it.target, [it.question.1])));
            let replies = list(connection, [self.isolation], &targets, terms).await?;
            replies.into_iter().map(|reply| reply.map(|[offset]| Answer::new(offset))).collect()
        };
        Ok(settle(asks, answers, &mut self.answers))
    }
}

impl TimeLookUp<'_> {
    fn may_skip_segments(&self, asks: &[Ask<Question>], connection: &Connection) -> bool {
        let is_at_risk = |Ask { target, question: (_, time) }: &Ask<Question>| {
            *time >= 0 && !self.session.starts_at_zero(target)
        };
        let Some(ask) = asks.iter().find(|ask| is_at_risk(ask)) else { return false };
        // A broker that cannot be asked for its local start has no remote storage.
        let parts = vec![(&ask.target, EARLIEST_LOCAL)];
        !self.session.pool.config.trusts_time_lookup
            && connection.versions.best(&ListOffsets { isolation: ReadUncommitted, parts }).is_ok()
    }
}

impl Answer {
    fn new(offset: i64) -> Self {
        Self { offset: (offset >= 0).then_some(offset), skipped_to: None }
    }

    /// The local start can move during the search, so it is sampled on both sides of it. The log's
    /// start comes last, so that retention cannot make a local log seem tiered.
    fn with_starts([local_before, offset, local_after, start]: [i64; 4]) -> Self {
        let is_tiered_and_trimmed = 0 < start && start < local_after;
        let is_local = offset >= local_before.max(0);
        let skipped_to = (is_tiered_and_trimmed && is_local).then_some(local_after);
        Self { skipped_to, ..Self::new(offset) }
    }
}

/// A time that no record below `local_start` is later than, if a few requests show one.
async fn greatest_remote_time(session: &Session, target: &Target, local_start: i64) -> Option<i64> {
    if let Some(known) = session.remote_time(target)
        && known.local_start >= local_start
    {
        return known.greatest;
    }
    let greatest = find_greatest_remote_time(session, target, local_start).await;
    session.note_remote_time(target, RemoteTime { local_start, greatest });
    greatest
}

/// This looks up the time of the last remote batch. An answer in remote storage has skipped nothing,
/// so all records before it are earlier, and only those from there on are left to be read.
async fn find_greatest_remote_time(
    session: &Session,
    target: &Target,
    local_start: i64,
) -> Option<i64> {
    let last = read_times(session, target, local_start - 1..local_start).await?;
    let ask = Ask::new(target.topic.clone(), target.partition, (0, last.greatest));
    let (_, answer) = look_up(session, ReadUncommitted, vec![ask]).await.ok()?.pop()?;
    let first = answer.offset.filter(|&it| answer.skipped_to.is_none() && it < local_start)?;
    if first >= last.first_offset {
        return Some(last.greatest);
    }
    let before = read_times(session, target, first..last.first_offset).await?;
    Some(before.greatest.max(last.greatest))
}

/// What the headers of some consecutive batches say.
struct Times {
    first_offset: i64,
    greatest: i64,
}

/// Of the batches that hold these offsets. A failure is no error, since the scan then reads.
async fn read_times(session: &Session, target: &Target, mut offsets: Range<i64>) -> Option<Times> {
    let caller = Caller::once(&session.pool, &session.monitor);
    let ask = Ask::new(target.topic.clone(), target.partition, ());
    let (leader, asks) = session.route(vec![ask]).into_iter().next()?;
    let leader = leader?;
    // A broker sends one whole batch, however little is asked for.
    let max_bytes = if offsets.end - offsets.start == 1 { 1 } else { REMOTE_FETCH_BYTES };
    let max_bytes = max_bytes.min(session.max_reply_size() / 2);
    let mut times = Times { first_offset: offsets.start, greatest: 0 };
    for _ in 0..REMOTE_FETCHES {
        let request = Fetch {
            isolation: ReadUncommitted,
            max_bytes,
            // Kafka 3.6 and 3.7 give a read from remote storage only this long.
            max_wait: caller.terms().stall / 2,
            is_live: false,
            leader_only: true,
            parts: vec![FetchPart { target: &asks[0].target, offset: offsets.start, max_bytes }],
        };
        let mut reply = caller.call(&leader, &[request]).await.ok()?.pop()?.ok()?;
        // A throttled reply has no partitions.
        let Some(part) = reply.parts.pop()? else { continue };
        if part.code != Code::NONE {
            return None;
        }
        for batch in batches(&part.chunk.bytes) {
            let batch = batch.ok()?;
            batch.check_crc().ok()?;
            times.first_offset = times.first_offset.min(batch.base_offset()?);
            times.greatest = times.greatest.max(batch.max_timestamp()?);
            offsets.start = offsets.start.max(batch.last_offset().saturating_add(1));
            if offsets.is_empty() {
                return Some(times);
            }
        }
    }
    None
}
