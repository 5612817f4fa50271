//! Helpers for asserting on a scan's doubts, which are the reasons why its answer may lack records.

use std::ops::Range;

use kseek::{DoubtKind, Summary};

/// Returns the offsets of the first doubt of this kind, or `None` if there is no such doubt.
pub(crate) fn doubted_offsets(summary: &Summary, kind: DoubtKind) -> Option<Range<i64>> {
    summary.doubts().find(|doubt| doubt.kind() == kind).map(|doubt| doubt.offsets())
}

/// Returns how many offsets open transactions hide, summed over all partitions.
pub(crate) fn hidden_offsets(summary: &Summary) -> u64 {
    let open = summary.doubts().filter(|doubt| doubt.kind() == DoubtKind::OpenTransaction);
    open.map(|doubt| doubt.offsets().end.abs_diff(doubt.offsets().start)).sum()
}
