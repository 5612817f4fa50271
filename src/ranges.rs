//! Arithmetic on ranges, such as those of offsets.

use std::ops::Range;

/// Sorts the ranges, and joins those that overlap or touch.
pub(crate) fn join<T: Ord + Copy>(ranges: &mut Vec<Range<T>>) {
    ranges.sort_unstable_by_key(|range| range.start);
    // Returning true removes `next`, after `last` has been extended over it.
    ranges.dedup_by(|next, last| {
        let joins = next.start <= last.end;
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
}

/// How many offsets are in both ranges.
pub(crate) fn overlap(a: &Range<i64>, b: &Range<i64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start)).max(0).cast_unsigned()
}
