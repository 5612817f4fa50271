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
use crate::ranges;

/// The offsets of one partition that may hold a match, in no order.
#[derive(Default)]
pub(super) struct Hits {
    pub(super) single: Vec<Hit>,
    /// Ranges that are read whole: blocks, and offsets with too many hits to list.
    pub(super) ranges: Vec<Range<i64>>,
}

pub(super) struct Hit {
    pub(super) offset: i64,
    /// If only one of the query's keys can match at this offset, its index among those keys.
    pub(super) key_number: Option<u32>,
}

impl Hits {
    /// Hits that rule out none of the offsets in these ranges.
    pub(super) fn anywhere_in(ranges: impl IntoIterator<Item = Range<i64>>) -> Self {
        Self { single: Vec::new(), ranges: ranges.into_iter().collect() }
    }

    pub(super) fn len(&self) -> usize {
        self.single.len() + self.ranges.len()
    }

    pub(super) fn append(&mut self, mut other: Self) {
        self.single.append(&mut other.single);
        self.ranges.append(&mut other.ranges);
    }

    /// The offsets that are in both. Where both list a single hit, that of `self` is kept.
    pub(super) fn intersect(mut self, mut other: Self) -> Self {
        join_ranges(&mut self.ranges);
        join_ranges(&mut other.ranges);
        other.single.sort_unstable_by_key(|hit| hit.offset);
        self.single.retain(|hit| {
            is_in(&other.ranges, hit.offset)
                || other.single.binary_search_by_key(&hit.offset, |it| it.offset).is_ok()
        });
        self.single.extend(other.single.into_iter().filter(|hit| is_in(&self.ranges, hit.offset)));
        let overlaps = |own: &Range<i64>| {
            let Range { start, end } = *own;
            let first = other.ranges.partition_point(|it| it.end <= start);
            let others = other.ranges[first..].iter().take_while(move |it| it.start < end);
            others.map(move |it| it.start.max(start)..it.end.min(end))
        };
        Self { single: self.single, ranges: self.ranges.iter().flat_map(overlaps).collect() }
    }

    /// Returns the ranges to read. `totals` describes the batches of `width` offsets of the log.
    pub(super) fn into_candidates(
        self,
        totals: BatchTotals,
        width: i64,
        partition: &PartitionRange<'_>,
    ) -> Candidates {
        let mut ranges = ranges_of_hits(self.single, partition);
        let whole = |offsets| CandidateRange { offsets, fallback_for_key: None };
        ranges.extend(self.ranges.into_iter().map(whole));

        let bytes_per_offset = totals.bytes as f64 / width as f64;
        // Reading through this many unwanted offsets costs as much as starting another read.
        let max_distance = (SEEK_BYTES as f64 / bytes_per_offset) as i64;
        Candidates {
            ranges: coalesce(ranges, max_distance, &partition.range),
            bytes_per_offset,
            largest_batch: (totals.largest_batch_bytes as usize).clamp(1, LARGE_FETCH_BYTES),
        }
    }
}

/// Sorts the ranges, drops the empty ones, and joins those that overlap or touch.
pub(super) fn join_ranges(ranges: &mut Vec<Range<i64>>) {
    ranges.retain(|range| !range.is_empty());
    ranges::join(ranges);
}

/// Whether one of these ascending, disjoint ranges holds the offset.
fn is_in(ranges: &[Range<i64>], offset: i64) -> bool {
    let next = ranges.partition_point(|range| range.end <= offset);
    ranges.get(next).is_some_and(|range| range.start <= offset)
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
