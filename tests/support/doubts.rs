//! What a summary's doubts say, in a form that is short to assert on.

use std::ops::Range;

use kseek::{DoubtKind, Summary};

/// The offsets of the first doubt of this kind.
pub(crate) fn doubted_offsets(summary: &Summary, kind: DoubtKind) -> Option<Range<i64>> {
    summary.doubts().find(|doubt| doubt.kind() == kind).map(|doubt| doubt.offsets())
}

/// How many offsets open transactions hide, in all partitions.
pub(crate) fn hidden_offsets(summary: &Summary) -> u64 {
    let open = summary.doubts().filter(|doubt| doubt.kind() == DoubtKind::OpenTransaction);
    open.map(|doubt| doubt.offsets().end.abs_diff(doubt.offsets().start)).sum()
}
