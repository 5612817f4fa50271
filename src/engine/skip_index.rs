//! Coverage that is known before a scan starts, as from an index.
//!
//! A guide only says which offsets cannot match. The rest are read and tested as always.

use std::ops::Range;
use std::sync::Mutex;

use foldhash::HashSet;

use super::exchange::Slot;
use super::select::Selection;
use crate::batch::Batch;
pub(crate) use crate::batch_id::BatchId;
use crate::bounds::Bounds;
use crate::limits::KIB;
use crate::mutex::lock;
use crate::query::{Direction, Query};
use crate::stats::Monitor;
use crate::summary::Summary;

const SPOT_BYTES: usize = 256 * KIB;

/// Each update of an index leaves its old stamps behind.
const MAX_COMPARED: usize = 1 << 16;

/// Opens the index that a query names, if there is one that can serve it.
pub(crate) type MakeSkipIndex = fn(&Query, &Selection) -> Option<Box<dyn SkipIndex>>;

pub(crate) trait SkipIndex: Send + Sync {
    /// What the partition's log must be asked, to show that it is the log that the guide knows.
    fn log_checks(&self, slot: Slot) -> Vec<LogCheck>;

    /// Where the partition's matches may be, unless that is anywhere.
    fn candidates(&mut self, slot: Slot, placed: &PartitionRange<'_>) -> Option<Candidates>;

    fn report(&self, summary: &mut Summary);
}

/// Something that was true of one offset. Kafka never changes a log below an offset that stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LogCheck {
    pub(crate) offset: i64,
    pub(crate) leader_epoch: Option<i32>,
    /// The batch that holds it.
    pub(crate) batch: Option<BatchId>,
    /// How much to read for that, if it is known.
    pub(crate) batch_bytes: usize,
    /// Whether the epoch is asked about if the batch is gone. An epoch can be used twice, so that
    /// serves only where the other choice is an error.
    pub(crate) accepts_epoch: bool,
    /// Whether the topic is known by its id to be the same.
    pub(crate) is_same_topic: bool,
}

/// The batches that one client has compared with their stamps, and so need not read again.
pub(crate) struct VerifiedBatches {
    /// Each with the number of connections that the client had opened by then. A broker cannot be
    /// restored from a backup without a restart, after which the client must open another.
    batches: Mutex<HashSet<(VerifiedBatch, u64)>>,
    client: Monitor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct VerifiedBatch {
    pub(crate) topic_id: [u8; 16],
    pub(crate) partition: i32,
    /// The leader's at the time.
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
        if all.len() >= MAX_COMPARED {
            all.clear();
        }
        all.insert((batch, self.client.stats().connections()));
    }
}

/// What the log says of a [`LogCheck`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckResult {
    Holds,
    Fails,
    /// The batch is gone, or cannot be read.
    Unknown,
}

/// A partition whose range has been fixed.
pub(crate) struct PartitionRange<'a> {
    pub(crate) bounds: Bounds,
    pub(crate) range: Range<i64>,
    /// For each of the guide's witnesses.
    pub(crate) check_results: &'a [CheckResult],
    pub(crate) direction: Direction,
    /// How many matches of one key the partition can give.
    pub(crate) partition_limit: Option<u64>,
    /// Whether the scan has to see every gap in the offsets.
    pub(crate) needs_gaps: bool,
}

/// The offsets of a partition that have to be read.
pub(crate) struct Candidates {
    /// Ascending and disjoint.
    pub(crate) stretches: Vec<CandidateRange>,
    pub(crate) bytes_per_offset: f64,
    pub(crate) largest_batch: usize,
}

/// Each is read as a range of its own, so it may start and end inside a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CandidateRange {
    pub(crate) offsets: Range<i64>,
    /// Only the key of this number can match here, and those before are likely to meet its limit.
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
    /// The part inside `range` of its first stretch in scan order that is `wanted`.
    pub(super) fn first_in(
        &self,
        range: &Range<i64>,
        direction: Direction,
        wanted: impl Fn(&CandidateRange) -> bool,
    ) -> Option<CandidateRange> {
        let from = self.stretches.partition_point(|it| it.offsets.end <= range.start);
        let to = self.stretches.partition_point(|it| it.offsets.start < range.end);
        let mut inside = self.stretches.get(from..to).filter(|_| !range.is_empty())?.iter();
        let CandidateRange { offsets, fallback_for_key } = match direction {
            Direction::Forward => inside.find(|it| wanted(it)),
            Direction::Backward => inside.rfind(|it| wanted(it)),
        }?;
        let offsets = offsets.start.max(range.start)..offsets.end.min(range.end);
        Some(CandidateRange { offsets, fallback_for_key: *fallback_for_key })
    }

    /// Whether an index has a candidate below this offset. The stretches that it does not cover
    /// reach to an end of all offsets.
    pub(super) fn has_hit_below(&self, offset: i64) -> bool {
        let mut below = self.stretches.iter().take_while(|it| it.offsets.start < offset);
        below.any(|it| it.offsets.start > i64::MIN && it.offsets.end < i64::MAX)
    }

    /// The whole stretch that holds an offset.
    pub(super) fn around(&self, offset: i64) -> Option<Range<i64>> {
        let at = self.stretches.partition_point(|it| it.offsets.end <= offset);
        Some(self.stretches.get(at)?.offsets.clone())
    }

    /// Whether this many offsets are so few that one read, sized in advance, takes them all.
    pub(super) fn is_spot(&self, width: i64) -> bool {
        (width - 1) as f64 * self.bytes_per_offset <= SPOT_BYTES as f64
    }

    /// Enough for the batches of this many offsets, wherever those start.
    pub(super) fn bytes(&self, width: i64) -> usize {
        let ends = if width > 1 { 2 } else { 1 } * self.largest_batch;
        (((width - 1) as f64 * self.bytes_per_offset) as usize).saturating_add(ends)
    }
}
