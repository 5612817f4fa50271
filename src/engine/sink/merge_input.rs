//! One input of a merge: the queue of one partition's matches.
//!
//! The queue also tracks *unsure* records, which a filter could not judge. Such a record raises a
//! *doubt*, a warning that the answer may lack it, only if the merge gets as far as the place where
//! it would have been delivered.
//!
//! A *section* is a part of the answer that comes from one merge. A query for several keys has a
//! section for each key, and reuses the same inputs in every section.

use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;

use super::RemainingMatches;
use crate::engine::job::UnsureRecord;
use crate::query::Direction;

/// One or more consecutive matches of a partition, in scan order. An index counts from the first
/// that has not been delivered. The default methods are for a single match.
pub(super) trait MergeRun: Send + Sync {
    fn len(&self) -> usize {
        1
    }

    fn offset(&self, index: usize) -> i64;

    /// The timestamp by which a match is ordered. A missing timestamp is -1.
    fn time(&self, index: usize) -> i64;

    /// This and the next two methods are called only before the run is queued.
    fn least_time(&self) -> i64 {
        self.time(0)
    }

    /// The bytes of memory that the run holds.
    fn memory_size(&self) -> usize;

    /// Keeps only the first `len` matches. `len` is not 0.
    fn truncate(&mut self, _len: usize) {}

    /// Removes the first match, and returns its memory and the next one's timestamp. If it is the
    /// only match, this does nothing and returns `None`.
    fn advance(&mut self) -> Option<(usize, i64)> {
        None
    }
}

/// A queued run, with copies of the fields that merging reads. A record's own data has left the
/// CPU cache by the time it is merged.
pub(super) struct QueuedRun<T> {
    /// The timestamp of the first match.
    pub(super) time: i64,
    memory_size: usize,
    pub(super) run: T,
}

/// An unsure record, and its position among a partition's matches.
struct QueuedUnsure {
    /// How many of the section's matches come before the record.
    matches_before: u64,
    record: UnsureRecord,
}

/// One partition's waiting matches, and its counts toward the query's limits.
pub(super) struct MergeInput<T> {
    /// The matches that have not been delivered, in scan order.
    pub(super) waiting: VecDeque<QueuedRun<T>>,
    /// The bytes that the waiting matches hold.
    pub(super) memory_size: usize,
    /// How many matches have been queued in this section, whether or not they still wait.
    pub(super) accepted: u64,
    /// How many of those no longer wait.
    pub(super) removed: u64,
    /// The least timestamp of all those matches.
    pub(super) least_time: i64,
    unsure: VecDeque<QueuedUnsure>,

    // The fields below are kept from one section to the next.
    pub(super) remaining: RemainingMatches,
    /// How many matches the caller has received.
    pub(super) delivered: u64,
    /// The lowest offset of a match that was the first from this partition in its section.
    pub(super) lowest_first: Option<i64>,
    /// The lowest offset of a match that a limit kept from the caller.
    first_dropped: Option<i64>,
    /// The offset and reason of the first unsure record that the merge has reached.
    pub(super) unjudged: Option<(i64, Arc<str>)>,
}

impl<T: MergeRun> MergeInput<T> {
    pub(super) fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            memory_size: 0,
            accepted: 0,
            removed: 0,
            least_time: i64::MAX,
            unsure: VecDeque::new(),
            remaining: RemainingMatches::Unknown,
            delivered: 0,
            lowest_first: None,
            first_dropped: None,
            unjudged: None,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, run: T) {
        self.accepted += run.len() as u64;
        let memory_size = run.memory_size();
        self.memory_size += memory_size;
        self.least_time = self.least_time.min(run.least_time());
        self.waiting.push_back(QueuedRun { time: run.time(0), memory_size, run });
    }

    /// Queues an unsure record after the matches so far, and after the next `more` of them. The
    /// scan's summary names only one unsure record in each partition, so this does nothing once the
    /// merge has reached one.
    pub(super) fn push_unsure(&mut self, record: UnsureRecord, more: usize, direction: Direction) {
        if self.unjudged.is_some() {
            return;
        }
        let matches_before = self.accepted + more as u64;
        match self.unsure.back_mut() {
            // Unsure records with no match between them share one entry.
            Some(last) if last.matches_before == matches_before => {
                last.record.absorb(record, direction)
            }
            _ => self.unsure.push_back(QueuedUnsure { matches_before, record }),
        }
    }

    /// Removes the next match, and returns the timestamp of the one after it, if that is waiting.
    /// An unsure record before the removed match counts as reached.
    #[inline(always)]
    pub(super) fn remove_first(&mut self) -> Option<i64> {
        if self.next_unsure().is_some() {
            self.reach_unsure();
        }
        let first = self.waiting.front_mut()?;
        self.removed += 1;
        if let Some((freed, time)) = first.run.advance() {
            self.memory_size -= freed;
            first.memory_size -= freed;
            first.time = time;
            return Some(time);
        }
        self.memory_size -= first.memory_size;
        self.waiting.pop_front();
        self.waiting.front().map(|next| next.time)
    }

    /// The timestamps of the waiting matches, in scan order.
    pub(super) fn times(&self) -> impl Iterator<Item = i64> {
        self.waiting.iter().flat_map(|QueuedRun { time, run, .. }| {
            iter::once(*time).chain((1..run.len()).map(|index| run.time(index)))
        })
    }

    /// The unsure record that comes before all waiting matches, if there is one.
    #[inline]
    pub(super) fn next_unsure(&self) -> Option<&UnsureRecord> {
        let QueuedUnsure { matches_before, record } = self.unsure.front()?;
        (*matches_before == self.removed).then_some(record)
    }

    /// Turns the first unsure record into the partition's doubt, and drops the others.
    #[cold]
    pub(super) fn reach_unsure(&mut self) {
        self.unjudged = self.unsure.drain(..).next().map(|it| (it.record.offset, it.record.reason));
    }

    /// Records that a limit has kept the match at `offset` from the caller.
    pub(super) fn drop_match(&mut self, offset: i64) {
        self.first_dropped = Some(self.first_dropped.map_or(offset, |first| first.min(offset)));
    }

    /// In a forward scan, the lowest offset that has reached this input but not the caller, if any.
    /// An unsure record counts as delivered once the summary reports it.
    pub(super) fn first_undelivered(&self, is_next_unsure_reported: bool) -> Option<i64> {
        let unsure = self.unsure.get(is_next_unsure_reported.into()).map(|it| it.record.offset);
        [self.waiting.front().map(|it| it.run.offset(0)), self.first_dropped, unsure]
            .into_iter()
            .flatten()
            .min()
    }

    /// Removes and returns all waiting matches and unsure records.
    pub(super) fn drain(&mut self) -> (Vec<T>, Vec<UnsureRecord>) {
        let matches = self.waiting.drain(..).map(|waiting| waiting.run).collect();
        (matches, self.unsure.drain(..).map(|unsure| unsure.record).collect())
    }

    /// Whether anything has been queued in this section.
    pub(super) fn is_used(&self) -> bool {
        self.accepted > 0 || !self.unsure.is_empty()
    }

    pub(super) fn end_section(&mut self) {
        self.waiting.clear();
        self.unsure.clear();
        self.memory_size = 0;
        self.accepted = 0;
        self.removed = 0;
        self.least_time = i64::MAX;
    }
}

/// The least timestamp among the first `count` matches of a backward merge, or `None` if there are
/// fewer matches. Each of `inputs` has the number of one partition's matches, and yields their
/// timestamps in scan order.
///
/// A match cannot be delivered before those ahead of it in its partition. So the merge in effect
/// ranks each match by the least timestamp up to and including its own. For example, a partition
/// with timestamps 10, 110, 100 in scan order has the ranks 10, 10, 10.
pub(super) fn least_time_of_first(
    count: u64,
    inputs: impl Iterator<Item = (usize, impl Iterator<Item = i64>)> + Clone,
) -> Option<i64> {
    let count = usize::try_from(count).ok()?;
    let Some(last) = count.checked_sub(1) else { return Some(i64::MAX) };
    if inputs.clone().map(|(length, _)| length).sum::<usize>() < count {
        return None;
    }
    let ranks = inputs.flat_map(|(_, times)| {
        times.take(count).scan(i64::MAX, |least, time| {
            *least = time.min(*least);
            Some(*least)
        })
    });
    match last {
        0 => ranks.max(),
        _ => Some(*ranks.collect::<Vec<_>>().select_nth_unstable_by(last, |a, b| b.cmp(a)).1),
    }
}
