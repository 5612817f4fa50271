//! Proposing what to read next. The planner only looks at the scan's state, so it affects what a
//! scan costs and never its answer.
//!
//! - A *window* is the offsets that one read is meant to cover, and a *chunk* is the bytes that it
//!   returns. A job decodes and matches the chunk, and the *sink* makes the answer from the jobs'
//!   outputs.
//! - A *slot* is a partition's index within the scan.
//! - A partition's *threshold* is the timestamp below which no record can still enter a backward
//!   answer. A time look-up turns it into a *stop offset*, below which the partition need not be
//!   read.
//! - A *likely* partition is one to which the topic's partitioner probably assigns a wanted key.
//! - A read is *speculative* if the query has a limit and the partition has no stop offset, so that
//!   another read's matches may make it unnecessary.
//!
//! Speculative reads advance all partitions at about the same rate, doubling in size, with a head
//! start for likely partitions. So the cost of finding a key depends on its age, and not on the
//! length of the log.

use std::ops::Range;

use super::partition_scan::PartitionScan;
use super::range_scan::RangeScan;
use super::read_sizer::ReadSize;
use super::scan_budget::ScanBudget;
use crate::engine::exchange::{NO_END, Read, ReadPurpose, Slot};
use crate::engine::job::TransactionMode;
use crate::engine::sink::{Pass, SinkDemand};
use crate::limits::{KIB, MIB};
use crate::query::{Direction, Isolation, Query};

/// How many bytes of a likely partition are read before the others catch up.
const HEAD_START_BYTES: usize = 512 * KIB;

/// How many offsets the first reads of a backward search cover, in all partitions together.
const FIRST_READS_OFFSETS: usize = 16_384;
/// How many bytes the second reads ask for, in all partitions together.
const SECOND_READS_BYTES: usize = 2 * MIB;

/// When the threshold rises, a new time look-up pays only if more than this many bytes remain above
/// the old stop offset.
const NEW_LOOKUP_BYTES: usize = 2 * MIB;

/// A partition's forward reads overlap only once this many of its bytes have been read.
const OVERLAP_AFTER_BYTES: usize = 8 * MIB;

/// The most outstanding reads in one partition. It is enough to keep the pipeline full with a
/// single partition. More would risk waste, since all are sized by one estimate, which is wrong
/// where a gap in the offsets begins.
const MAX_READS_PER_PARTITION: usize = 12;

/// The most windows of one partition that are being read or wait for an earlier window. A fold's
/// outputs may report no memory, so the memory limit alone would not bound those that queue up
/// behind a slow job.
const MAX_CLAIMS_PER_PARTITION: usize = 4 * MAX_READS_PER_PARTITION;

/// A read-only view of a scan, from which reads are proposed.
pub(super) struct Planner<'a> {
    pub(super) query: &'a Query,
    pub(super) partitions: &'a [PartitionScan],
    pub(super) budget: &'a ScanBudget,
    pub(super) pass: Pass,
    /// The partition whose job returned most recently.
    pub(super) last_read: Slot,
    pub(super) sink: &'a dyn SinkDemand,
    /// Each slot's threshold. The slice is empty if the sink has no thresholds.
    pub(super) thresholds: &'a [Option<i64>],
}

/// A partition whose further matches could enter the answer.
#[derive(Clone, Copy)]
pub(super) struct ActivePartition {
    slot: Slot,
    /// The offset down to which the partition is certain to be read, if that is known.
    stop_offset: Option<i64>,
}

impl Planner<'_> {
    /// Whether this pass needs nothing more from the partition.
    pub(super) fn is_done(&self, slot: Slot) -> bool {
        let threshold = self.threshold(slot);
        self.partitions[slot].range_scan().is_some_and(|range_scan| {
            range_scan.is_finished()
                || threshold.is_some_and(|time| range_scan.is_past(time))
                || !self.sink.wants(slot, threshold)
        })
    }

    /// A timestamp whose offset is worth looking up in the partition, because that could rule
    /// offsets out.
    pub(super) fn time_to_locate(&self, slot: Slot) -> Option<i64> {
        let part = &self.partitions[slot];
        if awaits_first_chunk(part) || self.is_done(slot) {
            return None;
        }
        let Some(time) = self.threshold(slot) else { return self.time_to_unblock(slot) };
        let frontier = part.range_scan()?.coverage.remaining().end;
        let is_far =
            |stop_offset| part.sizer.bytes(width(&(stop_offset..frontier))) > NEW_LOOKUP_BYTES;
        stop_offset_for(part, time).is_none_or(is_far).then_some(time)
    }

    /// The partitions that may get a read now. One that waits for its stop offset is left out.
    pub(super) fn active_partitions(&self) -> Vec<ActivePartition> {
        let active = |slot| {
            let part = &self.partitions[slot];
            let threshold = self.threshold(slot);
            let stop_offset = threshold.and_then(|time| stop_offset_for(part, time));
            let awaits_lookup =
                threshold.is_some() && stop_offset.is_none() && part.time_lookup.is_asking();
            (!awaits_lookup).then_some(ActivePartition { slot, stop_offset })
        };
        (0..self.partitions.len()).filter(|&it| self.can_read(it)).filter_map(active).collect()
    }

    /// The fraction of this pass's offsets that has been read or ruled out, from 0 to 1.
    pub(super) fn progress(&self) -> f64 {
        if self.pass == Pass::Live {
            return 1.0;
        }
        let unread = |slot: Slot| {
            let part = &self.partitions[slot];
            if self.is_done(slot) {
                return None;
            }
            let remaining = part.range_scan()?.coverage.remaining();
            let stop_offset = self.threshold(slot).and_then(|time| stop_offset_for(part, time));
            Some(width(&(stop_offset.unwrap_or(0).max(remaining.start)..remaining.end)) as f64)
        };
        let late = self.partitions.iter().filter_map(|part| part.catch_up.late());
        let late = late.map(|offsets| width(offsets) as f64);
        let all: f64 = self.partitions.iter().map(|part| width(&part.range) as f64).sum();
        if all == 0.0 {
            return 0.0;
        }
        let unread = (0..self.partitions.len()).filter_map(unread).chain(late);
        (1.0 - unread.sum::<f64>() / all).max(0.0)
    }

    /// Proposes at most one read for each partition, and removes the partitions that can take none
    /// from `partitions`. Once these reads have begun, another call may propose more.
    pub(super) fn next_reads(&self, partitions: &mut Vec<ActivePartition>) -> Vec<Read> {
        let mut in_flight = self.budget.in_flight + self.sink.waiting_bytes();
        if in_flight + self.budget.min_free_to_plan() > self.budget.in_flight_limit() {
            return Vec::new();
        }
        partitions.retain(|&active| self.next_unread(active).is_some());
        partitions.sort_by_key(|it| scheduling_position(&self.partitions[it.slot]));

        let speculation_limit = self.speculation_limit(partitions);
        let awaits_likely_partition = self.awaits_likely_partition(partitions);
        let has_likely_partition = self.partitions.iter().any(|part| part.is_likely);
        let is_due = |&active: &ActivePartition| {
            let part = &self.partitions[active.slot];
            let is_in_step = || {
                !self.is_speculative(active) || Some(scheduling_position(part)) <= speculation_limit
            };
            self.is_indexed_read(active)
                || ((part.is_likely || !awaits_likely_partition) && is_in_step())
        };
        let read = |active: ActivePartition| {
            let (window, size) = self.window(active, has_likely_partition)?;
            let read = self.read(active.slot, window, size, ReadPurpose::Matches, in_flight)?;
            in_flight += read.expected_bytes;
            Some(read)
        };
        partitions.iter().copied().filter(is_due).map_while(read).collect()
    }

    /// Sizes a read that a partition needs for its setup. Returns `None` if the budget has no room
    /// for it.
    pub(super) fn setup_read(
        &self,
        slot: Slot,
        window: Range<i64>,
        purpose: ReadPurpose,
    ) -> Option<Read> {
        let part = &self.partitions[slot];
        // The limit starts at 128 KiB, and then doubles what the setup has read so far.
        let max_bytes = part.bytes_scanned.max(128 * KIB).min(self.max_read_bytes(part));
        let size = part.sizer.size(width(&window), max_bytes);
        self.read(slot, window, size, purpose, self.budget.in_flight)
    }

    fn threshold(&self, slot: Slot) -> Option<i64> {
        *self.thresholds.get(slot)?
    }

    /// Whether the partition needs more reads, and enough is known to size them.
    fn can_read(&self, slot: Slot) -> bool {
        let part = &self.partitions[slot];
        let has_sizes = |range_scan: &RangeScan| {
            range_scan.index_candidates.is_some() || !awaits_first_chunk(part)
        };
        part.range_scan().is_some_and(has_sizes) && !self.is_done(slot)
    }

    /// Whether the partition's next read is of a small range that an index has named.
    fn is_indexed_read(&self, active: ActivePartition) -> bool {
        let part = &self.partitions[active.slot];
        part.range_scan().is_some_and(|scan| scan.index_candidates.is_some())
            && self
                .next_unread(active)
                .is_some_and(|unread| self.indexed_read_size(part, &unread).is_some())
    }

    /// The size of a read of `unread`, if the partition has an index and one read can fetch the
    /// whole range.
    fn indexed_read_size(&self, part: &PartitionScan, unread: &Range<i64>) -> Option<ReadSize> {
        let index_candidates = part.range_scan()?.index_candidates.as_ref()?;
        if !index_candidates.fits_one_read(width(unread)) {
            return None;
        }
        let max_bytes = self.max_read_bytes(part).max(index_candidates.largest_batch);
        Some(part.sizer.exactly(index_candidates.bytes(width(unread)).min(max_bytes)))
    }

    /// Whether a limit may end the scan before its ranges do.
    fn is_limited(&self) -> bool {
        self.sink.partition_limit().or(self.query.limit).is_some()
    }

    /// A timestamp to look up in a partition that has no threshold and no waiting matches.
    ///
    /// A backward merge cannot release other partitions' matches while this partition might hold a
    /// newer one. Without a look-up, that could last until the partition has been read to its
    /// start. Once the offset for those matches' timestamp is known, they can be released as soon
    /// as the scan of this partition reaches that offset.
    fn time_to_unblock(&self, slot: Slot) -> Option<i64> {
        let part = &self.partitions[slot];
        let range_scan = part.range_scan()?;
        if self.sink.waiting_memory(slot) > 0 {
            return None;
        }
        let had_no_match = part.last_memory.is_none() && range_scan.boundary.is_none();
        let time = match range_scan.blocking_error() {
            Some(_) => self.sink.best_match_times()?.time,
            None if had_no_match => self.sink.best_match_times()?.least_time?,
            None => return None,
        };
        (!range_scan.is_past(time)).then_some(time)
    }

    /// Whether a likely partition still awaits its first chunk. Until then only likely partitions
    /// are read, since a match there saves each of the others a read.
    fn awaits_likely_partition(&self, partitions: &[ActivePartition]) -> bool {
        let is_unseen = |part: &PartitionScan| part.is_likely && !part.sizer.has_samples();
        self.is_limited()
            && (partitions.iter().any(|it| is_unseen(&self.partitions[it.slot]))
                || self.partitions.iter().any(|part| is_unseen(part) && part.outstanding_reads > 0))
    }

    /// Whether the partition's next read is speculative. A first read is not, and nor is one that
    /// lets waiting outputs reach the sink.
    fn is_speculative(&self, ActivePartition { slot, stop_offset }: ActivePartition) -> bool {
        let part = &self.partitions[slot];
        let frees_matches = part.outstanding_reads == 0
            && part.range_scan().is_some_and(|scan| scan.coverage.memory_size() > 0);
        let may_end_early = self.is_limited() && self.pass != Pass::Live;
        may_end_early && stop_offset.is_none() && part.sizer.has_samples() && !frees_matches
    }

    /// The greatest [`scheduling_position`] at which a partition may make a speculative read now,
    /// or `None` if none may. `sorted` must be sorted by that value.
    ///
    /// The partitions that are furthest behind go first. Speculative reads overlap with outstanding
    /// reads only once the bytes read so far exceed those in flight by a margin, which bounds the
    /// waste. Partitions within half a read of the one furthest behind may go too.
    fn speculation_limit(&self, sorted: &[ActivePartition]) -> Option<isize> {
        let ScanBudget { in_flight, bytes_read, .. } = *self.budget;
        let may_speculate =
            in_flight == 0 || in_flight + 3 * self.budget.min_free_to_plan() <= bytes_read;
        let first = sorted.iter().find(|&&it| may_speculate && self.is_speculative(it))?;
        let part = &self.partitions[first.slot];
        Some(scheduling_position(part) + (self.doubling_read_size(part) / 2) as isize)
    }

    /// The unread offsets that the partition would read next, or `None` if it has none or should
    /// wait.
    fn next_unread(
        &self,
        ActivePartition { slot, stop_offset }: ActivePartition,
    ) -> Option<Range<i64>> {
        let part = &self.partitions[slot];
        let range_scan = part.range_scan()?;
        let waiting = self.sink.waiting_memory(slot);
        let held_bytes = waiting + range_scan.coverage.memory_size() + part.expected_memory;
        let has_room = held_bytes < self.budget.partition_share();
        let unread = || {
            range_scan.next_unread(stop_offset.unwrap_or(0), |key| self.sink.wants_key(slot, key))
        };
        let is_indexed_read =
            || unread().is_some_and(|unread| self.indexed_read_size(part, &unread).is_some());
        let may_read = match part.outstanding_reads {
            // The last condition reads again once three quarters of the last output have been
            // taken. It matters if one read's output exceeds the partition's share of memory.
            // Without it, partitions would run out of matches one at a time, and each would take a
            // round trip of its own.
            0 => has_room || waiting == 0 || held_bytes <= part.last_memory.unwrap_or(0) / 4,
            MAX_READS_PER_PARTITION.. => false,
            _ if range_scan.coverage.claim_count() >= MAX_CLAIMS_PER_PARTITION => false,
            _ => {
                has_room
                    && !range_scan.is_locating_damage()
                    && (part.sizer.is_reliable() || is_indexed_read())
            }
        };
        if may_read { unread() } else { None }
    }

    /// The window and size of the partition's next read.
    fn window(
        &self,
        active: ActivePartition,
        has_likely_partition: bool,
    ) -> Option<(Range<i64>, ReadSize)> {
        let unread = self.next_unread(active)?;
        let part = &self.partitions[active.slot];
        if let Some(size) = self.indexed_read_size(part, &unread) {
            return Some((unread, size));
        }
        let max_read_bytes = self.max_read_bytes(part);
        let memory_size = self.budget.partition_share() / 2;
        let is_backward = self.query.direction == Direction::Backward;
        let mut sizer = &part.sizer;
        let offsets = match active.stop_offset {
            Some(_) => {
                // A stop offset comes from a match, so some partition has been read. Its estimates
                // are likely to fit this partition too.
                if !sizer.has_samples() {
                    sizer = &self.partitions[self.last_read].sizer;
                }
                sizer.width(max_read_bytes, memory_size)
            }
            None if is_backward && !sizer.has_samples() => {
                self.first_width(part, has_likely_partition)
            }
            None => sizer.width(self.doubling_read_size(part), memory_size),
        };
        let mut size = sizer.size(offsets.min(width(&unread)), max_read_bytes);
        let offsets = offsets.min(width(&unread));
        let window = if is_backward {
            unread.end - offsets..unread.end
        } else if self.overlaps_forward_reads(part, &unread, size) {
            unread.start..unread.start + offsets
        } else {
            // A forward read wastes nothing wherever it ends, so only its byte limit bounds it.
            if offsets < width(&unread) {
                size = sizer.without_margin(offsets, size);
            }
            unread
        };
        // A read cannot go past the end of the log, so near the end a high byte limit costs
        // nothing. `NO_END` marks a read that waits there for new records.
        let generous = size
            .max_bytes
            .max(max_read_bytes.min(self.budget.fair_read_size(self.partitions.len())));
        if window.end == NO_END {
            size = ReadSize { expected_bytes: 0, max_bytes: generous, ..size };
        } else if is_backward && sizer.is_negligible(width(&(window.end..part.log_end)), size) {
            size.max_bytes = generous;
        }
        Some((window, size))
    }

    /// Whether to give a forward read's window an end, so that the partition's next read can start
    /// before this one returns. That wastes a few batches in each read. So it is done only for large
    /// reads with no limit to count them against, and only if one read for each partition would
    /// leave half of the budget unused.
    fn overlaps_forward_reads(
        &self,
        part: &PartitionScan,
        unread: &Range<i64>,
        size: ReadSize,
    ) -> bool {
        let one_each = self.budget.active_partitions.saturating_mul(size.expected_bytes);
        unread.end != NO_END
            && !self.is_limited()
            && self.query.max_bytes.is_none()
            && part.bytes_scanned >= OVERLAP_AFTER_BYTES
            && part.sizer.has_small_margin(size)
            && one_each <= self.budget.in_flight_limit() / 2
    }

    /// Makes a read, or returns `None` if the budget has no room for it with `in_flight` bytes
    /// already in use.
    fn read(
        &self,
        slot: Slot,
        window: Range<i64>,
        ReadSize { expected_bytes, expected_memory, max_bytes }: ReadSize,
        purpose: ReadPurpose,
        in_flight: usize,
    ) -> Option<Read> {
        let bytes_left = self.budget.bytes_left().saturating_sub(in_flight);
        let fits = in_flight == 0 || in_flight + expected_bytes <= self.budget.in_flight_limit();
        let max_bytes = max_bytes.min(bytes_left);
        let expected_bytes = expected_bytes.min(bytes_left);
        let is_idle = self.partitions[slot].is_idle;
        let (window, isolation) = match (TransactionMode::of(self.query), purpose) {
            (TransactionMode::Show, ReadPurpose::Matches) => {
                self.clip_at_stable_end(window, self.partitions[slot].stable_end)
            }
            // An open transaction must not hide the batch that is to be checked.
            (_, ReadPurpose::LogCheck) => (window, Isolation::ReadUncommitted),
            _ => (window, self.query.isolation),
        };
        let read = Read {
            // The scanner numbers the reads that it begins.
            id: 0,
            slot,
            window,
            isolation,
            max_bytes,
            expected_bytes,
            is_idle,
            transactions: None,
            expected_memory,
            purpose,
        };
        (fits && bytes_left > 0).then_some(read)
    }

    /// For a query that shows transactions, shortens a window so that it lies on one side of the
    /// last stable offset, and chooses the isolation level for that side. Only a `read_committed`
    /// fetch lists the aborted transactions, and such a read stops at the last stable offset.
    fn clip_at_stable_end(&self, window: Range<i64>, stable_end: i64) -> (Range<i64>, Isolation) {
        let is_forward = self.query.direction == Direction::Forward;
        if window.end <= stable_end || (is_forward && window.start < stable_end) {
            (window.start..window.end.min(stable_end), Isolation::ReadCommitted)
        } else {
            (window.start.max(stable_end)..window.end, Isolation::ReadUncommitted)
        }
    }

    /// How many offsets a partition's first backward read covers, while nothing is known of the
    /// records' sizes.
    fn first_width(&self, part: &PartitionScan, has_likely_partition: bool) -> i64 {
        let even_share = FIRST_READS_OFFSETS / self.partitions.len();
        let takes_any = self.query.keys.is_none() && self.query.filters.is_empty();
        let offsets = match self.sink.partition_limit() {
            // Every record matches, so read slightly more than the limit, since transaction markers
            // take offsets too.
            Some(limit) if takes_any => {
                limit.saturating_add(2).min(even_share as u64 + 64) as usize
            }
            _ if part.is_likely => 512,
            // The match is probably elsewhere, so this read only has to show a timestamp and a
            // size.
            _ if has_likely_partition => 1,
            _ => even_share.clamp(16, 512),
        };
        offsets as i64
    }

    /// The bytes for the next read of a partition with no stop offset. It doubles what the
    /// partition has read so far, up to the limit for one read.
    fn doubling_read_size(&self, part: &PartitionScan) -> usize {
        let least = if part.is_likely {
            HEAD_START_BYTES
        } else {
            (SECOND_READS_BYTES / self.partitions.len()).clamp(16 * KIB, 128 * KIB)
        };
        part.bytes_scanned.max(least).min(self.max_read_bytes(part))
    }

    /// The most bytes that one read of the partition may ask for.
    fn max_read_bytes(&self, part: &PartitionScan) -> usize {
        part.sizer
            .max_read_bytes(self.query.fetch_size, part.bytes_scanned)
            .min(self.budget.in_flight_limit())
    }
}

/// Whether the partition's first read is outstanding. Nothing else is requested until it returns,
/// since it shows the sizes and timestamps that later requests depend on.
fn awaits_first_chunk(part: &PartitionScan) -> bool {
    part.outstanding_reads > 0 && !part.sizer.has_samples()
}

/// An offset below which every record has a timestamp before `time`, if one is known.
fn stop_offset_for(part: &PartitionScan, time: i64) -> Option<i64> {
    let boundary = part.range_scan()?.boundary?;
    (boundary.time <= time).then_some(boundary.offset)
}

/// How far the partition has been read, in bytes, for ordering reads: the lowest value goes first.
/// A likely partition's first [`HEAD_START_BYTES`] do not count, and the rest count three quarters.
/// This advantage is bounded, so a key in an unexpected partition still costs in proportion to its
/// age.
fn scheduling_position(part: &PartitionScan) -> isize {
    let bytes_scanned = part.bytes_scanned as isize;
    if part.is_likely { (bytes_scanned - HEAD_START_BYTES as isize) / 4 * 3 } else { bytes_scanned }
}

/// The number of offsets in a range, or 0 if it is inverted.
fn width(range: &Range<i64>) -> i64 {
    range.end.saturating_sub(range.start).max(0)
}
