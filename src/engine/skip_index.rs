//! How an index tells a scan which offsets it can skip.
//!
//! A skip index only rules offsets out. The remaining offsets, called candidates, are read and
//! tested as in any scan. Before it trusts an index, the scan runs the index's [`LogCheck`]s, which
//! show whether the log is still the one that was indexed.

use std::ops::Range;
use std::sync::Mutex;

use foldhash::HashSet;

use super::exchange::Slot;
use super::selection::Selection;
use crate::batch::Batch;
use crate::batch_id::BatchId;
use crate::bounds::Bounds;
use crate::limits::KIB;
use crate::mutex::lock;
use crate::query::{Direction, Query};
use crate::stats::Monitor;
use crate::summary::Summary;

/// A candidate range of up to about this size is fetched in a single read.
const SINGLE_READ_BYTES: usize = 256 * KIB;

/// The cache of verified batches is cleared at this size. It needs a bound because each update of
/// an index adds entries and makes older ones useless.
const MAX_VERIFIED_BATCHES: usize = 1 << 16;

/// Opens the index that a query names. Returns `None` if no index can serve the query.
pub(crate) type MakeSkipIndex = fn(&Query, &Selection) -> Option<Box<dyn SkipIndex>>;

/// An index, opened for one scan.
pub(crate) trait SkipIndex: Send + Sync {
    /// The checks that show whether the partition's log is the one that was indexed.
    fn log_checks(&self, slot: Slot) -> Vec<LogCheck>;

    /// What the index knows of the partition's timestamps. The range may yet be narrowed.
    fn time_limits(&self, _: Slot, _: &PartitionRange<'_>) -> TimeLimits {
        TimeLimits::NONE
    }

    /// The offsets at which the partition may have matches, or `None` if no offset can be ruled
    /// out.
    fn candidates(&mut self, slot: Slot, range: &PartitionRange<'_>) -> Option<Candidates>;

    /// Adds to the summary how much the index covered, and why any part of it could not be used.
    fn report(&self, summary: &mut Summary);
}

/// What an index or a checkpoint recorded about one offset of a log.
///
/// Kafka truncates a log only from its end. So if the offset is still as it was recorded, nothing
/// below it has been replaced either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LogCheck {
    pub(crate) offset: i64,
    /// The leader epoch of the batch that held the offset.
    pub(crate) leader_epoch: Option<i32>,
    /// The batch that held the offset.
    pub(crate) batch: Option<BatchId>,
    /// How many bytes to read to get that batch, or 0 if that is unknown.
    pub(crate) batch_bytes: usize,
    /// Whether to fall back on the leader epoch if the batch is gone. That is weaker evidence,
    /// because a restored broker can use an epoch twice, so this is set only where the alternative
    /// is an error.
    pub(crate) accepts_epoch: bool,
    /// Whether the topic's id shows it to be the topic that was recorded.
    pub(crate) is_same_topic: bool,
}

/// One client's cache of the batches that have passed a [`LogCheck`], and need not be read again.
pub(crate) struct VerifiedBatches {
    /// Each batch is stored with the number of connections that the client had opened by then, so a
    /// new connection invalidates the cache. A broker cannot be restored from a backup without a
    /// restart, after which the client must reconnect.
    batches: Mutex<HashSet<(VerifiedBatch, u64)>>,
    /// The client's statistics, which count the connections that it has opened.
    client: Monitor,
}

/// A batch, and the log in which it was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct VerifiedBatch {
    pub(crate) topic_id: [u8; 16],
    pub(crate) partition: i32,
    /// The partition's current leader epoch at the time of the check.
    pub(crate) leader_epoch: i32,
    pub(crate) batch: BatchId,
}

impl VerifiedBatches {
    pub(crate) fn new(client: Monitor) -> Self {
        Self { batches: Mutex::default(), client }
    }

    pub(crate) fn contains(&self, batch: VerifiedBatch) -> bool {
        lock(&self.batches).contains(&(batch, self.client.stats().connections()))
    }

    pub(crate) fn insert(&self, batch: VerifiedBatch) {
        let mut all = lock(&self.batches);
        if all.len() >= MAX_VERIFIED_BATCHES {
            all.clear();
        }
        all.insert((batch, self.client.stats().connections()));
    }
}

/// The outcome of a [`LogCheck`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckResult {
    /// The log is the one that was recorded.
    Holds,
    /// The log has been truncated or replaced.
    Fails,
    /// The batch is gone, or cannot be read.
    Unknown,
}

/// The range that a scan will read in one partition, and what else an index needs to choose its
/// candidates.
pub(crate) struct PartitionRange<'a> {
    pub(crate) bounds: Bounds,
    pub(crate) range: Range<i64>,
    /// The result of each of the index's [`log_checks`](SkipIndex::log_checks), in the same order.
    pub(crate) check_results: &'a [CheckResult],
    pub(crate) direction: Direction,
    /// The most matches of one key that the answer can take from the partition.
    pub(crate) partition_limit: Option<u64>,
    /// Whether the scan has to see every gap that the log cleaner has left in the offsets.
    pub(crate) needs_gaps: bool,
}

/// Where in a partition the records around a query's `until` can be.
#[derive(Clone, Copy)]
pub(crate) struct TimeLimits {
    /// No record below this offset is well past `until`, by the query's lateness or the default.
    pub(crate) late_start: i64,
    /// No record of the range at or above this offset has a timestamp that the query wants.
    pub(crate) match_end: i64,
}

impl TimeLimits {
    pub(crate) const NONE: Self = Self { late_start: 0, match_end: i64::MAX };
}

/// The offsets of a partition that have to be read.
pub(crate) struct Candidates {
    /// The ranges to read, ascending and disjoint.
    pub(crate) ranges: Vec<CandidateRange>,
    /// The log's average bytes per offset, for sizing reads.
    pub(crate) bytes_per_offset: f64,
    /// The size in bytes of the largest batch that was indexed.
    pub(crate) largest_batch: usize,
}

/// Consecutive offsets that may hold a match. They are scanned as a range of their own, so they may
/// start and end inside a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CandidateRange {
    pub(crate) offsets: Range<i64>,
    /// If this is set, only the key at this index among the query's keys can match here, and
    /// candidates earlier in scan order will probably meet that key's limit. The range is read only
    /// if the limit is still unmet after them.
    pub(crate) fallback_for_key: Option<usize>,
}

impl BatchId {
    #[inline]
    pub(crate) fn of(batch: Batch<'_>) -> Self {
        Self {
            offset: batch.offset(),
            last_offset: batch.last_offset(),
            leader_epoch: batch.leader_epoch(),
            crc: batch.crc(),
            records: batch.record_count().unwrap_or(0),
        }
    }
}

impl Candidates {
    /// Finds the first candidate range in scan order that overlaps `range` and is `wanted`, and
    /// returns the overlap.
    pub(super) fn first_in(
        &self,
        range: &Range<i64>,
        direction: Direction,
        wanted: impl Fn(&CandidateRange) -> bool,
    ) -> Option<CandidateRange> {
        if range.is_empty() {
            return None;
        }
        let from = self.ranges.partition_point(|it| it.offsets.end <= range.start);
        let to = self.ranges.partition_point(|it| it.offsets.start < range.end);
        let mut inside = self.ranges.get(from..to)?.iter();
        let CandidateRange { offsets, fallback_for_key } = match direction {
            Direction::Forward => inside.find(|it| wanted(it)),
            Direction::Backward => inside.rfind(|it| wanted(it)),
        }?;
        let offsets = offsets.start.max(range.start)..offsets.end.min(range.end);
        Some(CandidateRange { offsets, fallback_for_key: *fallback_for_key })
    }

    /// Whether the index itself has a *hit*, a candidate range of indexed offsets, that starts
    /// below `offset`. The two candidate ranges that stand for unindexed offsets do not count. They
    /// reach to `i64::MIN` and `i64::MAX`.
    pub(super) fn has_hit_below(&self, offset: i64) -> bool {
        let mut below = self.ranges.iter().take_while(|it| it.offsets.start < offset);
        below.any(|it| it.offsets.start > i64::MIN && it.offsets.end < i64::MAX)
    }

    /// The candidate range that holds `offset`, or else the next one above it.
    pub(super) fn around(&self, offset: i64) -> Option<Range<i64>> {
        let at = self.ranges.partition_point(|it| it.offsets.end <= offset);
        Some(self.ranges.get(at)?.offsets.clone())
    }

    /// Whether a range of `width` offsets is small enough to be fetched in a single read.
    pub(super) fn fits_one_read(&self, width: i64) -> bool {
        (width - 1) as f64 * self.bytes_per_offset <= SINGLE_READ_BYTES as f64
    }

    /// The bytes to ask for to get the batches of `width` offsets, wherever those batches start.
    pub(super) fn bytes(&self, width: i64) -> usize {
        // One whole batch for each end of the range. A single offset lies in one batch.
        let ends = if width > 1 { 2 } else { 1 } * self.largest_batch;
        (((width - 1) as f64 * self.bytes_per_offset) as usize).saturating_add(ends)
    }
}
