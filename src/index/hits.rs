//! Turns the offsets that an index gives for a query into the ranges that a scan has to read.
//!
//! A *term* is a byte string that is indexed, such as a key. A *hit* is an offset whose record has
//! a term with the same hash as one of the query's terms. The scan must read the hits, and all
//! offsets that the index does not cover. The ranges to read are the *candidates*.
//!
//! A *fallback* is a hit that needs to be read only if the hits before it give too few matches of
//! its key.

use std::ops::Range;

use foldhash::HashMap;

use super::header::BatchTotals;
use crate::engine::skip_index::{CandidateRange, Candidates, PartitionRange};
use crate::limits::{LARGE_FETCH_BYTES, SEEK_BYTES};
use crate::query::Direction;

/// The hits of one index in one partition, in no order.
#[derive(Default)]
pub(super) struct Hits {
    pub(super) single: Vec<Hit>,
    /// Ranges of offsets with too many hits to list. They are read whole.
    pub(super) dense_ranges: Vec<Range<i64>>,
}

pub(super) struct Hit {
    pub(super) offset: i64,
    /// If only one of the query's keys can match at this offset, its index among those keys.
    pub(super) key_number: Option<u32>,
}

impl Hits {
    /// Hits that rule out none of these offsets.
    pub(super) fn anywhere_in(offsets: Range<i64>) -> Self {
        Self { single: Vec::new(), dense_ranges: Vec::from([offsets]) }
    }

    pub(super) fn append(&mut self, mut other: Self) {
        self.single.append(&mut other.single);
        self.dense_ranges.append(&mut other.dense_ranges);
    }

    /// Returns the ranges to read: the hits, and all offsets outside `covered`, which are the
    /// offsets that the index covers. `totals` describes the batches of `covered`.
    pub(super) fn into_candidates(
        self,
        covered: Range<i64>,
        totals: BatchTotals,
        partition: &PartitionRange<'_>,
    ) -> Candidates {
        let mut ranges = ranges_of_hits(self.single, partition);
        // Hits past `partition.range`, the offsets that the scan means to read, have been dropped.
        // The scan may still read there, if the log is compacted meanwhile, so those offsets count
        // as not covered.
        let uncovered = [i64::MIN..covered.start, covered.end.min(partition.range.end)..i64::MAX];
        for offsets in self.dense_ranges.into_iter().chain(uncovered) {
            ranges.push(CandidateRange { offsets, fallback_for_key: None });
        }

        let bytes_per_offset = totals.bytes as f64 / (covered.end - covered.start) as f64;
        // Reading through this many unwanted offsets costs as much as starting another read.
        let max_distance = (SEEK_BYTES as f64 / bytes_per_offset) as i64;
        Candidates {
            ranges: coalesce(ranges, max_distance, &partition.range),
            bytes_per_offset,
            largest_batch: (totals.largest_batch_bytes as usize).clamp(1, LARGE_FETCH_BYTES),
        }
    }
}

/// Estimates what reading the candidates in `scan_range` costs, in bytes. Starting a read counts as
/// `SEEK_BYTES`. Fallbacks are not counted.
pub(super) fn read_cost(candidates: &Candidates, scan_range: &Range<i64>) -> u64 {
    let mut cost = 0.0;
    for CandidateRange { offsets, fallback_for_key } in &candidates.ranges {
        let start = offsets.start.max(scan_range.start);
        let width = offsets.end.min(scan_range.end).saturating_sub(start);
        if width > 0 && fallback_for_key.is_none() {
            cost += SEEK_BYTES as f64 + width as f64 * candidates.bytes_per_offset;
        }
    }
    cost as u64
}

/// Makes a range of one offset for each hit in the partition's range.
///
/// If the query wants at most N records of a key, that key's hits after the first N in scan order
/// are *fallbacks*. They need to be read only if some of the first N turn out not to match.
fn ranges_of_hits(mut hits: Vec<Hit>, partition: &PartitionRange<'_>) -> Vec<CandidateRange> {
    hits.retain(|hit| partition.range.contains(&hit.offset));
    hits.sort_unstable_by_key(|hit| hit.offset);
    if partition.direction == Direction::Backward {
        hits.reverse();
    }
    let mut hits_by_key = HashMap::<u32, u64>::default();
    let mut ranges = Vec::with_capacity(hits.len());
    for Hit { offset, key_number } in hits {
        let mut fallback_for_key = None;
        if let Some(key_number) = key_number
            && let Some(limit) = partition.partition_limit
        {
            let count = hits_by_key.entry(key_number).or_default();
            *count += 1;
            if *count > limit {
                fallback_for_key = Some(key_number as usize);
            }
        }
        ranges.push(CandidateRange { offsets: offset..offset + 1, fallback_for_key });
    }
    ranges
}

/// Sorts the ranges, and joins those that overlap. It also joins neighbours inside `scan_range`
/// that are at most `max_distance` offsets apart, unless either is a fallback.
fn coalesce(
    mut ranges: Vec<CandidateRange>,
    max_distance: i64,
    scan_range: &Range<i64>,
) -> Vec<CandidateRange> {
    ranges.sort_unstable_by_key(|range| range.offsets.start);
    // Returning true removes `next`, after `last` has been extended over it.
    ranges.dedup_by(|next, last| {
        let between = last.offsets.end..next.offsets.start;
        let overlaps = between.start > between.end;
        let is_near = scan_range.start < between.start
            && between.end < scan_range.end
            && between.end.saturating_sub(between.start) <= max_distance;
        let has_fallback = last.fallback_for_key.is_some() || next.fallback_for_key.is_some();
        let joins = overlaps || (is_near && !has_fallback);
        if joins {
            last.offsets.end = last.offsets.end.max(next.offsets.end);
            last.fallback_for_key = None;
        }
        joins
    });
    ranges
}
