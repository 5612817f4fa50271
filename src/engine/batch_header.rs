//! What a batch's header proves about the records inside it.

use std::ops::Range;

use crate::batch::Batch;

/// Whether the header proves that every record's timestamp is before `time`. Some producers leave
/// the header's greatest timestamp negative, which proves nothing.
#[inline]
pub(super) fn is_wholly_before(batch: Batch<'_>, time: i64) -> bool {
    (0..time).contains(&batch.raw_max_timestamp())
}

/// A batch's first and last offsets. Brokers do not validate the offset of each record, so a record
/// that claims one outside its batch is treated as lying at the batch's nearer end.
#[derive(Clone, Copy)]
pub(super) struct BatchOffsets {
    first: i64,
    last: i64,
}

impl BatchOffsets {
    #[inline]
    pub(super) fn of(batch: Batch<'_>) -> Self {
        // A legacy batch (magic 0 or 1) may not state its first offset.
        Self { first: batch.base_offset().unwrap_or(i64::MIN), last: batch.last_offset() }
    }

    /// Clamps a record's `offset` to the batch, and returns the result if it lies in `range`.
    #[inline]
    pub(super) fn offset_within(self, offset: i64, range: &Range<i64>) -> Option<i64> {
        Some(offset.max(self.first).min(self.last)).filter(|offset| range.contains(offset))
    }
}
